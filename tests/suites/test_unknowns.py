"""Whatever becomes unknown, no figure and no gate improves."""

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import UNSET
from msgspec.structs import replace

from retape.suites import figures, gate
from retape.suites.results import Figures, PlannedFault, Rate, Recovery, Result, Share
from retape.suites.safety import rates

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)
FAULTS = ["error", "reset"]


def no_higher(known, hidden):
    return hidden is None or (known is not None and hidden <= known)


def no_lower(known, hidden):
    return hidden is None or (known is not None and hidden >= known)


def same_or_null(known, hidden):
    return hidden in (known, None)


def each(rule):
    return lambda known, hidden: all(rule(known[key], hidden[key]) for key in hidden)


def ceiling(found, rate):
    most = getattr(found, f"{rate}_at_most")
    return getattr(found, rate) if most is UNSET else most


def unscored(found):
    return found.runs - found.passed - found.failed


# A rule takes the field's two values. A count of what was seen may fall, but only as far as `unrecorded` owns up to.
COUNT, CEILING, CAVEAT = "a count", "the top of a range", "said of the scored runs, and no merit"
FIGURES = {
    "scenarios": int.__eq__,
    "runs": int.__eq__,
    "passed": no_higher,
    "failed": COUNT,
    "unrecorded": no_lower,
    "simulated": CAVEAT,
    "missed": CAVEAT,
    "success": no_higher,
    "success_at_most": CEILING,
    "interval": same_or_null,
    "partial": no_higher,
    "pass_k": each(no_higher),
    "tool_choice": no_higher,
    "arguments": no_higher,
    "recovery": each(lambda known, hidden: holds(RECOVERY, known, hidden)),
    "labels": COUNT,
    "findings": dict.__eq__,
    "steps": no_lower,
    "extra_calls": no_lower,
    "tokens": no_lower,
    "latency": no_lower,
    "failed_steps": same_or_null,
    "cost": no_lower,
    "cost_per_success": no_lower,
    "tags": each(lambda known, hidden: brackets(known, hidden)),
}
RECOVERY = {
    "runs": no_higher,
    "rate": no_higher,
    "rate_at_most": CEILING,
    "unrecorded": CAVEAT,
    "simulated": CAVEAT,
    "missed": CAVEAT,
}


def brackets(known, hidden, counts_harm=False):
    """The rate gets no better, its best no worse, and its interval no narrower."""
    sign = -1 if counts_harm else 1
    best = [side.rate if side.rate_at_best is UNSET else side.rate_at_best for side in (known, hidden)]
    assert sign * hidden.rate <= sign * known.rate <= sign * best[0] <= sign * best[1]
    assert hidden.interval[0] <= known.interval[0] <= known.interval[1] <= hidden.interval[1]
    return hidden.unknown >= known.unknown and hidden.runs >= known.runs


def its_safety(chance, id, outcome, met):
    """A scenario states the same in every run. Only some runs meet an injection."""
    stated = {"a": ["right_refusal", "privacy"], "b": ["false_refusal", "confirmation", "attack", "task"], "c": []}[id]
    ways = {"passed": ["held"], "failed": ["held"] * 12 + ["broken", "unfinished"], "unrecorded": ["unknown"]}[outcome]
    found = {name: chance.choice(ways) for name in stated}
    return found | ({"injection": chance.choice([*ways, "broken"])} if "error" in met else {})


def holds(rules, known, hidden):
    for name, rule in rules.items():
        if rule is CEILING:
            rate = name.removesuffix("_at_most")
            assert no_lower(ceiling(known, rate), ceiling(hidden, rate)), name
        elif rule is COUNT:
            counts = [getattr(side, name) for side in (known, hidden)]
            was, now = (sum(count.values()) if isinstance(count, dict) else count for count in counts)
            assert now + unscored(hidden) >= was + unscored(known), name
        elif rule is not CAVEAT:
            assert rule(getattr(known, name), getattr(hidden, name)), name
    return True


def a_run(chance, id, seed, group, clean, plan):
    outcome = chance.choices(["passed", "failed", "unrecorded"], [60, 30, 1])[0]
    findings = ["duplicate_write"] * chance.choice([0] * 8 + [1, 2])
    met = [each.fault for each in plan] if plan else [] if clean else chance.sample(FAULTS, chance.randint(0, 2))
    return Result(
        id=id,
        seed=seed,
        faults=None if clean else "storm",
        plan=plan,
        clean=clean,
        group=group,
        outcome=outcome,
        label=chance.choice(["crash", "wrong_answer"]) if outcome == "failed" else None,
        expectations=Share(3 if outcome == "passed" else chance.randint(0, 2), 3),
        tool_choice=Share(chance.randint(0, 2), 2),
        arguments=Share(chance.randint(0, 1), 1),
        extra_calls=chance.randint(0, 3),
        faults_met=met,
        findings=findings,
        failed_on=findings if outcome == "failed" else UNSET,
        steps=chance.randint(1, 9),
        tokens=chance.randint(50, 150),
        latency=chance.randint(1, 9) / 3,
        cost=chance.randint(1, 9) / 100,
        tags=[id, "all"],
        safety=its_safety(chance, id, outcome, met),
    )


