"""The judges' statistics, against values worked out elsewhere."""

from collections import Counter

import pytest

from retape.suites.judging import statistics


def test_alpha_gives_the_value_of_krippendorffs_own_example():
    observers = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]
    units = Counter(tuple(int(score) for score in unit if score != ".") for unit in zip(*observers, strict=True))
    assert statistics.alpha(units) == pytest.approx(0.849, abs=0.0005)


def test_judges_that_always_say_5_show_no_agreement_and_a_constant_gap_lowers_it():
    assert statistics.alpha(Counter({(5, 5): 9})) is None
    assert statistics.alpha(Counter([(1, 1), (2, 2), (3, 3)])) == 1
    assert statistics.alpha(Counter([(1, 3), (2, 4), (3, 5)])) == pytest.approx(0)


def test_concordance_counts_pairs_that_people_rated_differently():
    assert statistics.concordance(Counter([(0, 1), (0, 4), (2, 4), (2, 5)])) == 3.5 / 4
    assert statistics.concordance(Counter([(2, 1), (2, 5)])) is None


def test_an_interval_is_repeatable_and_more_seeds_of_a_scenario_do_not_narrow_it():
    units = [(f"s{n}", (1 + n % 5, 1 + (n + (n % 4 == 0)) % 5)) for n in range(20)]
    once = statistics.estimate(statistics.alpha, units)
    assert once == statistics.estimate(statistics.alpha, reversed(units))
    assert once.interval[0] < once.value < once.interval[1]
    assert statistics.estimate(statistics.alpha, units * 10).interval == pytest.approx(once.interval, abs=0.03)
    assert statistics.estimate(statistics.alpha, units[:4]).interval is None


def test_an_unknown_run_widens_a_rate_to_both_sides_of_what_it_might_be():
    unknown, no, yes = (statistics.rate([("a", 1), ("b", 0), ("c", last)]) for last in (None, 0, 1))
    assert (unknown.least, unknown.most) == (no.least, yes.most)
    assert unknown.interval == (no.interval[0], yes.interval[1])
