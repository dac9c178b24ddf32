"""Which steps `retape diff` sets side by side, and in what order."""

import re

import pytest

CASES = {
    "the order of the run, not of the alphabet": ("zebra mango apple", "zebra=5 mango apple=1", "0/0 2/2"),
    "a retry": ("zebra apple", "zebra=5 zebra apple", "0/0 -/1"),
    "a repeat that fails": ("zebra", "zebra zebra=5 apple", "-/1 -/2"),
    "a longer poll": ("!a job job=1 !z=1", "!a job job job job=1 !z=1", "2/2 -/3 -/4"),
    "a longer poll by POST": ("!a !job !job=1 !y", "!b !job !job !job !job=1 !y", "0/- -/0 2/2 -/3 -/4"),
    "a write that is left out between reads": ("zebra !pay apple", "zebra apple", "1/-"),
    "a read that moves past a write": ("zebra !pay", "!pay zebra", "0/- -/1"),
    "an added read before a changed one": ("mango apple", "mango zebra apple=1", "-/1 1/2"),
    "reads in another order": ("a b c", "c a b", ""),
}


@pytest.mark.parametrize(("a", "b", "differing"), CASES.values(), ids=CASES)
def test_differences_come_in_the_order_of_the_runs(retape, upstream, a, b, differing):
    """A step is a path, with `!` before it for a POST, and `=` after it for an answer."""
    for name, run in (("a", a), ("b", b)):
        steps = [step.partition("=") for step in run.split()]
        answers = iter(answer for _, _, answer in steps)
        with retape.record(
            upstream(lambda h, left=answers: h.reply({"v": next(left)})), "-c", f"{name}.yaml"
        ) as server:
            for path, _, _ in steps:
                server.send(f"/api/{path.lstrip('!')}", **({"json": {}} if "!" in path else {}))
    shown = re.findall(r"step (\S+) / (\S+),", retape.run("diff", "a.yaml", "b.yaml").stdout)
    assert " ".join(map("/".join, shown)) == differing