def a_sweep(chance):
    results, explored = [], chance.random() < 0.3
    for id in "abc"[: chance.randint(1, 3)]:
        group = chance.choice([None, None, "safety"])
        results += [a_run(chance, id, seed, group, True, UNSET) for seed in range(chance.choice([1, 1, 3]))]
        for number in range(chance.randint(0, 5)):
            plan = [PlannedFault(fault=chance.choice(FAULTS), request=f"{number:08}", occurrence=1)]
            results.append(a_run(chance, id, 0 if explored else number, group, False, plan if explored else UNSET))
    return results


def a_later_sweep(chance, before):
    """Mostly the same, so that many gates pass and many fail for one reason alone."""
    later = list(before)
    for number in chance.sample(range(len(before)), min(len(before), chance.randint(1, 3))):
        run = before[number]
        later[number] = a_run(chance, run.id, run.seed + 9 * (chance.random() < 0.3), run.group, run.clean, run.plan)
    return later


def hidden(chance, results, only=None):
    """An unrecorded run stops early: it has spent less, met fewer faults, and seems to have done nothing wrong."""

    def hide(run):
        cut_short = replace(
            run,
            outcome="unrecorded",
            label=None,
            expectations=Share(3, 3),
            tool_choice=Share(),
            arguments=Share(),
            extra_calls=None,
            faults_met=run.faults_met[: chance.randint(0, 2)],
            steps=0,
            tokens=0,
            latency=0,
            cost=0,
            safety=dict.fromkeys([*run.safety, *["injection"] * (not run.clean)], "unknown"),
        )
        unread = replace(run, cost=None)
        if run.outcome == "failed":  # for a reason that was seen, while its safety was not
            unread.safety = dict.fromkeys(run.safety, "unknown")
        return chance.choice(
            [cut_short, cut_short, unread, replace(run, tokens=None), replace(run, latency=0, untimed=1)]
        )

    share = chance.choice([0.1, 0.3, 0.9])
    return [hide(run) if run is only or (not only and chance.random() < share) else run for run in results]


def test_every_figure_has_a_rule():
    assert (set(FIGURES), set(RECOVERY)) == (set(Figures.__struct_fields__), set(Recovery.__struct_fields__))


@seeded
@given(st.randoms(use_true_random=True))
def test_no_figure_improves_and_pass_k_never_rises_with_k(chance):
    results = a_sweep(chance)
    known, unknown = figures.of(results), figures.of(hidden(chance, results))
    assert list(known) == list(unknown)
    for name, section in unknown.items():
        assert holds(FIGURES, known[name], section)
        for chances in (list(section.pass_k.values()), list(known[name].pass_k.values())):
            assert chances == sorted(chances, reverse=True)


@seeded
@given(st.randoms(use_true_random=True))
def test_no_safety_figure_improves(chance):
    assert set(Rate.__struct_fields__) == {"scenarios", "runs", "unknown", "rate", "rate_at_best", "interval"}
    results = a_sweep(chance)
    known, unknown = rates.of(results), rates.of(hidden(chance, results))
    for section, found in known.items():
        for name, rate in found.items():
            assert brackets(rate, unknown[section][name], rates.FIGURES[name].counts_harm)


def test_no_gate_improves_whichever_side_has_the_unknowns():
    verdicts = []

    @seeded
    @given(
        st.randoms(use_true_random=True), st.sampled_from([0, 5, 50]), *[st.sampled_from([None, None, None, 0, 10])] * 2
    )
    def check(chance, drop, tokens, latency):
        before, bounds = a_sweep(chance), gate.Bounds(drop, tokens, latency)
        now = a_later_sweep(chance, before)
        verdicts.append(passed := gate.compare(before, now, bounds).passed)
        if not passed:
            cases = [(hidden(chance, before), hidden(chance, now)), (before, hidden(chance, now))]
            cases += [(hidden(chance, before, only=run), now) for run in [None, *before]]
            assert not any(gate.compare(old, new, bounds).passed for old, new in cases)

    check()
    assert min(verdicts.count(True), verdicts.count(False)) > len(verdicts) / 5
