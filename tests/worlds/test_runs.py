"""`--world`: what a run gets from a world."""

import json
import re
import sys

import retape as library
from tests.support import desk
from tests.support.cli import python
from tests.support.desk import ask

NEVER_RECORDED = [
    "POST /tickets Headset",
    "PATCH /tickets/8 Red headset",
    "POST /tickets/5/close",
    "POST /tickets/5/close",
    "DELETE /tickets/1",
    "GET /tickets/1",
    "GET /tickets/41",
    "GET /tickets?status=closed",
    "GET /tickets?status=open",
    "GET /tickets?page=3",
]


def test_a_new_path_gets_the_answers_of_the_live_service_and_each_run_has_its_own_tables(retape, staging):
    real = [ask(staging.url, call) for call in NEVER_RECORDED]
    staging.received.clear()
    with retape.serve("--world", "world.yaml") as server:
        first, second = server.open(), server.open()
        for run in (first, second):
            for call, expected in zip(NEVER_RECORDED, real, strict=True):
                got = ask(run["url"] + "/desk", call)
                assert (got.status, got.body) == (expected.status, expected.body), call
                for name in ("content-type", "location", "link"):
                    assert (name in got.headers) == (name in expected.headers), (call, name)
        trace = server.close(first)
    assert staging.received == []
    assert trace["state"]["desk"]["/tickets"] == list(staging.answer.tickets.values())
    assert {step["source"] for step in trace["steps"]} == {"simulated"}
    assert "POST /tickets/{id}/close" in trace["steps"][2]["basis"]
    assert (trace["manifest"]["world"], trace["outcome"]["status"]) == ("world.yaml", 0)


def test_a_next_link_leads_back_to_the_world(retape, staging):
    code = (
        "page = urllib.request.urlopen(env['DESK_BASE_URL'] + '/tickets?status=open')\n"
        "print(get(page.headers['link'].split('>')[0][1:]))"
    )
    result = retape.ok("replay", "--world", "world.yaml", *python(code))
    assert staging.received == []
    assert json.loads(result.stdout) == ask(staging.url, "GET /tickets?status=open&page=2").json


def test_what_is_unknown_misses_and_an_unknown_write_makes_its_record_unknown(retape, staging):
    with retape.serve("--world", "world.yaml") as server:
        run = server.open()
        base = run["url"] + "/desk"
        assert ask(base, "GET /tickets?owner=me").miss == "unknown"
        assert ask(base, "GET /tickets/4").status == 200
        assert ask(base, "POST /tickets/4/escalate").miss
        assert ask(base, "GET /tickets/4").miss
        assert ask(base, "GET /tickets?status=open").miss
        assert server.close(run)["outcome"]["status"] == 3
    assert "no recording passes `query.owner`" in server.stderr
    assert '"POST /tickets/{id}/escalate": handlers.py:' in server.stderr
    assert staging.received == []


def test_a_cassette_answers_first_and_its_writes_reach_the_tables(retape, staging):
    with retape.serve("--world", "world.yaml") as server:
        run = server.open(cassette="recorded/3.yaml")
        base = run["url"] + "/desk"
        assert ask(base, "POST /tickets/1/close").status == 200
        assert [each["id"] for each in ask(base, "GET /tickets?status=closed").json["items"]] == [1, 3, 6]
        assert ask(base, "DELETE /tickets/1").status == 204
        assert ask(base, "GET /tickets/1").status == 404  # the cassette has it as closed
        assert [step["source"] for step in server.close(run)["steps"]] == ["replayed", *["simulated"] * 3]


def test_a_write_that_a_fault_refuses_changes_nothing_and_one_whose_answer_is_spoilt_does(retape, staging):
    with retape.serve("--world", "world.yaml") as server:
        for fault, status in (("error", "open"), ("wrong_value", "closed")):
            run = server.open(faults={"rules": [{"when": {"method": "POST"}, "fault": fault}]})
            ask(run["url"] + "/desk", "POST /tickets/5/close")
            assert ask(run["url"] + "/desk", "GET /tickets/5").json["status"] == status
            assert server.close(run)["counts"]["faults"] == 1


def test_the_control_api_takes_a_world_from_the_servers_folder_alone(retape, staging):
    with retape.serve() as server:
        run = server.open(world="world.yaml")
        assert ask(run["url"] + "/desk", "GET /tickets/7").json == desk.TICKETS[7]
        for bad in ("../world.yaml", "absent.yaml", "recorded/0.yaml"):
            refused = server.control("POST", json={"world": bad})
            assert (refused.status, refused.json["error"]["field"]) == (400, "world"), refused.body


