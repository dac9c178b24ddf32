"""The runs and suites that this folder has kept."""

from contextlib import suppress

import msgspec

from retape.suites import figures, results
from retape.suites.results import Report
from retape.traces import history
from retape.traces.summary import MISSED
from retape.viewer.model.run import Json

_LONGEST_MESSAGE = 400  # characters


def page() -> Json:
    verdicts = history.verdicts()
    runs = [_run(heading, verdicts.get(heading["id"], {})) for heading in history.headings("run")]
    return {"page": "history", "title": "History", "runs": runs, "suites": suites()}


def _run(heading: Json, verdict: Json) -> Json:
    status = heading.get("status")
    by_status = "unrecorded" if status == MISSED else "failed" if status else None
    run = heading | {name: value for name, value in verdict.items() if value is not None}
    return run | {
        "outcome": run.get("outcome") or by_status,
        "message": _ends(run.get("message", "")),
        # As text, since JavaScript would round a large one. Nobody typed the seed of a judge's run.
        "seed": None if run.get("seed") is None or run.get("judge") else str(run["seed"]),
        "judge": bool(run.get("judge")),
        "findings": run["findings"].split(",") if run.get("findings") else [],
    }


def _ends(message: str) -> str:
    """A long message's start, and its last line, which names a crash's exception."""
    start, last = message[:_LONGEST_MESSAGE], message.rstrip().rpartition("\n")[2][:_LONGEST_MESSAGE]
    return start if last in start else f"{start}\n{last}"


def suites() -> list[Json]:
    """Newest first."""
    return [_up_to_date(heading) for heading in history.headings("suite")]


def _up_to_date(heading: Json) -> Json:
    """Earlier releases named no agent, and left unrecorded runs out of their rates."""
    for body in () if "agent" in heading else history.bodies([heading["id"]]):
        with suppress(msgspec.DecodeError):
            report = msgspec.json.decode(body, type=Report)
            report.figures = figures.of(report.results, interrupted=report.interrupted)
            heading = heading | results.heading(report)
    return heading
