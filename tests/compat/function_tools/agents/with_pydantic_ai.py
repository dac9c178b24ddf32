from harness import call, case, instructions, main, script, send_email
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel


@case(runs=["send_email"])
def errand():
    agent = Agent(OpenAIChatModel("gpt-4o"), instructions=instructions(), tools=[send_email])
    return agent.run_sync(script([call("send_email", to="ann")])).output


main()
