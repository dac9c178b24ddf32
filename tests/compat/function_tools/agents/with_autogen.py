import asyncio
import sys
from pathlib import Path

from autogen_agentchat.agents import AssistantAgent, CodeExecutorAgent
from autogen_agentchat.conditions import TextMentionTermination
from autogen_agentchat.messages import TextMessage
from autogen_agentchat.teams import Swarm
from autogen_agentchat.tools import AgentTool
from autogen_core import CancellationToken
from autogen_core.tools import (
    BaseStreamTool,
    BaseTool,
    BaseToolWithState,
    FunctionTool,
    StaticWorkbench,
    TextResultContent,
    ToolResult,
)
from autogen_ext.code_executors.local import LocalCommandLineCodeExecutor
from autogen_ext.models.openai import OpenAIChatCompletionClient
from autogen_ext.tools.code_execution import PythonCodeExecutionTool
from autogen_ext.tools.mcp import McpWorkbench, StdioServerParams, mcp_server_tools
from harness import (
    OutOfStockError,
    Receipt,
    Ticket,
    call,
    case,
    fresh,
    instructions,
    main,
    ran,
    script,
    send_email,
    stock,
)
from pydantic import BaseModel
from sample_tools import TASKS, THREADS, in_task, in_thread


def agent_with(*tools, name="errands", **options):
    model = OpenAIChatCompletionClient(model="gpt-4o")
    options = {"system_message": instructions(), "max_tool_iterations": 5, "tools": list(tools) or None, **options}
    return AssistantAgent(name, model, **options)


async def answer(agent, *turns):
    return (await agent.run(task=script(*turns))).messages[-1].content


@case(runs=["send_email"])
async def errand():
    return await answer(agent_with(send_email), [call("send_email", to="ann")])


class Count(BaseModel):
    n: int = 1


class Note(BaseModel):
    text: str


class Subclass(BaseTool[Count, Note]):
    def __init__(self):
        super().__init__(Count, Note, "subclass", "")

    async def run(self, args, cancellation_token):
        return Note(text=fresh("subclass"))


class Shop:
    def in_stock(self) -> str:
        return f"{fresh('in_stock')}, {stock()}"


async def receipt(n: int, cancellation_token: CancellationToken) -> Receipt:
    await asyncio.sleep(0.01)
    return Receipt(n / 2, fresh("receipt"))


def tickets() -> list:
    return [Ticket.open(fresh("tickets"))]


def sold_out() -> str:
    raise OutOfStockError(fresh("sold_out"))


KINDS = ["subclass", "in_stock", "tickets", "sold_out"]


@case(
    runs=[*KINDS, "receipt"],
    asks=[call("receipt", n=3)],
    hears=[
        '{"text": "subclass gave',
        "stock 4",
        "[Ticket(note=",
        "sold_out gave",
        "Receipt(total=1.5",
        "valid integer",
    ],
)
async def parallel_tools():
    agent = agent_with(Subclass(), Shop().in_stock, tickets, sold_out, FunctionTool(receipt, "Bill."))
    return await answer(agent, [*map(call, KINDS), call("receipt", n=3)], [call("receipt", n="many")])


class Pieces(BaseStreamTool[Count, Note, Note]):
    def __init__(self):
        super().__init__(Count, Note, "pieces", "")

    async def run(self, args, cancellation_token):
        raise NotImplementedError

    async def run_stream(self, args, cancellation_token):
        yield TextMessage(content=fresh("progress"), source="pieces")
        if args.n > 1:
            raise OutOfStockError("torn")
        yield Note(text=fresh("pieces"))


@case(runs=["progress", "pieces", "progress"], hears=["pieces gave", "torn"])
async def streamed():
    agent = agent_with(Pieces(), model_client_stream=True)
    events = [each async for each in agent.run_stream(task=script([call("pieces")], [call("pieces", n=2)]))]
    return [each.content for each in events if isinstance(each, TextMessage)]


