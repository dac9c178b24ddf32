"""What would differ on another day, folder or machine, although every replay here and now has it the same."""

import getpass
import platform
import re
import socket
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from retape.calibration.evidence import Evidence
from retape.calibration.reasons import Reason
from retape.cassettes.matching import folders, masks, suggestions
from retape.cassettes.matching.present import Stretch
from retape.cassettes.matching.suggestions import Rule
from retape.cassettes.matching.volatile import NOW, Volatile
from retape.protocols.text import dates, edits
from retape.protocols.text.edits import Edit

_TIMES = Volatile([NOW])
_NEAR_DAYS = 7
_NAME = r"[\w.-]*\w"
_INSTALLED = re.compile(r"(?<![\w./-])/[\w.@+/-]{1,200}?/(?:node_modules|python3\.\d+)(?=/)")
_SETTING = re.compile(
    r"(?i)\b(platform|operating system(?: is)?|os|shell|time ?zone)(?:: |>)"
    r"(linux|darwin|macos|win32|windows|(?:/\w+)*/?(?:ba|z|fi)?sh|UTC|[A-Z]\w+/\w+)\b"
)


def rules(evidence: Evidence) -> Iterator[tuple[Rule, Reason]]:
    yield from _folders(evidence)
    yield from _times(evidence)
    yield from _names(evidence)


def _folders(evidence: Evidence) -> Iterator[tuple[Rule, Reason]]:
    here = folders.here()
    moves = {path: other for replay in evidence.replays for each in replay.asked for path, other in each.move.items()}
    for each in evidence.today:
        found = (Edit(*place.span(), path) for path in here for place in folders.places(path, each.text))
        for *_, path in edits.disjoint(found):
            yield ("volatile", here[path]), Reason(each.place, moves.get(path, path))
        for rule in suggestions.named_after_folder(each.text):
            yield ("mask", rule), Reason(each.place, re.findall(rule, each.text)[0])


def _times(evidence: Evidence) -> Iterator[tuple[Rule, Reason]]:
    cassette = evidence.playback.cassette
    for each in evidence.recorded:
        run = Stretch.of(cassette.start_of_run(each.entry), each.entry.row.at, each.entry.row.zone)
        for value in _TIMES.values(each.text):
            if run.holds(value) and (each.prompt or not evidence.was_given(value.text, each)):
                yield ("volatile", NOW), Reason(each.place, value.text)
                return


def reports(evidence: Evidence) -> Iterator[tuple[Rule, Reason]]:
    for name in masks.BUILT_IN:
        if reason := next(_reported(name, evidence), None):
            yield ("mask", name), reason


def _reported(mask: str, evidence: Evidence) -> Iterator[Reason]:
    for each in (*evidence.recorded, *evidence.today):
        for start, end, _ in masks.spans(mask, each.text, each.voice):
            value = each.text[start:end].strip("= ")
            if value and not evidence.was_given(value, each, by_models=False):
                yield Reason(each.place, value)


def _this_machine() -> dict[str, str]:
    """Its names, by the labels that they are known by."""
    names = {
        r"(?:host(?:name)?|machine|computer)(?::| is|=) ?|running on ": socket.gethostname(),
        r"(?:project|folder|directory|workspace)(?: name)?[:=] ?": Path.cwd().name,
        r"(?:kernel|release)[:=] ?": platform.release(),
    }
    with suppress(OSError, KeyError):
        names[r"user(?:name)?(?::| is|=) ?|(?:logged in|running) as "] = getpass.getuser()
    return {label: name for label, name in names.items() if name}


def _names(evidence: Evidence) -> Iterator[tuple[Rule, Reason]]:
    """A label is masked only if nothing but this machine's name ever follows it."""
    for labels, name in _this_machine().items():
        for each in evidence.today:
            for label in re.findall(rf"\b((?i:{labels})){re.escape(name)}(?![\w-]|\.\w|.*\?)", each.text):
                rule = suggestions.literal(label) + _NAME
                if {found for other in evidence.today for found in re.findall(rule, other.text)} == {label + name}:
                    yield ("mask", rule), Reason(each.place, label + name)


def doubts(evidence: Evidence) -> Iterator[str]:
    """What may differ elsewhere too, but may also change the answer. `evidence` is under the proposed rules."""
    host, covered = socket.gethostname(), tuple(f"{path}/" for path in folders.here())
    for each in evidence.today:
        for path in _INSTALLED.findall(each.text):
            if not path.startswith(covered):
                yield f"{path} may be elsewhere on another machine"
        for name, value in _SETTING.findall(each.text) if each.prompt else ():
            yield f"the {name.lower().removesuffix(' is')}, {value}, may differ on another machine"
        if len(host) > 4 and host != "localhost" and any(edits.whole_words(each.text, host, "")):
            yield f"this machine's name, {host}, would differ on another"


def computed_days(evidence: Evidence) -> Iterator[str]:
    """`evidence` must not be under `now`, which blanks every date."""
    for each in evidence.recorded:
        recorded_on = datetime.fromtimestamp(each.entry.row.at / 1e6 + each.entry.row.zone * 60, UTC).date()
        for value in _TIMES.values(each.text):
            day = dates.read(value.text) if value.kind == "date" else None
            if day and 0 < abs((day - recorded_on).days) <= _NEAR_DAYS and not evidence.was_given(value.text, each):
                yield f"{value.text} would differ on another day, if the agent works it out from the clock"
