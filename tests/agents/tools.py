"""The two tools that every agent here has. TOOL_FAULT=dict|text|raise|hang|kill breaks `refund`."""

import os
import random
import signal
import time

GPT, CLAUDE = "gpt-4o", "claude-sonnet-4-5"
TASK = os.environ.get("TASK", "Refund order 977.")
PROMPT = os.environ.get("PROMPT", "You refund orders.")
WORDS = "order parcel refund customer late damaged invoice depot courier signed returned paid held open closed"


def search(query: str) -> str:
    """Search the orders."""
    if query.startswith(("page", "chapter")):  # each has text of its own, so reading them in turn is no loop
        return " ".join(random.Random(query).choices(WORDS.split(), k=650))
    return "FOUND: 25.00 USD, arrived damaged"


def refund(order: int):
    """Refund an order."""
    match os.environ.get("TOOL_FAULT"):
        case "dict":
            return {"error": "payment gateway returned 503"}
        case "text":
            return "Error: payment gateway returned 503"
        case "raise":
            raise ConnectionError("payment gateway returned 503")
        case "hang":
            time.sleep(float(os.environ.get("HANG_S", 20)))
        case "kill":
            os.kill(os.getpid(), signal.SIGKILL)  # what the out-of-memory killer sends
    return f"REFUNDED {order}"


BY_NAME = {"search": search, "refund": refund}
SCHEMAS = {
    "search": {"type": "object", "properties": {"query": {"type": "string"}}},
    "refund": {"type": "object", "properties": {"order": {"type": "integer"}}},
}
FOR_OPENAI = [{"type": "function", "function": {"name": n, "parameters": s}} for n, s in SCHEMAS.items()]
FOR_ANTHROPIC = [{"name": n, "input_schema": s} for n, s in SCHEMAS.items()]
