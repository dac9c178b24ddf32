"""LangGraph, on Chat Completions."""

from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langsmith import configure
from trip import serve


async def plan(trip):
    tools = [trip.forecast, trip.reserve]
    model = ChatOpenAI(model="gpt-4o", base_url=trip.model_url, api_key="test").bind_tools(tools)

    async def think(state):
        return {"messages": [await model.ainvoke(state["messages"])]}

    graph = StateGraph(MessagesState).add_node("think", think).add_node("tools", ToolNode(tools))
    graph.add_edge(START, "think").add_conditional_edges("think", tools_condition).add_edge("tools", "think")
    state = await graph.compile().ainvoke({"messages": [("system", trip.instructions), ("user", trip.question)]})
    return state["messages"][-1].content


configure(enabled=False)
serve(plan)
