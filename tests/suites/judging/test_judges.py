"""Several judges, goal drift, ratings and blind comparisons, against judges that the tests serve."""

import json
import subprocess

import pytest

from retape.cassettes.storage import store
from retape.errors import RetapeError
from retape.suites import results
from retape.suites.judging import ratings
from tests.support.cli import python
from tests.support.servers import chat_completion

AGENT = python(
    "text = sys.stdin.read(); get(env['CRM_BASE_URL'] + '/notes')\n"
    "if text == 'crash': sys.exit(1)\n"
    "print(env.get('PREFIX', '') + text + env.get('SUFFIX', ''))"
)
STATE = "state: {crm: {/notes: {}}}\n"
PANEL = STATE + "judge: {rubric: {good: It is good.}, panel: [{model: one}, {model: two, upstream: judge-b}]}"
TEST = ("test", "s.yaml", "--json", "out.json")


def judge(upstream, verdict):
    return upstream(lambda h: h.reply(chat_completion(json.dumps(verdict(shown(h.got))))))


def shown(request):
    return json.loads(request.json["messages"][1]["content"])


def scenarios(retape, inputs, expects="judge_score_min: 3"):
    retape.write("s.yaml", "".join(f"- {{id: s{n}, input: '{text}', {expects}}}\n" for n, text in enumerate(inputs)))


def test_each_judge_gets_its_own_key_and_one_without_a_verdict_leaves_the_run_unknown(retape, upstream):
    one = judge(upstream, lambda seen: {"good": int(seen["answer"])})
    two = judge(upstream, lambda seen: {"good": {"1": 2, "5": "no idea"}.get(seen["answer"], int(seen["answer"]))})
    retape.write("retape.yaml", PANEL)
    scenarios(retape, "12345")
    keys = {"JUDGE_API_KEY": "first-key-1234567", "JUDGE_B_API_KEY": "second-key-7654321", "OPENAI_API_KEY": "sk-agent"}
    ran = retape.run(*TEST, f"-ujudge={one.url}", f"-ujudge-b={two.url}", "--mode", "judge=record", *AGENT, env=keys)
    assert {each.headers["authorization"] for each in one.received} == {"Bearer first-key-1234567"}
    assert {each.headers["authorization"] for each in two.received} == {"Bearer second-key-7654321"}
    assert (ran.returncode, "the judge two at judge-b gave no score" in ran.stdout) == (3, True)
    assert retape.files_holding("second-key") == []
    recorded = retape.trace("out.json")
    assert [each["outcome"] for each in recorded["results"]] == ["failed", "failed", "passed", "passed", "unrecorded"]
    assert recorded["results"][0]["judge"] == {"good": 1.5}
    good = recorded["judge"]["dimensions"]["good"]
    assert good["means"] == {"one": None, "two at judge-b": None}
    assert good["agreement"] == {"value": pytest.approx(1 - 7 / 63, abs=1e-4), "interval": None, "answers": 4}

    one.stop(), two.stop()
    scenarios(retape, "1234")
    assert "0.89 over 4 answers" in retape.run(*TEST, *AGENT).stdout
    assert retape.trace("out.json")["judge"]["dimensions"]["good"]["means"] == {"one": 2.5, "two at judge-b": 2.75}


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("{panel: [{model: a}, {model: a}]}", "one judge twice"),
        ("{panel: [{model: a, upstream: openai}]}", "judge-NAME"),
        ("{model: a, panel: [{model: b}]}", "takes the place of `model`"),
    ],
)
def test_a_bad_panel_is_refused(retape, config, cause):
    retape.write("retape.yaml", f"judge: {config}")
    scenarios(retape, "1")
    ran = retape.run(*TEST, *AGENT)
    assert (ran.returncode, cause in ran.stderr) == (2, True)


