"""What a suite's reports say beside their rates: misses that were scored, simulated steps, and warnings."""

import json
import shlex
import sqlite3
from contextlib import closing
from xml.etree import ElementTree

import msgspec
import pytest

from retape.suites import figures, gate, reports
from retape.suites.results import Report, Result
from tests.support.cli import python

SUITE = """
- {id: known, input: known, expected_answer_contains: ok}
- {id: copes, input: other, forbidden_phrases: ok}
- {id: fails, input: other, expected_answer_contains: ok}
"""
AGENT = python("print(get(env['SHOP_BASE_URL'] + '/' + input())); open('went-on-' + env['RETAPE_SCENARIO'], 'w')")


@pytest.fixture
def sweep(retape):
    retape.write("retape.yaml", "mocks: [{when: {upstream: shop, path: /known}, reply: {text: ok}}]")
    retape.write("s.yaml", SUITE)

    def run(on_miss, *options):
        done = retape.run("test", "s.yaml", "--on-miss", on_miss, "--json", f"{on_miss}.json", *options, *AGENT)
        report = retape.trace(f"{on_miss}.json")
        return done, report, {result["id"]: result for result in report["results"]}

    return run


def history(retape, query):
    with closing(sqlite3.connect(retape.folder / ".retape/history/history.db")) as db, db:
        return db.execute(query).fetchall()


def test_stop_ends_the_agent_and_leaves_the_run_unscored(retape, sweep):
    done, _, results = sweep("stop")
    assert [results[id]["outcome"] for id in ("known", "copes", "fails")] == ["passed", "unrecorded", "unrecorded"]
    assert (done.returncode, [file.name for file in retape.folder.glob("went-on-*")]) == (3, ["went-on-known"])


def test_fail_counts_a_miss_in_every_rate_and_the_printed_command_fails_again(retape, sweep):
    done, report, results = sweep("fail")
    clean, copes = report["figures"]["clean"], results["copes"]
    assert (done.returncode, report["format"]) == (1, 2)
    assert (clean["success"], clean["unrecorded"], clean["missed"], clean["labels"]) == (0.3333, 0, 2, {"miss": 2})
    assert (copes["outcome"], copes["step"], "/other" in copes["message"]) == ("failed", 0, True)
    assert "FAILED copes [seed 0, clean]: miss at step 0" in retape.run(*shlex.split(copes["reproduce"])[1:]).stdout


def test_answer_scores_the_run_and_every_report_says_that_it_met_a_miss(retape, sweep):
    done, report, results = sweep("answer", "--junit", "out.xml", "--markdown", "out.md")
    assert [results[id]["label"] for id in ("known", "copes", "fails")] == [None, None, "wrong_answer"]
    assert (report["figures"]["clean"]["missed"], results["copes"]["missed"]) == (2, 1)
    assert "/other" in results["copes"]["message"]
    for text in (done.stdout, (retape.folder / "out.md").read_text(), retape.run("merge", "answer.json").stdout):
        assert "2 scored with a miss, of which 1 passed" in text
        assert "copes [seed 0, clean]" in text.partition("Passed although a request missed")[2]
    suite = ElementTree.parse(retape.folder / "out.xml").find("testsuite")
    assert suite.find("properties/property[@name='runs_with_miss']").get("value") == "2"
    assert "/other" in suite.find("testcase/system-out").text
    copes = "select outcome, missed, on_miss from runs where scenario = 'copes'"
    assert history(retape, copes) == [("passed", 1, "answer")]

    retape.run("test", "s.yaml", "--id", "known", "--seed", "1", "--json", "plain.json", *AGENT)
    plain = retape.trace("plain.json")
    assert plain["format"] == 1
    assert not {"missed", "simulated"} & {*plain["results"][0], *plain["figures"]["clean"]}
    assert "different --on-miss" in retape.run("merge", "answer.json", "plain.json").stderr


