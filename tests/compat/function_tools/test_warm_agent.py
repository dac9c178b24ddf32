"""`--warm` with a LangChain agent as people write one: a few modules, a .env file and the date in its prompt."""

import json
import os
import sys
from pathlib import Path

import pytest

from tests.compat.function_tools.test_function_tools import ENV
from tests.support.servers import chat_completion

pytestmark = [pytest.mark.compat, pytest.mark.timeout(900)]
FILES = {
    "app/.env": "MODEL=small",
    "app/desk.py": """
import os
from dotenv import load_dotenv
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI

load_dotenv()
open("imports.log", "a").write("desk\\n")
model = ChatOpenAI(model=os.environ["MODEL"])
booked = []

@tool
def book(room: str) -> str:
    "Book a room."
    booked.append(room)
    return f"booked {booked}"
""",
    "app/main.py": """
from datetime import date
from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
import desk

retry = ToolRetryMiddleware(max_retries=1, initial_delay=0)
agent = create_agent(desk.model, [desk.book], system_prompt=f"Today is {date.today()}.", middleware=[retry])
print(agent.invoke({"messages": [("user", input())]})["messages"][-1].content)
""",
    "rooms.yaml": json.dumps(
        [{"id": f"room-{room}", "input": room, "expected_answer": f"booked {[room]}"} for room in ("7", "8")]
    ),
    "faults.yaml": "rules: [{fault: lost_response, when: {kind: tool}}]",
}


def model(handler):
    last = handler.got.json["messages"][-1]
    answer = chat_completion(last["content"])
    if last["role"] == "user":
        function = {"name": "book", "arguments": json.dumps({"room": last["content"]})}
        calls = [{"id": "call_1", "type": "function", "function": function}]
        answer["choices"][0] |= {"message": {"role": "assistant", "tool_calls": calls}, "finish_reason": "tool_calls"}
    handler.reply(answer)


@pytest.mark.skipif(sys.platform != "linux", reason="runs are forked only on Linux")
def test_a_langchain_agent_gives_the_same_results_warm(retape, upstream):
    python = Path(os.environ.get("RETAPE_VENVS", ""), "agents-shared", "bin", "python")
    if not python.exists():
        pytest.skip("needs the frameworks, which `make compat` installs")
    retape.env |= ENV
    for name, text in FILES.items():
        retape.write(name, text)
    agent, log = ["--", python, "app/main.py"], retape.folder / "imports.log"

    def explore(*options):
        log.unlink()
        faults = ["--faults", "faults.yaml", "--fail-on", "any"]
        result = retape.run("explore", "rooms.yaml", *faults, "--json", "results.json", *options, *agent)
        assert (result.returncode, "--warm:" in result.stderr) == (1, False), result.stderr
        fields = ("outcome", "label", "answer", "message", "steps")
        results = [[each[name] for name in fields] for each in retape.trace("results.json")["results"]]
        return results, len(log.read_text().split())

    recording = ["--mode", "record", "--in-process", f"-uopenai={upstream(model).url}"]
    retape.ok("test", "rooms.yaml", *recording, "--warm", *agent)
    (cold, cold_imports), (warm, warm_imports) = explore(), explore("--warm")

    assert warm == cold
    assert sorted(outcome for outcome, *_ in warm) == ["failed", "failed", "passed", "passed"]
    assert (cold_imports, warm_imports) == (4, 1)
