"""LangChain's agents, LangGraph's graphs, and a loop written by hand."""

from typing import Annotated

import sample_tools as samples
from harness import OutOfStockError, Receipt, call, case, fresh, instructions, main, ran, script, send_email
from langchain.agents import AgentState, create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain.tools import ToolRuntime
from langchain_core.messages import HumanMessage, ToolMessage
from langchain_core.runnables import RunnableConfig, RunnableLambda
from langchain_core.tools import BaseTool, InjectedToolCallId, StructuredTool, Tool, ToolException, tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState
from langgraph.types import Command, interrupt
from typing_extensions import TypedDict

THREAD = {"configurable": {"thread_id": "1"}}


def model():
    return ChatOpenAI(model="gpt-4o")


def agent(*tools, **options):
    return create_agent(model(), tools, system_prompt=instructions(), **options)


def run(agent, *turns, name="main"):
    return agent.invoke({"messages": script(*turns, name=name)})["messages"][-1].content


@case(runs=["send_email"])
def errand():
    return run(agent(send_email), [call("send_email", to="ann")])


@case(**samples.EXPECTED)
async def plain_functions():
    return (await agent(*samples.TOOLS).ainvoke({"messages": samples.QUESTION}))["messages"][-1].content


@case(runs=["thread1", "thread2"])
def parallel_and_streamed():
    stream = agent(samples.in_thread).stream({"messages": script(samples.THREADS)}, stream_mode="messages")
    return sorted(message.content for message, _ in stream)


@case(runs=["task1", "task2"])
async def parallel_and_streamed_async():
    events = agent(samples.in_task).astream_events({"messages": script(samples.TASKS)})
    return sorted([event["data"]["output"].content async for event in events if event["event"] == "on_tool_end"])


@case(runs=["order"], fails=False)
def raises():
    try:
        run(agent(samples.order), [call("order", item="tea")])
    except OutOfStockError as error:
        return repr(error)
    raise AssertionError("the tool's exception was lost")


@case(runs=["order", "order", "refuse"], hears=["2 attempts with OutOfStockError", "refuse gave", "Field required"])
def error_handlers():
    def refuse() -> str:
        """Refuse."""
        raise ToolException(fresh("refuse"))

    retry = ToolRetryMiddleware(max_retries=1, initial_delay=0, tools=["order"])
    tools = samples.order, samples.pay, StructuredTool.from_function(refuse, handle_tool_error=True)
    return run(agent(*tools, middleware=[retry]), [call("order", item="tea"), call("refuse"), call("pay")])


class Runs:
    def _run(self, item: str, config: RunnableConfig, run_manager=None) -> str:
        assert config and run_manager
        return fresh(self.name)


class Mixed(Runs, BaseTool):
    name: str = "mixed"
    description: str = "Its body is in a mixin."


class Both(BaseTool):
    name: str = "both"
    description: str = "It has both bodies."

    def _run(self, item: str) -> str:
        return fresh("both")

    async def _arun(self, item: str) -> str:
        return fresh("both")


@tool(response_format="content_and_artifact")
def bill() -> tuple:
    """Bill."""
    return fresh("bill"), Receipt(1, "kept")


class Word(TypedDict):
    word: str


def kinds():
    class Later(Both):
        name: str = "later"

        def _run(self, item: str) -> str:
            return super()._run(item).upper()

    chain = RunnableLambda(lambda given: fresh("chain")).as_tool(arg_types={"word": str}, name="chain")
    return [Mixed(), Both(), Later(), Tool("simple", lambda text: fresh("simple"), "Simple."), bill, chain]


CALLS = [*(call(name, item="tea") for name in ("mixed", "both", "later")), call("bill"), call("chain", word="hi")]
KINDS = {"runs": ["mixed", "both", "both", "simple", "bill", "chain"], "asks": CALLS}
KINDS_QUESTION = script([*CALLS, call("simple", __arg1="hi")])


