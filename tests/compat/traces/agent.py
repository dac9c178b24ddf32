"""A shop's agent on several frameworks: `python agent.py FRAMEWORK [TRACES] < questions.json`.

With TRACES it is instrumented, and OpenTelemetry's own exporter writes that file. It prints what it answered.
Its orders last as long as the process, as a production database outlasts a conversation.
"""

import asyncio
import json
import os
import sys

CUSTOMERS = ("ann", "bob", "zoë")
ORDERS = {
    f"A{n}": {
        "id": f"A{n}",
        "customer": CUSTOMERS[n % 3],
        "total": 10.5 * n,
        "status": "open",
        "gift": n == 2,
    }
    for n in range(1, 13)
}


def _order(order_id):
    assert not os.environ.get("SHOP_IS_OFFLINE"), "a tool ran"
    if order_id not in ORDERS:
        raise LookupError(f"order {order_id} not found")
    return ORDERS[order_id]


def get_order(order_id: str) -> dict:
    """Look an order up."""
    return dict(_order(order_id))


def cancel_order(order_id: str) -> dict:
    """Cancel an order."""
    _order(order_id)["status"] = "cancelled"
    return dict(_order(order_id))


def get_note(order_id: str, language: str = "en") -> str:
    """Read an order's note."""
    return f'"Leave it at the door", says {_order(order_id)["customer"]} ({language})'


def reserve(order_id: str) -> str:
    """Ask the model to try again, as pydantic-ai's tools can."""
    from pydantic_ai import ModelRetry

    raise ModelRetry(f"{_order(order_id)['id']} is locked")


TOOLS = [get_order, cancel_order, get_note]


def pydantic_ai(provider, **settings):
    from pydantic_ai import Agent
    from pydantic_ai.models.instrumented import InstrumentationSettings

    if provider:
        Agent.instrument_all(InstrumentationSettings(tracer_provider=provider, **settings))
    agent = Agent("openai-chat:gpt-4o", tools=[*TOOLS, reserve])
    return lambda question: agent.run_sync(question).output


def langchain():
    from langchain.agents import create_agent

    agent = create_agent("openai:gpt-4o", TOOLS)
    return lambda question: agent.invoke({"messages": [("user", question)]})["messages"][-1].content


def openinference_langchain(provider):
    if provider:
        from openinference.instrumentation.langchain import LangChainInstrumentor

        LangChainInstrumentor().instrument(tracer_provider=provider)
    return langchain()


def openllmetry_langchain(provider):
    if provider:
        from opentelemetry.instrumentation.langchain import LangchainInstrumentor

        LangchainInstrumentor().instrument(tracer_provider=provider)
    return langchain()


def openinference_openai_agents(provider):
    import agents

    agents.set_trace_processors([])  # its own exporter would call OpenAI
    agents.set_default_openai_api("chat_completions")
    if provider:
        from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

        OpenAIAgentsInstrumentor().instrument(tracer_provider=provider)
    agent = agents.Agent(name="shop", model="gpt-4o", tools=[agents.function_tool(each) for each in TOOLS])
    return lambda question: agents.Runner.run_sync(agent, question).final_output


def strands(provider):
    from strands import Agent, tool
    from strands.models.openai import OpenAIModel

    tools = [tool(each) for each in TOOLS]
    return lambda question: str(Agent(OpenAIModel(model_id="gpt-4o"), tools=tools, callback_handler=None)(question))


def google_adk(provider):
    from google.adk import Agent
    from google.adk.integrations.openai import OpenAILlm
    from google.adk.runners import InMemoryRunner

    agent = Agent(name="shop", model=OpenAILlm(model="gpt-4o"), tools=TOOLS)
    return lambda question: len(asyncio.run(InMemoryRunner(agent).run_debug(question, quiet=True)))


def openai_sdk(provider):
    """No framework, and so no span for a tool. Its calls show only in the model's messages."""
    import openai
    from opentelemetry import trace

    if provider:
        from opentelemetry.instrumentation.openai_v2 import OpenAIInstrumentor

        OpenAIInstrumentor().instrument(tracer_provider=provider)
    client, tools = openai.OpenAI(), {each.__name__: each for each in TOOLS}

    @trace.get_tracer("shop").start_as_current_span("conversation")
    def ask(question):
        messages = [{"role": "user", "content": question}]
        while (said := client.chat.completions.create(model="gpt-4o", messages=messages).choices[0].message).tool_calls:
            messages.append(said.model_dump(exclude_none=True))
            for call in said.tool_calls:
                result = tools[call.function.name](**json.loads(call.function.arguments))
                content = result if isinstance(result, str) else json.dumps(result)
                messages.append({"role": "tool", "tool_call_id": call.id, "content": content})
        return said.content

    return ask


def exporting_to(path):
    from opentelemetry import _logs, trace
    from opentelemetry.exporter.otlp.json.file import FileSpanExporter
    from opentelemetry.exporter.otlp.json.file._log_exporter import FileLogExporter
    from opentelemetry.sdk._logs import LoggerProvider
    from opentelemetry.sdk._logs.export import SimpleLogRecordProcessor
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor

    provider, logs = TracerProvider(), LoggerProvider()
    provider.add_span_processor(SimpleSpanProcessor(FileSpanExporter(path)))
    logs.add_log_record_processor(SimpleLogRecordProcessor(FileLogExporter(path)))
    trace.set_tracer_provider(provider)
    _logs.set_logger_provider(logs)
    return provider


def main(framework, traces=None):
    settings = json.loads(os.environ.get("INSTRUMENTATION", "{}"))
    ask = globals()[framework](traces and exporting_to(traces), **settings)
    for question in json.load(sys.stdin):
        try:
            print(ask(question))
        except LookupError as error:
            print(repr(error))


main(*sys.argv[1:])
