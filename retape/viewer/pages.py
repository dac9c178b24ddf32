"""One self-contained HTML file for anything that can be viewed."""

from base64 import b64encode
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec

from retape.compare import diff, sources
from retape.config import Config
from retape.errors import RetapeError
from retape.suites import results
from retape.suites.results import Report
from retape.traces import history
from retape.traces.trace import Trace
from retape.viewer import model

_TREND = 30


def html(data: dict[str, Any]) -> bytes:
    """Recorded text is hostile. It travels as JSON in which no tag can end, and the policy runs only our script."""
    script, style = (Path(__file__).with_name(name).read_text("utf-8") for name in ("app.js", "app.css"))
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
    return of_suite(found) if isinstance(found, Report) else html(model.run(found))


def of_suite(report: Report, traces: dict[str, Trace] | None = None) -> bytes:
    if not traces:
        kept = history.bodies([result.run for result in report.results])
        traces = {trace.run: trace for trace in map(msgspec.json.Decoder(Trace).decode, kept)}
    this = results.heading(report)
    earlier = [
        each
        for each in history.headings("suite")
        if each["scope"] == this["scope"] and each["started"] < this["started"]
    ]
    return html(model.suite(report, traces, [*reversed(earlier[: _TREND - 1]), this]))


def of_comparison(names: tuple[str, str], config: Config) -> tuple[list[diff.Row], bytes]:
    a, b = map(sources.read, names)
    if isinstance(a, Report) or isinstance(b, Report):
        raise RetapeError("suite results are compared with `retape test --baseline` or `retape merge --baseline`")
    rows = diff.rows(a, b, config)
    return rows, html(model.comparison(a, b, rows, names))


def of_history() -> bytes:
    return html(
        {"page": "history", "title": "History", "runs": history.headings("run"), "suites": history.headings("suite")}
    )