@case(**KINDS)
async def kinds_of_tool_async():
    messages = (await agent(*kinds()).ainvoke({"messages": KINDS_QUESTION}))["messages"]
    return [getattr(message, "artifact", None) for message in messages]


@case(**KINDS)
def kinds_of_tool_in_a_loop_by_hand():
    tools = {each.name: each for each in kinds()}
    chat, messages = model().bind_tools(list(tools.values())), [HumanMessage(KINDS_QUESTION)]
    messages.append(chat.invoke(messages))
    *whole, bare = messages[-1].tool_calls
    messages += [tools[each["name"]].invoke(each) for each in whole]
    messages.append(ToolMessage(tools[bare["name"]].invoke(bare["args"]), tool_call_id=bare["id"]))
    return chat.invoke(messages).content


class Direct(Both):
    name: str = "direct"

    def invoke(self, input, config=None, **options):
        ran("direct")
        return ToolMessage("at once", tool_call_id=input["id"])


class Logged(Both):
    def run(self, *given, **named):
        return super().run(*given, **named)


@case(runs=["direct", "both"], again=["direct"], announced=["direct"])
def classes_that_go_around_the_body():
    return run(agent(Direct(), Logged()), [call("direct", item="tea"), call("both", item="tea")])


class Noted(AgentState):
    note: str


@case(runs=["note"], hears=["noted"], asks=[call("note", text="hi")])
def injected_arguments_and_state_updates():
    @tool
    def note(
        text: str,
        runtime: ToolRuntime,
        state: Annotated[dict, InjectedState],
        id: Annotated[str, InjectedToolCallId],
        config: RunnableConfig,
    ) -> Command:
        """Note."""
        return Command(update={"note": fresh("note"), "messages": [ToolMessage("noted", tool_call_id=id)]})

    return agent(note, state_schema=Noted).invoke({"messages": script([call("note", text="hi")])}).get("note")


@case(runs=["transfer", "send_email"], again=["transfer"], announced=["transfer"], fails=False)
def handoff():
    @tool
    def transfer(runtime: ToolRuntime) -> Command:
        """Hand over."""
        ran("transfer")
        messages = [*runtime.state["messages"], ToolMessage("handed over", tool_call_id=runtime.tool_call_id)]
        return Command(goto="mailer", graph=Command.PARENT, update={"messages": messages})

    graph = StateGraph(MessagesState).add_node("clerk", agent(transfer)).add_node("mailer", agent(send_email))
    return run(graph.add_edge(START, "clerk").compile(), [call("transfer")], [call("send_email", to="ann")])


@case(runs=["send_email"], announced=["mail"], asks=[call("send_email", to="bo")])
def sub_agent():
    def mail(state):
        return {"word": run(agent(send_email), [call("send_email", to="bo")], name="inner")}

    mailer = StateGraph(Word).add_node(mail).add_edge(START, "mail").compile().as_tool(name="mail", description="Mail.")
    return run(agent(mailer), [call("mail", word="go")])


@tool
def delete() -> str:
    """Delete."""
    return f"{interrupt('sure?')} {fresh('delete')}"


@case(
    runs=["delete"],
    announced=["delete"],
    hears=["yes delete gave"],
    asks=[call("delete", resumed_with=["yes"])],
    fails=False,
)
def interrupts():
    careful = agent(delete, checkpointer=InMemorySaver())
    asked = careful.invoke({"messages": script([call("delete")])}, THREAD)["__interrupt__"][0].value
    return asked, careful.invoke(Command(resume="yes"), THREAD)["messages"][-1].content


@case(runs=["delete", "delete"], announced=["delete"], fails=False)
def an_interrupt_after_a_tool_gets_its_own_answer():
    def node(state):
        return {"word": f"{delete.invoke({})}, {interrupt('and now?')}"}

    graph = StateGraph(Word).add_node(node).add_edge(START, "node").compile(checkpointer=InMemorySaver())
    steps = [graph.invoke(each, THREAD) for each in ({"word": ""}, Command(resume="yes"), Command(resume="stop"))]
    assert steps[-1]["word"].endswith(", stop")
    return steps[-1]


main()
