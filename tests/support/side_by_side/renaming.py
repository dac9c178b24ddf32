"""Compares two answers, up to the ids, times and cursors that each side generated.

A value that existed at the start must be equal. A new id must have the real one's form, be new on its own side too,
and stand for the same real id throughout. A new time must have the real one's form, and change when that does.
"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlsplit

from msgspec.structs import replace

from tests.support.side_by_side.episodes import links

TIME, CURSOR = "time", "cursor"


@dataclass(frozen=True)
class Generated:
    """Where a service has generated values. A kind is TIME, CURSOR, or any name for one sequence of ids."""

    kind: Callable[[dict, str], str | None]  # of a field of this record, or of this query
    in_text: tuple[tuple[str, str], ...] = ()  # a pattern with the group `id`; its kind, which may use other groups

    def split(self, text):
        """The stretches of text around the ids, and each id with its kind."""
        found = sorted(
            (match.span("id"), kind.format(**match.groupdict()))
            for pattern, kind in self.in_text
            for match in re.finditer(pattern, text)
        )
        edges = [0, *(edge for span, _ in found for edge in span), len(text)]
        around = [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
        return around, [(kind, text[start:end]) for (start, end), kind in found]

    def values_in(self, data, kind=None):
        if isinstance(data, dict):
            for key, value in data.items():
                yield from self.values_in(value, self.kind(data, key))
        elif isinstance(data, list):
            for value in data:
                yield from self.values_in(value, kind)
        elif kind:
            yield kind, str(data)
        elif isinstance(data, str):
            yield from self.split(data)[1]


class Renaming:
    """What one run of a stand-in calls the things that the real service generated."""

    def __init__(self, generated, at_start):
        self.generated, self.at_start = generated, at_start
        self.theirs, self.real = {}, {}  # each by kind and the other side's value
        self.times, self.writes, self.sent = {}, 0, {}

    def translate(self, call):
        """The call as an agent would make it that had seen only the stand-in's answers."""
        self.sent, self.writes = {}, self.writes + call.write
        return replace(call, path=self._out(call.path), query=self._out(call.query), body=self._out(call.body))

    def _out(self, data, kind=None):
        if isinstance(data, dict):
            return {key: self._out(value, self.generated.kind(data, key)) for key, value in data.items()}
        if isinstance(data, list):
            return [self._out(value, kind) for value in data]
        if kind and type(data) in (int, str):
            name = self.sent[kind, str(data)] = self._name(kind, str(data))
            return type(data)(name)
        if isinstance(data, str):
            around, ids = self.generated.split(data)
            return around[0] + "".join(
                self._out(id, kind) + text for (kind, id), text in zip(ids, around[1:], strict=True)
            )
        return data

    def _name(self, kind, value):
        if (kind, value) in self.theirs:
            return self.theirs[kind, value]
        while (kind, value) in self.real:  # the stand-in never met this record, and has given its id to another
            value = self.real[kind, value]
        return value

    def differences(self, real, theirs):
        found = [] if real.status == theirs.status else [_difference("status", real.status, theirs.status)]
        found += self._compare("body", real.body, theirs.body)
        headers = _headers(real), _headers(theirs)
        if "etag" not in headers[1]:  # a client can do without one, but not with a wrong one
            headers[0].pop("etag", None)
        return [*found, *self._compare("headers", *headers)]

    def _compare(self, place, real, theirs, kind=None, owner=None):
        if isinstance(real, dict) and isinstance(theirs, dict):
            yield from self._compare_records(place, real, theirs)
        elif isinstance(real, list) and isinstance(theirs, list):
            if len(real) != len(theirs):
                yield f"{place}: has {len(theirs)} items, not {len(real)}"
            else:
                for number, pair in enumerate(zip(real, theirs, strict=True)):
                    yield from self._compare(f"{place}[{number}]", *pair, kind)
        elif kind and real and type(real) is type(theirs) and type(real) in (int, str):
            if not self._stands_for(kind, str(real), str(theirs), owner):
                yield _difference(place, real, theirs)
        elif isinstance(real, str) and isinstance(theirs, str):
            yield from self._compare_texts(place, real, theirs)
        elif real != theirs or isinstance(real, bool) != isinstance(theirs, bool):
            yield _difference(place, real, theirs)

    def _compare_records(self, place, real, theirs):
        kind_of, left = self.generated.kind, dict(theirs)
        for key, value in real.items():
            new_id = self.generated.split(key)[1] and key not in left
            matches = (other for other in left if other not in real and self._same_text(key, other))
            their_key = next(matches, key) if new_id else key
            if their_key not in left:
                yield f"{place}.{key}: is missing"
                continue
            owner = (kind_of(real, "id"), str(real["id"]), key) if "id" in real else None
            yield from self._compare(f"{place}.{key}", value, left.pop(their_key), kind_of(real, key), owner)
        yield from (f"{place}.{key}: should not be there" for key in left)

    def _compare_texts(self, place, real, theirs):
        texts = real, theirs
        if all(re.fullmatch(r"(https?://|/)\S*\?\S+", text) for text in texts):  # a link's parameters have no order
            yield from self._compare(f"{place}?", *(dict(parse_qsl(urlsplit(text).query, True)) for text in texts))
            texts = [text.partition("?")[0] for text in texts]
        if not self._same_text(*texts):
            yield _difference(place, real, theirs)

    def _same_text(self, real, theirs):
        (around, ids), (their_around, their_ids) = self.generated.split(real), self.generated.split(theirs)
        pairs = zip(ids, their_ids, strict=True)
        return around == their_around and all(self._stands_for(kind, id, other) for (kind, id), (_, other) in pairs)

    def _stands_for(self, kind, real, theirs, owner=None):
        if kind == CURSOR:
            self.theirs[kind, real] = theirs
            return bool(theirs)
        if (kind, real) in self.at_start or (kind, theirs) in self.at_start:
            return real == theirs
        if kind == TIME:
            self.theirs[kind, real] = theirs
            return re.sub(r"\d", "0", real) == re.sub(r"\d", "0", theirs) and self._keeps_time(owner, real, theirs)
        if (kind, real) in self.theirs:
            return self.theirs[kind, real] == theirs
        if (kind, theirs) in self.real or self.sent.get((kind, real), theirs) != theirs:
            return False
        self.theirs[kind, real], self.real[kind, theirs] = theirs, real
        return _form(real) == _form(theirs)

    def _keeps_time(self, owner, real, theirs):
        """Times are not paired one to one: two of them may fall in the same second on one side alone."""
        before, self.times[owner] = self.times.get(owner), (real, theirs, self.writes)
        if owner is None or before is None:
            return True
        finer_than_seconds = re.search(r"\.\d|\d{13}", real)
        return (real == before[0]) == (theirs == before[1]) or (not finer_than_seconds and before[2] != self.writes)


def _form(id):
    return "number" if id.isdigit() else re.sub(r"[^\W_]", "x", id)


def _headers(answer):
    headers = dict(answer.headers)
    if "content-type" in headers:
        headers["content-type"] = headers["content-type"].lower().replace(" ", "").removesuffix(";charset=utf-8")
    if "link" in headers:
        headers["link"] = links(headers["link"])
    if "etag" in headers:
        headers["etag"] = headers["etag"].strip('"')
    return headers


def _difference(place, real, theirs):
    return f"{place}: is {json.dumps(theirs)[:200]}, not {json.dumps(real)[:200]}"
