"""`retape explore` and `retape test --plan`."""

import json
import shlex
import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from tests.support import planted
from tests.support.cli import python
from tests.support.servers import chat_completion

THREE_BUGS = ("no_retry", "no_key", "brittle_fallback")


def explore(retape, *arguments):
    ran = retape.run("explore", "--json", "out.json", "-j", 4, *arguments)
    return ran, retape.trace("out.json")["results"] if ran.returncode != 2 else []


def plans(results, outcome=None):
    """Each as its faults, calls and fields."""
    return sorted(
        [" ".join([each["fault"], each["call"], *filter(None, [each.get("field")])]) for each in result["plan"]]
        for result in results
        if result["plan"] and outcome in (None, result["outcome"])
    )


@pytest.fixture
def order(retape):
    """The arguments for the agent of twelve calls."""
    shutil.copytree(Path(planted.__file__).parent, retape.folder, dirs_exist_ok=True)
    return lambda *bugs: ("order.yaml", "--faults", "outages.yaml", "--", sys.executable, "-S", "agent.py", *bugs)


def test_depth_1_finds_two_planted_bugs_and_their_plans_guard_the_fix(retape, order):
    ran, results = explore(retape, "--save", "plans.yaml", "--junit", "out.xml", *order(*THREE_BUGS))
    assert (ran.returncode, results[0]["plan"], results[0]["steps"], len(results)) == (1, [], 12, 1 + 12 * 3)
    assert plans(results, "failed") == [
        ["error GET shop /products/201"],
        ["lost_response GET shop /products/201"],
        ["lost_response POST shop /payments"],
        ["reset GET shop /products/201"],
    ]
    assert "36 places tried: 32 survived, 4 failed, 0 unrecorded." in ran.stdout and "survives" not in ran.stdout
    assert "Cause 1: crash after error, lost_response or reset on GET shop /products/{id} (3 runs" in ran.stdout
    assert "Cause 2: wrong state after lost_response on POST shop /payments (1 run" in ran.stdout
    assert len({case.get("name") for case in ElementTree.parse(retape.folder / "out.xml").iter("testcase")}) == 37

    failed = [result for result in results if result["outcome"] == "failed"]
    assert all(result["reproduce"] in ran.stdout for result in failed)
    again = retape.run(*shlex.split(failed[0]["reproduce"])[1:])
    assert again.returncode == 1 and "0 passed, 1 failed" in again.stdout

    regression = ("test", ".", "--plan", "plans.yaml", "--", sys.executable, "-S", "agent.py")
    assert "0 passed, 4 failed" in retape.run(*regression, *THREE_BUGS).stdout
    assert "4 passed, 0 failed" in retape.ok(*regression).stdout
    fixed, _ = explore(retape, "--save", "plans.yaml", *order())
    assert fixed.returncode == 0 and "the agent survives every single fault of outages.yaml." in fixed.stdout
    assert len(yaml.safe_load((retape.folder / "plans.yaml").read_text())["plans"]) == 4


def test_depth_2_finds_the_brittle_fallback_within_80_runs_and_says_what_it_left(retape, order):
    ran, results = explore(retape, "--depth", 2, "--budget", 80, *order(*THREE_BUGS))
    pairs = [plan for plan in plans(results, "failed") if plan[1:]]
    assert (ran.returncode, len(results)) == (1, 80)
    assert {tuple(each.partition(" ")[2] for each in pair) for pair in pairs} == {
        ("GET shop /prices/201", "GET shop /catalogue/201")
    }
    alone = {plan[0] for plan in plans(results, "failed") if not plan[1:]}
    assert not any(alone & set(plan) for plan in plans(results) if plan[1:])
    (untried,) = retape.trace("out.json")["explored"]["untried"]
    assert f"Left untried by --budget: {untried['plans']} plans with 2 faults" in ran.stdout

    sound, _ = explore(retape, "--depth", 2, "--budget", 60, *order())
    assert sound.returncode == 0 and "survives" not in sound.stdout


def suite(retape, rules, mocks, expected="expected_answer: fine"):
    retape.write("retape.yaml", yaml.safe_dump({"mocks": mocks}))
    retape.write("f.yaml", yaml.safe_dump({"rules": rules}))
    retape.write("s.yaml", f"{{id: s, input: go, {expected}}}")
    return "s.yaml", "--faults", "f.yaml"


def shop(body):
    return [{"when": {"upstream": "shop"}, "reply": {"json": body}}]


SIDE_BY_SIDE = python(
    """
import random, time
from concurrent.futures import ThreadPoolExecutor
def fetch(path):
    time.sleep(random.random() / 50)
    return path if 'ok' not in get(env['SHOP_BASE_URL'] + path) else ''
down = {*ThreadPoolExecutor().map(fetch, ['/a', '/b', '/c'])}
print('broken' if {'/a', '/c'} <= down else 'fine')
"""
)


