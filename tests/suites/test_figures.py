import random

import msgspec

from retape.suites import figures, gate, reports
from retape.suites.results import PlannedFault, Report, Result


def runs(**patterns):
    outcomes = {"p": "passed", "f": "failed", "u": "unrecorded"}
    return [
        Result(id=id, seed=seed, faults=None, outcome=outcomes[letter], faults_met=["reset"] * (seed == 0), tokens=100)
        for id, pattern in patterns.items()
        for seed, letter in enumerate(pattern)
    ]


def test_an_unrecorded_run_makes_each_rate_a_lower_bound_and_scenarios_weigh_the_same():
    found = msgspec.to_builtins(figures.of(runs(a="pppp", b="fp", c="uu"))["clean"])
    assert (found["success"], found["success_at_most"], found["unrecorded"]) == (0.5, 0.8333, 0.25)
    assert found["pass_k"] == {"1": 0.5, "2": 0.3333, "3": 0.3333, "4": 0.3333}
    assert found["recovery"] == {"reset": {"runs": 3, "rate": 0.25, "rate_at_most": 0.75, "unrecorded": 0.3333}}
    assert [found[name] for name in ("interval", "steps", "tokens", "latency")] == [None] * 4


def report_of(results, interrupted=False):
    found = figures.of(results, interrupted=interrupted)
    return Report(format=1, started="", results=results, figures=found, interrupted=interrupted)


def test_the_reports_give_the_range_that_unrecorded_runs_leave_open():
    report = report_of(runs(a="pppppuuu"))
    for text in (reports.text(report), reports.markdown(report)):
        assert ("62.5% to 100%" in text, "at least 0% (k=8)" in text, "A range goes from" in text) == (True,) * 3


def test_an_interrupted_sweep_has_counts_and_no_rates():
    report = report_of(runs(a="ppf"), interrupted=True)
    assert (report.figures["clean"].failed, report.figures["clean"].success) == (1, None)
    assert "%" not in reports.text(report).replace(" 0%", "").replace("95%", "")


def test_pass_k_counts_a_seed_that_did_not_run_as_unknown_but_not_a_scenario_with_nothing_more_to_run():
    assert figures.of(runs(a="ppp", b="pp"))["clean"].pass_k == {"1": 1, "2": 1, "3": 0.5}
    assert figures.of(runs(a="ppf", b="p"))["clean"].pass_k == {"1": 0.8333, "2": 0.6667, "3": 0.5}


def test_one_failing_place_among_many_thousands_shows():
    results = runs(a="p" * 29_999 + "f", b="pp")
    for result in results:
        result.clean, result.plan = False, [PlannedFault(fault="reset", request=f"{result.seed:08}", occurrence=1)]
    report = report_of(results)
    found = report.figures["faulted"]
    assert (found.success, found.pass_k["15000"], found.pass_k["30000"]) == (0.9999, 0.75, 0.5)
    assert ">99.9%" in reports.text(report)


def test_repeating_seeds_that_always_agree_does_not_narrow_the_interval():
    assert figures.interval([1] * 8 + [0] * 2, 10) == figures.interval([1] * 8 + [0] * 2, 1000) == (0.4902, 0.9433)


def test_the_interval_covers_the_true_rate_about_95_times_in_100():
    chance, covered = random.Random(0), 0
    for _ in range(1000):
        rates = [
            sum(chance.random() < p for _ in range(5)) / 5 for p in (chance.betavariate(1.4, 0.6) for _ in range(30))
        ]
        low, high = figures.interval(rates, 150)
        covered += low <= 0.7 <= high
    assert 930 <= covered <= 985


def test_the_gate_bounds_a_rise_in_tokens():
    before, now = runs(a="p", b="p"), runs(a="p", b="p")
    now[0].tokens = 150
    verdicts = [gate.compare(before, now, gate.Bounds(5, bound, None)).passed for bound in (None, 25, 24)]
    assert verdicts == [True, True, False]


def test_the_gate_fails_a_new_scenario_that_fails_clean():
    verdicts = [gate.compare(runs(a="p"), runs(a="p", b=b), gate.Bounds(5, None, None)).passed for b in "pf"]
    assert verdicts == [True, False]
