"""What is measured. A case prepares a project of some size, and returns what measures it once."""

import json
import random
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Literal, NamedTuple

from benchmarks.growth.project import CASSETTE, HERE, Project

Measure = Callable[[], float]
_EXPECTED = {"expected_answer_contains": ["About"]}
_ERROR = {"fault": "error", "status": 503, "rate": 1}


class Case(NamedTuple):
    command: str
    what: str
    size: int  # the smaller one
    prepare: Callable[[Project], Measure]
    unit: Literal["s", "bytes"] = "s"


def recording(job: str, project: Project) -> Measure:
    def measure() -> float:
        project.remove(CASSETTE)
        return project.retape("record", *project.agent(job))

    return measure


def replaying(job: str, project: Project, volatile: str = "") -> Measure:
    project.configure(match={"volatile": volatile.split()})
    project.record(job)
    return partial(project.retape, "replay", *project.agent(job))


def missing(job: str, project: Project) -> Measure:
    project.record(job)
    return partial(project.retape, "replay", *project.agent(f"other-{job}"), status=3)


def on_cassette(line: str, project: Project, job: str = "orders") -> Measure:
    project.record(job)
    return partial(project.retape, *line.split())


def history(project: Project) -> Measure:
    """The bytes that one more run adds to the file."""
    project.retape("record", *project.agent("conversation"))
    file = project.folder / ".retape/history/history.db"

    def measure() -> float:
        before = file.stat().st_size
        for _ in range(3):  # the file grows by whole pages
            project.retape("replay", *project.agent("conversation"))
        return (file.stat().st_size - before) / 3

    return measure


def page(project: Project) -> Measure:
    project.record("conversation")
    project.retape("view", "trace.json", "-o", "page.html")
    return lambda: (project.folder / "page.html").stat().st_size


def calibrating(project: Project) -> Measure:
    project.record("uuids")
    return partial(project.retape, "calibrate", *project.agent("uuids"))


def serving(project: Project) -> Measure:
    project.record("orders")

    def measure() -> float:
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        command, quiet = project.command("serve", "--port", str(port)), subprocess.DEVNULL
        with subprocess.Popen(command, cwd=project.folder, env=project.environ, stdout=quiet, stderr=quiet) as server:
            try:
                while server.poll() is None:
                    with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
                        break
                    time.sleep(0.02)
                urls = {f"{name.upper()}_BASE_URL": f"http://127.0.0.1:{port}/{name}" for name in ("shop", "openai")}
                subprocess.run(project.agent("insist")[1:], env=urls, stdout=quiet, check=True)
            finally:
                server.send_signal(signal.SIGINT)
        return project.seconds

    return measure


def standing_in(project: Project) -> Measure:
    script = str(HERE / "mcp_peers.py")

    def run(mode: str) -> float:
        command = project.command("mcp", "-c", CASSETTE, "--mode", mode, "tools", "--", sys.executable, script)
        client = [sys.executable, script, str(project.size), *command]
        subprocess.run(client, cwd=project.folder, env=project.environ, stderr=subprocess.DEVNULL, check=True)
        return project.seconds

    run("record")
    return partial(run, "replay")


def _suite(project: Project, *options: str) -> tuple[str, ...]:
    """Record a scenario for each unit of size. Return the arguments that run them."""
    scenarios = ({"id": f"order-{n}", "input": f"Track order {n}", **_EXPECTED} for n in range(project.size))
    project.write("suite.jsonl", "\n".join(map(json.dumps, scenarios)))
    arguments = ("suite.jsonl", *options, *project.agent("scenario", 1))
    project.retape("test", "--mode", "record", *arguments)
    return arguments


def testing(project: Project) -> Measure:
    return partial(project.retape, "test", *_suite(project, "--json", "results.json", "--html", "report.html"))


def on_results(line: str, project: Project) -> Measure:
    project.retape("test", *_suite(project, "--json", "results.json", "--trace", "traces"))
    return partial(project.retape, *line.split())


