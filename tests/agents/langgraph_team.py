"""A LangGraph supervisor with two workers, for the scenario `team`."""

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

import tools

model = ChatOpenAI(model=tools.GPT)
researcher = create_agent(model, [tools.search], system_prompt="You find orders.", name="researcher")
biller = create_agent(model, [tools.refund], system_prompt=tools.PROMPT, name="biller")


def ask_researcher(task: str) -> str:
    """Ask the researcher."""
    return researcher.invoke({"messages": [("user", task)]})["messages"][-1].content


def ask_biller(task: str) -> str:
    """Ask the biller."""
    return biller.invoke({"messages": [("user", task)]})["messages"][-1].content


supervisor = create_agent(model, [ask_researcher, ask_biller], system_prompt="You delegate.", name="supervisor")
print(supervisor.invoke({"messages": [("user", tools.TASK)]})["messages"][-1].content)
