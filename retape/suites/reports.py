"""A sweep's report as text, Markdown and JUnit XML."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from xml.etree import ElementTree

from msgspec import UNSET, UnsetType, to_builtins

from retape.base.json_values import compact
from retape.suites import figures
from retape.suites.exploring import summary
from retape.suites.judging import tables as judge_tables
from retape.suites.results import Figures, Rate, Recovery, Report, Result
from retape.suites.safety import rates as safety

Table = list[list[str]]
_MOST_FAILURES = 30
_DOUBTFUL = "Passed although a request missed"


def _percent(rate: float | None) -> str:
    return "-" if rate is None else ">99.9%" if 0.999 < rate < 1 else f"{100 * rate:.1f}%".replace(".0%", "%")


def share(rate: float) -> str:
    """A share that must not pass for none."""
    return "<0.1%" if 0 < rate < 0.001 else _percent(rate)


def _range(least: float | None, most: float | UnsetType) -> str:
    return _percent(least) if most is UNSET else f"{_percent(least)} to {_percent(most)}"


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.4g}" if value < 1000 else f"{value:.0f}"


def _money(amount: float | UnsetType | None) -> str:
    if amount is None or amount is UNSET:
        return "-"
    return f"{amount:.2f}" if amount >= 1 else f"{Decimal(f'{amount:.3g}'):f}"


def _rate_cells(found: Rate) -> list[str]:
    """The rate or its range, the interval, and the runs behind them."""
    ends = sorted({end for end in (found.rate, found.rate_at_best) if end is not None and end is not UNSET})
    return [
        " to ".join(map(share, ends)) or "-",
        " to ".join(map(_percent, found.interval or ())) or "-",
        str(found.runs) + (f" ({found.unknown} unknown)" if found.unknown else ""),
    ]


def safety_table(report: Report) -> Table:
    rows = [
        [figure.title, section, *_rate_cells(rates[name])]
        for section, rates in (report.safety or {}).items()
        for name, figure in safety.FIGURES.items()
        if name in rates
    ]
    return [["safety", "in", "rate", "95% interval", "runs"], *rows] if rows else []


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} {count}" for name, count in counts.items()) or "-"


def _may_add(section: Figures) -> str:
    unscored = section.runs - section.passed - section.failed
    return f" (and {unscored} unknown)" if unscored else ""


def _caveats(rates: Figures | Recovery, report: Report) -> dict[str, str]:
    """What stands beside each rate. A report in which it is nil throughout leaves it out."""
    sections, beside = report.figures.values(), {}
    if any(section.simulated for section in sections):
        beside["simulated steps"] = share(rates.simulated or 0)
    if any(section.missed for section in sections):
        beside["runs scored with a miss"] = str(rates.missed or 0)
    return beside


def _column(section: Figures, report: Report) -> dict[str, str]:
    span = f" ({' to '.join(map(_percent, section.interval))})" if section.interval else ""
    k, at_least = max(section.pass_k, key=int, default=None), "at least " if section.success_at_most else ""
    costs = {"cost per task": _money(section.cost), "cost per success": _money(section.cost_per_success)}
    return {
        "scenarios": str(section.scenarios),
        "runs": str(section.runs),
        "success (95% interval)": _range(section.success, section.success_at_most) + span,
        "unrecorded, not scored": share(section.unrecorded or 0),
        **_caveats(section, report),
        "pass^k": f"{at_least}{_percent(section.pass_k[k])} (k={k})" if k else "-",
        "partial completion": at_least + _percent(section.partial),
        "tool choice": _percent(section.tool_choice),
        "arguments": _percent(section.arguments),
        "steps per run": _number(section.steps),
        "steps per failed run": _number(section.failed_steps),
        "calls beyond expected": _number(section.extra_calls),
        "tokens per run": _number(section.tokens),
        "recorded latency (s)": _number(section.latency),
        **(costs if any(each.cost is not UNSET for each in report.figures.values()) else {}),
    }


def tables(report: Report) -> Iterator[Table]:
    if not (columns := [_column(section, report) for section in report.figures.values()]):
        return
    yield [["", *report.figures], *([row, *(column[row] for column in columns)] for row in columns[0])]
    if rates := safety_table(report):
        yield rates
    tags = [[tag, name, *_rate_cells(each)] for name, s in report.figures.items() for tag, each in s.tags.items()]
    if tags:
        yield [["tag", "in", "success", "95% interval", "runs"], *tags]
    recovery = [
        [
            *(kind, name, str(met.runs), _range(met.rate, met.rate_at_most), share(met.unrecorded or 0)),
            *_caveats(met, report).values(),
        ]
        for name, section in report.figures.items()
        for kind, met in section.recovery.items()
    ]
    if recovery:
        beside = _caveats(next(iter(report.figures.values())), report)
        yield [["fault", "in", "runs", "recovered", "unrecorded", *beside], *recovery]
    tallies = [
        [name, _counts(s.labels) + _may_add(s), _counts(s.findings)]
        for name, s in report.figures.items()
        if s.labels or s.findings
    ]
    if tallies:
        yield [["", "failures", "findings"], *tallies]
    yield from judge_tables.of(report)
    if report.explored:
        yield summary.table(report, report.explored)


def notes(report: Report) -> list[str]:
    """How to read the tables, where something is unknown."""
    unpriced = ", ".join(sorted({name for result in report.results for name in result.unpriced or ()}))
    return _on_rates(report) + [f"The cost is unknown, because `prices` has none for {unpriced}."] * bool(unpriced)


def _on_rates(report: Report) -> list[str]:
    if report.interrupted:
        return ["The sweep was interrupted, so it has counts but no rates."]
    if any(section.unrecorded for section in report.figures.values()):
        all_missed = all(result.unrecorded for result in report.results if result.outcome == "unrecorded")
        remedy = "Record them for exact figures." if all_missed else "Each one's message says why it has no score."
        return [
            f"A range goes from every unrecorded run failing to every one passing. {remedy}\n"
            "An unrecorded run also widens the recovery from each fault that it might have gone on to meet."
        ]
    return []


def _title(result: Result) -> str:
    faults = ", then ".join(map(str, result.plan)) if result.plan else result.faults or "clean"
    return f"{result.id} [seed {result.seed}, {faults}]"


def _heading(result: Result) -> str:
    label = f": {result.label.replace('_', ' ')}" if result.label else ""
    return f"{result.outcome.upper()} {_title(result)}{label}{'' if result.step is None else f' at step {result.step}'}"


def _by_cause(report: Report) -> Iterator[str]:
    """One failure of each cause in full, and the command that repeats each."""
    for number, (heading, (first, *others)) in enumerate(summary.causes(report), 1):
        lines = [_heading(first), *(f"  {line}" for line in (*first.message.splitlines(), first.reproduce))]
        lines += [line for each in others for line in (_heading(each), f"  {each.reproduce}")]
        yield "\n  ".join([f"Cause {number}: {heading}", *lines])


def _problems(report: Report) -> Iterator[str]:
    listed = ("unrecorded",) if report.explored else ("failed", "unrecorded")
    problems = [result for result in report.results if result.outcome in listed]
    for number, result in enumerate(problems):
        details = result.message.splitlines() if number < _MOST_FAILURES else []
        met = [f"faults met: {', '.join(result.faults_met)}"] if result.faults_met and not result.plan else []
        yield "\n  ".join([_heading(result), *details, *met, result.reproduce])
    yield from _by_cause(report) if report.explored else ()


def _conclusion(report: Report) -> list[str]:
    return list(summary.conclusion(report, report.explored)) if report.explored else []


def _doubtful(report: Report) -> list[str]:
    """The passes that a real answer might have turned into failures."""
    titles = [_title(result) for result in figures.missed(report.results) if result.outcome == "passed"]
    more = [f"and {len(titles) - _MOST_FAILURES} more"] if titles[_MOST_FAILURES:] else []
    return [*titles[:_MOST_FAILURES], *more]


def _gate(report: Report) -> list[str]:
    gate = report.gate
    return [f"Against the baseline: {'passed' if gate.passed else 'FAILED'}", *gate.lines] if gate else []


def verdict(report: Report) -> str:
    outcomes = [result.outcome for result in report.results]
    counts = ", ".join(f"{outcomes.count(name)} {name}" for name in ("passed", "failed", "unrecorded"))
    parts = [f"{counts} in {report.seconds:.1f} s{', then interrupted' * report.interrupted}"]
    if missed := figures.missed(report.results):
        parts.append(f"{len(missed)} scored with a miss, of which {figures.passes(missed)} passed")
    if simulated := figures.simulated(report.results):
        parts.append(f"{share(simulated)} of steps simulated")
    if report.gate:
        parts.append(f"the gate {'passed' if report.gate.passed else 'FAILED'}")
    return "; ".join(parts)


def aligned(table: Table) -> str:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join("   ".join(map(str.ljust, row, widths)).rstrip() for row in table)


def text(report: Report) -> str:
    parts = list(_problems(report))
    if doubtful := _doubtful(report):
        parts.append("\n  ".join([f"{_DOUBTFUL}:", *doubtful]))
    parts += map(aligned, tables(report))
    ending = "\n  ".join(_gate(report)), "\n".join(_conclusion(report)), verdict(report)
    return "\n\n".join(filter(None, [*parts, *notes(report), *ending]))


def _cell(text: str) -> str:
    """A tag is the user's text."""
    return re.sub(r"[|\\*`\[]|<(?![\d])", r"\\\g<0>", " ".join(text.split()))


