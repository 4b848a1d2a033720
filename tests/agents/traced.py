"""Runs a framework's agent with its spans going to a runlane log. python traced.py LOG PROGRAM"""

import runpy
import sys
from pathlib import Path

from opentelemetry.sdk.trace import TracerProvider

from runlane.integrations.otel import RunlaneSpanProcessor

log, program = sys.argv[1:]
provider = TracerProvider()
provider.add_span_processor(RunlaneSpanProcessor(log))

if program == "langgraph_team.py":
    from openinference.instrumentation.langchain import LangChainInstrumentor

    LangChainInstrumentor().instrument(tracer_provider=provider)
elif program == "agents_handoff.py":
    import agents
    from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

    agents.set_trace_processors([])  # the default one uploads traces
    OpenAIAgentsInstrumentor().instrument(tracer_provider=provider)
    agents.set_tracing_disabled(False)
else:
    from pydantic_ai import Agent
    from pydantic_ai.models.instrumented import InstrumentationSettings

    Agent.instrument_all(InstrumentationSettings(tracer_provider=provider))

sys.argv = [program]
runpy.run_path(str(Path(__file__).with_name(program)))
