"""How a run ended."""

from typing import NamedTuple

from retape.errors import RetapeError
from retape.sandbox.run import Run

FOUND, BAD_INPUT, MISSED, LIMIT = 1, 2, 3, 4


class Outcome(NamedTuple):
    status: int  # 0 if retape has no complaint
    lines: list[str]  # the summary, ending in the counts or in what could not be saved


def verdict(run: Run, *, expects_traffic: bool = False) -> Outcome:
    """What retape makes of the run so far."""
    findings = run.findings()
    silent = expects_traffic and not run.steps.sources
    if silent:
        run.summary.warn(
            "no request reached retape. Likely causes: the agent failed early; it loads a .env file with override; "
            "it has a hard-coded URL on localhost or in NO_PROXY; or its HTTP client ignores the proxy variables "
            "(see --intercept and --isolate)."
        )
    if run.steps.sources:
        run.summary.warn(*run.chaos.warnings())
    status = 0
    if run.summary.refusals or (silent and run.settings.modes.default == "replay" and run.cassette.entries):
        status = MISSED
    elif run.budget.passed:
        status = LIMIT
    elif any(finding.kind in run.settings.fail_on for finding in findings):
        status = FOUND
    lines = run.summary.lines(run.counts(), findings)
    if run.budget.passed:
        lines.insert(0, f"limit: the run was stopped, having passed its limit of {run.budget.passed}")
    return Outcome(status, lines)


def conclude(run: Run, *, succeeded: bool, expects_traffic: bool = False) -> Outcome:
    """Save what the run recorded. It replaces anything only if the agent `succeeded` and retape has no complaint."""
    status, (*problems, counts) = verdict(run, expects_traffic=expects_traffic)
    try:
        lines = [*problems, *run.tape.save(succeeded=succeeded and not status), counts]
    except RetapeError as error:
        status, lines = BAD_INPUT, [*problems, counts, f"error: {error}"]
    return Outcome(status, [run.scrubber.scrub_text(line) for line in lines])
