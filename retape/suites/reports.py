"""A sweep's report as text, Markdown and JUnit XML."""

import re
from collections.abc import Iterator
from xml.etree import ElementTree

from retape.suites.results import Figures, Report, Result

Table = list[list[str]]
_MOST_FAILURES = 30


def _percent(rate: float | None) -> str:
    return "-" if rate is None else f"{100 * rate:.1f}%".replace(".0%", "%")


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.4g}" if value < 1000 else f"{value:.0f}"


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} {count}" for name, count in counts.items()) or "-"


def _column(section: Figures) -> dict[str, str]:
    span = f" ({' to '.join(map(_percent, section.interval))})" if section.interval else ""
    k = max(section.pass_k, key=int, default="k")
    return {
        "scenarios": str(section.scenarios),
        "runs": str(section.runs),
        "success (95% interval)": _percent(section.success) + span,
        "unrecorded, not scored": _percent(section.unrecorded),
        "pass^k": f"{_percent(section.pass_k.get(k))} (k={k})",
        "partial completion": _percent(section.partial),
        "tool choice": _percent(section.tool_choice),
        "arguments": _percent(section.arguments),
        "steps per run": _number(section.steps),
        "calls beyond expected": _number(section.extra_calls),
        "tokens per run": _number(section.tokens),
        "recorded latency (s)": _number(section.latency),
    }


def tables(report: Report) -> Iterator[Table]:
    if not (columns := [_column(section) for section in report.figures.values()]):
        return
    yield [["", *report.figures], *([row, *(column[row] for column in columns)] for row in columns[0])]
    recovery = [
        [kind, name, str(met.runs), _percent(met.rate), _percent(met.unrecorded)]
        for name, section in report.figures.items()
        for kind, met in section.recovery.items()
    ]
    if recovery:
        yield [["fault", "in", "runs", "recovered", "unrecorded"], *recovery]
    tallies = [
        [name, _counts(s.labels), _counts(s.findings)] for name, s in report.figures.items() if s.labels or s.findings
    ]
    if tallies:
        yield [["", "failures", "findings"], *tallies]


def _title(result: Result) -> str:
    return f"{result.id} [seed {result.seed}, {result.faults or 'clean'}]"


def _heading(result: Result) -> str:
    label = f": {result.label.replace('_', ' ')}" if result.label else ""
    return f"{result.outcome.upper()} {_title(result)}{label}{'' if result.step is None else f' at step {result.step}'}"


def _problems(report: Report) -> Iterator[str]:
    problems = [result for result in report.results if result.outcome != "passed"]
    for number, result in enumerate(problems):
        details = result.message.splitlines() if number < _MOST_FAILURES else []
        met = [f"faults met: {', '.join(result.faults_met)}"] if result.faults_met else []
        yield "\n  ".join([_heading(result), *details, *met, result.reproduce])


def _gate(report: Report) -> list[str]:
    gate = report.gate
    return [f"Against the baseline: {'passed' if gate.passed else 'FAILED'}", *gate.lines] if gate else []


def verdict(report: Report) -> str:
    outcomes = [result.outcome for result in report.results]
    counts = ", ".join(f"{outcomes.count(name)} {name}" for name in ("passed", "failed", "unrecorded"))
    return f"{counts} in {report.seconds:.1f} s{', then interrupted' * report.interrupted}"


def text(report: Report) -> str:
    parts = list(_problems(report))
    for table in tables(report):
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        parts.append("\n".join("   ".join(map(str.ljust, row, widths)).rstrip() for row in table))
    return "\n\n".join(filter(None, [*parts, "\n  ".join(_gate(report)), verdict(report)]))


def markdown(report: Report) -> str:
    parts = [f"## retape: {verdict(report)}"]
    for head, *rows in tables(report):
        parts.append("\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *rows]))
    # Indented as code, so that an agent's words stay text.
    for heading, lines in (("Baseline", _gate(report)), ("Failed and unrecorded", list(_problems(report)))):
        if lines:
            parts += [f"### {heading}", "\n".join(f"    {line}" for line in "\n".join(lines).splitlines())]
    return "\n\n".join(parts) + "\n"


def junit(report: Report) -> bytes:
    def add(parent: ElementTree.Element, tag: str, text: str = "", **attributes: object) -> ElementTree.Element:
        element = ElementTree.SubElement(parent, tag, {name: _xml(str(value)) for name, value in attributes.items()})
        element.text = _xml(text) or None
        return element

    root, outcomes = ElementTree.Element("testsuites"), [result.outcome for result in report.results]
    counts = {"tests": len(outcomes), "failures": outcomes.count("failed"), "errors": outcomes.count("unrecorded")}
    suite = add(root, "testsuite", "", name="retape", time=report.seconds, timestamp=report.started[:19], **counts)
    for result in report.results:
        case = add(suite, "testcase", name=_title(result), classname=result.group or result.file, time=result.seconds)
        if result.outcome != "passed":
            tag = "failure" if result.outcome == "failed" else "error"
            details = f"{result.message}\n{result.reproduce}"
            add(case, tag, details, type=result.label or result.outcome, message=_heading(result))
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))


def _xml(text: str) -> str:
    return re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]", "\ufffd", text)
