"""Langfuse's usage details, which its exports and its SDK's spans both hold."""

from runlane.formats.rows import Row, inclusive_tokens, tokens
from runlane.formats.values import Record, count


def detailed_tokens(details: Record) -> Row:
    """Langfuse lets a sender name its kinds of token, and means each token to be of one kind."""
    if details.get("unit") not in (None, "TOKENS"):
        return {}
    fresh = output = read = written = 0
    for name, stated in details.items():
        amount, name = count(stated) or 0, name.lower()
        if "cache" in name and ("creation" in name or "write" in name):
            written += amount
        elif "cache" in name and "miss" not in name:
            read += amount
        elif "input" in name or "prompt" in name:
            fresh += amount
        elif "output" in name or "completion" in name or "reasoning" in name:
            output += amount
    whole_input, whole_output = count(details.get("input")) or 0, count(details.get("output")) or 0
    if details.get("total") == whole_input + whole_output:  # a sender whose other kinds are parts of these two
        return inclusive_tokens(whole_input, whole_output, read, written)
    return tokens(fresh, output, read, written)
