"""What a tool does to its framework's session state, as data that a replay can apply."""

from __future__ import annotations

from _thread import allocate_lock
from functools import lru_cache

from . import link, values

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Hashable
    from typing import Any

_lock = allocate_lock()


class _Turn:
    """The calls that a model made at once. They share the state, and may end in another order in each run."""

    def __init__(self) -> None:
        self.ended = 0
        self.writer: dict[Any, int] = {}  # for each key, the `order` of the call whose value it holds


@lru_cache(maxsize=256)
def _turn(*identity: Hashable) -> _Turn:
    return _Turn()


class Changes:
    """Watches a dict. Override `read`, `write` and `remove` for state of another kind."""

    def __init__(self, state: Any, turn: Hashable) -> None:
        """`turn` is the same for the calls that the model made at once, and for no others."""
        self.state, self._turn = state, _turn(link.current(), id(state), turn)

    def read(self) -> dict[Any, Any]:
        return dict(self.state)

    def write(self, key: Any, value: Any) -> None:
        self.state[key] = value

    def remove(self, key: Any) -> None:
        self.state.pop(key, None)

    def begin(self) -> None:
        self._before = {key: values.dump(value, id) for key, value in self.read().items()}

    def found(self) -> dict[str, Any] | None:
        with _lock:
            now = self.read()
            changed = {key: value for key, value in now.items() if values.dump(value, id) != self._before.get(key)}
            removed = [key for key in self._before if key not in now]
            self._turn.ended += 1
            return {"set": changed, "removed": removed, "order": self._turn.ended} if changed or removed else None

    def redo(self, found: dict[str, Any]) -> None:
        """Each key ends with the value of the call that ended last in the recording."""
        with _lock:
            now, writer = self.read(), self._turn.writer
            for key in (*found["set"], *found["removed"]):
                if writer.get(key, 0) <= found["order"]:
                    writer[key] = found["order"]
                    if key in found["set"]:
                        self.write(key, _refilled(now.get(key), found["set"][key]))
                    else:
                        self.remove(key)


def _refilled(old: Any, new: Any) -> Any:
    """A list or a dict stays the same object, since the framework may hold it elsewhere too."""
    if type(old) is type(new) is list:
        old[:] = new
    elif type(old) is type(new) is dict:
        old.clear()
        old.update(new)
    else:
        return new
    return old