def merging(project: Project) -> Measure:
    arguments = _suite(project)
    for shard in (1, 2):
        project.retape("test", "--shard", f"{shard}/2", "--json", f"{shard}.json", *arguments)
    return partial(project.retape, "merge", "1.json", "2.json", "--json", "all.json")


def comparing(project: Project) -> Measure:
    _suite(project, "--json", "a.json")
    project.write("b.json", (project.folder / "a.json").read_text().replace("About ", "On "))
    project.configure(judge={"model": "gpt-4o-mini", "samples": 1})
    project.environ["OPENAI_API_KEY"] = "benchmark"
    project.retape("compare", "a.json", "b.json", "--mode", "record")
    return partial(project.retape, "compare", "a.json", "b.json")


def _one_scenario(project: Project, job: str, fault: dict[str, object]) -> tuple[str, ...]:
    project.write("suite.jsonl", json.dumps({"id": "orders", "input": "Track my orders", **_EXPECTED}))
    project.write("faults.yaml", json.dumps({"rules": [fault]}))
    project.retape("test", "suite.jsonl", "--mode", "record", *project.agent(job))
    return "suite.jsonl", "--faults", "faults.yaml", *project.agent(job)


def exploring_scenarios(project: Project) -> Measure:
    project.write("faults.yaml", json.dumps({"rules": [_ERROR | {"when": {"upstream": "shop"}}]}))
    return partial(project.retape, "explore", "--faults", "faults.yaml", "--budget", "10000", *_suite(project))


def exploring_calls(project: Project) -> Measure:
    return partial(project.retape, "explore", "--budget", "5", *_one_scenario(project, "insist", _ERROR), status=1)


def shrinking(project: Project) -> Measure:
    last = {"when": {"path": f"/orders/{project.size}"}}
    return partial(project.retape, "shrink", "-o", "least.yaml", *_one_scenario(project, "insist", _ERROR | last))


