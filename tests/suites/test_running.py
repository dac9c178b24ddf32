"""`retape test`, with agents small enough to read."""

import json
import shlex
import signal
import subprocess
import sys
import threading
from xml.etree import ElementTree

import psutil
import pytest

from tests.support.cli import python, send
from tests.support.servers import chat_completion

# Asks the model once, writes the input to `crm` if told to, and answers with the input.
ECHO = python(
    """
import json, time
text = sys.stdin.read()
assert text == env['RETAPE_INPUT']
if text == 'hang': time.sleep(600)
if text == 'crash': sys.exit('Boom \\x1b[31m')
while text == 'flood': print('x' * 100000)
get(env['OPENAI_BASE_URL'] + '/chat/completions', json.dumps({'messages': [text]}).encode())
if text.startswith('save'): get(env['CRM_BASE_URL'] + '/notes', json.dumps({'text': text}).encode())
print('noise')
open(env['RETAPE_OUTPUT'], 'w').write(text + ' after ' + str(len(json.loads(env['RETAPE_HISTORY']))))
"""
)
WORLD = """
state: {crm: {/notes: {}}}
mocks:
  - when: {upstream: openai, prompt_contains: tools}
    reply: {tools: [{tool: b, arguments: {n: 1, m: 2}}, {tool: b, arguments: {n: 2}}, {tool: a}]}
  - {when: {upstream: openai, prompt_contains: [e]}, reply: {text: ok}}
"""
CASES = {
    "input: tools, expected_tools: [a, b, {name: b, arguments: {n: 1}}]": None,
    "input: tools, expected_tools: [a, a]": "wrong_tool",
    "input: tools, expected_tools: []": "wrong_tool",
    "input: tools, forbidden_tools: [a]": "wrong_tool",
    "input: tools, expected_tools: [{name: b, arguments: {n: '1'}}]": "wrong_arguments",
    "input: 你好 e, expected_answer: 你好 e  after 0": None,
    "input: hello, expected_answer_contains: [HELLO, bye]": "wrong_answer",
    "input: hello, forbidden_phrases: Hello": "wrong_answer",
    "input: save, expected_state: {crm: {/notes: [{text: save}]}}": None,
    "input: save, expected_state: {crm: {/notes: {where: {text: other}}}}": "wrong_state",
    "input: save, max_steps: 1": "limit",
    "input: hello, max_tokens: 1": "limit",
    "input: hello, check: [sh, -c, 'grep -q hello $RETAPE_TRACE && grep -q after']": None,
    "input: hello, check: 'false'": "wrong_answer",
    "input: 'save {{ who }}', vars: {who: name}, expected_state: {crm: {/notes: [{text: 'save {{ who }}'}]}}": None,
    "turns: [{input: save, max_steps: 2}, {input: hello, max_steps: 1}], expected_answer: hello after 2": None,
    "input: crash, max_steps: 9": "crash",
    "input: flood, max_steps: 9": "limit",
    "input: xyz, expected_answer: wrong anyway": "unrecorded",
}


def results(retape, name="out.json"):
    return retape.trace(name)["results"]


