"""Whether actual values fit the expected ones."""

from typing import Any


def has(actual: Any, wanted: Any) -> bool:
    """Whether `actual` is `wanted`, but for fields that `wanted` does not mention."""
    if isinstance(wanted, dict):
        return isinstance(actual, dict) and all(key in actual and has(actual[key], v) for key, v in wanted.items())
    if isinstance(wanted, list):
        return isinstance(actual, list) and len(actual) == len(wanted) and all(map(has, actual, wanted))
    return isinstance(actual, bool) == isinstance(wanted, bool) and bool(actual == wanted)


def pairing(fits: list[list[int]]) -> dict[int, int]:
    """Match expected items to distinct actual ones, stopping at the first that has none.

    `fits` lists the actual items that each expected one could be. The result maps actual items to expected ones.
    """
    owner: dict[int, int] = {}

    def place(wish: int, tried: set[int]) -> bool:
        for candidate in fits[wish]:
            if candidate not in tried:
                tried.add(candidate)
                if candidate not in owner or place(owner[candidate], tried):
                    owner[candidate] = wish
                    return True
        return False

    all(place(wish, set()) for wish in range(len(fits)))
    return owner
