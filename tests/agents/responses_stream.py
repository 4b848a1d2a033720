"""A tool-calling loop on OpenAI's Responses API, streamed."""

import json

import openai

import tools

client, items = openai.OpenAI(), [{"role": "user", "content": tools.TASK}]
offered = [{"type": "function", "name": name, "parameters": schema} for name, schema in tools.SCHEMAS.items()]
while True:
    *_, completed = client.responses.create(model=tools.GPT, input=items, tools=offered, stream=True)
    [item] = completed.response.output
    if item.type != "function_call":
        break
    result = tools.BY_NAME[item.name](**json.loads(item.arguments))
    items += [item, {"type": "function_call_output", "call_id": item.call_id, "output": result}]
print(completed.response.output_text)