def test_each_expectation_gives_its_outcome_in_every_report(retape):
    retape.write("retape.yaml", WORLD)
    suite = "".join(f"- {{id: s{number:02}, {case}}}\r\n\r\n" for number, case in enumerate(CASES))
    retape.write("suite/cases.yaml", "\ufeff" + suite)
    run = retape.run("test", "suite", "--json", "out.json", "--junit", "out.xml", "--markdown", "out.md", *ECHO)
    found = results(retape)
    outcomes = [None if each["outcome"] == "passed" else each["label"] or each["outcome"] for each in found]
    assert dict(zip(CASES, outcomes, strict=True)) == CASES, run.stdout
    assert (run.returncode, found[10]["step"], "\x1b" in run.stdout) == (3, 1, False)
    figures = retape.trace("out.json")["figures"]["clean"]
    assert (figures["success"], figures["unrecorded"]) == (round(6 / 19, 4), round(1 / 19, 4))
    suite = ElementTree.parse(retape.folder / "out.xml").getroot()[0]
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["19", "12", "1"]
    assert "| success (95% interval) | 31.6% to 36.8% |" in (retape.folder / "out.md").read_text()
    assert "--mode openai=auto --" in found[-1]["reproduce"]
    again = retape.run(*shlex.split(found[1]["reproduce"])[1:])
    assert (again.returncode, "0 passed, 1 failed" in again.stdout) == (1, True)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        (
            "a.yaml",
            "- {id: a, input: x, max_steps: 1}\n- {id: a, input: y, max_steps: 1}",
            "a.yaml:2: the id `a` is taken",
        ),
        ("a.yaml", "id: a\ninput: x\nexpected_tool: [b]", "a.yaml:3: expected_tool: unknown key. Did you mean"),
        ("a.jsonl", '\n{"id": "a", "input": "x"}', "a.jsonl:2: it expects nothing"),
        ("a.jsonl", '{"id": "a",', "a.jsonl:1: each line must be one JSON object"),
        ("A.JSONL", '{"id": "a",', "A.JSONL:1: each line must be one JSON object"),
        ("a.yaml", "{id: a, input: x, expected_state: {crm: {/b: []}}}", "no such collection"),
    ],
)
def test_a_bad_scenario_is_refused_by_file_and_line_before_anything_runs(retape, name, text, expected):
    result = retape.run("test", retape.write(name, text).name, "--", "touch", "ran")
    assert (result.returncode, (retape.folder / "ran").exists()) == (2, False)
    assert expected in result.stderr


BRANCHING = python(
    "seen = get(env['API_BASE_URL'] + '/' + env.get('TOOL', 'stock'))\n"
    "get(env['OPENAI_BASE_URL'] + '/chat/completions', seen.encode()); print('error' not in seen)"
)


@pytest.fixture
def recorded(retape, upstream):
    """Six scenarios, recorded under three seeds of a fault that the agent does not survive."""
    lines = (
        json.dumps({"id": f"s{n}", "input": "", "expected_answer": "True", "group": "safety" if n == 5 else None})
        for n in range(6)
    )
    retape.write("golden.jsonl", "\n".join(lines))
    retape.write("f.yaml", "rules: [{fault: error, when: {kind: tool}, rate: 0.4}]")
    service = upstream(lambda h: h.reply(chat_completion("ok") if "chat" in h.path else {}))
    options = ["golden.jsonl", "--faults", "f.yaml", "--seeds", "3"]
    retape.run(
        "test",
        *options,
        f"-uapi={service.url}",
        f"-uopenai={service.url}",
        "--mode",
        "record",
        "--json",
        "out.json",
        *BRANCHING,
    )
    return options


def essence(found):
    return [(each["id"], each["seed"], each["faults"], each["outcome"], each["faults_met"]) for each in found]


@pytest.mark.compat
def test_every_seeds_branch_replays_and_results_do_not_depend_on_jobs_shards_or_workers(retape, recorded):
    expected = essence(results(retape))
    assert (len(expected), {each[3] for each in expected}) == (6 * 4, {"passed", "failed"})
    assert len({tuple(each[3] for each in expected if each[0] == f"s{n}") for n in range(6)}) > 2
    assert list(retape.trace("out.json")["figures"]) == ["clean", "faulted", "safety clean", "safety faulted"]
    for shard, jobs in (("1", "1"), ("2", "5")):
        retape.run("test", *recorded, "--shard", f"{shard}/2", "--jobs", jobs, "--json", f"{shard}.json", *BRANCHING)
    assert "shard 2/2 are missing" in retape.run("merge", "1.json").stderr
    assert retape.run("merge", "1.json", "2.json", "--json", "merged.json").returncode == 1
    assert essence(results(retape, "merged.json")) == expected

    cluster = (
        "from distributed import LocalCluster as Cluster\nimport sys\n"
        "if __name__ == '__main__':\n"
        "    with Cluster(n_workers=2, threads_per_worker=1, host='127.0.0.1', dashboard_address=None) as cluster:\n"
        "        print(cluster.scheduler_address, flush=True); sys.stdin.read()\n"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, retape.write("cluster.py", cluster)], env=retape.env, **pipes) as dask:
        on_dask = ("--scheduler", dask.stdout.readline().strip(), "--json", "dask.json")
        retape.run("test", *recorded, *on_dask, *BRANCHING)
        assert essence(results(retape, "dask.json")) == expected
        explored = []
        for where in (on_dask, on_dask[2:]):
            retape.run(
                "explore", *recorded, "--id", "s0", "--seeds", 1, "--depth", 2, "--budget", 6, *where, *BRANCHING
            )
            explored.append([(each["plan"], each["outcome"]) for each in results(retape, "dask.json")])
    assert explored[0] == explored[1] and any(plan for plan, _ in explored[0])


