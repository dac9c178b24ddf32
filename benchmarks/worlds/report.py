"""Tables of verdicts."""

import re
from collections import Counter, defaultdict

from tests.support.side_by_side.judging import Verdict

Episodes = list[list[Verdict]]


def share(part: int, whole: int) -> str:
    return f"{part / whole:.1%} ({part}/{whole})" if whole else "-"


def answered_and_right(verdicts: list[Verdict]) -> list[str]:
    answered = [each for each in verdicts if each.differences is not None]
    return [share(len(answered), len(verdicts)), share(sum(not each.differences for each in answered), len(answered))]


def misses(episodes: Episodes) -> str:
    """How many are writes, reads that come after a missed write, and other reads."""
    writes = later = other = 0
    for episode in episodes:
        missed = [each.call.write for each in episode if each.differences is None]
        first = missed.index(True) if any(missed) else len(missed)
        writes, later, other = writes + sum(missed), later + missed[first:].count(False), other + first
    return f"{writes}, {later}, {other}"


def table(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def summary(results: dict[str, dict[str, Episodes]]) -> str:
    rows = [["Service", "Answered by", "Calls answered", "Answers right", "Episodes with every call right"]]
    rows[0].append("Misses: writes, later reads, other reads")
    for service, stages in results.items():
        for stage, episodes in stages.items():
            whole = sum(all(each.differences == [] for each in episode) for episode in episodes)
            verdicts = [each for episode in episodes for each in episode]
            rows.append([service, stage, *answered_and_right(verdicts), share(whole, len(episodes)), misses(episodes)])
    return table(rows)


def by_route(episodes: Episodes) -> str:
    routes = defaultdict(list)
    for episode in episodes:
        for each in episode:
            routes[each.call.route].append(each)
    rows = [
        [route, *answered_and_right(routes[route])] for route in sorted(routes, key=lambda route: route.split()[::-1])
    ]
    return table([["Route", "Calls answered", "Answers right"], *rows])


def miss_reasons(episodes: Episodes, most: int) -> str:
    """Reasons that differ only in their requests, numbers and quoted values count as one."""
    counts, examples = Counter[tuple[str, str]](), {}
    for episode in episodes:
        for each in episode:
            if each.differences is None:
                reason = re.sub(r"""\S*[/=\d]\S*|"[^"]*\"""", "…", each.reason.partition("\n")[0])
                counts[key := (each.call.route, reason)] += 1
                examples.setdefault(key, f"{each.call}\n      {' '.join(each.reason.split())[:400]}")
    return "\n".join(f"{count:4}  {examples[key]}" for key, count in counts.most_common(most))
