"""pydantic-ai, streaming from Chat Completions."""

from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from trip import serve


async def plan(trip):
    model = OpenAIChatModel("gpt-4o", provider=OpenAIProvider(base_url=trip.model_url, api_key="test"))
    agent = Agent(model, system_prompt=trip.instructions, tools=[trip.forecast, trip.reserve])
    async with agent, agent.run_stream(trip.question) as result:
        return await result.get_output()


Agent.instrument_all(False)
serve(plan)
