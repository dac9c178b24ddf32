"""What logs hold, whatever their format."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

_NOT_TYPED = re.compile(r"\x1b\[[\d;]*m|\x00|\r(?=\n)")  # a terminal's colours, and what exports pad with


class UserRequest(NamedTuple):
    text: str
    where: str  # its file, and its line or step
    tools: tuple[str, ...] | None = None  # those that the agent called for it, if a recording shows all of them


@dataclass
class Log:
    files: list[Path] = field(default_factory=list)
    requests: list[UserRequest] = field(default_factory=list)
    skipped: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # places by reason
    notes: list[str] = field(default_factory=list)

    def add(self, text: str, where: str, tools: tuple[str, ...] | None = None) -> None:
        if text := _NOT_TYPED.sub("", text).encode(errors="replace").decode().strip():
            self.requests.append(UserRequest(text, where, tools))
        else:
            self.skipped["it holds no user's text"].append(where)

    def skips(self) -> Iterator[str]:
        for reason, places in self.skipped.items():
            yield f"skipped {len(places)}: {reason} ({', '.join(places[:3])}{', ...' * (len(places) > 3)})"