class Tally(BaseToolWithState[Count, Note, Note]):
    def __init__(self):
        super().__init__(Count, Note, Note, "tally", "")
        self.last = ""

    async def run(self, args, cancellation_token):
        self.last = fresh("tally")
        return Note(text="noted")

    def save_state(self):
        return Note(text=self.last)

    def load_state(self, state):
        self.last = state.text


@case(runs=["tally"])
async def tool_state():
    tally = Tally()
    return await answer(agent_with(tally), [call("tally")]) + tally.last


class NoBaseClass:
    name, description = "plain", ""
    schema = Subclass().schema | {"name": "plain"}
    return_value_as_string = str

    async def run_json(self, args, cancellation_token, call_id=None):
        return fresh("plain")


class OwnWorkbench(StaticWorkbench):
    async def call_tool(self, name, arguments=None, cancellation_token=None, call_id=None):
        return ToolResult(name=name, result=[TextResultContent(content=fresh("workbench"))])


@case(runs=["plain", "workbench"], hears=["plain gave", "workbench gave"])
async def workbenches():
    agent = agent_with(workbench=[StaticWorkbench([NoBaseClass()]), OwnWorkbench([Subclass()])])
    return await answer(agent, [call("plain"), call("subclass")])


@case(runs=["send_email"], hears=["adopting the role of clerk"])
async def handoff():
    agents = [agent_with(handoffs=["clerk"]), agent_with(send_email, name="clerk")]
    team = Swarm(agents, termination_condition=TextMentionTermination("All done."))
    return await answer(team, [call("transfer_to_clerk")], [call("send_email", to="ann")])


@case(runs=["send_email"], hears=["clerk: Sent it."])
async def agent_as_tool():
    task = script([call("send_email", to="ann")], "Sent it.", name="clerk")
    return await answer(agent_with(AgentTool(agent_with(send_email, name="clerk"))), [call("clerk", task=task)])


class LoggedAgentTool(AgentTool):
    async def run_stream(self, args, cancellation_token):
        ran("logged")
        async for each in super().run_stream(args, cancellation_token):
            yield each


@case(runs=["logged"], again=["logged"], announced=["clerk"], hears=["clerk: Done."], fails=False)
async def control_flow_with_the_agents_own_code():
    agent = agent_with(LoggedAgentTool(agent_with(name="clerk")))
    return await answer(agent, [call("clerk", task=script("Done.", name="clerk"))])


CODE = "```sh\necho code >> ran.log; echo 42\n```"


@case(runs=["code"], again=["code"], announced=["LocalCommandLineCodeExecutor"], fails=False)
async def code_executor():
    model, executor = OpenAIChatCompletionClient(model="gpt-4o"), LocalCommandLineCodeExecutor(work_dir=".")
    return await answer(CodeExecutorAgent("coder", executor, model_client=model), CODE)


@case(runs=["code"], hears=["42"])
async def code_executor_as_a_tool():
    tool = PythonCodeExecutionTool(LocalCommandLineCodeExecutor(work_dir="."))
    code = "print('code', file=open('ran.log', 'a')); print(6 * 7)"
    return await answer(agent_with(tool), [call(tool.name, code=code)])


@case(runs=["think"], again=["think"], announced=["think"], config="in_process: {run: [think]}", fails=False)
async def still_run():
    def think() -> str:
        return fresh("think")[:5]

    return await answer(agent_with(think), [call("think")])


@case(runs=["thread1", "thread2", "task1", "task2"], asks=THREADS + TASKS)
async def at_once():
    return await answer(agent_with(in_thread, in_task), THREADS, TASKS)


PHONE = StdioServerParams(
    command=sys.executable, args=[str(Path(__file__).with_name("mcp_server.py"))], read_timeout_seconds=60
)


@case(runs=["mcp"], hears=["mcp gave"], asks=[call("ring", who="bo")])
async def mcp_workbench():
    async with McpWorkbench(PHONE) as workbench:
        return await answer(agent_with(workbench=workbench), [call("ring", who="bo")])


@case(runs=["mcp"], hears=["mcp gave"], asks=[call("ring", who="bo")])
async def mcp_tools():
    return await answer(agent_with(*await mcp_server_tools(PHONE)), [call("ring", who="bo")])


main()
