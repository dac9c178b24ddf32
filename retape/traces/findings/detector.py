"""The shape of a finding, and of what looks for one."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable
from typing import ClassVar

from retape.traces.steps import Step
from retape.traces.trace import Finding

_MOST_EVIDENCE = 50
_MOST_FINDINGS = 1000


class Detector(ABC):
    """Is shown each step once, in order of arrival."""

    kind: ClassVar[str]

    def __init__(self) -> None:
        self.findings: dict[Hashable, Finding] = {}

    @abstractmethod
    def see(self, step: Step) -> None: ...

    def report(self, about: Hashable, steps: Iterable[int], message: str) -> None:
        """Doing it again about the same thing adds evidence, not another finding."""
        if about in self.findings or len(self.findings) < _MOST_FINDINGS:
            finding = self.findings.setdefault(about, Finding(self.kind, [], message))
            if len(finding.steps) < _MOST_EVIDENCE:
                finding.steps = sorted({*finding.steps, *steps})
