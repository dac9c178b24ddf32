"""Stores what requests repeat only once.

A large value that recurs becomes `{$shared: NAME}`, with a document of its own. A conversation that
continues an earlier one becomes `{$after: NAME, $add: [...]}`, where `$history: NAME` marks the
earlier one and `$keep` says how much of it is taken, if not all. Names are content hashes, so
inserting an exchange renames nothing.
"""

from collections import Counter
from collections.abc import Iterator
from hashlib import sha256
from itertools import repeat
from typing import Any

from msgspec import Struct, convert

from retape.base.json_values import to_json
from retape.cassettes.format import readable
from retape.protocols.wire.codings import MAX_BODY

HISTORY_FIELDS = ("messages", "input", "contents", "history", "chat_history")
_WORTH_SHARING = 96  # bytes


def _name(data: bytes) -> str:
    return sha256(data).hexdigest()[:16]


class _Value:
    """A value that is written in place if it occurs once, and as a reference otherwise."""

    def __init__(self, value: Any, data: bytes) -> None:
        self.value = value
        self.name = _name(data) if len(data) >= _WORTH_SHARING else None


class _History:
    def __init__(self, name: str, after: str | None, keep: int | None, add: list[_Value]) -> None:
        self.name, self.after, self.keep, self.add = name, after, keep, add


class Packer:
    """`plan` every value in file order, then `write` each plan in the same order."""

    def __init__(self) -> None:
        self._uses: Counter[str | None] = Counter()
        self._prefixes: dict[str, tuple[str, int]] = {}  # a history's start -> one that has it, and its length
        self._continued: set[str | None] = set()
        self._written: set[str] = set()
        self._pending: list[dict[str, Any]] = []

    def plan(self, value: Any, data: bytes | None = None) -> _Value:
        planned = _Value(value, data or to_json(value))
        self._uses[planned.name] += 1
        return planned

    def plan_body(self, body: Any) -> Any:
        if not isinstance(body, dict):
            return self.plan(body)
        return {
            key: self._plan_history(value)
            if key in HISTORY_FIELDS and isinstance(value, list) and value
            else self.plan(value)
            for key, value in body.items()
        }

    def _plan_history(self, items: list[Any]) -> _History:
        encoded = [to_json(item) for item in items]
        names = ["history"]  # so that a history of one item is not named like that item
        for data in encoded:
            names.append(_name(names[-1].encode() + data))
        kept = next((n for n in range(len(items), 0, -1) if names[n] in self._prefixes), 0)
        after, length = self._prefixes.get(names[kept], (None, 0))
        # A common system prompt alone is a shared value, not an earlier conversation.
        if (kept < 2 and kept < length) or sum(map(len, encoded[:kept])) < _WORTH_SHARING:
            after, kept = None, 0
        for name in names[1:]:
            self._prefixes.setdefault(name, (names[-1], len(items)))
        self._continued.add(after)
        add = [self.plan(item, data) for item, data in zip(items[kept:], encoded[kept:], strict=True)]
        return _History(names[-1], after, kept if after and kept < length else None, add)

    def write(self, plan: Any) -> Any:
        if isinstance(plan, dict):
            keys = readable.encode(dict.fromkeys(plan))
            return {key: self.write(part) for key, part in zip(keys, plan.values(), strict=True)}
        if isinstance(plan, _History):
            return self._write_history(plan)
        if plan.name is None or self._uses[plan.name] < 2:
            return readable.encode(plan.value)
        if plan.name not in self._written:
            self._written.add(plan.name)
            self._pending.append({"shared": plan.name, "value": readable.encode(plan.value)})
        return readable.OneLine({"$shared": plan.name})

    def _write_history(self, plan: _History) -> Any:
        add = [self.write(item) for item in plan.add]
        named = plan.name in self._continued
        self._continued.discard(plan.name)
        marks = {"$history": plan.name if named else None, "$after": plan.after, "$keep": plan.keep}
        marks = {mark: value for mark, value in marks.items() if value is not None}
        return {**marks, "$add": add} if marks else add

    def new_documents(self) -> Iterator[dict[str, Any]]:
        """The shared values that the plans written since the last call are the first to need."""
        yield from self._pending
        self._pending = []


class _Link(Struct, forbid_unknown_fields=True, rename=lambda name: f"${name}"):
    add: list[Any]
    history: str | None = None
    after: str | None = None
    keep: int | None = None


class Unpacker:
    """Expands references. `definitions` holds each shared value and named history as the file has it."""

    def __init__(self, definitions: dict[str, Any] | None = None) -> None:
        self.definitions = definitions or {}
        self._values: dict[str, Any] = {}
        self._histories: dict[str, list[Any]] = {}
        self._sizes: dict[int, int] = {}  # by id, of each value that is kept here and so can be referred to again

    def share(self, name: str, written: Any) -> None:
        self.definitions.setdefault(name, written)
        self.value({"$shared": name})  # refuses one that holds references, so none can lead back to itself

    def body(self, written: Any) -> Any:
        if not isinstance(written, dict) or "$shared" in written:
            return self.value(written)
        body, size = readable.decode(dict.fromkeys(written)), 0
        for key, part in zip(body, written.values(), strict=True):
            field = body[key] = self._field(part)
            size += self._sizes.get(id(field), 0)
            if isinstance(field, list):
                size += sum(map(self._sizes.get, map(id, field), repeat(0)))
            if size > MAX_BODY:
                raise ValueError(f"its references expand to more than {MAX_BODY >> 20} MB, the most that retape holds")
        return body

    def value(self, written: Any) -> Any:
        if not isinstance(written, dict) or "$shared" not in written:
            return readable.decode(written)
        name = str(written["$shared"])
        if name not in self._values:
            self._values[name] = self._measured(readable.decode(self._definition(name)))
        return self._values[name]

    def _field(self, written: Any) -> Any:
        if isinstance(written, list):
            return [self.value(item) for item in written]
        if not isinstance(written, dict) or "$add" not in written:
            return self.value(written)
        link = convert(written, _Link)
        items = self._history(link.after)[: link.keep] + [self.value(item) for item in link.add]
        if link.history:
            self.definitions.setdefault(link.history, written)
        return items

    def _history(self, name: str | None) -> list[Any]:
        links = []
        while name is not None and name not in self._histories:  # a loop: conversations outgrow the call stack
            links.append((name, convert(self._definition(name), _Link)))
            name = links[-1][1].after
        items = [] if name is None else self._histories[name]
        for name, link in reversed(links):
            items = self._histories[name] = items[: link.keep] + [self._measured(self.value(item)) for item in link.add]
        return items

    def _measured(self, value: Any) -> Any:
        if id(value) not in self._sizes:
            self._sizes[id(value)] = len(to_json(value))
        return value

    def _definition(self, name: str) -> Any:
        if name not in self.definitions:
            raise ValueError(f"it refers to {name}, which no earlier document defines")
        return self.definitions[name]
