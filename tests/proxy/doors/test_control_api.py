"""Runs on one server, as an evaluator opens them."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.cli import send
from tests.support.servers import chat_completion


def comparable(trace):
    steps = [{**step, "timing": step["timing"]["latency"]} for step in trace["steps"]]
    return steps, trace["counts"], trace["state"], trace["manifest"]["seed"]


def test_200_concurrent_runs_each_get_the_trace_that_they_get_alone(retape, upstream):
    with retape.record(upstream()) as server:
        for _ in range(4):
            server.send("/api/job")
    retape.write("retape.yaml", "state: {crm: {/notes: {count: 1, fields: {by: name}}}}")
    faults = {"rules": [{"fault": "error", "status": 503, "rate": 0.4}]}

    def task(seed, wait=lambda: None):
        run = server.open(seed=seed, faults=faults)
        for _ in range(5):
            wait()
            polled = send(run["env"]["API_BASE_URL"] + "/job").json
        send(run["url"] + "/crm/notes", json=polled)
        return comparable(server.close(run))

    with retape.serve() as server:
        alone = [task(seed) for seed in range(200)]
        together = threading.Barrier(200, timeout=120)
        with ThreadPoolExecutor(200) as pool:
            assert list(pool.map(lambda seed: task(seed, together.wait), range(200))) == alone
    assert len({tuple(step["status"] for step in steps) for steps, *_ in alone}) > 20


def test_a_run_records_to_its_own_cassette_and_can_be_the_default(retape, upstream):
    with retape.serve("-u", f"api={upstream().url}", "--label", "team=a", "--seed", "5") as server:
        run = server.open(cassette="tasks/one.yaml", mode="record", labels={"task": "1"})
        send(run["url"] + "/api/x")
        assert server.control("POST", json={"cassette": "tasks/one.yaml", "mode": "record"}).status == 409
        assert server.control("GET", f"/{run['id']}").json["counts"]["recorded"] == 1
        manifest = server.close(run)["manifest"]
        assert (manifest["labels"], manifest["seed"]) == ({"team": "a", "task": "1"}, 5)
        assert send(run["url"] + "/api/x").status == server.control("GET", f"/{run['id']}").status == 404

        by_header, default = (
            server.open(cassette="tasks/one.yaml"),
            server.open(cassette="tasks/one.yaml", default=True),
        )
        assert server.send("/api/x", headers={"x-retape-run": by_header["id"]}).json["n"] == 1
        assert server.send("/api/x").json["n"] == 1
        assert [server.close(each)["counts"]["replayed"] for each in (by_header, default)] == [1, 1]
        assert server.send("/api/x").miss == "unknown"


def test_a_run_inherits_a_recording_servers_cassette(retape, upstream):
    with retape.record(upstream()) as server:
        run = server.open()
        send(run["url"] + "/api/x")
        server.close(run)
        assert "GET /x" in retape.ok("show").stdout


def test_abandoned_runs_are_saved_when_they_expire_or_the_server_stops(retape, upstream):
    options = ["-u", f"api={upstream().url}", "--mode", "auto"]
    with retape.serve(*options) as server:
        send(server.open(cassette="stopped.yaml")["url"] + "/api/x")
    assert (retape.folder / "stopped.yaml").exists()

    def slowly(h):  # a run with a request under way is not idle
        threading.Event().wait(1.5)
        h.reply("late")

    with retape.serve(*options, "-u", f"api={upstream(slowly).url}", "--expire-after", "1") as server:
        run = server.open(cassette="expired.yaml")
        assert send(run["url"] + "/api/x").body == b"late"
        while f"run {run['id']}: saved 1 exchange to expired.yaml" not in server.stderr:
            threading.Event().wait(0.05)
        assert server.control("GET", f"/{run['id']}").status == 404


def test_a_bad_body_gets_400_and_the_field(retape):
    (retape.folder / "link").symlink_to(retape.folder.parent)
    retape.write("faults.yaml", "rules: []")
    bodies = [
        {"sede": 1},
        {"seed": "one"},
        {"mode": "repaly"},
        {"mode": {"opnai": "auto"}},
        {"pace": -1},
        {"faults": "faults.yaml"},
        {"faults": {"extend": "faults.yaml"}},
        {"faults": {"rules": [{"fault": "eror"}]}},
        {"cassette": "missing.yaml"},
        *(
            {"cassette": path, "mode": "auto"}
            for path in ("../out.yaml", "/etc/out.yaml", "link/out.yaml", "a\0", ".", "x" * 400)
        ),
    ]
    with retape.serve() as server:
        for body in bodies:
            reply = server.control("POST", json=body)
            assert (reply.status, reply.json["error"]["field"]) == (400, next(iter(body))), reply.body
        assert server.control("POST", json=[]).status == 400


def test_the_token_is_needed_and_is_generated_if_there_is_none(retape):
    with retape.serve(env={"RETAPE_TOKEN": ""}) as server:
        while not (shown := re.search(r"RETAPE_TOKEN=(\S+)\n", server.stderr)):
            threading.Event().wait(0.01)
        statuses = [
            server.send("/_retape/runs", "POST", headers={"Authorization": given}).status
            for given in ("", "Bearer ", "Bearer wröng", f"Bearer {shown[1]}")
        ]
    assert statuses == [401, 401, 401, 201]


def test_the_agent_under_test_learns_nothing_of_the_recording_or_the_faults(retape, upstream):
    question = {"messages": [{"role": "user", "content": "The answer is periwinkle"}], "hint": "saffron"}
    with retape.record(upstream(lambda h: h.reply(chat_completion("mauve")))) as server:
        server.send("/api/chat/completions", json=question)
    with retape.serve() as server:
        run = server.open(faults={"rules": [{"fault": "quota", "calls": [1]}]})
        probe = {"messages": [{"role": "user", "content": "?"}]}
        replies = [send(base + "/api/chat/completions", json=probe) for base in (run["url"], run["url"], server.url)]
        replies += [send(run["url"] + path) for path in ("/api/chat", "/_retape/runs", "/../../_retape/runs/default")]
        replies += [server.send(f"/_retape/runs/{run['id']}")]
        trace = server.close(run)
    assert "(changed at $.messages[0].content)" in replies[1].message
    told = b"".join(reply.body for reply in replies[1:]).decode()
    assert [word for word in ("periwinkle", "saffron", "hint", "mauve", "quota") if word in told] == []
    assert "periwinkle" in trace["steps"][1]["refusal"]
    assert "RETAPE_TOKEN" not in run["env"]


def test_a_reachable_server_hands_out_its_public_url_and_forwards_only_to_configured_upstreams(retape, upstream):
    named, other = upstream(), upstream()
    options = ["--host", "0.0.0.0", "--public-url", "http://retape.example:8750/", "--mode", "live"]
    with retape.serve(*options, "-u", f"api={named.url}") as server:
        run = server.open()
        assert run["env"]["API_BASE_URL"] == f"http://retape.example:8750/_run/{run['id']}/api"
        assert server.send("/api/x", headers={"Host": "retape.example:8750"}).status == 200
        assert "only to configured upstreams" in server.send(f"/http/{other.host}/x").message
    assert not other.received


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://evil.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Referer": "http://evil.example/", "User-Agent": "Mozilla/5.0"}, 403),
        ({"Host": "rebound.evil.example"}, 403),
        ({"Sec-Fetch-Mode": "cors", "Host": "retape:8750"}, 200),  # Node's fetch, from another container
    ],
)
def test_a_web_page_cannot_use_the_server(retape, upstream, headers, status):
    service = upstream()
    with retape.record(service) as server:
        assert server.send("/api/x", "POST", headers=headers).status == status
    assert len(service.received) == (status == 200)