def test_python_takes_a_world(retape, staging, monkeypatch):
    monkeypatch.chdir(retape.folder)
    with library.Run(world="world.yaml") as run:
        assert ask(run.env["DESK_BASE_URL"], "GET /tickets/7").json == desk.TICKETS[7]
    run.check()


def test_expected_state_is_judged_on_the_tables_and_what_they_do_not_know_is_no_pass(retape, staging):
    retape.write(
        "agent.py",
        "import os, sys, urllib.request\n"
        "try: urllib.request.urlopen(os.environ['DESK_BASE_URL'] + sys.stdin.read().strip(), b'')\n"
        "except OSError: pass\nprint('done')",
    )
    closed = {"desk": {"/tickets": {"where": {"id": 5, "status": "closed"}, "count": 1}}}
    still_open = {"desk": {"/tickets": {"where": {"id": 5, "status": "closed"}, "count": 0}}}
    scenarios = [
        {"id": id, "input": path, "world": "world.yaml", "expected_state": state}
        for id, path, state in (
            ("right", "/tickets/5/close", closed),
            ("wrong", "/tickets/7/close", closed),
            ("unknown", "/tickets/5/escalate", still_open),
        )
    ]
    retape.write("scenarios.json", json.dumps(scenarios))
    options = ["--json", "out.json", "--on-miss", "answer"]
    result = retape.run("test", "scenarios.json", *options, "--", sys.executable, "agent.py")
    outcomes = {each["id"]: each["outcome"] for each in retape.trace("out.json")["results"]}
    assert outcomes == {"right": "passed", "wrong": "failed", "unknown": "unrecorded"}
    assert "100% of steps simulated" in result.stdout + result.stderr


HANDLERS = """
def escalate(request, tables):
    ticket = tables["/tickets"][request.path["id"]]
    if ticket["status"] == "closed":
        return 409, {"error": "too late"}
    ticket["title"] = "URGENT " + ticket["title"]
    return ticket

def broken(request, tables):
    tables["/tickets"][1]["title"] = "half done"
    return 1 / 0
"""


def test_a_handler_works_on_the_same_tables_and_one_that_fails_changes_nothing(retape, staging):
    retape.write("handlers.py", HANDLERS)
    routes = {"POST /tickets/{id}/escalate": "handlers.py:escalate", "POST /broken": "handlers.py:broken"}
    retape.write("retape.yaml", json.dumps({"world": "world.yaml", "handlers": {"desk": routes}}))
    with retape.serve() as server:
        run = server.open()
        base = run["url"] + "/desk"
        assert ask(base, "POST /tickets/3/escalate").status == 409
        assert ask(base, "POST /tickets/1/escalate").json["title"] == "URGENT Printer jam"
        assert "handlers.py:11: ZeroDivisionError" in ask(base, "POST /broken").message
        assert ask(base, "GET /tickets").json["items"][0]["title"] == "URGENT Printer jam"
        assert server.close(run)["outcome"]["status"] == 3
    retape.write("handlers.py", HANDLERS.replace("def broken", "def brokn"))
    refused = retape.run("replay", *python("pass"))
    assert refused.returncode == 2 and "no function `broken`" in refused.stderr


def test_a_skeleton_runs_as_it_is_printed(retape, staging):
    calls = ["POST /tickets/4/escalate", "GET /tickets?owner=me", "POST /tickets " + "long " * 30, "GET /about"]

    def answers():
        with retape.serve("--world", "world.yaml") as server:
            said = [ask(server.open()["url"] + "/desk", call) for call in calls]
        return said, re.findall(r'(?m)^ +(".*: handlers.py:\w+)\n.*\n  (def (?:.*\n)+? +return .*)', server.stderr)

    said, skeletons = answers()
    assert all(each.miss for each in said)
    retape.write("retape.yaml", "handlers:\n  desk:\n" + "".join(f"    {line}\n" for line, _ in skeletons))
    retape.write("handlers.py", "\n".join(code for _, code in skeletons))
    one, listed, made, other = (each.json for each in answers()[0])
    assert (one, listed, made["id"], other) == (desk.TICKETS[4], list(desk.TICKETS.values()), 8, {})


def test_simulate_is_refused_for_a_worlds_tool(retape, staging):
    refused = retape.run("replay", "--world", "world.yaml", "--mode", "desk=simulate", *python("pass"))
    assert refused.returncode == 2 and "`desk` is not a model" in refused.stderr
