"""A plain tool-calling loop. python sdk_loop.py [openai|anthropic] [sync|async|stream] [MOST_TURNS]"""

import asyncio
import json
import sys

import tools

sdk, mode, most_turns = [*sys.argv[1:], *["openai", "sync", "15"][len(sys.argv) - 1 :]]
if sdk == "openai":
    import openai

    api = (openai.AsyncOpenAI if mode == "async" else openai.OpenAI)(max_retries=6).chat.completions
    request = {"model": tools.GPT, "tools": tools.FOR_OPENAI}
else:
    import anthropic

    api = (anthropic.AsyncAnthropic if mode == "async" else anthropic.Anthropic)(max_retries=6).messages
    request = {"model": tools.CLAUDE, "tools": tools.FOR_ANTHROPIC, "max_tokens": 200}


async def chat(messages):
    if mode == "async":
        return await api.create(messages=messages, **request)
    if mode == "sync":
        return api.create(messages=messages, **request)
    if sdk == "openai":
        with api.stream(messages=messages, stream_options={"include_usage": True}, **request) as stream:
            return stream.get_final_completion()
    with api.stream(messages=messages, **request) as stream:
        return stream.get_final_message()


async def agent():
    messages = [{"role": "user", "content": tools.TASK}]
    for _ in range(int(most_turns)):
        reply = await chat(messages)
        if sdk == "openai":
            message = reply.choices[0].message
            messages.append(message)
            if not message.tool_calls:
                return message.content
            for call in message.tool_calls:
                result = tools.BY_NAME[call.function.name](**json.loads(call.function.arguments))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})
        else:
            messages.append({"role": "assistant", "content": reply.content})
            calls = [block for block in reply.content if block.type == "tool_use"]
            if not calls:
                return reply.content[0].text
            results = [(call.id, json.dumps(tools.BY_NAME[call.name](**call.input))) for call in calls]
            messages.append(
                {
                    "role": "user",
                    "content": [
                        {"type": "tool_result", "tool_use_id": id, "content": result} for id, result in results
                    ],
                }
            )
    return "Gave up."


print(asyncio.run(agent()))