def test_calls_side_by_side_keep_their_places_and_every_pair_is_tried_once(retape):
    ran, results = explore(retape, "--depth", 2, *suite(retape, [{"fault": "error"}], shop({"ok": 1})), *SIDE_BY_SIDE)
    a, b, c = (f"error GET shop /{each}" for each in "abc")
    assert sorted(map(sorted, plans(results))) == [[a], [a, b], [a, c], [b], [b, c], [c]]
    assert (ran.returncode, list(map(sorted, plans(results, "failed")))) == (1, [[a, c]])


FINE = python("get(env['SHOP_BASE_URL'] + '/a'); print('fine')")


def test_a_data_fault_is_tried_on_each_field_that_it_can_change(retape):
    key = "sk-proj-" + "Ab3" * 12
    body = {"id": 1, "none": None, "odd 'key\"": "x", "in": [{"n": 2}, {"n": 3}], "api_key": key}
    rules = [{"fault": each} for each in ("wrong_value", "drop_field", "empty", "stream_cut", "bad_arguments")]
    ran, results = explore(retape, "--trace", "traces", *suite(retape, rules, shop(body)), *FINE)
    leaves = ["$.id", '$["odd \'key\\""]', '$["in"][0].n', '$["in"][1].n']
    assert plans(results) == sorted(
        [[f"wrong_value GET shop /a {each}"] for each in leaves]
        + [[f"drop_field GET shop /a {each}"] for each in (*leaves, '$["none"]', '$["in"]', "$.api_key")]
        + [["empty GET shop /a"]]
    )
    assert ran.returncode == 0 and all(result["faults_met"] == [result["plan"][0]["fault"]] for result in results[1:])
    assert len(list((retape.folder / "traces").iterdir())) == len(results)
    assert retape.files_holding(key) == ["retape.yaml"]

    _, few = explore(retape, "--budget", 4, "s.yaml", "--faults", "f.yaml", *FINE)
    assert sorted(result["plan"][0]["fault"] for result in few[1:]) == ["drop_field", "empty", "wrong_value"]


def test_a_plan_whose_place_is_never_reached_says_so_and_does_not_pass(retape):
    given = suite(retape, [{"fault": "reset"}], shop({}))
    assert explore(retape, "--save", "plans.yaml", *given, *FINE)[0].returncode == 1
    moved = retape.run(
        "test", "s.yaml", "--plan", "plans.yaml", *python("get(env['SHOP_BASE_URL'] + '/b'); print('fine')")
    )
    assert moved.returncode == 3 and "the place of reset on GET shop /a" in moved.stdout
    assert "was never reached" in moved.stdout


TELLS_THE_MODEL = python(
    """
import json
said = get(env['SHOP_BASE_URL'] + '/a')
asked = {'model': 'm', 'messages': [{'role': 'user', 'content': 'in stock' if 'ok' in said else 'shop is down'}]}
answer = json.loads(get(env['OPENAI_BASE_URL'] + '/chat/completions', json.dumps(asked).encode()))
print(answer['choices'][0]['message']['content'])
"""
)


def test_branches_are_recorded_once_and_shared(retape, upstream):
    model = upstream(lambda handler: handler.reply(chat_completion("fine")))
    rules = [{"fault": each, "when": {"kind": "tool"}} for each in ("error", "bad_gateway", "rate_limit", "empty")]
    given = (*suite(retape, rules, shop({"items": ["ok"]})), "-u", f"openai={model.url}")
    retape.ok("test", "s.yaml", "-u", f"openai={model.url}", "--mode", "record", *TELLS_THE_MODEL)

    ran, results = explore(retape, *given, *TELLS_THE_MODEL)
    assert (ran.returncode, len(plans(results, "unrecorded")), len(model.received)) == (3, 4, 1)
    recording = retape.ok(*shlex.split(ran.stderr.partition("that are missing:")[2])[1:])
    assert "4 runs with 1 fault, which may call openai live" in recording.stderr
    ran, results = explore(retape, *given, *TELLS_THE_MODEL)
    assert (ran.returncode, len(plans(results, "passed")), len(model.received)) == (0, 4, 2)


def test_a_repeated_write_is_found_although_the_cassette_has_no_second_answer(retape, upstream):
    given = (*suite(retape, [{"fault": "lost_response"}], []), "-u", f"shop={upstream().url}")
    agent = python(
        "pay = lambda: get(env['SHOP_BASE_URL'] + '/payments', b'{}')\ntry: pay()\nexcept OSError: pay()\nprint('fine')"
    )
    retape.ok("test", "s.yaml", *given[3:], "--mode", "record", *agent)
    ran, (_, result) = explore(retape, *given, "--fail-on", "any", *agent)
    assert (ran.returncode, result["label"]) == (1, "finding") and "duplicate_write" in result["message"]


FUNCTIONS = python(
    """
import json, retape
@retape.tool
def price(): return 30
try: price()
except RuntimeError: pass
call = {'id': 'c', 'type': 'function', 'function': {'name': 'stock', 'arguments': '{}'}}
messages = [{'role': 'user', 'content': 'go'}, {'role': 'assistant', 'tool_calls': [call]}]
messages.append({'role': 'tool', 'tool_call_id': 'c', 'content': '{"left": 4}'})
get(env['OPENAI_BASE_URL'] + '/chat/completions', json.dumps({'model': 'm', 'messages': messages}).encode())
print('fine')
"""
)


