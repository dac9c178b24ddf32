"""OpenAI Agents, over the Responses API."""

import asyncio
import json
import sys
from pathlib import Path

import sample_tools as samples
from agents import (
    Agent,
    ApplyPatchResult,
    ApplyPatchTool,
    Computer,
    ComputerTool,
    CustomTool,
    FunctionTool,
    LocalShellTool,
    RunContextWrapper,
    Runner,
    ShellCommandOutput,
    ShellResult,
    ShellTool,
    StopAtTools,
    ToolOutputText,
    function_tool,
)
from agents.mcp import MCPServerStdio
from harness import call, case, fresh, instructions, main, ran, script, send_email


def agent(*tools, name="clerk", **options):
    tools = [function_tool(each) if callable(each) else each for each in tools]
    return Agent(name=name, model="gpt-4o", instructions=instructions(), tools=tools, **options)


def run(agent, *turns, **options):
    return Runner.run_sync(agent, script(*turns), **options).final_output


@case(runs=["send_email"])
def errand():
    return run(agent(send_email), [call("send_email", to="ann")])


@case(**samples.EXPECTED)
async def plain_functions():
    return (await Runner.run(agent(*samples.TOOLS), samples.QUESTION)).final_output


@case(runs=["thread1", "thread2", "task1", "task2"])
async def parallel_and_streamed():
    result = Runner.run_streamed(agent(samples.in_thread, samples.in_task), script(samples.THREADS, samples.TASKS))
    return [event.type async for event in result.stream_events()], result.final_output


@case(runs=["order", "order"], hears=["An error occurred", "OutOfStockError('order gave", "Invalid JSON input"])
def raises():
    worded = function_tool(samples.order, name_override="worded", failure_error_function=lambda ctx, error: repr(error))
    return run(agent(samples.order, worded), [call("order", item="tea"), call("worded", item="jam"), call("worded")])


@case(
    runs=["greet", "raw", "slow"], hears=["greet gave", "timed out"], asks=[call("greet", name="bo"), call("raw", x=1)]
)
def context_own_invokers_and_timeouts():
    @function_tool(failure_error_function=None)
    async def greet(ctx: RunContextWrapper[object], name: str) -> ToolOutputText:
        return ToolOutputText(text=fresh("greet"))

    @function_tool(timeout=1)
    async def slow() -> str:
        ran("slow")
        await asyncio.Event().wait()

    async def invoke(ctx, text):
        return fresh("raw"), json.loads(text)

    raw = FunctionTool("raw", "Raw.", {"type": "object", "properties": {"x": {"type": "integer"}}}, invoke)
    return run(agent(greet, raw, slow), [call("greet", name="bo"), call("raw", x=1), call("slow")], context=object())


@case(runs=["send_email", "pay"], asks=[call("send_email", to="bo")])
def handoffs_sub_agents_and_final_tools():
    inner = script([call("send_email", to="bo")], name="inner")
    mailer = agent(send_email, name="mailer").clone(instructions=inner).as_tool("mail", "Mail.")
    cashier = agent(samples.pay, name="cashier", tool_use_behavior=StopAtTools(stop_at_tool_names=["pay"]))
    turns = [call("mail", input="go")], [call("transfer_to_cashier")], [call("pay", amount=1)]
    return run(agent(mailer, handoffs=[cashier]), *turns)


@case(runs=["send_email"])
async def approval():
    careful = agent(function_tool(send_email, needs_approval=True))
    first = await Runner.run(careful, script([call("send_email", to="ann")]))
    state = first.to_state()
    state.approve(first.interruptions[0])
    return (await Runner.run(careful, state)).final_output


class Editor:
    def create_file(self, operation):
        return ApplyPatchResult(output=fresh("patch"))

    update_file = delete_file = create_file


def item(type, **fields):
    return {"type": type, "id": f"item_{type}", "call_id": f"call_{type}", "status": "completed", **fields}


@case(
    runs=["custom", "shell", "local", "patch"],
    hears=["custom gave", "shell gave", "local gave", "patch gave"],
    asks=[call("free", input="hi"), call("shell", commands=["ls"], timeout_ms=None, max_output_length=None)],
)
def shells_patches_and_custom_tools():
    tools = [
        CustomTool("free", "Free text.", lambda ctx, text: fresh("custom")),
        ShellTool(executor=lambda request: ShellResult([ShellCommandOutput(stdout=fresh("shell"))])),
        LocalShellTool(lambda request: fresh("local")),
        ApplyPatchTool(Editor()),
    ]
    return run(
        agent(*tools),
        item("custom_tool_call", name="free", input="hi"),
        item("shell_call", action={"commands": ["ls"]}),
        item("local_shell_call", action={"type": "exec", "command": ["ls"], "env": {}}),
        item("apply_patch_call", operation={"type": "create_file", "path": "a", "diff": "+a"}),
    )


@case(runs=["screen"], again=["screen"], announced=["computer_use_preview"], fails=False)
def computer():
    methods = dict.fromkeys(Computer.__abstractmethods__, lambda self: ran("screen") or "AAAA")
    screen = type("Screen", (Computer,), {**methods, "environment": "browser", "dimensions": (8, 8)})()
    look = item("computer_call", action={"type": "screenshot"}, pending_safety_checks=[])
    return run(agent(ComputerTool(screen)), look)


@case(runs=["mcp"], hears=["mcp gave"], asks=[call("ring", who="bo")])
async def mcp_server():
    command = {"command": sys.executable, "args": [str(Path(__file__).with_name("mcp_server.py"))]}
    async with MCPServerStdio(command, client_session_timeout_seconds=60) as server:
        return (await Runner.run(agent(mcp_servers=[server]), script([call("ring", who="bo")]))).final_output


main()
