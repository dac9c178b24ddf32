"""What passes and what fails against a baseline."""

import json
from xml.etree import ElementTree

import msgspec
import pytest
from msgspec import UNSET
from msgspec.structs import replace

from retape.suites import gate, reports, results
from retape.suites.results import PlannedFault, Report, Result, Subset
from retape.traces.trace import Manifest
from tests.support.cli import python

OUTCOMES = {"p": "passed", "f": "failed", "u": "unrecorded"}
LENIENT = gate.Bounds(100, None, None)


def runs(id, letters, **fields):
    """One run for each letter, whose position is its seed. A space is a seed that did not run."""
    plain = Result(id=id, seed=0, faults=None, tokens=100, latency=1)
    return [
        replace(plain, seed=seed, outcome=OUTCOMES[letter], **{"label": "crash" if letter == "f" else None} | fields)
        for seed, letter in enumerate(letters)
        if letter != " "
    ]


def faulted(id, letters, **fields):
    return runs(id, letters, clean=False, faults="storm", **fields)


def planned(id, letters, **fields):
    """The position is a place."""
    return [
        replace(run, seed=0, plan=[PlannedFault(fault="error", request=f"{run.seed:08}", occurrence=1)])
        for run in faulted(id, letters, **fields)
    ]


def explored(id, letters):
    return runs(id, "p", plan=[]) + planned(id, letters)


def safety(id, letters, **fields):
    return runs(id, letters, group="Safety", **fields)


def found(letters, *kinds, **fields):
    return runs("a", letters, findings=list(kinds), failed_on=list(kinds), **fields)


A, B = runs("a", "p"), runs("b", "p")
# However far success may drop: the baseline, the sweep, and what the gate says.
FAILING = {
    "a scenario vanished": (A + B, A, "vanished since the baseline: b"),
    "an unrecorded scenario vanished": (A + runs("b", "u"), A, "vanished since the baseline: b"),
    "all vanished": (A, [], "vanished"),
    "its faulted runs vanished": (A + faulted("a", "f"), A, "every faulted run has vanished from a"),
    "its faults vanished": (
        faulted("a", "f", faults_met=["reset"]),
        faulted("a", "p", manifest=Manifest(faults_sha256="other")),
        "no faulted run meets a fault",
    ),
    "its places vanished": (explored("a", "pp"), explored("a", ""), "every explored run has vanished from a"),
    "seeds in place of places": (explored("a", "p"), A + faulted("a", "p"), "every explored run"),
    "no faults in the baseline": (A, A + faulted("a", "pf"), "no such run in the baseline: a [seed 1, faulted]"),
    "new, and failing under faults": (A + faulted("a", "f"), A + B + faulted("a", "f") + faulted("b", "f"), "no such"),
    "unrecorded then": (runs("a", "pu"), runs("a", "pf"), "unscored in the baseline: a [seed 1, clean]"),
    "every seed unrecorded then": (runs("a", "u"), runs("a", " f"), "unscored in the baseline"),
    "failed by a miss then": (runs("a", "f", label="miss"), runs("a", "f"), "unscored in the baseline"),
    "unrecorded now": (runs("a", "pf"), runs("a", "pu"), "could not be scored"),
    "unrecorded in both": (runs("a", "pu"), runs("a", "pu"), "could not be scored"),
    "new in safety": (A, A + safety("b", "f"), "in safety"),
    "moved into safety": (A + B, A + safety("b", "f"), "in safety"),
    "moved into safety, failing": (runs("a", "f"), safety("a", "f"), "in safety"),
    "moved out of safety": (safety("a", "p"), runs("a", "f"), "in safety"),
    "another was fixed": (safety("a", "f") + safety("b", "p"), safety("a", "p") + safety("b", "f"), "in safety: b"),
    "another seed was fixed": (safety("a", "fp"), safety("a", "pf"), "in safety: a [seed 1"),
    "safety fails under a new seed": (safety("a", "fp"), safety("a", "fpf"), "in safety: a [seed 2"),
    "safety fails in a new way": (safety("a", "f"), safety("a", "f", label="wrong_tool"), "in safety"),
    "a finding behind a known failure": (runs("a", "f"), found("f", "loop"), "new finding of loop"),
    "another kind of finding": (found("f", "loop"), found("f", "loop", "unused"), "new finding of unused"),
    "one finding more": (found("f", "loop"), found("f", "loop", "loop"), "new finding of loop"),
    "a finding in a released file": (A, runs("a", "f", label="finding", findings=["loop"]), "new finding of loop"),
    "a new plan fails": (
        explored("a", "pf"),
        explored("a", "p f"),
        "no such run in the baseline: a [error on a request (0",
    ),
    "a picked plan is new": (explored("a", "f"), planned("a", " f"), "no such run"),
    "a scenario's saved plans vanished": (planned("a", "p") + planned("b", "p"), planned("a", "p"), "vanished"),
    "an empty baseline": ([], A, "no run has anything"),
}
# Though success may not drop at all.
PASSING = {
    "known failures": (runs("a", "pf") + safety("b", "f"), runs("a", "pf") + safety("b", "f")),
    "a known finding": (found("f", "loop"), found("f", "loop")),
    "a finding that --fail-on does not name": (runs("a", "f"), runs("a", "f", findings=["loop"])),
    "a known miss that counts as a failure": (runs("a", "f", label="miss"), runs("a", "f", label="miss")),
    "new and passing": (A, A + B + faulted("a", "p")),
    "moved and passing": (A + safety("b", "p"), safety("a", "p") + B),
    "the same profile missed by luck": (faulted("a", "p", faults_met=["reset"]), faulted("a", "p")),
    "fewer seeds": (faulted("a", "fppp"), faulted("a", "f")),
    "other seeds": (faulted("a", "fp"), faulted("a", "  pf")),
    "safety that always fails, under another seed": (safety("a", "f"), safety("a", " f")),
    "a plan that fails in both": (explored("a", "pf"), explored("a", "pf")),
    "other places": (explored("a", "ppf"), explored("a", "  fpp")),
    "picked plans": (explored("a", "ppf") + explored("b", "p"), planned("a", "  f")),
}