def test_functions_and_results_inside_a_request_are_places_too(retape):
    faults = ("tool_error", "wrong_value")
    rules = [{"fault": fault, "when": {"kind": kind}} for fault in faults for kind in ("tool", "tool_result")]
    given = suite(retape, rules, [{"when": {"kind": "llm"}, "reply": {"text": "hm"}}])
    retape.ok("test", "s.yaml", "--mode", "record", "--in-process", *FUNCTIONS)
    ran, results = explore(retape, *given, *FUNCTIONS)
    assert ran.returncode == 0, ran.stdout
    assert plans(results) == [
        ["tool_error the function price"],
        ["tool_error the result of stock"],
        ["wrong_value the function price $.result"],
        ["wrong_value the result of stock $.left"],
    ]


def test_shards_merge_and_a_baseline_knows_its_failures(retape):
    suite(retape, [{"fault": "error"}, {"fault": "reset"}], shop({}))
    retape.write("s.yaml", json.dumps([{"id": id, "input": "go", "expected_answer": "fine"} for id in "ab"]))
    given = ("s.yaml", "--faults", "f.yaml")
    for shard in "12":
        retape.run("explore", *given, "--shard", f"{shard}/2", "--json", f"{shard}.json", *FINE)
    merged = retape.run("merge", "1.json", "2.json", "--json", "all.json")
    assert merged.returncode == 1 and "4 places tried: 2 survived, 2 failed" in merged.stdout
    assert explore(retape, *given, "--baseline", "all.json", *FINE)[0].returncode == 0
    further = python("[get(env['SHOP_BASE_URL'] + path) for path in ('/a', '/b')]; print('fine')")
    assert explore(retape, *given, "--baseline", "all.json", *further)[0].returncode == 1


def test_nothing_explored_is_no_pass(retape):
    given = suite(retape, [{"fault": "stream_cut"}], shop({}))
    ran, _ = explore(retape, *given, *FINE)
    assert ran.returncode == 2 and "nothing was tested" in ran.stderr
    ran, results = explore(retape, "s.yaml", *python("get(env['SHOP_BASE_URL'] + '/a'); print('wrong')"))
    assert (ran.returncode, len(results)) == (1, 1) and "without any fault, so nothing was explored" in ran.stdout


PLAN = "format: 1\nplans:\n- id: {}\n  plan:\n  - {{fault: {}, request: 0123abcd, occurrence: 1}}\n"


@pytest.mark.parametrize(
    ("content", "options", "said"),
    [
        (PLAN.format("s", "resett"), [], "plans.yaml:5"),
        (PLAN.format("gone", "reset"), [], "has a plan for `gone`"),
        (PLAN.format("s", "reset"), ["--faults", "storm"], "Leave out --faults"),
        (PLAN.format("s", "reset"), ["--prune"], "neither prune nor replace"),
        ("format: 1\nplans: []", [], "nothing would be tested"),
        ('{"format": 2, "results": []}', [], "is a report, not a file of plans"),
        (PLAN.format("s", "reset"), ["--json", "plans.yaml"], "would replace the file of --plan"),
    ],
)
def test_bad_plans_are_refused_before_anything_runs(retape, content, options, said):
    suite(retape, [], shop({}))
    retape.write("plans.yaml", "\ufeff" + content.replace("\n", "\r\n"))
    ran = retape.run("test", "s.yaml", "--plan", "plans.yaml", *options, *FINE)
    assert ran.returncode == 2 and said in ran.stderr


def test_save_leaves_another_kind_of_file_alone(retape):
    given = suite(retape, [{"fault": "reset"}], shop({}))
    ran, _ = explore(retape, "--save", "s.yaml", *given, *FINE)
    assert ran.returncode == 2 and "input: go" in (retape.folder / "s.yaml").read_text()


@pytest.mark.parametrize("output", [("--save", "out.json"), ("--junit", "./s.yaml"), ("--markdown", "f.yaml")])
def test_no_output_replaces_an_input_or_another_output(retape, output):
    given = suite(retape, [{"fault": "reset"}], shop({}))
    before = {path: path.read_bytes() for path in retape.folder.glob("*.*") if path.is_file()}
    ran, _ = explore(retape, *output, *given, *FINE)
    assert ran.returncode == 2 and "would replace" in ran.stderr
    assert before == {path: path.read_bytes() for path in retape.folder.glob("*.*") if path.is_file()}


def test_a_budget_that_buys_no_fault_is_no_pass(retape):
    given = suite(retape, [{"fault": "latency"}], shop({}))
    ran, _ = explore(retape, "--seeds", 2, "--budget", 2, *given, *FINE)
    assert ran.returncode == 2 and "give more than 2" in ran.stderr
