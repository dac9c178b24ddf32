"""One self-contained HTML file for anything that can be viewed."""

from base64 import b64encode
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec

from retape.compare import diff, sources
from retape.config import Config
from retape.errors import RetapeError
from retape.suites import figures, results
from retape.suites.results import Report
from retape.suites.safety import rates as safety
from retape.traces import history
from retape.traces.trace import Trace
from retape.viewer.model import comparison, run, suite
from retape.viewer.model import history as history_model

_TREND = 30


def _assets(page: str) -> tuple[str, str]:
    """The script and the style: assets/shared, assets/steps, and the folder that is named after the page.

    A folder's files share one scope, in the order of their names, and `page.js` comes last.
    Each folder is a block inside the one before, so it sees the earlier names and cannot clash with them.
    """
    folders = [Path(__file__).with_name("assets") / name for name in ("shared", "steps", page)]

    def joined(folder: Path, pattern: str) -> str:
        files = sorted(folder.glob(pattern), key=lambda file: (file.stem == "page", file.name))
        return "".join(file.read_text("utf-8") for file in files)

    script = '"use strict";' + "".join("{\n" + joined(folder, "*.js") for folder in folders) + "}" * len(folders)
    return script, "".join(joined(folder, "*.css") for folder in folders)


def html(data: dict[str, Any]) -> bytes:
    """Recorded text is hostile. It travels as JSON in which no tag can end, and the policy runs only our script."""
    script, style = _assets(data["page"])
    script_hash, style_hash = (b64encode(sha256(text.encode()).digest()).decode() for text in (script, style))
    policy = f"default-src 'none'; script-src 'sha256-{script_hash}'; style-src 'sha256-{style_hash}'; base-uri 'none'"
    payload = msgspec.json.encode(data).decode().replace("<", "\\u003c")
    lines = [
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>retape</title>',
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta name="referrer" content="no-referrer"><style>{style}</style><main></main>',
        f'<script id="data" type="application/json">{payload}</script><script>{script}</script></html>',
    ]
    return "\n".join(lines).encode()


def of(name: str) -> bytes:
    """A trace, a cassette, a suite's results, or an id in the history."""
    found = sources.read(name)
    return of_suite(found) if isinstance(found, Report) else html(run.page(found))


def of_suite(report: Report, traces: dict[str, Trace] | None = None) -> bytes:
    if not traces:
        kept = history.bodies([result.run for result in report.results])
        traces = {trace.run: trace for trace in map(msgspec.json.Decoder(Trace).decode, kept)}
    private = {result.run for result in report.results if "privacy" in (result.safety or {})}
    traces = {run: trace for run, trace in traces.items() if run not in private}
    this = _heading(report)
    earlier = [
        each
        for each in history.headings("suite")
        if each["scope"] == this["scope"] and each["started"] < this["started"]
    ]
    return html(suite.page(report, traces, [*map(_up_to_date, reversed(earlier[: _TREND - 1])), this]))


def _heading(report: Report) -> dict[str, Any]:
    """The figures are worked out anew, since earlier releases left unrecorded runs out of their rates."""
    report.figures = figures.of(report.results, interrupted=report.interrupted)
    report.safety = safety.of(report.results, interrupted=report.interrupted)
    return results.heading(report)


def _up_to_date(heading: dict[str, Any]) -> dict[str, Any]:
    kept = [] if "success_at_most" in heading else list(history.bodies([heading["id"]]))
    return _heading(msgspec.json.decode(kept[0], type=Report)) if kept else heading


def of_comparison(names: tuple[str, str], config: Config) -> tuple[list[diff.Row], bytes]:
    a, b = map(sources.read, names)
    if isinstance(a, Report) or isinstance(b, Report):
        raise RetapeError("suite results are compared with `retape test --baseline` or `retape merge --baseline`")
    rows = diff.rows(a, b, config)
    return rows, html(comparison.page(a, b, rows, names))


def of_history() -> bytes:
    return html(history_model.page())