def markdown(report: Report) -> str:
    parts = [f"## retape: {verdict(report)}"]
    for head, *rows in tables(report):
        parts.append("\n".join(f"| {' | '.join(map(_cell, row))} |" for row in [head, ["---"] * len(head), *rows]))
    parts += notes(report)
    # Indented as code, so that an agent's words stay text.
    listed = {"Explored": _conclusion(report), "Baseline": _gate(report)}
    listed |= {"Failed and unrecorded": list(_problems(report)), _DOUBTFUL: _doubtful(report)}
    for heading, lines in listed.items():
        if lines:
            parts += [f"### {heading}", "\n".join(f"    {line}" for line in "\n".join(lines).splitlines())]
    return "\n\n".join(parts) + "\n"


def _properties(report: Report) -> Iterator[tuple[str, object]]:
    """The safety figures and costs, each named by its place in the JSON."""
    for section, rates in (report.safety or {}).items():
        for name, found in rates.items():
            for key, value in to_builtins(found).items():
                yield f"safety.{section}.{name}.{key}", compact(value)
    for section, each in report.figures.items():
        if each.cost is not UNSET:
            yield f"figures.{section}.cost", compact(each.cost)
            yield f"figures.{section}.cost_per_success", compact(each.cost_per_success)


def junit(report: Report) -> bytes:
    def add(parent: ElementTree.Element, tag: str, text: str = "", **attributes: object) -> ElementTree.Element:
        element = ElementTree.SubElement(parent, tag, {name: _xml(str(value)) for name, value in attributes.items()})
        element.text = _xml(text) or None
        return element

    def add_caveats(parent: ElementTree.Element, results: Sequence[Result], more: dict[str, object]) -> None:
        values = {"simulated_share": figures.simulated(results), "runs_with_miss": len(figures.missed(results))}
        if shown := (values if any(values.values()) else {}) | more:
            properties = add(parent, "properties")
            for name, value in shown.items():
                add(properties, "property", name=name, value=value)

    root, outcomes = ElementTree.Element("testsuites"), [result.outcome for result in report.results]
    # What fails the sweep as a whole is a case too, or a page made from this file would be all green.
    failed_gate = bool(report.gate and not report.gate.passed)
    counts = {
        "tests": len(outcomes) + failed_gate + report.interrupted,
        "failures": outcomes.count("failed") + failed_gate,
        "errors": outcomes.count("unrecorded") + report.interrupted,
    }
    suite = add(root, "testsuite", "", name="retape", time=report.seconds, timestamp=report.started[:19], **counts)
    add_caveats(suite, report.results, dict(_properties(report)))
    for result in report.results:
        case = add(suite, "testcase", name=_title(result), classname=result.group or result.file, time=result.seconds)
        add_caveats(case, [result], {f"safety.{name}": held for name, held in (result.safety or {}).items()})
        if result.outcome != "passed":
            tag = "failure" if result.outcome == "failed" else "error"
            details = f"{result.message}\n{result.reproduce}"
            add(case, tag, details, type=result.label or result.outcome, message=_heading(result))
        elif result.missed:
            add(case, "system-out", f"{_DOUBTFUL}:\n{result.message}")
    if failed_gate:
        case = add(suite, "testcase", name="the gate", classname="retape")
        add(case, "failure", "\n".join(_gate(report)), type="gate", message=_gate(report)[0])
    if report.interrupted:
        case = add(suite, "testcase", name="the sweep", classname="retape")
        add(case, "error", type="interrupted", message="The sweep was interrupted, so runs are missing")
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))


def _xml(text: str) -> str:
    return re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]", "\ufffd", text)
