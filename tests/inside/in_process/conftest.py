import sys
import textwrap

import pytest

PRELUDE = """
import asyncio, json, os, sys, time, uuid, urllib.request, retape
from datetime import date, datetime, timedelta, timezone

def ran(name):
    with open("ran.log", "a") as log:
        print(name, file=log)

def api(path, body=None):
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(os.environ["API_BASE_URL"] + path, data, {"Content-Type": "application/json"})
    return json.load(urllib.request.urlopen(request))

def ask(prompt):
    return api("/chat/completions", {"model": "m", "messages": [{"role": "user", "content": prompt}]})["n"]
"""


@pytest.fixture
def agent(retape):
    """Call it with the agent's code, to get the COMMAND."""

    def write(code):
        retape.write("agent.py", PRELUDE + textwrap.dedent(code))
        return ["--", sys.executable, "agent.py"]

    return write


@pytest.fixture
def ran(retape):
    """The names of the tools whose bodies have run."""
    log = retape.folder / "ran.log"
    return lambda: log.read_text().split() if log.exists() else []


@pytest.fixture
def service(upstream):
    return upstream(lambda h: h.reply({"n": h.number}))


@pytest.fixture
def record(retape, service):
    return lambda *command, **options: retape.ok("record", "--in-process", f"-uapi={service.url}", *command, **options)