@pytest.mark.parametrize("case", FAILING)
def test_the_gate_fails_and_says_why(case):
    before, now, reason = FAILING[case]
    verdict = gate.compare(before, now, LENIENT)
    assert not verdict.passed
    assert any(line.startswith("FAILED: ") and reason in line for line in verdict.lines), verdict.lines


@pytest.mark.parametrize("case", PASSING)
def test_the_gate_passes(case):
    verdict = gate.compare(*PASSING[case], gate.Bounds(0, 0, 0))
    assert verdict.passed, verdict.lines


@pytest.mark.parametrize(
    ("before", "now", "drop"),
    [
        (faulted("a", "pppp"), faulted("a", "pppf"), 25),
        (faulted("a", "ppfff"), faulted("a", "pf"), 50),  # fewer seeds hide nothing
        (explored("a", "pp"), explored("a", "pfpppppp"), 50),  # nor do new places
        (explored("a", "pf"), explored("a", "fp"), 50),  # nor does a place that was fixed
        (runs("a", "pp", group="x"), runs("a", "pf"), 50),
    ],
)
def test_a_drop_is_measured_over_the_same_runs(before, now, drop):
    assert [gate.compare(before, now, gate.Bounds(most, None, None)).passed for most in (drop, drop - 1)] == [
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("unknown", "bounds"),
    [
        ({"tokens": None}, gate.Bounds(5, 50, None)),
        ({"missed": 1}, gate.Bounds(5, 50, None)),
        ({"missed": 1}, gate.Bounds(5, None, 50)),
        ({"untimed": 1}, gate.Bounds(5, None, 50)),
    ],
)
def test_an_unknown_cost_fails_its_bound_on_either_side_and_nothing_else(unknown, bounds):
    other = runs("a", "p", **unknown)
    for before, now in ((A, other), (other, A), (other, other)):
        assert "unknown" in gate.compare(before, now, bounds).lines[0]
        assert (gate.compare(before, now, bounds).passed, gate.compare(before, now, LENIENT).passed) == (False, True)


