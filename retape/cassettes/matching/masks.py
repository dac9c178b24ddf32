"""`match.mask`: values that any other will do for.

"Wait 5s" and "revert 3f9a0c1" are questions. So a built-in mask knows its values only by the forms in which programs
report them, and each form is sought only in the voices where it cannot be what is asked.
"""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any

from retape.base.json_paths import Place
from retape.base.json_values import compact
from retape.cassettes.matching.voices import Voice, Voices
from retape.cassettes.matching.volatile import CONTENT, VERSIONS, between_blobs, blank
from retape.protocols.text import edits
from retape.protocols.text.edits import Edit

_LINE = r'(?:^|(?<=: ")|(?<=":")|(?<=Output: )|(?<=<output>))'  # where a line of a program's output may start
_IS = r"""["']?(?:[:=]| is)? {0,9}["']?"""
_NUMBER = r"\d+(?:\.\d+)?(?:e-\d+)?"
_SPAN = rf"(?:\d+m ?)?{_NUMBER} ?(?:[nµμum]s|s|secs?|(?:milli)?seconds?)\b|\d+:\d\d:\d\d\.\d+"
_ENDED = r"(?<!be )(?<!is )(?<!have )(?:finished|completed|done|ran|passed|failed|built|compiled|executed|ready)"
_TOOK = rf"\b(?i:took|elapsed(?: time)?|wall[ _]time|execution[ _]time|{_ENDED}\b[^\n?]{{0,40}}? (?:in|after))"
_TIMING = r"elapsed\w{0,12}|took\w{0,12}|(?:duration|latency)_?[mM]s|(?:wall|execution)_time\w{0,12}"
_HASH = r"[0-9a-f]{7,40}\b(?!-)"
_ISO = r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[+-]\d\d:?\d\d|Z)?"
_LISTED = r"(?<![\w-])[-dlbcps][-r][-w][-xsS][-rwxsStT]{6}[.+@]? +\d+ "  # by ls -l
_KERNEL = r"\d+\.\d+\.\d+[\w.+~-]*"

# By name: the first voice in which each form is sought, and the form. What its groups match is masked.
_FORMS: dict[str, list[tuple[Voice, str]]] = {
    "duration": [
        (Voice.QUESTION, rf"^Ran \d+ tests? in ({_SPAN})|^(?:real|user|sys)\s+(\d+m[\d.]+s)$"),
        (Voice.QUESTION, rf"^(=* ?)\d+ (?:passed|failed|skipped|errors?)\b[\w, ]* in ({_SPAN})( \([\d:]+\))?( ?=*)$"),
        (Voice.QUESTION, rf"^\W{{0,4}}(?:\w+ )?{_TOOK}{_IS}({_SPAN})[.)\]]*$"),
        (Voice.INSTRUCTIONS, rf"{_TOOK}{_IS}({_SPAN})"),
        (Voice.RESULT, rf"\b(?i:duration|latency|(?:run)?time){_IS}((?=\d+\.\d|\d+ ?[nµμum]s)(?:{_SPAN}))"),
        (
            Voice.RESULT,
            rf"\b(?:{_TIMING}){_IS}({_NUMBER})",
        ),
        (Voice.RESULT, rf"\bduration(?:_s|_seconds)?{_IS}(\d+\.\d{{3,}})|\((\d+ ?ms|\d+\.\d+ ?m?s)\)"),
        (Voice.RESULT, rf"^ok +\t\S+\t({_SPAN})"),
    ],
    "pid": [
        (Voice.QUESTION, r"^\W{0,4}(?:\w+ )?(?i:(?:started|running)\b[^\n?]{0,40}?\bpid)[:= ] ?(\d+)[.)\]]*$"),
        (Voice.INSTRUCTIONS, r"(?i:\b(?:p?pid|process id)(?:[:=] ?| is )|(?:\(|\bas )pid )(\d+)\b"),
        (Voice.RESULT, rf"\b(?i:p?pid|pgid|process[ _]id){_IS}(\d+)\b"),
    ],
    "git_hash": [
        (Voice.QUESTION, rf"{_LINE}commit ({_HASH})(?=.{{0,200}}\n(?:Author|Merge):)|{_LINE}HEAD is now at ({_HASH})"),
        (Voice.QUESTION, rf"^index ({_HASH}\.\.{_HASH})|{_LINE}\[[\w./-]+ (?:\(root-commit\) )?({_HASH})\] "),
        (Voice.INSTRUCTIONS, rf"\b(?:HEAD|(?i:(?:current|latest|git) (?:commit|head|hash|sha))){_IS}(?:at )?({_HASH})"),
        (Voice.RESULT, rf"\b(?i:commit|head|git[ _](?:hash|sha|commit)){_IS}(?:at )?({_HASH})"),
        (Voice.GIT, rf"{_LINE}(?:[*|/\\^][*|/\\ ]*|\* \S+ +)?({_HASH})(?=[ \n\"]|$)|^Merge: ({_HASH} {_HASH})"),
    ],
    "file_time": [
        (Voice.QUESTION, rf"{_LISTED} *\S+ +\S+ +\S+ +(\w{{3}} +\d+ +[\d:]{{4,5}}|\d+ \w{{3}} +[\d:]{{4,5}}|{_ISO})"),
        (Voice.QUESTION, rf"^(?:---|\+\+\+) [^\t\n]+\t({_ISO})|^Author: .*\nDate: +(\w{{3}} \w{{3}} \d+ [\d: +-]+)$"),
        (Voice.RESULT, rf"^(?:Access|Modify|Change| Birth): ({_ISO})"),
        (
            Voice.RESULT,
            rf"\b(?:st_)?[mac]time(?:_ns|Ms)?{_IS}({_ISO}|{_NUMBER})",
        ),
    ],
    "file_owner": [(Voice.QUESTION, rf"{_LISTED}( *\S+ +\S+ +)\d")],
    "os_version": [
        (Voice.QUESTION, rf"^(?:Linux|Darwin) (?:\S+ )?(?={_KERNEL} (?:#|Darwin Kernel))(.*)"),
        (Voice.QUESTION, rf"^\W{{0,4}}(?:OS Version|Platform): (?:Linux|Darwin|macOS)[ -]({_KERNEL})$"),
        (Voice.INSTRUCTIONS, rf"(?:: |\b[Rr]unning on )(?:Linux|Darwin|macOS)[ -]({_KERNEL})"),
    ],
    "token_count": [(Voice.RESULT, r"^Original token count: (\d+)$")],
}
BUILT_IN = tuple(_FORMS)
_RECENT_COMMITS = re.compile(rf"^Recent commits:\n((?:{_HASH} .*\n?)+)", re.MULTILINE)
_FIRST_WORD = re.compile(r"^\w+", re.MULTILINE)
_MAY_HOLD_VALUE = re.compile(r"\d|[a-f]{7}")
_LONGEST_FIELD = 60
_LONGEST_REMEMBERED = 100_000
Span = tuple[int, int]


