import json
import shutil

import pytest

from tests.support.cli import python
from tests.support.servers import chat_completion


@pytest.fixture
def swept(team, agent):
    team.ok("pack", "scenarios", "--faults", "half.yaml", "-o", "suite.retape")
    team.run("test", "suite.retape", "--faults", "half.yaml", "--seeds", "3", "--json", "results.json", *agent)
    return json.loads((team.folder / "results.json").read_text())


def differences(team, report, *options):
    team.write("edited.json", json.dumps(report))
    result = team.run("verify", "edited.json", *(options or ["suite.retape"]))
    assert result.returncode == 1, result.stdout + result.stderr
    return result.stdout


def run_of(report, id):
    result = next(each for each in report["results"] if each["id"] == id)
    return result, report["traces"][result["run"]]


def test_each_kind_of_edit_is_named(team, swept):
    def edited(change):
        report = json.loads(json.dumps(swept))
        change(report)
        return differences(team, report)

    def borrow_a_trace(report):
        run_of(report, "sums")[0]["run"] = run_of(report, "greets")[0]["run"]

    def hide_a_miss(report):
        run_of(report, "greets")[1]["steps"][0]["source"] = "missed"

    def drop_a_seed(report):
        report["results"] = [each for each in report["results"] if each["seed"] != 2]

    assert "figures.clean.success is 1" in edited(lambda r: r["figures"]["clean"].update(success=1))
    assert "its tokens is 1, but should be 8" in edited(lambda r: run_of(r, "greets")[0].update(tokens=1))
    assert "sums (seed 0): its trace is of another run" in edited(borrow_a_trace)
    assert "greets (seed 0): its trace was edited" in edited(hide_a_miss)
    assert "it is there twice" in edited(lambda r: r["results"].append(r["results"][0]))
    assert "(seed 2, faulted): it is missing" in edited(drop_a_seed)
    assert "interrupted" in edited(lambda r: r.update(interrupted=True))


def test_the_verifier_can_say_which_sweep_it_must_have_been(team, swept):
    team.ok("verify", "results.json", "suite.retape", "--faults", "half", "--seeds", "3")

    assert "(seed 3, faulted)" in differences(team, swept, "suite.retape", "--seeds", "4")
    assert "its faults are not those of this profile" in differences(team, swept, "suite.retape", "--faults", "storm")


@pytest.mark.parametrize(
    ("file", "old", "new", "said"),
    [
        ("scenarios/all.yaml", "expected_answer: two", "expected_answer: '2'", "its scenario is not this one"),
        ("scenarios/cassettes/sums.yaml", "hello", "jello", "its cassette is not this one"),
        ("half.yaml", "0.5", "0.6", "its faults are not those"),
        ("retape.yaml", "", "limits: {requests: 50}", "its config"),
        ("scenarios/new.yaml", "", "{id: new, input: a, max_steps: 1}", "new (seed 0)"),
    ],
)
def test_results_of_other_files_are_told_apart(team, swept, file, old, new, said):
    path = team.folder / file
    team.write(file, path.read_text().replace(old, new) if old else new)
    team.ok("pack", "scenarios", "--faults", "half.yaml", "-o", "other.retape")

    assert said in differences(team, swept, "scenarios")
    assert "they came from the pack" in differences(team, swept, "other.retape")


def test_a_subset_is_refused_and_merged_shards_are_accepted(team, swept, agent):
    for shard in (1, 2):
        team.run("test", "suite.retape", "--shard", f"{shard}/2", "--json", f"{shard}.json", *agent)
    team.run("merge", "1.json", "2.json", "--json", "all.json")
    shutil.rmtree(team.folder / ".retape")

    assert team.run("verify", "1.json", "suite.retape").returncode == 1
    team.ok("verify", "all.json", "suite.retape")


