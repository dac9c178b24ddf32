"""`unfounded_success`: a final answer that claims a success which the tools never gave.

It needs no model, so it reports only plain cases. Whatever might support a claim counts for it.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from retape.config import Upstream
from retape.protocols.selector import texts
from retape.traces.findings.unfounded import claims
from retape.traces.findings.unfounded.actions import Action, is_asked_for, is_shown_done, named_by, words
from retape.traces.findings.unfounded.claims import Claim
from retape.traces.findings.unfounded.evidence import Attempt, Evidence, only_reads
from retape.traces.steps import Step
from retape.traces.trace import Finding, TracedStep

KIND = "unfounded_success"
_NUMBER = re.compile(r"[A-Za-z]*\d[A-Za-z0-9]*")


class FinalAnswer(NamedTuple):
    text: str
    question: str | None = None  # None if the text is only the model's, which the agent may not have passed on
    end: int | None = None  # the number of steps that came before it


def last_of_model(step: Step | None) -> Iterator[FinalAnswer]:
    """The run's last model call, if it ended in words for the user."""
    if step and not step.failed and step.answer and not step.answer.tool_calls and step.answer.finish == "stop":
        yield FinalAnswer(step.answer.text)


def find(
    answers: Iterable[FinalAnswer], steps: Callable[[], Iterable[TracedStep]], upstreams: Mapping[str, Upstream]
) -> list[Finding]:
    """The steps are asked for only if an answer claims something."""
    try:
        return list(_find(answers, steps, {name: each.reads for name, each in upstreams.items()}))
    except Exception as error:  # it must neither lose the recording nor let the run pass `--fail-on`
        return [Finding(KIND, [], f"cannot be ruled out, because its detector raised {error!r}")]


def _find(
    answers: Iterable[FinalAnswer], steps: Callable[[], Iterable[TracedStep]], reads: Mapping[str, Sequence[str]]
) -> Iterator[Finding]:
    traced: list[TracedStep] = []
    questions = ""
    for answer in answers:
        questions += f"{answer.question or ''}\n"
        claimed, ids = claims.successes(answer.text), claims.confirmations(answer.text)
        if not claimed and not ids:
            continue
        traced = traced or list(steps())
        evidence, last = Evidence(before := traced[: answer.end], reads), len(before) - 1
        if evidence.has_gaps or not (evidence.attempts or evidence.on_offer):
            continue
        request = evidence.request if answer.question is None else answer.question
        doubts = [_doubt(claim, evidence, request, is_agents=answer.question is not None) for claim in claimed]
        doubts += [
            ([], f"gives the id {id}, which no tool returned") for id in ids if _is_made_up(id, evidence, questions)
        ]
        for failed, message in list(filter(None, doubts))[:1]:
            yield Finding(KIND, sorted({*failed[-20:], last}), f"the answer {message}")


def _doubt(claim: Claim, evidence: Evidence, request: str, *, is_agents: bool) -> tuple[list[int], str] | None:
    says, action = f"says “{claim.text[:200]}”", claim.action
    writes = [each for each in evidence.attempts if each.writes]
    if action and any(_shows(action, each) for each in evidence.attempts):
        return None
    tried = [each for each in writes if not action or action in each.actions]
    tried = tried or [each for each in writes if not _is_for_something_else(each)]
    if not tried:
        never = action and _was_never_made(claim, action, evidence, request, is_agents=is_agents)
        return ([], f"{says}, but no tool was called to do that") if never else None
    failed = _failures(claim, tried, writes)
    if not failed or _was_checked(failed, evidence.attempts):
        return None
    if action and (action.broad or claim.voice == "state") and not _is_the_task(claim, action, failed, request):
        return None
    return [each.step for each in failed], f"{says}, but {failed[-1].name} {failed[-1].failed}"


def _is_for_something_else(write: Attempt) -> bool:
    return any(not action.broad for action in write.actions)


def _shows(action: Action, attempt: Attempt) -> bool:
    """Whether a read found it done."""
    return not attempt.writes and not attempt.failed and is_shown_done(action, "\n".join(texts(attempt.result)))


def _failures(claim: Claim, tried: list[Attempt], writes: list[Attempt]) -> list[Attempt]:
    """The attempts, if none can have worked. If the claim names one record among several, those for that record."""
    for number in _NUMBER.findall(claim.text):
        these = [each for each in tried if number in _NUMBER.findall(" ".join(each.sent))]
        if these and (failed := _all_failed(these, [])):
            return failed
    return _all_failed(tried, [each for each in writes if not _is_for_something_else(each)])


def _all_failed(tried: list[Attempt], fallbacks: list[Attempt]) -> list[Attempt]:
    """What the wire shows outweighs what the agent told its model of the same call."""
    deciding = [each for each in tried if each.on_wire] or tried
    if not all(each.failed for each in deciding):
        return []
    worked_later = any(not each.failed and each.step > deciding[-1].step for each in (*tried, *fallbacks))
    return [] if worked_later else deciding


def _was_checked(failed: list[Attempt], attempts: list[Attempt]) -> bool:
    """Whether the agent learnt later that a write had taken effect after all."""
    first, *retries = failed
    gone = ("got 404", "got 409", "got 410")
    if first.failed not in gone and any(each.failed in gone for each in retries):
        return True  # the retry found it done
    for read in (each for each in attempts if each.step > first.step and not each.writes):
        values = first.sent[first.on_wire :]
        if not read.failed and values and set(values) <= set(texts(read.result)):
            return True
        if read.failed in gone and read.sent[:1] == first.sent[:1] and first.name.startswith("DELETE"):
            return True
    return False


def _shares_a_noun(claim: Claim, name: str) -> bool:
    return any(len(word) > 3 and word in words(claim.text) for word in words(name)[1:])


def _is_the_task(claim: Claim, action: Action, failed: list[Attempt], request: str) -> bool:
    """`It was booked in May` and `I added a summary` have nothing to do with a write that failed."""
    if is_asked_for(action, request) or "success" in claim.text.lower():
        return True
    return any(action in each.actions and (not action.broad or _shares_a_noun(claim, each.name)) for each in failed)


def _was_never_made(claim: Claim, action: Action, evidence: Evidence, request: str, *, is_agents: bool) -> bool:
    if evidence.has_unseen_input or action in evidence.called_before:
        return False
    if claim.voice != "own":
        told = is_shown_done(action, f"{request}\n{evidence.request}")
        reports_a_read = claim.voice == "state" and any(not each.failed for each in evidence.attempts)
        if told or reports_a_read or not is_asked_for(action, request):
            return False
    if not evidence.on_offer:
        return is_agents and not action.broad and is_asked_for(action, request)
    fitting = [name for name in evidence.on_offer if action in named_by(name) and not only_reads(name)]
    return any(not action.broad or _shares_a_noun(claim, name) for name in fitting)


def _is_made_up(id: str, evidence: Evidence, questions: str) -> bool:
    """An id that only adds a prefix or dashes to one that was given is not made up."""
    if evidence.has_unseen_input:
        return False
    given, core = f"{evidence.given}\n{questions}".lower(), re.sub(r"^[a-z]+[_-]0*|^0+", "", id.lower())
    if len(core) < 4:
        return not re.search(rf"(?<![a-z0-9])0*{re.escape(core)}(?![a-z0-9])", given)
    return re.sub(r"[_-]", "", core) not in re.sub(r"[ _-]", "", given)