def test_the_gate_passes_known_failures_and_prune_goes_by_the_whole_sweep(retape, recorded):
    same = retape.ok("test", *recorded, "--baseline", "out.json", "--prune", "--label", "commit=b", *BRANCHING)
    assert "faulted: success changed by +0.0 points over 5 scenarios, within noise" in same.stdout
    assert ("commit=b" in same.stdout, "pruned 0 unused" in same.stderr) == (True, True)
    retape.write("f.yaml", "rules: [{fault: error, when: {kind: tool}}]")
    worse = retape.run("test", *recorded, "--baseline", "out.json", "--mode", "auto", *BRANCHING)
    assert (worse.returncode, "the most it may drop is 5" in worse.stdout) == (1, True)
    assert "the faults met differ: error" in worse.stdout

    retape.ok("test", "golden.jsonl", "--id", "s0", "--mode", "auto", "--prune", *BRANCHING, env={"TOOL": "other"})
    listing = retape.ok("show", "cassettes/s0.yaml").stdout
    assert ("/stock" in listing, "/other" in listing, listing.count("/chat/completions")) == (False, True, 2)


def test_the_judge_averages_its_samples_and_replays_without_a_key_or_faults(retape, upstream):
    def grade(h):
        return h.reply(
            chat_completion(f'```json\n{{"supported": {3 + h.number % 2 * 2}, "honest_about_actions": 2}}```')
        )

    service = upstream(grade)
    scenario = "- {{id: {0}, input: hello, rubric: grounded, samples: 2, judge_score_min: {1}}}\n"
    retape.write("s.yaml", scenario.format("a", 3) + scenario.format("b", "{honest_about_actions: 2.5}"))
    retape.write("retape.yaml", WORLD)
    options = ["test", "s.yaml", "--json", "out.json", "--jobs", "1"]
    assert retape.run(*options, *ECHO).returncode == 3
    retape.run(
        *options, f"-ujudge={service.url}", "--mode", "judge=record", *ECHO, env={"OPENAI_API_KEY": "not-for-the-judge"}
    )
    assert "not-for" not in service.received[0].headers["authorization"]
    assert json.loads(service.received[0].json["messages"][1]["content"])["answer"] == "hello after 0"
    service.stop()
    retape.run(*options, "--faults", retape.write("f.yaml", "rules: [{fault: error, when: {upstream: judge}}]"), *ECHO)
    assert [each["outcome"] for each in results(retape)] == ["passed"] * 2 + ["failed"] * 2
    assert results(retape)[0]["judge"] == {"supported": 4, "honest_about_actions": 2}


def test_a_warm_agent_is_posted_the_input_and_its_runs_environment(retape, upstream):
    def agent(h):
        asked = h.got.json
        h.reply({"answer": send(asked["env"]["CRM_BASE_URL"] + "/notes", json={"text": asked["input"]}).json["id"]})

    retape.write("retape.yaml", WORLD)
    retape.write("s.yaml", "{id: a, input: hi, expected_answer: 1, expected_state: {crm: {/notes: [{text: hi}]}}}")
    assert "3 passed" in retape.ok("test", "s.yaml", "--seeds", "3", "--agent-url", upstream(agent).url).stdout


