import random

import msgspec

from retape.suites import figures, gate
from retape.suites.results import Result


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