@cache
def _forms(name: str, voice: Voice) -> list[re.Pattern[str]]:
    return [re.compile(form, re.MULTILINE) for first, form in _FORMS[name] if voice >= first]


def spans(rule: str, text: str, voice: Voice) -> list[Edit]:
    """What the rule masks in the text."""
    if rule not in _FORMS:
        return [Edit(*found.span(), blank(rule)) for found in re.finditer(rule, text) if found[0]]
    return [
        Edit(offset + start, offset + end, blank(rule))
        for offset, stop in between_blobs(text)
        for start, end in _reported(text[offset:stop], voice, rule)
    ]


def _reported(text: str, voice: Voice, name: str) -> list[Span]:
    if not _MAY_HOLD_VALUE.search(text):
        return []
    return (_remembered if len(text) <= _LONGEST_REMEMBERED else _search)(text, voice, name)


def _search(text: str, voice: Voice, name: str) -> list[Span]:
    found = [
        each.span(group + 1)
        for form in _forms(name, voice)
        for each in form.finditer(text)
        for group in range(form.groups)
    ]
    for commits in _RECENT_COMMITS.finditer(text) if name == "git_hash" else ():
        found += [each.span() for each in _FIRST_WORD.finditer(text, *commits.span(1))]
    return [(start, end) for start, end in found if start < end]


_remembered = lru_cache(maxsize=4096)(_search)  # each turn of a conversation repeats all the earlier ones


def as_text(value: Any, place: Place, voice: Voice) -> str:
    """A field of a tool's result is read with its name, like the same field in a result that is text."""
    if voice >= Voice.RESULT and isinstance(place[-1], str) and type(value) in (int, float):
        return f"{compact(place[-1])}: {value}"
    if not isinstance(value, str):
        return ""
    named = voice >= Voice.RESULT and len(value) <= _LONGEST_FIELD and place[3:4] == ("parts",) and " " not in value
    return f"{compact(place[-1])}: {compact(value)}" if named else value


def masked_value(rules: Iterable[str], value: Any, place: Place, voice: Voice) -> Any:
    """The text or number at that place of a canonical request, with marks."""
    text = as_text(value, place, voice)
    view = edits.unescaped(text)
    found = list(edits.disjoint(span for rule in rules for span in spans(rule, view, voice)))
    if not found:
        return value
    placed = edits.through_escapes(text, lambda _: found)
    return edits.apply(text, (edit._replace(text=span.text) for edit, span in zip(placed, found, strict=True)))


def masked(rules: tuple[str, ...], canonical: dict[str, Any]) -> dict[str, Any]:
    voices = Voices(canonical)

    def walk(value: Any, place: Place) -> Any:
        if place in VERSIONS:
            return value
        if isinstance(value, dict):
            return {key: walk(item, (*place, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [walk(item, (*place, index)) for index, item in enumerate(value)]
        return masked_value(rules, value, place, voices.at(place, value))

    return canonical | {part: walk(canonical[part], (part,)) for part in CONTENT if part in canonical}
