import asyncio

from google.adk import Agent, Event
from google.adk.agents import LoopAgent
from google.adk.agents.run_config import RunConfig, StreamingMode
from google.adk.code_executors import UnsafeLocalCodeExecutor
from google.adk.integrations.openai import OpenAILlm
from google.adk.runners import InMemoryRunner
from google.adk.tools import AgentTool, BaseTool, FunctionTool, LongRunningFunctionTool, ToolContext, exit_loop
from google.adk.tools.base_toolset import BaseToolset
from google.adk.tools.mcp_tool import McpToolset, StdioConnectionParams
from google.genai import types
from harness import OutOfStockError, Receipt, Ticket, call, case, fresh, instructions, main, script, send_email, stock
from sample_tools import MCP_SERVER, TASKS, in_task


def agent_with(*tools, name="errands", **options):
    options = {"instruction": instructions(), **options}
    return Agent(name=name, model=OpenAILlm(model="gpt-4o"), tools=list(tools), **options)


class Chat:
    def __init__(self, agent, **state):
        self.runner, self.state, self.ids = InMemoryRunner(agent, app_name="app"), state, None

    async def send(self, part, **config):
        if not self.ids:
            session = await self.runner.session_service.create_session(app_name="app", user_id="u", state=self.state)
            self.ids = {"user_id": "u", "session_id": session.id}
        message = types.Content(role="user", parts=[part])
        run = self.runner.run_async(**self.ids, new_message=message, run_config=RunConfig(**config))
        self.events = [event async for event in run]
        self.state = (await self.runner.session_service.get_session(app_name="app", **self.ids)).state
        parts = [(event.author, part) for event in self.events if event.content for part in event.content.parts]
        return [(author, part.text) for author, part in parts if part.text]

    async def play(self, *turns, **config):
        return await self.send(types.Part(text=script(*turns)), **config)


@case(runs=["send_email"])
async def errand():
    return await Chat(agent_with(send_email)).play([call("send_email", to="ann")])


async def receipt(n: int, /) -> dict:
    await asyncio.sleep(0.01)
    return {"receipt": Receipt(n / 2, fresh("receipt"))}


class Shop(BaseToolset):
    async def get_tools(self, readonly_context=None):
        return [FunctionTool(self.ticket), LongRunningFunctionTool(self.in_stock)]

    def ticket(self) -> Ticket:
        return Ticket.open(fresh("ticket"))

    def in_stock(self):
        return f"{fresh('in_stock')}, {stock()}"


class Subclass(BaseTool):
    def _get_declaration(self):
        return types.FunctionDeclaration(name=self.name, description=self.description)

    async def run_async(self, *, args, tool_context):
        return {"note": fresh("subclass")}


KINDS = ["ticket", "in_stock", "subclass"]


@case(runs=[*KINDS, "receipt"], hears=["Ticket(note=", "stock 4", "subclass gave", "Receipt(total=1.5", "mandatory"])
async def parallel_tools():
    def show(tool, args, tool_context, tool_response):  # this model class sends only plain JSON
        return {"shown": repr(tool_response)}

    chat = Chat(agent_with(receipt, Shop(), Subclass(name="subclass", description="Note."), after_tool_callback=show))
    return await chat.play([*map(call, KINDS), call("receipt", n=3)], [call("receipt")])


@case(runs=["progress", "pieces", "sync_pieces"], hears=["pieces gave", "sync_pieces gave"])
async def streamed():
    async def pieces():
        yield Event(message=fresh("progress"))
        yield {"note": fresh("pieces")}

    def sync_pieces():
        yield {"note": fresh("sync_pieces")}

    chat = Chat(agent_with(pieces, sync_pieces))
    return await chat.play([call("pieces")], [call("sync_pieces")], streaming_mode=StreamingMode.SSE)


def sold_out():
    raise OutOfStockError(fresh("sold_out"))


@case(runs=["sold_out"], hears=["OutOfStockError: sold_out gave"])
async def handled_error():
    def explain(tool, args, tool_context, error):
        return {"problem": f"{type(error).__name__}: {error}"}

    return await Chat(agent_with(sold_out, on_tool_error_callback=explain)).play([call("sold_out")])