def diffing(project: Project, *, polled: bool) -> Measure:
    """The second run has a tenth more steps. Unless one request is `polled`, it has also edited each request."""

    def step(text: str) -> dict[str, object]:
        head = {"content-type": "application/json"}
        asked = {"upstream": "shop", "kind": "tool", "method": "POST", "path": "/search", "query": ""}
        served = {"source": "replayed", "status": 200, "fault": None, "timing": {}, "llm": None}
        bodies = {"request": {"text": text}, "response": {"done": False}}
        return asked | served | {side: {"headers": head, "body": body} for side, body in bodies.items()}

    for name, count in (("old", project.size), ("new", project.size * 11 // 10 + 1)):
        steps = [step("Is it done?" if polled else f"Find the {name} order {n}") for n in range(count)]
        project.write(f"{name}.json", json.dumps({"format": 1, "manifest": {}, "steps": steps}))
    return partial(project.retape, "diff", "old.json", "new.json", status=1)


def on_trace(line: str, project: Project) -> Measure:
    project.record("orders")
    return partial(project.retape, *line.split())


def on_world(line: str, project: Project) -> Measure:
    project.record("orders")
    project.retape("world", "learn", CASSETTE, "-o", "learned.yaml")

    def measure() -> float:
        shutil.copy(project.folder / "learned.yaml", project.folder / "world.yaml")
        return project.retape(*line.split())

    return measure


def recovering(project: Project) -> Measure:
    project.record("orders")

    def measure() -> float:
        project.retape("record", "--", "sh", "-c", '"$@"; exit 1', "sh", *project.agent("orders")[1:], status=1)
        return project.retape("recover")

    return measure


def importing(project: Project) -> Measure:
    project.record("orders")
    project.retape("export", CASSETTE, "-o", "traffic.har")

    def measure() -> float:
        project.remove("again.yaml")
        return project.retape("import", "-c", "again.yaml", "traffic.har")

    return measure


def drafting(project: Project) -> Measure:
    dice = random.Random(0)
    wishes = ("Where is", "Please cancel", "I want a refund for", "Change the address of", "Send me the invoice for")
    things = [f"{colour} {thing}" for colour in ("red", "blue", "new", "old") for thing in ("lamp", "desk", "chair")]
    texts = (f"{dice.choice(wishes)} my {dice.choice(things)}, order {n}" for n in range(project.size))
    project.write("log.jsonl", "\n".join(json.dumps({"text": text}) for text in texts))
    return partial(project.retape, "scenarios", "log.jsonl", "--field", "text", "-o", "drafts.yaml", "--force")


WITHOUT_INPUT = ("faults", "init", "schema")  # nothing that they read can grow
CASES = (
    Case("record", "requests", 250, partial(recording, "orders")),
    Case("record", "answers that issue a token, which is then used", 250, partial(recording, "tokens")),
    Case("record", "answers that set a session cookie", 250, partial(recording, "cookies")),
    Case("record", "values that only their later use shows to be tokens", 250, partial(recording, "tickets")),
    Case("replay", "requests", 250, partial(replaying, "orders")),
    Case("replay", "polls of one request", 250, partial(replaying, "polls")),
    Case("replay", "writes, each followed by a read", 120, partial(replaying, "writes")),
    Case("replay", "tokens, each used for the same request", 120, partial(replaying, "tokens")),
    Case("replay", "requests with a fresh UUID", 120, partial(replaying, "uuids", volatile="uuid")),
    Case("replay", "requests that differ only in a UUID", 120, partial(replaying, "only-uuids", volatile="uuid")),
    Case("replay", "requests that differ only in the time", 120, partial(replaying, "timestamps", volatile="now")),
    Case(
        "replay", "requests that differ only in a temporary path", 120, partial(replaying, "paths", volatile="tmp_path")
    ),
    Case("replay", "writes of a fresh UUID, each read back", 120, partial(replaying, "read-back", volatile="uuid")),
    Case("replay", "misses of changed requests", 100, partial(missing, "questions")),
    Case("replay", "misses at unknown paths", 100, partial(missing, "orders")),
    Case("replay", "turns of a conversation, in the history", 20, history, "bytes"),
    Case("calibrate", "requests with a fresh UUID", 100, calibrating),
    Case("serve", "requests", 250, serving),
    Case("mcp", "tool calls", 250, standing_in),
    Case("test", "scenarios, with `--json` and `--html`", 15, testing),
    Case("explore", "scenarios", 10, exploring_scenarios),
    Case("explore", "calls in a scenario, with a budget of 5 runs", 100, exploring_calls),
    Case("shrink", "calls in a scenario", 100, shrinking),
    Case("merge", "results", 30, merging),
    Case("compare", "pairs of answers", 15, comparing),
    Case("view", "steps", 250, partial(on_trace, "view trace.json -o page.html")),
    Case("view", "turns of a conversation, in the page", 20, page, "bytes"),
    Case("diff", "edited requests", 1000, partial(diffing, polled=False)),
    Case("diff", "polls of one request", 1000, partial(diffing, polled=True)),
    Case("drift", "exchanges", 250, partial(on_cassette, "drift")),
    Case("world learn", "exchanges", 250, partial(on_cassette, f"world learn {CASSETTE} -o world.yaml")),
    Case(
        "world learn", "writes and reads", 100, partial(on_cassette, f"world learn {CASSETTE} -o w.yaml", job="writes")
    ),
    Case("world check", "exchanges", 250, partial(on_world, f"world check world.yaml {CASSETTE}")),
    Case("world probe", "records, with a budget of 20", 250, partial(on_world, "world probe world.yaml --budget 20")),
    Case("show", "exchanges", 250, partial(on_cassette, "show")),
    Case("recover", "exchanges", 250, recovering),
    Case("check", "exchanges", 250, partial(on_cassette, "check")),
    Case("import", "exchanges of a HAR file", 250, importing),
    Case("export", "exchanges, as HAR", 250, partial(on_cassette, f"export {CASSETTE} -o traffic.har")),
    Case("export", "steps, as ATIF", 250, partial(on_trace, "export trace.json --format atif -o atif.json")),
    Case("pack", "scenarios", 15, partial(on_results, "pack suite.jsonl -o suite.pack")),
    Case("verify", "results", 15, partial(on_results, "verify results.json suite.jsonl --trace traces")),
    Case("scenarios", "requests of a log", 1000, drafting),
)
