"""A Pydantic AI agent. python pydantic_agent.py [openai|anthropic]"""

import sys

from pydantic_ai import Agent

import tools

model = f"anthropic:{tools.CLAUDE}" if sys.argv[1:] == ["anthropic"] else f"openai-chat:{tools.GPT}"
agent = Agent(model, instructions=tools.PROMPT, tools=[tools.search, tools.refund], name="biller")
print(agent.run_sync(tools.TASK).output)