@case(runs=["sold_out"])
async def unhandled_error():
    try:
        return await Chat(agent_with(sold_out)).play([call("sold_out")])
    except OutOfStockError as error:
        return repr(error)


@case(
    runs=["add"] * 2,
    asks=[call("add", item="quick", wait=0)],
    hears=["The cart holds ['quick add gave", "slow add gave"],
)
async def state_and_artifacts():
    async def add(item: str, wait: float, tool_context: ToolContext):
        await asyncio.sleep(wait)
        note = f"{item} {fresh('add')}"
        tool_context.state["cart"].append(note)
        tool_context.state["user:last"] = note
        await tool_context.save_artifact(f"{item}.bin", types.Part.from_bytes(data=note.encode(), mime_type="a/b"))
        return "added"

    chat = Chat(agent_with(add, instruction="The cart holds {cart}, after {user:last?}."), cart=[])
    await chat.play([call("add", item="slow", wait=0.2), call("add", item="quick", wait=0)])
    saved = await chat.runner.artifact_service.load_artifact(app_name="app", filename="slow.bin", **chat.ids)
    return chat.state, saved and saved.inline_data.data, [each.actions.artifact_delta for each in chat.events]


@case(
    runs=["asked", "asked", "pay"],
    asks=[call("pay", resumed_with={"confirmed": True, "payload": None})],
    hears=["pay gave"],
    fails=False,
)
async def confirmation():
    def pay(tool_context: ToolContext):
        hint = fresh("asked")
        if tool_context.tool_confirmation:
            return fresh("pay")
        tool_context.request_confirmation(hint=hint)
        tool_context.actions.skip_summarization = True
        return "waiting"

    chat = Chat(agent_with(pay))
    await chat.play([call("pay")])
    (asked,) = [each for event in chat.events for each in event.get_function_calls() if each.name != "pay"]
    yes = types.FunctionResponse(id=asked.id, name=asked.name, response={"confirmed": True})
    return asked.args["toolConfirmation"], await chat.send(types.Part(function_response=yes))


@case(runs=["send_email", "route"])
async def transfers():
    def route(tool_context: ToolContext):
        tool_context.actions.transfer_to_agent = "porter"
        return fresh("route")

    agent = agent_with(sub_agents=[agent_with(route, name="clerk"), agent_with(send_email, name="porter")])
    turns = [call("transfer_to_agent", agent_name="clerk")], [call("route")], [call("send_email", to="ann")]
    return await Chat(agent).play(*turns)


@case(runs=["enough"], fails=False)
async def leaving_loops():
    def enough(tool_context: ToolContext):
        tool_context.actions.escalate = tool_context.actions.skip_summarization = True
        return fresh("enough")

    answers = []
    for tool in (exit_loop, enough):
        chat = Chat(LoopAgent(name="loop", sub_agents=[agent_with(tool)], max_iterations=4))
        answers += await chat.send(types.Part(text=script("Once.", [call(tool.__name__)], name=tool.__name__)))
    return answers


@case(runs=["send_email"], hears=["Sent it."])
async def agent_as_tool():
    task = script([call("send_email", to="ann")], "Sent it.", name="clerk")
    return await Chat(agent_with(AgentTool(agent_with(send_email, name="clerk")))).play([call("clerk", request=task)])


@case(runs=["code"], again=["code"], announced=["UnsafeLocalCodeExecutor"], fails=False)
async def code_executor():
    code = "```python\nprint('code', file=open('ran.log', 'a')); print(6 * 7)\n```"
    return await Chat(agent_with(code_executor=UnsafeLocalCodeExecutor())).play(code)


@case(runs=["think"], again=["think"], announced=["think"], config="in_process: {run: [think]}", fails=False)
async def still_run():
    def think():
        return fresh("think")[:5]

    return await Chat(agent_with(think)).play([call("think")])


@case(runs=["task1", "task2"], asks=TASKS)
async def at_once():
    return await Chat(agent_with(in_task)).play(TASKS)


@case(runs=["mcp"], hears=["mcp gave"], asks=[call("ring", who="ann")])
async def mcp_tool():
    tools = McpToolset(connection_params=StdioConnectionParams(server_params=MCP_SERVER, timeout=60))
    try:
        return await Chat(agent_with(tools)).play([call("ring", who="ann")])
    finally:
        await tools.close()


main()
