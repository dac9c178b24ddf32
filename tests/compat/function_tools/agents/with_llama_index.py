"""LlamaIndex's workflow agents, and its older synchronous loop."""

import asyncio
import os

import sample_tools as samples
from harness import call, case, fresh, instructions, main, ran, script, send_email
from llama_index.core.agent.workflow import AgentWorkflow, FunctionAgent, ReActAgent, ToolCallResult
from llama_index.core.query_engine import CustomQueryEngine
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import NodeWithScore, TextNode
from llama_index.core.tools import BaseTool, FunctionTool, QueryEngineTool, RetrieverTool, ToolMetadata, ToolOutput
from llama_index.core.tools.tool_spec.base import BaseToolSpec
from llama_index.core.workflow import Context, HumanResponseEvent, InputRequiredEvent
from llama_index.llms.openai import OpenAI


def model():
    return OpenAI("gpt-4o", api_base=os.environ["OPENAI_BASE_URL"])


def agent(*tools, kind=FunctionAgent, streaming=False, **options):
    return kind(tools=list(tools), llm=model(), system_prompt=instructions(), streaming=streaming, **options)


@case(runs=["send_email"])
async def errand():
    return await agent(send_email).run(script([call("send_email", to="ann")]))


@case(**samples.EXPECTED)
async def plain_functions():
    return await agent(*samples.TOOLS).run(samples.QUESTION)


@case(runs=["thread1", "thread2", "task1", "task2"])
async def parallel_and_streamed():
    return await agent(samples.in_thread, samples.in_task, streaming=True).run(script(samples.THREADS, samples.TASKS))


@case(runs=["order"], hears=["order gave"])
async def raises():
    handler = agent(samples.order).run(script([call("order", item="tea")]))
    outputs = [each.tool_output async for each in handler.stream_events() if isinstance(each, ToolCallResult)]
    return [(each.is_error, each.exception) for each in outputs], str(await handler)


@case(runs=["pay"], hears=["Observation: Receipt"])
async def react():
    act = 'Thought: pay.\nAction: pay\nAction Input: {"amount": 1}'
    return await agent(samples.pay, kind=ReActAgent).run(script(act, "Thought: done.\nAnswer: All done."))


class Spec(BaseToolSpec):
    spec_functions = ("listed",)

    def listed(self, item: str) -> str:
        """In a spec."""
        return fresh("spec")


class Own(BaseTool):
    metadata = ToolMetadata("Its own class.", "own")

    def __call__(self, input):
        return ToolOutput("own", fresh("own"), raw_input={}, raw_output=object())


class Engine(CustomQueryEngine):
    def custom_query(self, query_str):
        return fresh("engine")


class Retriever(BaseRetriever):
    def _retrieve(self, query_bundle):
        return [NodeWithScore(node=TextNode(text=fresh("retriever")), score=0.5)]


def kinds():
    def keyed(item: str, key: str) -> str:
        return fresh("keyed")

    return [
        *Spec().to_tool_list(),
        Own(),
        QueryEngineTool.from_defaults(Engine(), "engine"),
        RetrieverTool.from_defaults(Retriever(), name="retriever"),
        FunctionTool.from_defaults(keyed, partial_params={"key": "k"}, callback=lambda result: f"{result}, checked"),
    ]


CALLS = [call("listed", item="a"), call("keyed", item="b")]
CALLS += [call(name, input="c") for name in ("own", "engine", "retriever")]
KINDS = {"runs": ["spec", "own", "engine", "retriever", "keyed"], "asks": CALLS, "hears": [", checked"]}


@case(**KINDS)
async def kinds_of_tool():
    result = await agent(*kinds()).run(script(*([each] for each in CALLS)))
    return [each.tool_output.raw_output for each in result.tool_calls if each.tool_name in ("engine", "retriever")]


@case(**KINDS)
def kinds_of_tool_without_an_agent():
    outputs = model().predict_and_call(kinds(), script(CALLS), allow_parallel_tool_calls=True)
    return model().complete(str(outputs))


class Direct(FunctionTool):
    async def acall(self, **arguments):
        ran("direct")
        return ToolOutput("think", "at once", raw_input={})


@case(runs=["direct"], again=["direct"], announced=["think"], fails=False)
async def a_class_that_goes_around_the_function():
    return await agent(Direct.from_defaults(samples.think)).run(script([call("think")]))


@case(runs=["mark"], asks=[call("mark")], fails=False)
def a_context_in_a_sync_call():
    def mark(ctx: Context) -> str:
        asyncio.run(ctx.store.set("mark", fresh("mark")))
        return "marked"

    FunctionTool.from_defaults(mark).call(ctx=(context := Context(agent())))
    return asyncio.run(context.store.get("mark"))


@case(runs=["note", "note", "send_email"], asks=[call("note", key="a")])
async def state_and_handoffs():
    async def note(ctx: Context, key: str) -> str:
        """Note."""
        async with ctx.store.edit_state() as store:
            store["state"]["notes"][key] = fresh("note")
            store["state"].pop("empty", None)
        return "noted"

    agents = [agent(note, name="clerk", description="Notes."), agent(send_email, name="mailer", description="Mails.")]
    team = AgentWorkflow(agents, root_agent="clerk", initial_state={"notes": {}, "empty": True})
    handoff = call("handoff", to_agent="mailer", reason="mail")
    turns = [call("note", key="a")], [call("note", key="b")], [handoff], [call("send_email", to="ann")]
    result = await team.run(script(*turns), ctx=(context := Context(team)))
    return result.current_agent_name, await context.store.get("state")


@case(runs=["delete", "delete"], announced=["delete"], hears=["yes delete", "no delete"], fails=False)
async def waits_for_a_person():
    async def delete(ctx: Context) -> str:
        """Delete."""
        answer = await ctx.wait_for_event(HumanResponseEvent, InputRequiredEvent(prefix="sure?"), waiter_id="sure")
        return f"{answer.response} {fresh('delete')}"

    answers, handler = ["yes", "no"], agent(delete).run(script([call("delete")], [call("delete")]))
    async for event in handler.stream_events():
        if isinstance(event, InputRequiredEvent):
            handler.ctx.send_event(HumanResponseEvent(response=answers.pop(0)))
    return answers, str(await handler)


main()
