"""An OpenAI Agents SDK handoff over the Responses API, for the scenario `team`."""

from agents import Agent, Runner, function_tool, set_trace_processors

import tools

if __name__ == "__main__":  # a program that imports this one does it first, and then adds its own
    set_trace_processors([])  # the default one uploads traces

biller = Agent(
    name="biller",
    instructions=tools.PROMPT,
    model=tools.GPT,
    tools=[function_tool(tools.search), function_tool(tools.refund)],
)
triage = Agent(name="triage", instructions="You route tickets.", model=tools.GPT, handoffs=[biller])
print(Runner.run_sync(triage, tools.TASK).final_output)
