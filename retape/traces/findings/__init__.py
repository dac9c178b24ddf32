"""What an agent did wrong, judged from its steps alone."""

import re
from collections.abc import Iterable
from inspect import isabstract
from typing import TypeVar

from retape.base.registry import Registry, missing_plugins
from retape.errors import RetapeError, suggest
from retape.traces.findings import consequences, retries, unfounded
from retape.traces.findings.detector import Detector
from retape.traces.steps import Step
from retape.traces.trace import Finding

D = TypeVar("D", bound=Detector)
DETECTORS = Registry[type[Detector]]("a finding")
# These come from the cassette, not from the steps. `any` does not include them.
UNUSED, UNUSED_WRITE = "unused", "unused_write"


def add_finding(detector: type[D]) -> type[D]:
    """Show every run's steps to this detector, and let `--fail-on` name its `kind`."""
    if isabstract(detector) or not re.fullmatch(r"(?!any$)[\w-]+", getattr(detector, "kind", "")):
        raise TypeError(f"the detector {detector.__name__} needs a one-word `kind` and a method `see`")
    detector()  # raises if no run could make one
    DETECTORS.add(detector.kind, detector)
    return detector


add_finding(retries.IgnoredRetryAfter)
add_finding(retries.RetryStorm)
add_finding(retries.RetriedPermanentError)
add_finding(consequences.DuplicateWrite)
add_finding(consequences.UsedCutStream)
add_finding(consequences.FollowedInjection)
add_finding(consequences.Loop)


def find(steps: Iterable[Step]) -> list[Finding]:
    detectors = [detector() for detector in DETECTORS.all().values()]
    for index, step in enumerate(steps):
        step.number = index
        for detector in () if step.protocol.background else detectors:
            try:
                detector.see(step)
            except Exception as error:  # it must neither lose the recording nor let the run pass `--fail-on`
                detector.report(Exception, [index], f"cannot be ruled out, because its detector raised {error!r}")
    return sorted((each for detector in detectors for each in detector.findings.values()), key=lambda f: f.steps)


def kinds(options: Iterable[str]) -> frozenset[str]:
    """The kinds that `--fail-on` options name."""
    named, known = (
        {kind.strip() for option in options for kind in option.split(",")},
        [*DETECTORS.all(), unfounded.KIND],
    )
    others = [UNUSED, UNUSED_WRITE, "any"]
    for kind in named - {*known, *others}:
        raise RetapeError(
            f"--fail-on: no finding is called `{kind}`. {suggest(kind, [*known, *others])}{missing_plugins()}"
        )
    return frozenset(named - {"any"}).union(known if "any" in named else ())
