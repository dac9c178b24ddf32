"""`retape world probe`, against a staging that the test starts."""

import json
import shutil
import signal
import threading
import time

import pytest
import yaml

from tests.support import desk
from tests.support.cli import Retape, send
from tests.support.generated_apis import GeneratedApi
from tests.support.servers import Upstream
from tests.support.side_by_side.episodes import Client
from tests.support.side_by_side.judging import Judge, wrong_answers

TOKEN = {"DESK_TOKEN": desk.KEY}
FEW = [
    ["GET /tickets", "GET /tickets/2", "GET /tickets/1", "GET /tickets?status=closed"],
    ["POST /tickets Mouse", "POST /tickets/8/close", "POST /tickets Cable", "DELETE /tickets/9"],
    ["POST /tickets/1/close", "DELETE /tickets/2"],
]


@pytest.fixture(scope="module")
def _learned(tmp_path_factory):
    retape, service = Retape(tmp_path_factory.mktemp("few")), Upstream(desk.Desk())
    desk.record(retape, service, FEW, "recorded")
    retape.ok("world", "learn", "recorded", "-o", "world.yaml")
    yield retape.folder, service
    service.stop()


@pytest.fixture
def staging(retape, _learned):
    """The desk, of which the test's world.yaml knows only the first page."""
    folder, service = _learned
    shutil.copytree(folder, retape.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*"))
    service.answer = desk.Desk()
    service.received.clear()
    return service


def probe(retape, *options):
    return retape.run("world", "probe", "world.yaml", *options, env=TOKEN)


def world(retape):
    return yaml.safe_load((retape.folder / "world.yaml").read_text())


def routes(retape):
    return world(retape)["upstreams"]["api"]["routes"].values()


def tickets(retape):
    return {each["id"]: each for each in world(retape)["upstreams"]["desk"]["tables"]["/tickets"]["records"]}


def test_it_only_reads_and_then_the_world_answers_what_staging_would(retape, staging, upstream):
    moved = upstream(desk.Desk())
    result = probe(retape, "-u", f"desk={moved.url}")
    assert result.returncode == 0, result.stderr
    assert result.stderr.index(f"to desk at {moved.url}") < result.stderr.index("updated world.yaml")
    assert "contradict" not in result.stderr and not staging.received
    assert {(each.method, each.headers["authorization"]) for each in moved.received} == {("GET", f"Bearer {desk.KEY}")}
    assert tickets(retape) == desk.TICKETS
    assert not retape.files_holding(desk.KEY)
    with retape.serve("--world", "world.yaml") as server:
        for call in ("GET /tickets?page=3", "GET /tickets/7", "GET /tickets/44", "GET /tickets?status=open&page=2"):
            said, real = desk.ask(f"{server.url}/desk", call), desk.ask(staging.url, call)
            assert (said.status, said.json) == (real.status, real.json)


def test_writes_stay_on_its_own_records_and_out_of_the_starting_state(retape, staging):
    assert probe(retape, "--writes", "--budget", "120").returncode == 0
    written = [each.target.split("/") for each in staging.received if each.method != "GET"]
    assert all(int(parts[2]) not in desk.TICKETS for parts in written if parts[2:]) and len(written) > 5
    assert len(staging.received) <= 120
    assert tickets(retape) == desk.TICKETS
    with retape.serve("--world", "world.yaml") as server:
        assert desk.ask(f"{server.url}/desk", "POST /tickets/3/close").status == 409


def test_a_later_probe_does_not_take_what_an_earlier_one_left_for_the_start(retape, staging):
    live = staging.answer

    def without_deletes(handler):
        return handler.reply({"error": "not today"}, 403) if handler.got.method == "DELETE" else live(handler)

    staging.answer = without_deletes
    probe(retape, "--writes", "--budget", "20")
    assert len(live.tickets) > len(desk.TICKETS)
    retape.ok("world", "learn", "recorded", "-o", "world.yaml")
    again = probe(retape)
    assert "--was-reset" in again.stderr and "contradict" not in again.stderr
    assert tickets(retape) == desk.TICKETS


def test_edits_survive_and_a_small_budget_is_no_error(retape, staging):
    file = retape.folder / "world.yaml"
    file.write_text(file.read_text().replace("title: VPN down", "title: Edited") + "# my note\n")
    first = probe(retape, "--budget", "2")
    assert (first.returncode, len(staging.received)) == (0, 2) and "budget is spent" in first.stderr
    assert retape.files_holding("# my note")
    probe(retape)
    assert tickets(retape) == desk.TICKETS | {2: desk.TICKETS[2] | {"title": "Edited"}}


def test_a_staging_that_has_moved_on_is_reported(retape, staging):
    staging.answer.tickets[1]["title"] = "Renamed"
    result = probe(retape, "--budget", "3")
    assert "contradict" in result.stderr and "probe-1.yaml #" in result.stderr
    assert "title" not in tickets(retape)[1]


def test_it_sends_no_write_to_a_staging_that_has_moved_on(retape, staging):
    staging.answer.tickets[1]["title"] = "Renamed"
    result = probe(retape, "--writes")
    assert result.returncode == 2 and "sent no write" in result.stderr
    assert {each.method for each in staging.received} == {"GET"}


@pytest.mark.parametrize(
    ("wall", "named"),
    [
        (({"error": "forbidden"}, 403), "an error (403)"),
        (({"error": "no such app"}, 404), "an error (404)"),
        ((b"<h1>Sign in</h1>", 200, {"Content-Type": "text/html"}), "a web page"),
        ((b"", 302, {"Location": "/login"}), "a redirect (302)"),
    ],
)
def test_what_a_wall_in_front_of_staging_answers_is_not_learned(retape, staging, wall, named):
    live = staging.answer
    staging.answer = lambda handler: live(handler) if len(staging.received) <= 3 else handler.reply(*wall)
    result = probe(retape)
    assert result.returncode == 2 and named in result.stderr and "contradict" not in result.stderr
    _, *kept = yaml.safe_load_all((retape.folder / "world.probes/probe-1.yaml").read_text())
    assert sum("response" in each for each in kept) == 3


def test_it_waits_as_asked_and_stays_on_its_host(retape, staging, upstream):
    elsewhere, live, times = upstream(), staging.answer, []

    def answer(handler):
        times.append(time.monotonic())
        if len(times) == 1:
            return handler.reply({"error": "slow down"}, 429, {"Retry-After": "1"})
        if handler.got.target.startswith("/tickets/9"):
            return handler.reply(b"", 302, {"Location": elsewhere.url})
        handler.got.headers.replace_header("host", elsewhere.host)  # so its links lead there
        return live(handler)

    staging.answer = answer
    assert probe(retape).returncode == 0
    assert times[1] - times[0] >= 1 and not elsewhere.received
    assert tickets(retape) == desk.TICKETS


def test_an_interrupted_probe_keeps_what_it_learned(retape, staging):
    live, reached, released = staging.answer, threading.Event(), threading.Event()

    def answer(handler):
        if "page=3" in handler.got.target:
            reached.set()
            released.wait(60)
        return live(handler)

    staging.answer = answer
    process = retape.start("world", "probe", "world.yaml", env=TOKEN)
    assert reached.wait(60)
    process.send_signal(signal.SIGINT)
    stderr = process.communicate(timeout=60)[1]
    released.set()
    assert process.returncode == 130 and "Traceback" not in stderr
    assert sorted(tickets(retape)) == [1, 2, 3, 4, 5, 6]


def test_what_cannot_work_is_explained_and_changes_nothing(retape, staging):
    before = (retape.folder / "world.yaml").read_bytes()

    def refusal(*options, env=TOKEN):
        result = retape.run("world", "probe", "world.yaml", *options, env=env)
        assert result.returncode == 2 and (retape.folder / "world.yaml").read_bytes() == before
        return result.stderr

    assert "DESK_TOKEN" in refusal(env={})
    assert "Did you mean `desk`" in refusal("-u", f"dsk={staging.url}")
    assert "WRITE  POST /tickets" in probe(retape, "--writes", "--dry-run").stderr
    assert not staging.received
    for status in (401, 403):
        staging.answer = lambda handler, status=status: handler.reply({"error": "who?"}, status)
        assert "credentials" in refusal("--writes")
    assert {each.method for each in staging.received} == {"GET"}
    (retape.folder / "recorded" / "1.yaml").unlink()
    assert "recorded/1.yaml" in refusal()


def test_openapi_gives_it_routes_but_no_get_that_acts_is_sent(retape, staging):
    live, paths = staging.answer, ["/tickets", "/tickets/{id}", "/tickets/{id}/cancel", "/version"]
    staging.answer = lambda handler: handler.reply({"v": 3}) if handler.got.target == "/version" else live(handler)
    retape.write("api.json", json.dumps({"paths": {each: {"get": {}} for each in paths}}))
    retape.ok("world", "learn", "recorded", "-o", "world.yaml", "--openapi", "api.json")
    assert probe(retape).returncode == 0
    assert not any("cancel" in each.target for each in staging.received)
    with retape.serve("--world", "world.yaml") as server:
        assert server.send("/desk/version").json == {"v": 3}


def test_mcp_tools_are_asked_in_a_session_and_only_if_declared_to_read(retape, upstream):
    users = {f"u{n}": {"id": f"u{n}", "name": name} for n, name in enumerate(["Ann", "Bo", "Cy", "Di"], 101)}

    def server(handler):
        message = handler.got.json
        if message["method"] == "initialize":
            return handler.reply(
                {"jsonrpc": "2.0", "id": 1, "result": {}}, headers={"Mcp-Session-Id": f"s{handler.number}"}
            )
        if not handler.got.headers["mcp-session-id"]:
            return handler.reply("no session", 400)
        id = message["params"]["arguments"].get("user_id")
        listed = {"users": [{"id": each} for each in users]}
        value = users.get(id, {"error": f"user {id} not found"}) if id else listed
        result = {"content": [{"type": "text", "text": json.dumps(value)}]}
        return handler.reply({"jsonrpc": "2.0", "id": message["id"], "result": result})

    def call(url, method, **params):
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return send(url + "/api/mcp", json=message, headers={} if method == "initialize" else {"Mcp-Session-Id": "s1"})

    service = upstream(server)
    retape.write("retape.yaml", json.dumps({"upstreams": {"api": {"reads": ["get_*", "list_*"]}}}))
    with retape.record(service) as proxy:
        call(proxy.url, "initialize")
        call(proxy.url, "tools/call", name="list_users", arguments={})
        for name, id in (("get_user", "u101"), ("get_user", "u102"), ("check_user", "u101")):
            call(proxy.url, "tools/call", name=name, arguments={"user_id": id})
    retape.ok("world", "learn", "cassettes", "-o", "world.yaml")
    service.received.clear()
    assert "upstreams.api.reads" in retape.ok("world", "probe", "world.yaml").stderr
    assert {each.json["params"].get("name") for each in service.received} == {None, "get_user", "list_users"}
    with retape.serve("--world", "world.yaml") as proxy:
        assert "Di" in call(proxy.url, "tools/call", name="get_user", arguments={"user_id": "u104"}).body.decode()


# Procedures named in the path, and in the body. The last API takes its page in the body, and links to the next.
@pytest.mark.parametrize("seed", [1, 3, 23])
def test_a_probed_world_answers_more_and_nothing_wrong(retape, upstream, seed):
    api = GeneratedApi(seed)
    origin, answered = upstream(api).url, []
    retape.write("retape.yaml", json.dumps({"upstreams": {"api": {"url": origin, "reads": api.reads}}}))
    at_start = set(api.generated.values_in(api.starting_data))
    with retape.serve() as server:
        judge = Judge(server, "api", origin, api.generated, {})
        for episode in range(8):
            api.reset()
            judge.record(f"train/{episode}.yaml", api.agent, f"{seed} {episode}")
        held = [api.reset() or api.agent(Client(origin), f"held {episode}").run() for episode in range(8)]
        for command in (["learn", "train", "-o", "world.yaml"], ["probe", "world.yaml", "--writes", "--budget", "250"]):
            api.reset()
            retape.ok("world", *command)
            episodes = [judge.play(steps, at_start, world="world.yaml") for steps in held]
            answered.append(sum(each.differences is not None for verdicts in episodes for each in verdicts))
    assert not list(wrong_answers(episodes))
    assert answered[1] > answered[0], answered
    assert not any(source.startswith("query") for route in routes(retape) for source in route.get("takes", ()))
