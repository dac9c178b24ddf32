"""Values that differ on every run: finding them, and blanking them out of a canonical request."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from retape.base.json_values import dropping
from retape.protocols.text import dates, edits
from retape.protocols.text.edits import Edit

_HEX = "[0-9a-fA-F]"
_FOLDER = r"[\w.+@-]*\w"
_NAME = rf"(?:{_FOLDER}(?=\.[a-z]{{1,4}}(?![\w/\\]|[.-]\w))|{_FOLDER})"  # without a file's extension
_TIME = r"[0-2]?\d:[0-5]\d(?::[0-6]\d(?:[.,]\d+)?)?"
_ZONE = r"(?:Z|[+-][01]\d:?[0-5]\d)?"
BUILT_IN = {
    # With hyphens, or as uuid4().hex.
    "uuid": rf"(?<!{_HEX}){_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}(?!{_HEX})"
    r"|(?<![0-9A-Za-z])[0-9a-f]{12}4[0-9a-f]{3}[89ab][0-9a-f]{15}(?![0-9A-Za-z])",
    "timestamp": rf"(?<!\d)[12]\d{{3}}-[01]\d-[0-3]\d[T ]{_TIME}{_ZONE}"
    rf"|\b[A-Z][a-z]{{2}} [A-Z][a-z]{{2}} [ \d]\d {_TIME}(?: [A-Z]{{3,4}})? [12]\d{{3}}"  # as `date` prints it
    rf"|(?=\d)(?<!\d)[12]\d{{7}}T\d{{6}}Z?"
    rf"|(?:{dates.DATE}),? (?:at )?{_TIME}(?:[ \u202f]?[AP]M)?",
    "date": dates.DATE,
    # What is directly in the temporary folder, not what is below that.
    "tmp_path": r"(?<![\w.])(?:(?:/private|/var)?/tmp|(?:/private)?/var/folders/[\w+-]+/[\w+-]+/T)/"
    rf"(?:pytest-of-{_FOLDER}/pytest-\d+/(?:popen-gw\d+/)?)?{_NAME}"
    rf"|[A-Z]:\\Users\\[^\\]+\\AppData\\Local\\Temp\\{_NAME}",
    "unix_time": r"(?<![\w.])(?:1[5-9]|2[01])\d{8}(?:\d{3}|\.\d+)?(?!\w)",
    "weekday": dates.WEEKDAY,
}
NOW = "now"
FOLDERS = ("cwd", "home")  # no pattern finds these: see folders.py
# What `now` looks for. Whether a value is the time of the run is judged when it differs from a recorded one.
_NOW_KINDS = ("timestamp", "date", "unix_time", "time")
_TIME_ALONE = rf"(?<![\w:+-]){_TIME}(?:[ \u202f]?[AP]M)?(?![\w:])"
NONCE = "nonce"
# These say when a request was made, so each request has its own. Any other kind names a thing, for the whole run.
MOMENTS = frozenset({"timestamp", "unix_time", "time", NONCE})
PER_REQUEST = MOMENTS | {"date", "weekday"}
TIMES = PER_REQUEST - {NONCE}

# Names with a date in them, as in gpt-4o-2024-08-06. Another model must never get this one's answers.
VERSIONS = frozenset({("json", "model"), ("query", "api-version"), ("query", "version")})
_OAUTH_NONCES = frozenset({"state", "nonce", "code_challenge", "jti"})
_LEAST_BLOB = 4096
_LONGEST_NAME, _MOST_NAMES = 64, 1024
_BLOB = re.compile(rf"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{{{_LEAST_BLOB},}}")
CONTENT = ("path", "query", "headers", "json", "form", "multipart", "text")


class Value(NamedTuple):
    kind: str  # a built-in name, or the user's regex
    text: str


def blank(kind: str) -> str:
    return f"\u2039{kind}\u203a"


def between_blobs(text: str) -> list[tuple[int, int]]:
    """Searching an image's base64 would take a second a megabyte, and could only find a value by chance."""
    if len(text) < _LEAST_BLOB:
        return [(0, len(text))]
    edges = [0, *(edge for blob in _BLOB.finditer(text) for edge in blob.span()), len(text)]
    return list(zip(edges[::2], edges[1::2], strict=True))