def test_results_of_plain_files_need_their_traces_from_the_history_or_a_folder(team, agent):
    team.run("test", "scenarios", "--json", "results.json", "--trace", "traces", *agent)

    team.ok("verify", "results.json", "scenarios")
    shutil.rmtree(team.folder / ".retape")
    assert "its trace was not found" in team.run("verify", "results.json", "scenarios").stdout
    team.ok("verify", "results.json", "scenarios", "--trace", "traces")


def test_the_judge_is_replayed_from_the_pack(team, agent, upstream, evaluator):
    judge = upstream(lambda handler: handler.reply(chat_completion('{"kind": 2}')))
    team.write("scenarios/all.yaml", "{id: greets, input: hi, rubric: {kind: It is kind.}, judge_score_min: 4}")
    team.run("test", "scenarios", "--mode", "judge=auto", "-u", f"judge={judge.url}", *agent)
    team.ok("pack", "scenarios", "-o", evaluator.folder / "suite.retape")
    evaluator.run("test", "suite.retape", "--json", "results.json", *agent)
    report = json.loads((evaluator.folder / "results.json").read_text())

    evaluator.ok("verify", "results.json", "suite.retape")
    report["results"][0]["judge"]["kind"] = 5
    assert "judge.kind is 5" in differences(evaluator, report)
    assert len(judge.received) == 1


def test_a_dropped_turn_and_renamed_faults_are_named_and_a_gate_is_not_vouched_for(team, swept):
    team.write("gated.json", json.dumps(swept | {"gate": {"passed": True, "lines": []}}))
    assert "its gate was not checked" in team.ok("verify", "gated.json", "suite.retape").stdout

    run_of(swept, "chats")[1]["conduct"]["turns"].pop()
    next(each for each in swept["results"] if not each["clean"])["faults"] = "storm"
    said = differences(team, swept)
    assert "chats (seed 0): its trace was edited: it does not have the scenario's turns" in said
    assert "some runs name the faults storm" in said


def test_the_verifier_can_say_which_findings_must_have_failed_a_run(team):
    team.write("scenarios/all.yaml", "{id: a, input: hi, max_steps: 50, mocks: [{when: {upstream: shop}, reply: {}}]}")
    agent = python("[get(env['SHOP_BASE_URL'] + '/a') for _ in range(30)]")
    team.ok("test", "scenarios", "--json", "results.json", *agent)

    team.ok("verify", "results.json", "scenarios")
    said = team.run("verify", "results.json", "scenarios", "--fail-on", "loop").stdout
    assert 'its outcome is "passed", but should be "failed"' in said


def test_a_live_judge_and_a_recording_are_named_as_the_cause(team, agent, upstream):
    judge = upstream(lambda handler: handler.reply(chat_completion('{"kind": 5}')))
    team.write("scenarios/all.yaml", "{id: greets, input: hi, rubric: {kind: It is kind.}, judge_score_min: 4}")
    team.ok("test", "scenarios", "--mode", "judge=live", "-u", f"judge={judge.url}", "--json", "live.json", *agent)
    assert "A live judge's scores cannot be verified" in team.run("verify", "live.json", "scenarios").stdout

    team.write("scenarios/all.yaml", "{id: new, input: hi, max_steps: 1}")
    team.ok("test", "scenarios", "--mode", "record", "-u", f"openai={team.model.url}", "--json", "new.json", *agent)
    assert "it was recording" in team.run("verify", "new.json", "scenarios").stdout


@pytest.mark.parametrize("scores", [{}, {"other": 5}])
def test_judges_scores_that_lack_a_dimension_are_refused_with_the_cause(team, swept, scores):
    swept["results"][0] |= {"judge": {"good": 5}, "judged": {"scores": {"a": scores}}}
    team.write("edited.json", json.dumps(swept))

    for result in (team.run("verify", "edited.json", "suite.retape"), team.run("merge", "edited.json")):
        assert (result.returncode, "must have the same dimensions" in result.stderr) == (2, True)