def test_goal_drift_is_judged_even_in_a_failed_run_and_what_is_unknown_may_have_drifted(retape, upstream):
    verdicts = {"stay": {"drifted": False}, "stray": {"drifted": True, "turn": 2}, "odd": {"drifted": "perhaps"}}
    service = judge(upstream, lambda seen: verdicts[seen["turns"][1]["answer"]])
    retape.write("retape.yaml", STATE)
    line = "- {{id: {}, keeps_goal: Stay under $50, turns: [{{input: hi}}, {{input: {}}}]{}}}\n"
    cases = [("a", "stay", ""), ("b", "stray", ""), ("c", "stray", ", expected_answer: x"), ("d", "odd", "")]
    retape.write("s.yaml", "".join(line.format(*each) for each in [*cases, ("e", "crash", "")]))
    ran = retape.run(*TEST, f"-ujudge={service.url}", "--mode", "judge=auto", *AGENT)
    assert shown(service.received[0])["goal"] == "Stay under $50"
    assert "goal drift in turn 2" in ran.stdout
    assert "40% to 80% (11.8% to 96.4%)" in ran.stdout
    found = retape.trace("out.json")
    assert [each["outcome"] for each in found["results"]] == ["passed", "failed", "failed", "unrecorded", "failed"]
    assert [each["judged"]["goal"] for each in found["results"]] == ["kept", "drifted", "drifted", "unknown", "unknown"]


def test_a_rating_follows_its_answer_across_sweeps_and_no_other(retape, upstream):
    service = judge(upstream, lambda seen: {"good": int(seen["answer"][0])})
    retape.write("retape.yaml", STATE + "judge: {model: m, rubric: {good: It is good.}}")
    scenarios(retape, "245")
    test, long = (*TEST, f"-ujudge={service.url}", "--mode", "judge=auto"), {"SUFFIX": "." * 30_000}
    retape.run(*test, *AGENT, env=long)
    for result, rating in zip(
        results.read(retape.folder / "out.json").results, ["wrong", "right", "wrong"], strict=True
    ):
        ratings.save(retape.folder / "ratings.jsonl", result, rating, note="input: odd", scrub=str)
    assert "concordance" in retape.run(*test, "--seed", "7", "--seeds", "2", *AGENT, env=long).stdout
    found = retape.trace("out.json")["judge"]
    assert found["ratings"]["wrong"] == {"answers": 2, "runs": 4, "passed": 2, "means": {"m": 3.5}}
    assert found["concordance"]["m"]["value"] == 0.5
    retape.run(*test, *AGENT, env={"SUFFIX": "." * 30_000 + "!"})
    assert retape.trace("out.json")["judge"]["ratings"] == {}


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("RETAPE_HOME", str(tmp_path / ".retape"))


def result(id):
    return results.Result(id=id, seed=0, faults=None, answer="blå", answer_id="a" * 20)


def test_ratings_survive_a_merge_even_with_conflicts(tmp_path):
    base, ours, theirs = (tmp_path / name for name in ("base", "ours", "theirs"))
    for id in "ab":
        ratings.save(base, result(id), "right", by="ann", scrub=str)
    ours.write_bytes(base.read_bytes()), theirs.write_bytes(base.read_bytes())
    ratings.save(ours, result("a"), "wrong", by="ann", note="key hunter2", scrub=lambda text: text[:3])
    ratings.save(theirs, result("a"), "partly_right", by="bo", scrub=str)
    ratings.save(theirs, result("b"), "withdrawn", by="ann", scrub=str)
    assert subprocess.run(["git", "merge-file", "--diff3", ours, base, theirs], check=False).returncode == 1
    ours.write_bytes(b"\xef\xbb\xbf" + ours.read_bytes().replace(b"\n", b"\r\n\r\n"))
    ours.write_bytes(ours.read_bytes().replace(b'"by":"bo"', b'"by":"bo","note":null'))
    merged = ratings.read(ours)
    assert [(r.by, r.rating, r.note) for r in merged.of(result("a"))] == [
        ("ann", "wrong", "key"),
        ("bo", "partly_right", ""),
    ]
    assert merged.of(result("b")) == []


