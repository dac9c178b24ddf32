import asyncio
import json
import sys
from pathlib import Path

from crewai import LLM, Agent, Crew, Task
from crewai.mcp import MCPServerStdio
from crewai.tools import BaseTool, tool
from crewai.tools.structured_tool import CrewStructuredTool
from crewai.tools.tool_failure import ToolFailure
from crewai.utilities.string_utils import sanitize_tool_name
from harness import OutOfStockError, Receipt, Ticket, call, case, fresh, instructions, main, script, send_email, stock
from sample_tools import THREADS, in_thread


def agent_with(*tools, role="errands", llm=None, **options):
    llm = llm or LLM(model="gpt-4o")
    return Agent(role=role, goal="Help.", backstory=instructions(), llm=llm, tools=list(tools), **options)


def crew_for(agent, *turns, others=(), **options):
    task = Task(description=script(*turns), expected_output="A word.", agent=agent)
    return Crew(agents=[agent, *others], tasks=[task], **options)


@case(runs=["send_email"])
def errand():
    agent = agent_with(tool(send_email), inject_date=True)
    return crew_for(agent, [call("send_email", to="ann")], verbose=True).kickoff()


@tool("Make Receipt")
async def receipt(n: int = 1) -> Receipt:
    """Bill."""
    await asyncio.sleep(0.01)
    return Receipt(n / 2, fresh("make_receipt"))


class Subclass(BaseTool):
    name: str = "ticket"
    description: str = "Open a ticket."

    def _run(self) -> Ticket:
        return Ticket.open(fresh("ticket"))


class Refusing:
    async def _run(self):
        return ToolFailure(message=fresh("mixed_in"), code="closed")


class MixedIn(Refusing, BaseTool):
    name: str = "mixed_in"
    description: str = "Refuse."


class Shop:
    def in_stock(self):
        """Count."""
        return f"{fresh('in_stock')}, {stock()}"


@tool
def sold_out():
    """Fail."""
    raise OutOfStockError(fresh("sold_out"))


KINDS = ["make_receipt", "ticket", "mixed_in", "in_stock"]
HEARD = ["Receipt(total=0.5", '{"note":"ticket gave', "(code: closed)", "stock 4"]


def kinds():
    return receipt, Subclass(), MixedIn(), tool(Shop().in_stock), sold_out


@case(runs=[*KINDS, "sold_out"], hears=[*HEARD, "sold_out gave", "validation failed"])
def parallel_tools():
    turns = [*map(call, KINDS), call("sold_out")], [call("make_receipt", n="many")]
    return crew_for(agent_with(*kinds()), *turns).kickoff()


@case(runs=KINDS, hears=HEARD)
async def async_crew():
    return await crew_for(agent_with(*kinds()), [*map(call, KINDS)]).akickoff()


@case(runs=["send_email"])
def streamed():
    run = crew_for(agent_with(tool(send_email)), [call("send_email", to="ann")], stream=True).kickoff()
    return len(list(run)), run.result.raw


@case(runs=["send_email"])
def agent_with_no_crew():
    return agent_with(tool(send_email)).kickoff(script([call("send_email", to="ann")])).raw


@case(runs=KINDS, hears=HEARD)
def model_with_no_function_calling():
    llm = LLM(model="gpt-4o")
    type(llm).supports_function_calling = lambda self: False
    turns = [f"Thought: Next.\nAction: {name}\nAction Input: {json.dumps({})}" for name in KINDS]
    return crew_for(agent_with(*kinds(), llm=llm), *turns, "Final Answer: All done.").kickoff()


@case(runs=["make_receipt", "ticket", "in_stock", "in_stock"], fails=False)
async def called_by_hand():
    structured = CrewStructuredTool.from_function(Shop().in_stock)
    return await receipt.arun(4), Subclass().run(), structured.invoke({}), await structured.ainvoke({})


@case(runs=["ticket", "final"], hears=["usage limit"], fails=False)
def limits_and_final_answers():
    @tool("final", result_as_answer=True)
    def final():
        """End."""
        return fresh("final")

    turns = [[call(name)] for name in ("ticket", "ticket", "final", "final")]
    return crew_for(agent_with(Subclass(max_usage_count=1), final), *turns, cache=False).kickoff()


@case(runs=["send_email"], hears=["Sent it."])
def delegation():
    task = script([call("send_email", to="ann")], "Sent it.", name="clerk")
    turn = [call("delegate_work_to_coworker", task=task, context="None.", coworker="clerk")]
    return crew_for(
        agent_with(allow_delegation=True), turn, others=[agent_with(tool(send_email), role="clerk")]
    ).kickoff()


@case(runs=["think"], again=["think"], announced=["think"], config="in_process: {run: [think]}", fails=False)
def still_run():
    @tool
    def think():
        """Think."""
        return fresh("think")[:5]

    return crew_for(agent_with(think), [call("think")]).kickoff()


@case(runs=["thread1", "thread2"], asks=THREADS)
def at_once():
    return crew_for(agent_with(tool(in_thread)), THREADS).kickoff()


@case(runs=["mcp"], hears=["mcp gave"])
def mcp_server():
    phone = MCPServerStdio(command=sys.executable, args=[str(Path(__file__).with_name("mcp_server.py"))])
    agent = agent_with()
    [ring] = agent.tools = agent.get_mcp_tools([phone])
    return crew_for(agent, [call(sanitize_tool_name(ring.name), who="bo")]).kickoff()


main()
