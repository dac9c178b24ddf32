"""Why a rule is proposed."""

from typing import NamedTuple

from retape.base.json_paths import Place
from retape.cassettes.matching.differences import Difference

_LONGEST = 80


class Reason(NamedTuple):
    place: Place  # in a canonical request
    example: str

    def __str__(self) -> str:
        example = " ".join(self.example.split())
        shown = example if len(example) <= _LONGEST else f"…{example[-_LONGEST:]}"
        return f"{shown} in {Difference(self.place, None, None).where}"
