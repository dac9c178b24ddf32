"""The OpenAI Agents SDK, on the Responses API."""

from agents import Agent, OpenAIResponsesModel, Runner, function_tool, set_tracing_disabled
from openai import AsyncOpenAI
from trip import serve


async def plan(trip):
    async with AsyncOpenAI(base_url=trip.model_url, api_key="test") as client:
        agent = Agent(
            name="planner",
            instructions=trip.instructions,
            model=OpenAIResponsesModel("gpt-4o", client),
            tools=[function_tool(trip.forecast), function_tool(trip.reserve)],
        )
        return (await Runner.run(agent, trip.question)).final_output


set_tracing_disabled(True)
serve(plan)
