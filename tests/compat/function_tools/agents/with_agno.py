import asyncio
import time

from agno.agent import Agent
from agno.exceptions import RetryAgentRun, StopAgentRun
from agno.models.openai import OpenAIChat
from agno.run import RunContext
from agno.team import Team
from agno.tools import Toolkit, tool
from agno.tools.function import ToolResult
from agno.tools.mcp import MCPTools
from harness import OutOfStockError, Receipt, Ticket, call, case, fresh, instructions, main, script, send_email, stock
from mcp import ClientSession, StdioServerParameters, stdio_client
from sample_tools import MCP_SERVER, TASKS, THREADS, in_task, in_thread


def agent_with(*tools, **options):
    return Agent(model=OpenAIChat(id="gpt-4o"), instructions=instructions(), tools=list(tools), **options)


@case(runs=["send_email"])
def errand():
    return agent_with(send_email).run(script([call("send_email", to="ann")])).content


@case(runs=["send_email"], hears=["The current time is"], exact=False)
def own_time_in_the_prompt():
    return agent_with(send_email, add_datetime_to_context=True).run(script([call("send_email", to="ann")])).content


@tool(name="named", cache_results=True, cache_dir="cache")
def decorated(n: int = 1) -> Receipt:
    return Receipt(n / 2, fresh("named"))


class Shop(Toolkit):
    def __init__(self):
        super().__init__(name="shop", tools=[self.ticket, self.in_stock])

    def ticket(self) -> Ticket:
        return Ticket.open(fresh("ticket"))

    @tool
    def in_stock(self) -> ToolResult:
        return ToolResult(content=f"{fresh('in_stock')}, {stock()}")


def sold_out():
    raise OutOfStockError(fresh("sold_out"))


def pieces(broken: bool = False):
    yield "first, "
    yield fresh("pieces")
    if broken:
        raise OutOfStockError("torn")


async def awaited():
    await asyncio.sleep(0.01)
    return fresh("awaited")


async def async_pieces():
    yield "early, "
    yield fresh("async_pieces")


@tool
async def decorated_pieces():
    yield "decorated, "
    yield fresh("decorated_pieces")


SYNC = ["named", "ticket", "in_stock", "sold_out", "pieces"]
ASYNC = ["awaited", "async_pieces", "decorated_pieces"]
HEARD = ["Receipt(total=0.5", "ticket gave", "stock 4", "sold_out gave", "first, pieces gave"]


@case(runs=[*SYNC, "pieces"], hears=[*HEARD, "torn", "valid integer"])
def sync_tools():
    question = script([call(name) for name in SYNC], [call("pieces", broken=True), call("named", n="many")])
    return agent_with(decorated, Shop(), sold_out, pieces).run(question).content


@case(runs=SYNC + ASYNC, hears=[*HEARD, "awaited gave", "early, async_pieces gave", "decorated, decorated_pieces gave"])
async def streamed_async_and_parallel():
    agent = agent_with(decorated, Shop(), sold_out, pieces, awaited, async_pieces, decorated_pieces)
    run = agent.arun(script([call(name) for name in SYNC + ASYNC]), stream=True)
    return "".join([event.content or "" async for event in run])


@case(runs=["pieces"], hears=["hooked: ", "first, pieces gave"])
def hooks_around_a_streamed_run():
    def hook(function_call, arguments):
        return "hooked: " + "".join(function_call(**arguments))

    run = agent_with(pieces, tool_hooks=[hook]).run(script([call("pieces")]), stream=True)
    return "".join(event.content or "" for event in run)


@case(runs=["add"] * 3, asks=[call("add", item="last", wait=0)], hears=["'slow add gave", "'count': 3"])
async def session_state():
    def add(run_context: RunContext, agent: Agent, item: str, wait: float):
        time.sleep(wait)
        run_context.session_state["cart"].append(f"{item} {fresh('add')}")
        run_context.session_state["count"] = len(run_context.session_state["cart"])
        run_context.session_state.pop("empty", None)
        return "added"

    agent = agent_with(add, session_state={"cart": [], "empty": True}, add_session_state_to_context=True)
    first, second = call("add", item="slow", wait=0.2), call("add", item="quick", wait=0)
    state = (await agent.arun(script([first, second], [call("add", item="last", wait=0)]))).session_state
    state = {key: value for key, value in state.items() if not key.startswith("current_")}
    return (await agent.arun(f"Sum up {state}")).content + str(state)


@case(runs=["picky", "halt"], hears=["picky gave", "Try another."])
def retry_and_stop():
    def picky():
        raise RetryAgentRun(fresh("picky"), user_message="Try another.")

    def halt():
        raise StopAgentRun(fresh("halt"), agent_message="Halted.")

    run = agent_with(picky, halt).run(script([call("picky")], [call("halt")], [call("picky")]))
    return [message.content for message in run.messages[2:]]


@case(runs=["send_email"], hears=["Sent it."])
def delegation():
    team = Team(model=OpenAIChat(id="gpt-4o"), members=[agent_with(send_email, id="clerk", name="clerk")])
    task = script([call("send_email", to="ann")], "Sent it.", name="clerk")
    return team.run(script([call("delegate_task_to_member", member_id="clerk", task=task)])).content


@case(runs=["think"], again=["think"], announced=["think"], config="in_process: {run: [think]}", fails=False)
def still_run():
    def think():
        fresh("think")
        yield "thought"

    return agent_with(think).run(script([call("think")])).content


@case(runs=["thread1", "thread2", "task1", "task2"], asks=THREADS + TASKS)
async def at_once():
    return (await agent_with(in_thread, in_task).arun(script(THREADS, TASKS))).content


@case(runs=["mcp"], hears=["mcp gave"], asks=[call("ring", who="ann")])
async def mcp_tool():
    async with (
        stdio_client(StdioServerParameters(**MCP_SERVER)) as streams,
        ClientSession(*streams) as session,
        MCPTools(session=session) as tools,
    ):
        return (await agent_with(tools).arun(script([call("ring", who="ann")]))).content


main()
