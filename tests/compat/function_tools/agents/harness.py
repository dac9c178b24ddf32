"""What the agents share. Each `with_FRAMEWORK.py` declares its cases with `@case`, and ends with `main()`.

Its case `errand` has `instructions()` as its prompt, and calls the tool `send_email` once, with `to="ann"`.

`python with_FRAMEWORK.py CASE` runs one case. With no case the process stays warm, since frameworks take seconds to
import: it prints its cases, and then forks a child for each line in. So nothing may start a thread at import.
"""

import asyncio
import importlib.util
import inspect
import json
import os
import random
import sys
import traceback
import urllib.request
import uuid
from dataclasses import dataclass
from datetime import date, datetime

from pydantic import BaseModel

_cases = {}
_expected = {}


def case(*, runs=(), again=(), hears=(), announced=(), asks=(), config=None, fails=True, exact=True):
    """Declare a function, sync or async, that runs an agent and returns its answer.

    `runs` are the names that the tools give to `ran` while they are recorded, and `again` those of a replay.
    `hears` are texts that the model must get, and `announced` the tools that a replay says ran for real.
    `asks` are `call`s that must be recorded with just these arguments. `config` is the case's retape.yaml.
    With `fails`, the case is also run with a `tool_error` for every tool, of which the model must hear.
    Without `exact`, the framework itself puts a time or a random id in requests, so they hit but are not the same.
    """

    def declare(function):
        _cases[function.__name__] = function
        lists = {"runs": runs, "again": again, "hears": hears, "announced": announced, "asks": asks}
        _expected[function.__name__] = {**lists, "config": config, "fails": fails, "exact": exact}
        return function

    return declare


def script(*turns, name="main"):
    """The question that makes the model play these turns, and then say `All done.`

    A turn is a text, a list of `call`s that are made at once, or an output item of the Responses API.
    Each script of one case needs a name of its own.
    """
    text = json.dumps(turns).replace("<", r"\u003c")  # a turn may hand a script to a sub-agent
    return f"<script {name}>{text}</script>"


def call(tool, /, **arguments):
    return tool, arguments


def instructions():
    return f"You run errands. Today is {date.today():%A %Y-%m-%d}, and it is {datetime.now().isoformat()}."


def ran(name):
    with open("ran.log", "a") as log:  # noqa: PTH123
        print(name, file=log)


def send_email(to: str) -> dict:
    """Send an email.

    Args:
        to: Who gets it.
    """
    ran("send_email")
    return {"to": to, "at": datetime.now().isoformat(), "id": str(uuid.uuid4()), "number": random.randrange(10**9)}


def fresh(name):
    """Note that a tool ran, and return a text that it will never return again."""
    ran(name)
    return f"{name} gave {random.randrange(10**9)}"


def stock():
    """An HTTP request, for a tool to make. It gives `stock 4001`."""
    with urllib.request.urlopen(os.environ["API_BASE_URL"] + "/stock") as response:
        return f"stock {json.load(response)['stock']}"


@dataclass
class Receipt:
    total: float
    note: str
    lines: tuple = (1, 2)


class Ticket(BaseModel):
    note: str
    id: uuid.UUID
    opened: datetime

    @classmethod
    def open(cls, note):
        return cls(note=note, id=uuid.uuid4(), opened=datetime.now())


class OutOfStockError(Exception):
    pass


def _play(name):
    answer = _cases[name]()
    return str(asyncio.run(answer) if inspect.iscoroutine(answer) else answer)


def _play_in_child(case, folder, env):
    """Join the run as Python would at its start. The framework is loaded already, as it is under pytest."""
    os.chdir(folder)
    os.environ.update(env)
    os.dup2(2, 1)
    try:
        sys.path.insert(0, env["PYTHONPATH"].split(os.pathsep)[0])
        sys.modules.pop("sitecustomize", None)
        importlib.import_module("sitecustomize")
        return {"answer": _play(case)}
    except BaseException:
        return {"error": traceback.format_exc()}


def main():
    assert not importlib.util.find_spec("retape"), "an agent's environment does not have retape"
    if sys.argv[1:]:
        print(_play(sys.argv[1]))
        return
    reports = os.fdopen(os.dup(1), "w")
    print(json.dumps(_expected), file=reports, flush=True)
    for line in sys.stdin:
        if not (child := os.fork()):
            print(json.dumps(_play_in_child(**json.loads(line))), file=reports, flush=True)
            os._exit(0)
        if os.waitpid(child, 0)[1]:
            sys.exit("the child died")
