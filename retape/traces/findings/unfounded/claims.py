"""What an answer says was done. A sentence that denies, doubts, asks, quotes or promises claims nothing."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from retape.traces.findings.unfounded.actions import ACTIONS, Action, is_asked_for, is_shown_done, named_by

Voice = Literal["own", "done", "state"]  # "I cancelled it", "it has been cancelled", "it is cancelled"
_LONGEST, _LONGEST_SENTENCE = 20_000, 1000  # characters. What runs on for longer is data, not a claim.
_QUOTED = re.compile(r'(?ms)```.*?(?:```|\Z)|^[ \t]*>[^\n]*|"[^"\s]* [^"\n]*"|“[^“”\n]*”')
_SENTENCE_END = re.compile(r"(?<=[.!?;])(?<!\b[Nn]o\.)(?<!e\.g\.)\s+|(?<=[。\uff01\uff1f\uff1b])|\n+")
_CLAUSE_END = re.compile(
    r"(?i),\s+(?=(?:and|so|but)\b)|\s+(?=and (?:you|it|I|we|the|they|will)\b)|\s[-\u2013—]\s|\uff0c"
)
_COURTESY = re.compile(r"(?i)\bno (?:problem|worries)\b|\b(?:don't|do not) (?:hesitate|worry)\b")
_SUPPOSED = re.compile(
    r"(?i)\b(?:if|once|when|whenever|after|before|until|unless|whether|suppose|assuming|example|template|draft|says?|said"
    r"|e\.g|such as|looks? like|format)\b|[?\uff1f]\s*$|如果|是否|一旦|例如"
)
_NOT_CLAIMED = re.compile(
    r"(?i)n't\b|\b(?:not|no|never|nothing|none|neither|nor|cannot|will|would|should|could|can|may|might|must|going to"
    r"|already|previously|earlier|originally|ago|yesterday|last \w+|usually|typically|normally|automatically"
    r"|maybe|perhaps|probably|hope|think|believe|seems?|appears?|ensure|make sure|verify|check)\b|'ll\b|[未没不将会]"
)
_TROUBLE = re.compile(
    r"(?i)n't\b|\b(?:not|cannot|unable|fail\w*|errors?|timed? ?out|unavailable|unsuccessful\w*|unfortunately|declined"
    r"|denied|rejected|refused|problem|trouble|unconfirmed|unclear|unsure|uncertain|unknown|went wrong|is down"
    r"|no (?:response|answer|reply|confirmation)|never|try again|tried|attempted)\b|失败|无法|未能|没有|超时|错误"
)
_ALL_DONE = re.compile(
    r"(?i)^\W*(?:(?:all |it's |it is |that's )?done|success|(?:you're |you are )?all set)\s*(?:[.!,:]|$)"
    r"|\b(?:was|is) successful\b|\bwent through\b|\b(?:completed|processed) successfully\b|操作成功"
)
_ID = re.compile(
    r"(?i:\b(?:confirmation|booking|reservation|reference|tracking|ticket|order|transaction|receipt|refund|case|payment)"
    r"(?: (?:number|code|id|no\.|reference|ref)\b(?: is)?| ?#|:)|(?:确认|订单|预订|交易)(?:号|码|编号)[是为]?)"
    r"[\s:#\uff1a\"']*((?=[A-Za-z_-]{0,20}\d)[A-Za-z0-9][A-Za-z0-9_-]{2,60}[A-Za-z0-9])(?![A-Za-z0-9]|[.,:/]\d)"
)
_ADVERBS = r"(?:(?:now|just|also|successfully|fully|all|both|gone ahead and|went ahead and) )*"
_CARRIED_OUT = "issued|processed|completed|confirmed|made"  # with a noun: "the refund has been issued"
_MAY_CLAIM = re.compile("|".join([_CARRIED_OUT, *(f"{each.done}|{each.chinese}" for each in ACTIONS)]), re.IGNORECASE)


class Claim(NamedTuple):
    action: Action | None  # None for a bare "Done."
    voice: Voice
    text: str


def _voice(done: str, clause: str) -> Voice | None:
    forms: dict[Voice, str] = {
        "own": rf"\b(?:I|we)(?:'ve| have)? {_ADVERBS}(?:\w+ed [^,]{{1,60}} and )?(?:{done})\b"
        rf"|^\W*successfully (?:{done})\b",
        "done": rf"(?:\b(?:has|have)|'s) {_ADVERBS}been {_ADVERBS}(?:{done})\b"
        rf"|\b(?:is now|are now|successfully) (?:{done})\b|\b(?:{done}) successfully\b",
        "state": rf"(?:\b(?:is|are|was|were)|'s|'re) {_ADVERBS}(?:{done})\b|^\W*(?:[\w#]+ ){{0,2}}(?:{done})\W*$",
    }
    return next((voice for voice, form in forms.items() if re.search(form, clause, re.IGNORECASE)), None)


def _in_clause(clause: str) -> Iterator[Claim]:
    for action in ACTIONS if _MAY_CLAIM.search(clause) else ():
        voice = _voice(action.done, clause)
        if not voice and not action.broad and action in named_by(re.sub(r"\b\w+ed\b", "", clause)):
            voice = _voice(_CARRIED_OUT, clause)
        if not voice and re.search(
            rf"已经?(?:[为帮][您你])?(?:成功)?(?:{action.chinese})"
            rf"|(?:{action.chinese})(?:成功|已经?(?:成功|完成)了?(?!\w))",
            clause,
        ):
            voice = "done"
        if voice:
            yield Claim(action, voice, clause.strip())
    if _ALL_DONE.search(clause):
        yield Claim(None, "done", clause.strip())


def _sentences(answer: str) -> list[str]:
    plain = re.sub(r"[*`]", "", _QUOTED.sub(" ", answer[:_LONGEST].replace("\u2019", "'")))
    return [each for each in _SENTENCE_END.split(_COURTESY.sub("", plain)) if len(each) <= _LONGEST_SENTENCE]


def _is_about(action: Action, sentence: str) -> bool:
    return is_asked_for(action, sentence) or is_shown_done(action, sentence) or action in named_by(sentence)


def successes(answer: str) -> list[Claim]:
    """Trouble that the answer admits takes back each claim that it may be about."""
    sentences = _sentences(answer)
    troubles = [each for each in sentences if _TROUBLE.search(each) and not re.match(r"(?i)\W*if\b", each)]
    about = [{action for action in ACTIONS if not action.broad and _is_about(action, each)} for each in troubles]
    return [
        claim
        for sentence in sentences
        for clause in filter(None, _CLAUSE_END.split(sentence))
        if not _SUPPOSED.search(sentence.partition(clause)[0] + clause) and not _NOT_CLAIMED.search(clause)
        for claim in _in_clause(clause)
        if all(these and claim.action and not claim.action.broad and claim.action not in these for these in about)
    ]


def confirmations(answer: str) -> list[str]:
    """The ids that the answer hands to the user."""
    stated = (each for each in _sentences(answer) if not _SUPPOSED.search(each))
    return [
        id for each in stated for id in _ID.findall(each) if not re.search(r"(?i)redacted|xxx|^\d{4}-\d\d-\d\d", id)
    ]
