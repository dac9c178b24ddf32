"""`cwd` and `home`: which recorded folder each of today's stands for.

A cassette holds no folder's path but in its requests. So the recorded folder is read off a recording, as the path that
stands where today's request has today's folder. Today's requests are then looked up as if they were made there.
"""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from retape.base.json_values import digest
from retape.cassettes.matching.differences import Difference
from retape.cassettes.matching.volatile import FOLDERS
from retape.protocols.exchange import Request, Response
from retape.protocols.text import edits, rewriting
from retape.protocols.text.edits import Edit

Move = dict[str, str]  # the path to write in place of each

_START, _END = r"(?:(?<![A-Za-z0-9_.~/-])|(?<=file://))", r"(?![A-Za-z0-9_@+~-]|\.[A-Za-z0-9_])"
_PATH = r'/(?:[^\s"\\]| (?![/ ])){1,300}?'
_NOBODYS = re.compile(r"/(s?bin|boot|dev|etc|lib|proc|sys|usr(?!.*/src)|var/log)(/.*)?|/(home|Users|var|tmp)?")
_CALLED_CWD = r"(?i)(?:cwd|(?:working|current) (?:directory|dir|folder))\W{1,6}(?:is\W{1,2})?"
_CONTEXTS = sorted(product((32, 12, 4, 1), repeat=2), key=sum, reverse=True)  # characters before and after
_MOST_PLACES = 12  # from which to read the recorded folder


def here(kinds: Collection[str] = FOLDERS) -> dict[str, str]:
    """The kind of each of today's folders, by path. A folder that is reached through a link has two paths."""
    found: dict[str, str] = {}
    if "home" in kinds and (home := os.environ.get("HOME", "").rstrip("/")):
        found |= dict.fromkeys([home, os.path.realpath(home)], "home")
    if "cwd" in kinds:
        with suppress(OSError):  # it may have been deleted
            found[str(Path.cwd())] = "cwd"
            if Path(shown := os.environ.get("PWD", "").rstrip("/")).samefile("."):
                found[shown] = "cwd"
    return {path: kind for path, kind in found.items() if re.fullmatch(r'/[^"\\\x00-\x1f]+', path)}


def places(path: str, text: str) -> Iterator[re.Match[str]]:
    return re.finditer(_START + re.escape(path) + _END, text) if path in text else iter(())


def renames(move: Move, text: str) -> Iterator[Edit]:
    for path, other in move.items():
        yield from (Edit(*found.span(), other) for found in places(path, text))
        # Claude Code names a folder of its own after the project's, as in projects/-home-ada-shop.
        if (name := _as_name(path)) in text:
            named = re.finditer(rf"(?<=/){name}(?![A-Za-z0-9])", text)
            yield from (Edit(*found.span(), _as_name(other)) for found in named)


def _as_name(path: str) -> str:
    return re.sub("[^A-Za-z0-9]", "-", path)


def _finder(move: Move) -> edits.Finder:
    return partial(edits.through_escapes, find=lambda text: edits.disjoint(renames(move, text)))


def moved_text(move: Move, text: Any) -> Any:
    return edits.apply(text, _finder(move)(text)) if move and isinstance(text, str) else text


def moved(move: Move, request: Request) -> Request:
    return rewriting.edit_message(request, _finder(move)) if move else request


def guess(paths: Collection[str], changes: Iterable[Difference]) -> Move:
    """For each of today's `paths` in the changes, the path that the recording has in its place."""
    votes: dict[str, Counter[str]] = {path: Counter() for path in paths}
    for change in changes:
        if isinstance(change.recorded, str) and isinstance(change.today, str):
            today = f"\0{edits.unescaped(change.today)}\0"
            found = (Edit(*each.span(), path) for path in paths for each in places(path, today))
            for start, end, path in edits.disjoint(found):  # so the home folder is not read off the project's
                if votes[path].total() < _MOST_PLACES:
                    votes[path][_in_place_of(today, start, end, f"\0{edits.unescaped(change.recorded)}\0")] += 1
    move = {path: next((other for other, _ in votes[path].most_common() if other), "/") for path in paths}
    return {path: other for path, other in move.items() if path == other or not _NOBODYS.fullmatch(other)}