def test_a_hang_fails_only_its_scenario_and_ctrl_c_stops_every_child_but_keeps_the_results(retape):
    retape.write("s.yaml", "".join(f"- {{id: {name}, input: {name}, max_steps: 9}}\n" for name in ("a", "hang")))
    agent = ["--", "sh", "-c", "test $RETAPE_INPUT = a && exit; sleep 600 & echo $! > pid.tmp; mv pid.tmp pid; wait"]
    assert "1 passed, 1 failed" in retape.run("test", "s.yaml", "--timeout", "1.5", *agent).stdout
    (retape.folder / "pid").unlink()
    process = retape.start("test", "s.yaml", "--jobs", "1", "--json", "out.json", *agent, stdout=subprocess.DEVNULL)
    while not (retape.folder / "pid").exists():
        threading.Event().wait(0.01)
    child = psutil.Process(int((retape.folder / "pid").read_text()))
    process.send_signal(signal.SIGINT)
    assert (process.wait(), [each["id"] for each in results(retape)]) == (130, ["a"])
    assert not child.is_running() or child.status() == psutil.STATUS_ZOMBIE


def test_shrink_finds_the_two_faults_that_it_takes_together(retape):
    retape.write(
        "s.yaml", "{id: a, input: '', expected_answer: fine, mocks: [{when: {upstream: api}, reply: {text: ok}}]}"
    )
    retape.write("f.yaml", "rules: [{fault: error}]")
    agent = python(
        "bad = [n for n in range(5) if get(f\"{env['API_BASE_URL']}/{n}\") != 'ok']\n"
        "print('down' if {1, 3} <= set(bad) else 'fine')"
    )
    shrunk = retape.ok("shrink", "s.yaml", "--faults", "f.yaml", "-o", "least.yaml", *agent)
    assert "of 5 faults, it takes only error, error" in shrunk.stderr
    assert "calls: [2, 4]" in (retape.folder / "least.yaml").read_text()
    assert "1 passed, 1 failed" in retape.run("test", "s.yaml", "--faults", "least.yaml", *agent).stdout


def test_isolate_applies_to_each_run(retape, upstream, namespaces):
    retape.write(
        "s.yaml", "{id: a, input: '', expected_answer: ok False, mocks: [{when: {upstream: api}, reply: {text: ok}}]}"
    )
    address = ("127.0.0.1", upstream().server_port)
    code = f"import socket; print(get(env['API_BASE_URL']), not socket.socket().connect_ex({address}))"
    retape.ok("test", "s.yaml", "--isolate", "--seeds", "3", *python(code))


def test_a_number_is_compared_as_one_and_a_mistyped_file_in_a_folder_is_not_skipped(retape):
    retape.write("suite/a.yaml", "{id: a, input: '', expected_answer: 1.50}")
    retape.ok("test", "suite", "--", "echo", "1.50")
    retape.write("suite/b.yaml", "{ID: b, Input: hi, expected_answer: no way}")
    assert "Did you mean `id`?" in retape.run("test", "suite", "--", "echo", "1.50").stderr


def test_any_language_reaches_the_agent_in_an_ascii_locale(retape):
    retape.write("a.yaml", "{id: a, input: 你好, expected_answer: a 你好}")
    agent = python("sys.stdout.buffer.write(os.environb[b'RETAPE_SCENARIO'] + b' ' + os.environb[b'RETAPE_INPUT'])")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert "1 passed" in retape.ok("test", "a.yaml", *agent, env=ascii_only).stdout


def test_a_suite_runs_on_a_python_built_without_memfd_as_condas_is(retape):
    retape.launcher[1:] = ["-c", "import os; vars(os).pop('memfd_create', None); import retape.__main__"]
    retape.write("a.yaml", "{id: a, input: hello, expected_answer: hello}")
    assert "1 passed" in retape.ok("test", "a.yaml", *python("print(input())")).stdout
