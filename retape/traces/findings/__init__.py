"""What an agent did wrong, judged from its steps alone."""

from collections.abc import Iterable

from retape.errors import RetapeError, suggest
from retape.traces.findings.consequences import DuplicateWrite, FollowedInjection, Loop, UsedCutStream
from retape.traces.findings.detector import Detector, Finding
from retape.traces.findings.retries import IgnoredRetryAfter, RetriedPermanentError, RetryStorm
from retape.traces.steps import Step

_DETECTORS: list[type[Detector]] = [
    IgnoredRetryAfter,
    RetryStorm,
    RetriedPermanentError,
    DuplicateWrite,
    UsedCutStream,
    FollowedInjection,
    Loop,
]
KINDS = [detector.kind for detector in _DETECTORS]


def find(steps: Iterable[Step]) -> list[Finding]:
    detectors = [detector() for detector in _DETECTORS]
    for index, step in enumerate(steps):
        step.number = index
        if step.api.mcp and step.api.mcp.housekeeping:
            continue
        for detector in detectors:
            detector.see(step)
    return sorted((each for detector in detectors for each in detector.findings.values()), key=lambda f: f.steps)


def kinds(options: Iterable[str]) -> frozenset[str]:
    """The kinds that `--fail-on` options name."""
    named = {kind.strip() for option in options for kind in option.split(",")}
    for kind in named - {*KINDS, "any"}:
        raise RetapeError(f"--fail-on: no finding is called `{kind}`. {suggest(kind, [*KINDS, 'any'])}")
    return frozenset(KINDS if "any" in named else named)