def test_the_share_of_simulated_steps_is_in_every_report(retape, upstream):
    retape.write("retape.yaml", "match: {volatile: [date]}")
    retape.write("s.yaml", "{id: a, input: x, max_steps: 2}")
    agent = python("get(env['API_BASE_URL'] + '/fixed'); get(env['API_BASE_URL'] + '/day?on=' + env['DAY'])")
    recording = ["--mode", "record", "-u", f"api={upstream().url}", "--json", "before.json"]
    retape.ok("test", "s.yaml", *recording, *agent, env={"DAY": "2001-02-03"})
    options = ["--json", "out.json", "--junit", "out.xml", "--markdown", "out.md", "--baseline", "before.json"]
    done = retape.ok("test", "s.yaml", *options, *agent, env={"DAY": "2001-02-04"})

    report = retape.trace("out.json")
    assert (report["format"], report["results"][0]["simulated"], report["figures"]["clean"]["simulated"]) == (2, 1, 0.5)
    assert "simulated steps: 0% → 50%" in done.stdout
    assert "| simulated steps | 50% |" in (retape.folder / "out.md").read_text()
    shares = ElementTree.parse(retape.folder / "out.xml").iterfind(".//property[@name='simulated_share']")
    assert [each.get("value") for each in shares] == ["0.5", "0.5"]

    counted = "select simulated from runs order by simulated"
    assert history(retape, counted) == [(0,), (1,)]
    for statement in ("alter table runs drop simulated", "alter table runs drop on_miss", "pragma user_version = 1"):
        history(retape, statement)
    assert "50% of steps simulated" in retape.ok("merge", "out.json").stdout
    assert history(retape, counted) == [(0,), (1,)]


def test_caveats_stand_beside_recovery_leave_out_unscored_runs_and_never_round_to_nothing():
    plain = Result(id="a", seed=0, faults=None, steps=100_000, faults_met=["reset"])
    results = [
        msgspec.structs.replace(plain, simulated=1, missed=1),
        msgspec.structs.replace(plain, seed=1, simulated=100_000, outcome="unrecorded"),
    ]
    _, (head, row) = reports.tables(Report(format=2, started="", results=results, figures=figures.of(results)))
    assert list(zip(head, row, strict=True))[-2:] == [("simulated steps", "<0.1%"), ("runs scored with a miss", "1")]
    assert "clean: runs scored with a miss: 0 → 1" in gate.compare([plain], results, gate.Bounds(5, None, None)).lines


def test_warnings_that_runs_share_are_printed_once(retape):
    mocks = [{"when": {"upstream": name}, "reply": {"text": "ok"}} for name in ("openai", "crm")]
    retape.write("retape.yaml", json.dumps({"mocks": mocks}))
    retape.write("s.yaml", "- {id: a, input: weather, max_steps: 9}\n- {id: b, input: clock, max_steps: 9}")
    rules = [{"fault": "latency", "rate": 0, "name": name, "when": {"upstream": name}} for name in ("crm", "gemini")]
    retape.write("f.yaml", json.dumps({"rules": rules}))
    agent = python(
        "import json\n"
        "call = {'id': 'c', 'type': 'function', 'function': {'name': (name := input()), 'arguments': '{}'}}\n"
        "turns = [{'role': 'assistant', 'tool_calls': [call]}, {'role': 'tool', 'tool_call_id': 'c', 'content': '1'}]\n"
        "get(env['OPENAI_BASE_URL'] + '/chat/completions', json.dumps({'model': 'm', 'messages': turns}).encode())\n"
        "if name == 'clock': get(env['CRM_BASE_URL'])"
    )
    unseen, idle = retape.ok("test", "s.yaml", "--faults", "f.yaml", *agent).stderr.splitlines()
    assert "in 4 of 4 runs" in unseen
    assert "did not see run: clock, weather." in unseen
    assert idle.endswith("this fault rule matched nothing: gemini")
    unpatched = retape.ok("test", "s.yaml", "--in-process", "--", "true").stderr
    assert unpatched.count("in 2 of 2 runs: --in-process: nothing was patched") == 1
