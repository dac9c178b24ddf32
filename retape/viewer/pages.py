"""One self-contained HTML file for anything that can be viewed."""

from base64 import b64encode
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec

from retape.compare import sources
from retape.compare.comparison import Comparison
from retape.config import Config
from retape.suites.judging import ratings
from retape.suites.results import Report
from retape.traces import history
from retape.traces.trace import Trace
from retape.viewer.model import comparison, run, suite, world
from retape.viewer.model import history as history_model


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
    policy += "; img-src data:"
    policy += "; connect-src 'self'" if data.get("served") else ""
    payload = msgspec.json.encode(data).decode().replace("<", "\\u003c")
    lines = [
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>retape</title>',
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta name="referrer" content="no-referrer"><style>{style}</style><body><main></main>',
        f'<script id="data" type="application/json">{payload}</script><script>{script}</script></html>',
    ]
    return "\n".join(lines).encode()


def as_served(page: bytes) -> bytes:
    """The page with its links to other pages, which a file does without."""
    return page.replace(b"<body>", b"<body data-served>", 1)


def of(name: str, *, ratings_file: Path | None = None, served: bool = False) -> bytes:
    """A trace, a cassette, a suite's results, or an id in the history."""
    found = sources.read(name)
    if not isinstance(found, Report):
        return html(run.page(found) | {"score": run.scored(found)})
    # A served report asks for the ratings when it opens.
    rated = ratings.read(ratings_file) if not served and (ratings_file or ratings.DEFAULT_FILE.exists()) else None
    return of_suite(found, rated=rated, served=served)


def of_suite(
    report: Report,
    traces: dict[str, Trace] | None = None,
    rated: ratings.Ratings | None = None,
    *,
    served: bool = False,
) -> bytes:
    held = (report.traces or {}) | (traces or {})
    kept = history.bodies([result.run for result in report.results if result.run not in held])
    held |= {trace.run: trace for trace in map(msgspec.json.Decoder(Trace).decode, kept)}
    return html(suite.page(report, held, rated) | {"served": served})


def of_comparison(compared: Comparison) -> bytes:
    return html(comparison.page(compared))


def of_world(name: str, config: Config) -> bytes:
    return html(world.page(Path(name), config))


def of_history() -> bytes:
    return html(history_model.page())
