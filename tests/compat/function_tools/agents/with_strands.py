import asyncio
import time

from harness import OutOfStockError, Receipt, Ticket, call, case, fresh, instructions, main, script, send_email, stock
from mcp import StdioServerParameters, stdio_client
from sample_tools import MCP_SERVER, TASKS, THREADS, in_task, in_thread
from strands import Agent, ToolContext, tool
from strands.models.openai import OpenAIModel
from strands.multiagent import Swarm
from strands.tools.mcp import MCPClient
from strands.tools.tools import PythonAgentTool
from strands.types._events import ToolResultEvent
from strands.types.tools import AgentTool


def agent_with(*tools, **options):
    model = OpenAIModel(model_id="gpt-4o")
    return Agent(model=model, system_prompt=instructions(), tools=list(tools), callback_handler=None, **options)


def spec(name):
    return {"name": name, "description": name, "inputSchema": {"json": {"type": "object", "properties": {}}}}


@case(runs=["send_email"])
def errand():
    return agent_with(tool(send_email))(script([call("send_email", to="ann")]))


@tool(name="named")
async def receipt(n: int = 1) -> Receipt:
    await asyncio.sleep(0.01)
    return Receipt(n / 2, fresh("named"))


class Shop:
    @tool
    def ticket(self) -> Ticket:
        return Ticket.open(fresh("ticket"))

    @tool
    def in_stock(self):
        return {"status": "success", "content": [{"text": fresh("in_stock")}, {"json": {"left": stock()}}]}


@tool
def sold_out():
    raise OutOfStockError(fresh("sold_out"))


def of_module(use, **state):
    return {"toolUseId": use["toolUseId"], "status": "error", "content": [{"text": fresh("of_module")}]}


class Subclass(AgentTool):
    tool_name, tool_spec, tool_type = "subclass", spec("subclass"), "python"

    async def stream(self, tool_use, invocation_state, **options):
        yield "under way"
        content = [{"json": {"note": fresh("subclass")}}]
        yield ToolResultEvent({"toolUseId": tool_use["toolUseId"], "status": "success", "content": content})


KINDS = ["named", "ticket", "in_stock", "sold_out", "of_module", "subclass"]
HEARD = ["Receipt(total=0.5", '{"note":"ticket gave', "stock 4", "OutOfStockError - sold_out gave", "of_module gave"]


@case(runs=KINDS, hears=[*HEARD, '{"note": "subclass gave', "Validation failed"])
def parallel_tools():
    shop, module = Shop(), PythonAgentTool("of_module", spec("of_module"), of_module)
    agent = agent_with(receipt, shop.ticket, shop.in_stock, sold_out, module, Subclass())
    return agent(script([*map(call, KINDS)], [call("named", n="many")]))


@case(runs=["progress", "pieces", "progress", "subclass"], hears=["pieces gave", "torn"])
async def streamed():
    @tool
    async def pieces(broken: bool = False):
        yield fresh("progress")
        if broken:
            raise OutOfStockError("torn")
        yield fresh("pieces")

    question = script([call("pieces")], [call("pieces", broken=True)], [call("subclass")])
    events = agent_with(pieces, Subclass()).stream_async(question)
    return [each["tool_stream_event"]["data"] async for each in events if "tool_stream_event" in each]


@case(runs=["add"] * 2, asks=[call("add", item="quick", wait=0)], hears=["slow add gave", "quick add gave"])
def state():
    @tool(context=True)
    def add(tool_context: ToolContext, agent, item: str, wait: float):
        time.sleep(wait)
        agent.state.set("cart", [*agent.state.get("cart"), f"{item} {fresh('add')}"])
        agent.state.delete("empty")
        tool_context.invocation_state["request_state"]["last"] = item
        return "added"

    agent = agent_with(add, state={"cart": [], "empty": True})
    result = agent(script([call("add", item="slow", wait=0.2), call("add", item="quick", wait=0)]))
    return f"{agent(f'Sum up {agent.state.get()}')} {agent.state.get()} {result.state}"


@case(runs=["halt"], fails=False)
def cancel():
    @tool
    def halt(agent):
        agent.cancel(message=fresh("halt"), after_current_tools=True)

    result = agent_with(halt)(script([call("halt")], [call("halt")]))
    return f"{result.stop_reason} {result}"


@case(
    runs=["asked", "asked", "pay"],
    again=["asked"],
    announced=["pay"],
    asks=[call("pay", resumed_with={"approval": "yes"})],
    hears=["pay gave"],
    fails=False,
)
def interrupt():
    @tool(context=True)
    def pay(tool_context: ToolContext):
        fresh("asked")
        return fresh("pay") if tool_context.interrupt("approval") == "yes" else "refused"

    agent = agent_with(pay)
    (asked,) = agent(script([call("pay")])).interrupts
    return agent([{"interruptResponse": {"interruptId": asked.id, "response": "yes"}}])


@case(runs=["send_email"], exact=False)
def called_directly():
    agent = agent_with(tool(send_email))
    agent.tool.send_email(to="ann")
    return agent("Was it sent?")


@case(runs=["send_email"], hears=["Sent it."])
def agent_as_tool():
    task = script([call("send_email", to="ann")], "Sent it.", name="clerk")
    return agent_with(agent_with(tool(send_email), name="clerk").as_tool())(script([call("clerk", input=task)]))


@case(runs=["send_email"])
def handoff():
    swarm = Swarm([agent_with(name="desk"), agent_with(tool(send_email), name="clerk")])
    handing = call("handoff_to_agent", agent_name="clerk", message="Yours.")
    return [node.node_id for node in swarm(script([handing], "Over.", [call("send_email", to="ann")])).node_history]


@case(runs=["think"], again=["think"], announced=["think"], config="in_process: {run: [think]}", fails=False)
def still_run():
    @tool
    def think():
        return fresh("think")[:5]

    return agent_with(think)(script([call("think")]))


@case(runs=["thread1", "thread2", "task1", "task2"], asks=THREADS + TASKS)
def at_once():
    return agent_with(tool(in_thread), tool(in_task))(script(THREADS, TASKS))


@case(runs=["mcp"], hears=["mcp gave"], asks=[call("ring", who="ann")])
def mcp_tool():
    with MCPClient(lambda: stdio_client(StdioServerParameters(**MCP_SERVER))) as client:
        return agent_with(*client.list_tools_sync())(script([call("ring", who="ann")]))


main()
