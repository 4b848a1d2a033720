"""Gemini's SDK, which calls the tools by itself. python gemini_agent.py [stream]"""

import sys

from google import genai

import tools

client = genai.Client()
chat = client.chats.create(model="gemini-2.5-flash", config={"tools": [tools.search, tools.refund]})
if sys.argv[1:] == ["stream"]:
    print(list(chat.send_message_stream(tools.TASK))[-1].text)
else:
    print(chat.send_message(tools.TASK).text)
