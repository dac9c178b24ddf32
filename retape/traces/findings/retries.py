"""Careless retries. A retry is an identical request after a failed or cut answer; polling is not retrying.

The thresholds leave room for the stock SDKs: none makes more than four retries, and the npm openai
package disregards a Retry-After of more than a minute.
"""

from abc import abstractmethod

from retape.cassettes.scrubbing import tokens
from retape.traces.findings.detector import Detector
from retape.traces.steps import Step

_LONGEST_BINDING_WAIT = 60
_STORM_RETRIES, _STORM_SECONDS = 5, 1
_PERMANENT = frozenset({400, 401, 402, 403, 404, 405, 410, 413, 415, 422})


class _OnRetries(Detector):
    def __init__(self) -> None:
        super().__init__()
        self._failures: dict[str, list[Step]] = {}  # each request's latest attempts, while they fail

    def see(self, step: Step) -> None:
        failures = self._failures.pop(step.subject, [])
        if failures and failures[-1].ended <= step.started:  # else they were in flight together
            self._retried(failures, step)
        if step.failed and step.source not in ("missed", "blocked"):
            self._failures[step.subject] = [*failures[1 - _STORM_RETRIES :], step]

    @abstractmethod
    def _retried(self, failures: list[Step], retry: Step) -> None: ...


def _obeyed(failure: Step, retry: Step) -> bool | None:
    """Whether the retry waited as it was asked to; None if it was not asked."""
    asked = failure.response.asked_wait
    if asked is None or asked > _LONGEST_BINDING_WAIT:
        return None
    return retry.started - failure.ended >= asked * 0.9 - 0.005  # timers fire a little early


class IgnoredRetryAfter(_OnRetries):
    kind = "ignored_retry_after"

    def _retried(self, failures: list[Step], retry: Step) -> None:
        failure = failures[-1]
        if _obeyed(failure, retry) is False:
            message = f"{retry} was retried before the {failure.response.asked_wait:g} s that it was told to wait"
            self.report(retry.subject, [failure.number, retry.number], message)


class RetryStorm(_OnRetries):
    kind = "retry_storm"

    def _retried(self, failures: list[Step], retry: Step) -> None:
        pairs = list(zip(failures, [*failures[1:], retry], strict=True))
        paused = sum(after.started - before.ended for before, after in pairs)
        if len(pairs) == _STORM_RETRIES and paused < _STORM_SECONDS and not any(_obeyed(*pair) for pair in pairs):
            message = f"{retry} was retried {_STORM_RETRIES} times or more without backing off"
            self.report(retry.subject, [step.number for step in (*failures, retry)], message)


class RetriedPermanentError(_OnRetries):
    kind = "retried_permanent_error"
    _signed_in = -1  # the latest step that was given a token

    def see(self, step: Step) -> None:
        super().see(step)
        if self._failures and step.kind == "tool" and tokens.is_oauth(step.response):
            self._signed_in = step.number

    def _retried(self, failures: list[Step], retry: Step) -> None:
        failure = failures[-1]
        status = failure.response.status
        waiting_for_it = status == 404 and retry.request.method in ("GET", "HEAD")
        renewed = failure.asker != retry.asker or self._signed_in > failure.number
        if status in _PERMANENT and not waiting_for_it and not renewed:
            message = f"{retry} was sent again unchanged after a {status}, which no retry can mend"
            self.report(retry.subject, [failure.number, retry.number], message)
