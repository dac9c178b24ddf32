"""Where each upstream's answers come from."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, cast, get_args

from retape.errors import RetapeError, suggest
from retape.protocols.addresses import is_origin

Mode = Literal["replay", "auto", "record", "live"]


@dataclass(frozen=True)
class Modes:
    default: Mode = "replay"
    named: dict[str, Mode] = field(default_factory=dict)

    def with_options(self, options: str | Iterable[str] | Mapping[str, str]) -> "Modes":
        """These modes, overridden by `MODE`, `NAME=MODE`, several of those, or modes by name."""
        if isinstance(options, Mapping):
            options = [f"{name}={mode}" for name, mode in options.items()]
        default, named = self.default, dict(self.named)
        for option in [options] if isinstance(options, str) else options:
            name, _, mode = option.rpartition("=")
            if mode not in get_args(Mode):
                raise RetapeError(f"unknown mode `{mode}`. {suggest(mode, get_args(Mode))}")
            if name:
                named[name] = cast(Mode, mode)
            else:
                default = cast(Mode, mode)
        return Modes(default, named)

    def of(self, upstream: str) -> Mode:
        return self.named.get(upstream, self.default)

    def any(self, *modes: Mode) -> bool:
        return self.default in modes or any(mode in modes for mode in self.named.values())

    @property
    def need_cassette(self) -> bool:
        return "replay" in self.named.values() or (self.default == "replay" and not self.any("auto", "record"))

    def check(self, upstreams: Iterable[str]) -> None:
        """A misspelt name would leave the real upstream in a mode that the user did not want."""
        known = set(upstreams)
        for name in self.named:
            if name not in known and not is_origin(name):
                raise RetapeError(f"--mode {name}=…: no upstream is called `{name}`. {suggest(name, known)}")