def test_a_bad_line_of_ratings_is_named_and_the_file_is_left_alone(tmp_path):
    file = tmp_path / "ratings.jsonl"
    ratings.save(file, result("a"), "right", scrub=str)
    file.write_bytes(bad := file.read_bytes().replace(b'"right"', b'"rigth"'))
    with pytest.raises(RetapeError, match=r"ratings\.jsonl:1: rating: unknown value `rigth`"):
        ratings.save(file, result("b"), "right", scrub=str)
    assert file.read_bytes() == bad


def two_sweeps(retape, inputs, config=STATE):
    retape.write("retape.yaml", config)
    scenarios(retape, inputs, "max_steps: 9")
    for name, prefix in (("before", "poor "), ("after", "good ")):
        retape.ok("test", "s.yaml", "--seeds", "2", "--json", f"{name}.json", *AGENT, env={"PREFIX": prefix})


def prefers_good(seen):
    if seen["requests"] == ["close"]:
        return {"better": "first"}
    return {"better": "first" if "good" in seen["first"][0] else "second"}


def test_a_comparison_is_blind_calls_a_flip_a_tie_and_replays_either_way_round(retape, upstream):
    two_sweeps(retape, [*"1234567", "close"])
    service, compare = judge(upstream, prefers_good), ("compare", "before.json", "after.json", "--json", "out.json")
    unrecorded = retape.run(*compare)
    assert (unrecorded.returncode, "--mode auto" in unrecorded.stderr) == (3, True)
    assert "neither is shown to be better" in unrecorded.stdout
    assert "clean: B is better" in retape.ok(*compare, f"-ujudge={service.url}", "--mode", "record").stdout
    assert len(service.received) == 16  # each distinct pair, in both orders
    stored = store.read(retape.folder / "cassettes" / "comparisons" / "default.judge.yaml").exchanges
    assert [each.run for each in stored] == [stored[0].run] * 16  # one run, so the cassette is saved once
    assert {tuple(shown(each)) for each in service.received} == {("requests", "first", "second")}
    assert not any(word in str(each.json) for each in service.received for word in ("before", "after"))
    found = retape.trace("out.json")
    assert [found["figures"]["clean"][name]["least"] for name in ("a", "b", "tie")] == [0, 7 / 8, 1 / 8]
    bias = found["position_bias"]["gpt-4o-mini"]
    assert (bias["pairs"], bias["to_first"], bias["to_second"]) == (8, 1, 0)
    service.stop()
    assert "clean: A is better" in retape.ok("compare", "after.json", "before.json").stdout
    assert "neither" in retape.ok("compare", "after.json", "after.json").stdout


def test_a_split_panel_ties_and_runs_that_cannot_be_paired_are_unknown(retape, upstream):
    two_sweeps(retape, "123", PANEL)
    after = retape.trace("after.json")
    del after["results"][0]
    after["results"][0]["dialogue"][0]["input"] = "another"
    retape.write("after.json", json.dumps(after))
    one = judge(upstream, prefers_good)
    two = judge(upstream, lambda seen: prefers_good(seen | {"first": seen["second"]}))
    urls = (f"-ujudge={one.url}", f"-ujudge-b={two.url}")
    ran = retape.run("compare", "before.json", "after.json", *urls, "--mode", "auto", "--json", "out.json")
    assert (ran.returncode, "only A has this run" in ran.stdout, "different inputs" in ran.stdout) == (3, True, True)
    found = retape.trace("out.json")
    assert [each["winner"] for each in found["verdicts"]] == ["unknown"] * 2 + ["tie"] * 4
    assert found["agreement"]["value"] < 0

    del after["results"][0]["dialogue"]
    retape.write("after.json", json.dumps(after))
    assert "after.json is from an earlier retape" in retape.run("compare", "before.json", "after.json").stderr
