"""Putting items in groups: by a key, or by joining them."""

from collections.abc import Callable, Hashable, Iterable
from typing import Generic, TypeVar

T = TypeVar("T", bound=Hashable)
V = TypeVar("V")


def grouped(items: Iterable[V], key: Callable[[V], T]) -> dict[T, list[V]]:
    found: dict[T, list[V]] = {}
    for item in items:
        found.setdefault(key(item), []).append(item)
    return found


class Groups(Generic[T]):
    """Each item is in a group of its own until it is joined with another."""

    def __init__(self) -> None:
        self._parents: dict[T, T] = {}

    def of(self, item: T) -> T:
        """The member that stands for the item's group."""
        while (parent := self._parents.get(item, item)) != item:
            self._parents[item] = self._parents.get(parent, parent)
            item = parent
        return item

    def join(self, one: T, other: T) -> None:
        self._parents[self.of(other)] = self.of(one)
