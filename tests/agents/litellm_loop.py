"""A tool-calling loop on LiteLLM, whose async client sends through aiohttp under httpx."""

import asyncio
import json

import litellm

import tools


async def agent():
    messages = [{"role": "user", "content": tools.TASK}]
    while True:
        reply = await litellm.acompletion(f"anthropic/{tools.CLAUDE}", messages, tools=tools.FOR_OPENAI)
        messages.append(message := reply.choices[0].message)
        if not message.tool_calls:
            return message.content
        for call in message.tool_calls:
            result = tools.BY_NAME[call.function.name](**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


print(asyncio.run(agent()))