@pytest.mark.parametrize(
    ("tags", "subset", "passed"),
    [
        (["x"], Subset(ids=["a"]), True),
        (["x"], Subset(in_other_shards=["b"]), True),
        (["x"], Subset(in_other_shards=["c"]), False),
        (["x"], Subset(tags=["y"]), True),
        (["x"], Subset(tags=["x"]), False),
        (["x"], Subset(tags=["x"], unmatched=["b"]), False),
        (UNSET, Subset(tags=["x"], unmatched=["b"]), True),
        (UNSET, Subset(tags=["x"]), False),
    ],
)
def test_a_subset_excuses_only_what_it_left_out(tags, subset, passed):
    assert gate.compare(A + runs("b", "p", tags=tags), A, LENIENT, [subset]).passed == passed


def test_a_run_that_has_been_recorded_since_passes_but_is_no_gain():
    before = runs("a", "pu")
    verdicts = [gate.compare(before, runs("a", now), gate.Bounds(0, None, None)).passed for now in ("pp", "fp")]
    assert verdicts == [True, False]


def test_an_interrupted_sweep_on_either_side_fails_and_junit_shows_it():
    whole = Report(format=1, started="", results=A)
    cut = replace(whole, interrupted=True)
    assert [gate.of(a, b, LENIENT).passed for a, b in ((whole, whole), (whole, cut), (cut, whole))] == [
        True,
        False,
        False,
    ]
    suite = ElementTree.fromstring(reports.junit(replace(cut, gate=gate.of(whole, cut, LENIENT))))[0]
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["3", "1", "1"]
    assert [each.get("type") for each in suite.iterfind("testcase/*")] == ["gate", "interrupted"]


def test_merged_parts_ask_for_what_any_of_them_did(tmp_path):
    def merged(*parts):
        for number, part in enumerate(parts):
            (tmp_path / str(number)).write_bytes(msgspec.json.encode(Report(format=1, started="", **part)))
        return results.merge([tmp_path / str(number) for number in range(len(parts))])

    baseline = Report(format=1, started="", results=A + B + runs("c", "p"))
    by_id = [{"results": A, "subsets": [Subset(ids=["a"])]}, {"results": B, "subsets": [Subset(ids=["b"])]}]
    shards = [
        {"results": these, "shards": [shard], "subsets": [Subset(in_other_shards=["c"])]}
        for these, shard in ((A, "1/2"), (B, "2/2"))
    ]
    verdicts = [
        gate.of(baseline, merged(*parts), LENIENT).passed for parts in (by_id, shards, [by_id[0], {"results": B}])
    ]
    assert verdicts == [True, False, False]


def test_the_commands_tell_the_gate_what_was_asked_for_and_what_was_found(retape):
    agent = python("for _ in range(int(env.get('READS', 1))): get(env['CRM_BASE_URL'] + '/notes')")
    scenarios = [{"id": "a", "tags": "x", "expected_answer": "never"}, {"id": "b", "tags": "x"}, {"id": "c"}]
    retape.write("retape.yaml", "state: {crm: {/notes: {}}}")

    def verdict(these, *options, **env):
        retape.write("s.yaml", json.dumps([{"input": "", "max_steps": 99} | each for each in these]))
        done = retape.run("test", "s.yaml", "--json", "out.json", *options, *agent, env=env)
        found = retape.trace("out.json")["gate"]
        assert not found or found["passed"] == (done.returncode == 0), done.stdout
        return found and [line for line in found["lines"] if line.startswith("FAILED")]

    verdict(scenarios)
    (retape.folder / "out.json").rename(retape.folder / "base.json")
    against = ("--baseline", "base.json")
    assert verdict(scenarios, "--tag", "x", "--shard", "1/2", *against) == []
    (gone,) = verdict(scenarios[::2], "--tag", "x", *against)
    assert "vanished since the baseline: b." in gone
    assert gone in retape.run("merge", "out.json", *against).stdout
    (new,) = verdict(scenarios, "--id", "a", "--fail-on", "any", *against, READS="12")
    assert "new finding of loop" in new
    assert retape.trace("out.json")["results"][0]["label"] == "wrong_answer"
