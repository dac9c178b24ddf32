"""What `--in-process` adds to an agent's start and to a tool call, in CPU time. Run `make compat` first."""

import os
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from retape import Run

STARTS, CALLS, ROUNDS = 15, 200, 5
# How an agent imports each framework, and how to make `call(n)` call `double` as its tool.
FRAMEWORKS = {
    "None": ("", "call = lambda n: sys._retape_inside.tool_calls('').Call('double', {'n': n}).run(lambda: double(n))"),
    "LangChain": (
        "from langchain.agents import create_agent; from langchain_core.tools import tool",
        "made = tool(double); call = lambda n: made.invoke({'n': n})",
    ),
    "OpenAI Agents": (
        "from agents import function_tool; from agents.tool_context import ToolContext",
        "made = function_tool(double)\n"
        "ctx = ToolContext(None, tool_name='double', tool_call_id='1', tool_arguments='')\n"
        "call = lambda n: wait(made.on_invoke_tool(ctx, '{\"n\": %d}' % n))",
    ),
    "pydantic-ai": (
        "from pydantic_ai import Agent, FunctionToolset, RunContext, RunUsage",
        "from pydantic_ai.models.test import TestModel\n"
        "made = FunctionToolset([double], max_retries=1)\n"
        "ctx = RunContext(deps=None, model=TestModel(), usage=RunUsage())\n"
        "tool = wait(made.get_tools(ctx))['double']\n"
        "call = lambda n: wait(made.call_tool('double', {'n': n}, ctx, tool))",
    ),
    "smolagents": ("from smolagents import tool", "call = tool(double)"),
    "LlamaIndex": (
        "from llama_index.core.agent.workflow import FunctionAgent; from llama_index.core.tools import FunctionTool",
        "made = FunctionTool.from_defaults(double); call = lambda n: made.call(n=n)",
    ),
    "CrewAI": (
        "from crewai import Agent; from crewai.tools import tool",
        "made = tool(double).to_structured_tool(); call = lambda n: made.invoke({'n': n})",
    ),
    "Google ADK": (
        "from google.adk.agents import Agent, InvocationContext; from google.adk.runners import Runner",
        "from google.adk.sessions import InMemorySessionService\n"
        "from google.adk.tools import FunctionTool, ToolContext\n"
        "made, service = FunctionTool(double), InMemorySessionService()\n"
        "session = wait(service.create_session(app_name='a', user_id='u'))\n"
        "ctx = InvocationContext(session_service=service, invocation_id='1', agent=Agent(name='a'), session=session)\n"
        "call = lambda n: wait(made.run_async(args={'n': n}, tool_context=ToolContext(ctx)))",
    ),
    "Strands": (
        "from strands import Agent, tool",
        "made = tool(double)\n"
        "async def events(n): return [each async for each in made.stream({'toolUseId': '1', 'input': {'n': n}}, {})]\n"
        "call = lambda n: wait(events(n))",
    ),
    "AutoGen": (
        "from autogen_agentchat.agents import AssistantAgent",
        "from autogen_core import CancellationToken; from autogen_core.tools import FunctionTool\n"
        "made = FunctionTool(double, 'Double it.')\n"
        "call = lambda n: wait(made.run_json({'n': n}, CancellationToken()))",
    ),
    "Agno": (
        "from agno.agent import Agent; from agno.tools.function import Function, FunctionCall",
        "made = Function.from_callable(double)\n"
        "call = lambda n: FunctionCall(function=made, arguments={'n': n}).execute().result",
    ),
}
# It imports the framework with no hooks. For each line in, a forked child joins a run and reports its CPU time.
AGENT = '''
import gc, os, sys, time
{imports}
gc.freeze()

def double(n: int) -> dict:
    """Double it.

    Args:
        n: The number.
    """
    return {{"twice": 2 * n}}

for line in sys.stdin:
    if os.fork():
        os.wait()
        continue
    calls, env = eval(line)
    os.environ.update(env)
    began = time.process_time()
    if env:
        sys.path.insert(0, env["PYTHONPATH"].split(os.pathsep)[0])
        sys.modules.pop("sitecustomize", None)
        import sitecustomize
    if calls:
        import asyncio
        wait = asyncio.new_event_loop().run_until_complete
        exec({setup!r} if env or {imports!r} else "call = double")
        call(-1)
        print(flush=True)
        began = time.process_time()
        for n in range(calls):
            assert "twice" in str(call(n))
    print(time.process_time() - began, flush=True)
    os._exit(0)
'''


def milliseconds(agent: subprocess.Popen[str], calls: int, env: dict[str, str]) -> float:
    """The agent's time, and for calls also retape's, whose server is a thread of this process."""
    assert agent.stdin and agent.stdout
    print((calls, env), file=agent.stdin, flush=True)
    if not calls:
        return float(agent.stdout.readline()) * 1000
    agent.stdout.readline()
    began = time.process_time()
    return (float(agent.stdout.readline()) + time.process_time() - began) * 1000 / calls


def added_to_start(agent: subprocess.Popen[str]) -> str:
    with Run(mode="live", in_process=True) as run:
        return f"{median(milliseconds(agent, 0, run.env) for _ in range(STARTS)):.0f} ms"


def added_to_calls(agent: subprocess.Popen[str]) -> list[str]:
    added: dict[str, list[float]] = {"replay": [], "record": []}
    for _ in range(ROUNDS):
        plain = milliseconds(agent, CALLS, {})
        for mode in ("record", "replay"):
            with Run(mode=mode, in_process=True) as run:
                added[mode].append(milliseconds(agent, CALLS, run.env) - plain)
            assert run.trace["counts"][f"{mode}ed"] == CALLS + 1
    return [f"{median(each):.2f} ms" for each in added.values()]


def main() -> None:
    venvs = Path(os.environ.get("RETAPE_VENVS", ".venv")).absolute()
    env = {"PATH": os.environ["PATH"], "OPENAI_AGENTS_DISABLE_TRACING": "1", "HF_HUB_OFFLINE": "1"}
    env |= {"OTEL_SDK_DISABLED": "true", "CREWAI_DISABLE_TELEMETRY": "true", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name, (imports, setup) in FRAMEWORKS.items():
            pins = name.lower() if name in ("CrewAI", "AutoGen") else "shared"
            python = venvs / f"agents-{pins}" / "bin" / "python"
            Path("agent.py").write_text(AGENT.format(imports=imports, setup=setup))
            with subprocess.Popen([python, "agent.py"], env=env | {"HOME": folder}, text=True, **pipes) as agent:
                figures = [added_to_start(agent), *added_to_calls(agent)]
            print("|", " | ".join([name, *figures]), "|", flush=True)


if __name__ == "__main__":
    main()