class Volatile:
    def __init__(self, kinds: Iterable[str]) -> None:
        named = tuple(kinds)
        self.only_now = tuple(kind for kind in _NOW_KINDS if NOW in named and kind not in named)
        self.kinds = (*(kind for kind in named if kind not in (NOW, *FOLDERS)), *self.only_now)
        self._holds_value = lru_cache(_MOST_NAMES)(lambda text: any(self.spans(text)))  # keys and roles come again

    @cached_property
    def _patterns(self) -> list[tuple[str, re.Pattern[str]]]:
        patterns = BUILT_IN | ({"time": _TIME_ALONE} if "time" in self.only_now else {})
        return [(kind, re.compile(patterns.get(kind, kind))) for kind in self.kinds]

    def spans(self, text: str) -> Iterator[Edit]:
        """Each value in `text`, as an edit whose text is its kind."""
        stretches = between_blobs(text)
        return edits.disjoint(
            Edit(*found.span(), kind)
            for kind, pattern in self._patterns
            for start, end in (stretches if kind in BUILT_IN else [(0, len(text))])
            for found in pattern.finditer(text, start, end)
            if found[0]
        )

    def values(self, text: str) -> list[Value]:
        return [Value(kind, text[start:end]) for start, end, kind in self.spans(text)]

    def blanked(self, canonical: dict[str, Any]) -> tuple[dict[str, Any], list[Value]]:
        """The request with a mark for each volatile value, and those values in a fixed order."""
        values: list[Value] = []
        for part in ("query", "form", "json"):
            fields = canonical.get(part)
            if isinstance(fields, dict) and (
                "grant_type" in fields or ("response_type" in fields and "client_id" in fields)
            ):
                nonces = {name: fields[name] for name in sorted(_OAUTH_NONCES & fields.keys())}
                values += [Value(NONCE, str(n[0] if isinstance(n, list) and n else n)) for n in nonces.values()]
                canonical = {**canonical, part: fields | dict.fromkeys(nonces, blank(NONCE))}
        if self._patterns:
            canonical = canonical | {
                part: self._blank_part(part, canonical[part], values) for part in CONTENT if part in canonical
            }
        return canonical, values

    def _blank_part(self, part: str, value: Any, values: list[Value]) -> Any:
        kept = {key: value[key] for key in value if (part, key) in VERSIONS} if isinstance(value, dict) else {}
        return self.blank(dropping(value, kept), values) | kept if kept else self.blank(value, values)

    def blank(self, value: Any, values: list[Value]) -> Any:
        """`value` with marks, which are added to `values`."""
        if isinstance(value, str):
            return self._blank_text(value, values)
        if isinstance(value, list):
            return [self.blank(item, values) for item in value]
        if isinstance(value, dict):
            if any(map(self._holds_value, value)):  # keyed by ids, which sort anew on each run
                pairs = sorted(value.items(), key=lambda pair: self._blank_text(pair[0], []))
                return {blank("entries"): [self.blank(list(pair), values) for pair in pairs]}
            return {key: self.blank(value[key], values) for key in sorted(value)}
        if (
            "unix_time" in self.kinds
            and type(value) in (int, float)
            and re.fullmatch(BUILT_IN["unix_time"], str(value))
        ):
            values.append(Value("unix_time", str(value)))
            return blank("unix_time number")
        return value

    def _blank_text(self, text: str, values: list[Value]) -> str:
        def marks(view: str) -> Iterator[Edit]:
            for start, end, kind in self.spans(view):
                values.append(Value(kind, view[start:end]))
                yield Edit(start, end, blank(kind))

        # Escapes remain in JSON that a string holds, and in a path's %2F. A Windows path only looks escaped.
        plain = ":\\Users\\" in text or not ("\\" in text or "%" in text)
        if plain and len(text) <= _LONGEST_NAME and not self._holds_value(text):
            return text
        return edits.apply(text, marks(text) if plain else edits.through_escapes(text, marks))
