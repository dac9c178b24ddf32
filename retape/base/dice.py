"""Random draws that keep no state. Each is a hash of its subject, so other draws cannot disturb it.

What a seed yields is a promise to users. Never change what is hashed, or how.
"""

from collections.abc import Sequence
from hashlib import sha256
from typing import TypeVar

T = TypeVar("T")


class Dice:
    def __init__(self, *about: object) -> None:
        self._about = "\0".join(map(str, about))

    def integer(self, purpose: str) -> int:
        """Return a number of 48 bits."""
        return int.from_bytes(sha256(f"{self._about}\0{purpose}".encode()).digest()[:6])

    def fraction(self, purpose: str) -> float:
        """At least 0, and below 1."""
        return self.integer(purpose) / 2**48

    def choice(self, purpose: str, options: Sequence[T]) -> T:
        return options[self.integer(purpose) % len(options)]