def _in_place_of(today: str, start: int, end: int, recorded: str) -> str:
    for before, after in _CONTEXTS:
        around = re.escape(today[max(0, start - before) : start]), re.escape(today[end : end + after])
        if found := re.search(f"{around[0]}({_PATH}){around[1]}", recorded):
            return found[1]
    return ""


def plausible(move: Move, recorded: str) -> Move:
    """Without the paths inside today's folder, which the recording may well have asked about from right here."""
    return {
        path: other
        for path, other in move.items()
        if not other.startswith(f"{path}/") or re.search(_CALLED_CWD + re.escape(other) + _END, recorded)
    }


def _tag(kind: str, path: str) -> str:
    return f"{kind} {digest(path)[:8]}"


class Folders:
    """One run's. It is false unless `cwd` or `home` is volatile."""

    def __init__(self, volatile: Collection[str]) -> None:
        self.today = here(volatile)
        self.moves: list[Move] = []  # one, unless parts of the cassette were recorded in different folders
        self._unmoved: set[str] = set()  # today's folders that an answered recording holds itself

    def __bool__(self) -> bool:
        return bool(self.today)

    def held_by(self, request: Request) -> list[str]:
        text = rewriting.readable_text(request) if self.today else ""
        return [path for path in self.today if any(renames({path: path}, text))]

    def nowhere(self, request: Request) -> Request:
        """The request as it is in any folder, for what must not depend on the machine."""
        return moved({path: f"/{kind}" for path, kind in self.today.items()}, request)

    def answered_by(self, recorded: Request) -> None:
        self._unmoved.update(self.held_by(recorded))

    def allowed(self, move: Move, recorded: Request, tags: Collection[str]) -> Move:
        """The part of a guess that may be true. `tags` are the recording's, if it says which its folders were."""
        tagged = {tag.partition(" ")[0] for tag in tags}
        likely = plausible(move, rewriting.readable_text(recorded))

        def holds(path: str, other: str) -> bool:
            if self.today[path] in tagged:
                return _tag(self.today[path], other) in tags
            if any(path in earlier for earlier in self.moves):
                return any(earlier.get(path) == other for earlier in self.moves)
            return path in likely and path not in self._unmoved

        sure = {path: other for path, other in move.items() if path == other or holds(path, other)}
        return sure and next((each | sure for each in self.moves if each | sure == sure | each), sure)

    def bind(self, move: Move) -> None:
        """`move` is one that `allowed` gave, so it includes any earlier one that it agrees with."""
        grown = [move if earlier.items() <= move.items() else earlier for earlier in self.moves]
        self.moves = grown if move in grown else [*grown, move]

    def as_today(self, response: Response) -> Response:
        """Only its body: `Location: /app/1` names no file."""
        back = {other: path for move in self.moves for path, other in sorted(move.items(), key=self._cwd_last)}
        if all(other == path for other, path in back.items()):
            return response
        return rewriting.changed(response, body=rewriting.edit_body(response, _finder(back)))

    def _cwd_last(self, pair: tuple[str, str]) -> bool:
        return self.today[pair[0]] == "cwd"

    def as_recorded(self, request: Request, response: Response) -> tuple[Request, Response, tuple[str, ...]]:
        """A fresh exchange in the cassette's own folders, and the tags of those that its request holds."""
        if not self.today:
            return request, response, ()
        move = {path: path for path in self.today} | (self.moves[0] if self.moves else {})
        tags = {_tag(self.today[path], move[path]) for path in self.held_by(request)}
        tags |= {f"{kind} none" for kind in self.today.values() if not any(tag.startswith(kind) for tag in tags)}
        if self.moves:
            request = moved(move, request)
            response = rewriting.changed(response, body=rewriting.edit_body(response, _finder(move)))
        return request, response, tuple(sorted(tags))
