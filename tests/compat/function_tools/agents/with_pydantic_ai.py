"""pydantic-ai, over Chat Completions."""

import asyncio

import sample_tools as samples
from harness import OutOfStockError, call, case, fresh, instructions, main, ran, script, send_email
from pydantic_ai import (
    AbstractToolset,
    Agent,
    ApprovalRequired,
    DeferredToolRequests,
    DeferredToolResults,
    FunctionToolset,
    ModelRetry,
    RunContext,
    Tool,
    ToolReturn,
    WrapperToolset,
)
from pydantic_ai.models.openai import OpenAIChatModel


def agent(*tools, **options):
    return Agent(OpenAIChatModel("gpt-4o"), instructions=instructions(), tools=tools, **options)


def run(agent, *turns, **options):
    return agent.run_sync(script(*turns), **options).output


@case(runs=["send_email"])
def errand():
    return run(agent(send_email), [call("send_email", to="ann")])


@case(**samples.EXPECTED)
async def plain_functions():
    return (await agent(*samples.TOOLS).run(samples.QUESTION)).output


@case(runs=["thread1", "thread2", "task1", "task2"])
async def parallel_and_streamed():
    async with agent(samples.in_thread, samples.in_task).run_stream(script(samples.THREADS, samples.TASKS)) as result:
        return await result.get_output()


@case(runs=["order"], fails=False)
def raises():
    try:
        run(agent(samples.order), [call("order", item="tea")])
    except OutOfStockError as error:
        return repr(error)
    raise AssertionError("the tool's exception was lost")


@case(runs=["greet", "schema"], hears=["greet gave", "a note"], asks=[call("greet", name="bo"), call("raw", x=1)])
def decorators_context_and_rich_returns():
    greeter = agent(Tool.from_schema(lambda x: fresh("schema"), "raw", "Raw.", {"type": "object"}), deps_type=object)

    @greeter.tool
    async def greet(ctx: RunContext[object], name: str) -> ToolReturn:
        return ToolReturn(fresh("greet"), content="a note", metadata={"by": "greet"})

    return run(greeter, [call("greet", name="bo"), call("raw", x=1)], deps=object())


class Own(AbstractToolset):
    id = None

    async def get_tools(self, ctx):
        return await FunctionToolset([samples.count]).get_tools(ctx)

    async def call_tool(self, name, tool_args, ctx, tool):
        return fresh("own")


class Answering(WrapperToolset):
    async def call_tool(self, name, tool_args, ctx, tool):
        ran("wrapper")
        return "a thought" if name == "think" else await super().call_tool(name, tool_args, ctx, tool)


@case(
    runs=["look_up", "look_up", "own", "wrapper", "wrapper", "pay"],
    again=["wrapper", "wrapper"],
    announced=["think"],
    asks=[call("a_look_up", item="tea"), call("b_look_up", item="tea"), call("count")],
)
def toolsets():
    shops = [FunctionToolset([samples.Shop().look_up]).prefixed(prefix) for prefix in "ab"]
    toolsets = [*shops, Own(), Answering(FunctionToolset([samples.think, samples.pay]))]
    looks = [call(f"{prefix}_look_up", item="tea") for prefix in "ab"]
    return run(agent(toolsets=toolsets), [*looks, call("count"), call("think"), call("pay", amount=1)])


@case(runs=["pick", "pick", "slow"], hears=["pick another", "pick gave", "int_parsing", "Timed out"], fails=False)
def retries_validation_and_timeouts():
    def pick(n: int) -> str:
        result = fresh("pick")
        if n == 1:
            raise ModelRetry("pick another")
        return result

    async def slow() -> str:
        ran("slow")
        await asyncio.Event().wait()

    picks = ([call("pick", n=n)] for n in ("x", 1, 2))
    return run(agent(pick, Tool(slow, timeout=1), retries=3), *picks, [call("slow")])


@case(runs=["asked", "delete"], hears=["delete gave"], fails=False)
def approval():
    def delete(ctx: RunContext) -> str:
        if not ctx.tool_call_approved:
            ran("asked")
            raise ApprovalRequired(metadata={"why": "it is final"})
        return fresh("delete")

    careful = agent(delete, output_type=[str, DeferredToolRequests])
    first = careful.run_sync(script([call("delete")]))
    answers = DeferredToolResults(approvals={each.tool_call_id: True for each in first.output.approvals})
    last = careful.run_sync(message_history=first.all_messages(), deferred_tool_results=answers)
    return first.output.metadata, last.output


@case(runs=["remind", "finish"], again=["remind", "finish"], announced=["remind"], hears=["a reminder"], fails=False)
def steering_and_output_functions():
    async def remind(ctx: RunContext) -> str:
        ran("remind")
        ctx.enqueue("a reminder")
        return "noted"

    def finish(answer: str) -> str:
        ran("finish")
        return answer.upper()

    return run(agent(remind, output_type=finish), [call("remind")], [call("final_result", answer="ok")])


async def delegate() -> str:
    ran("delegate")
    return (await agent(send_email).run(script([call("send_email", to="bo")], name="inner"))).output


@case(
    runs=["delegate", "send_email"],
    again=["delegate"],
    announced=["delegate"],
    asks=[call("send_email", to="bo")],
    config="in_process: {run: [delegate]}",
)
def sub_agent_that_still_runs():
    return run(agent(delegate), [call("delegate")])


@case(runs=["delegate", "send_email"], asks=[call("delegate")])
def sub_agent_inside_a_recorded_tool():
    return run(agent(delegate), [call("delegate")])


main()
