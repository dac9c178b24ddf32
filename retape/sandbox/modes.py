"""Where each upstream's answers come from."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from retape.errors import RetapeError, suggest
from retape.protocols.addresses import is_origin


class Mode(NamedTuple):
    name: str
    replays: bool  # the cassette may answer
    fetches: bool  # the real upstream may answer
    stores: bool  # what the upstream answers goes into the cassette
    replaces: bool  # and takes the place of what the cassette had for that upstream
    simulates: bool = False  # a model's recording may answer although the instructions differ

    @property
    def fills_gaps(self) -> bool:
        return self.replays and self.fetches


REPLAY = Mode("replay", replays=True, fetches=False, stores=False, replaces=False)
AUTO = Mode("auto", replays=True, fetches=True, stores=True, replaces=False)
RECORD = Mode("record", replays=False, fetches=True, stores=True, replaces=True)
LIVE = Mode("live", replays=False, fetches=True, stores=False, replaces=False)
SIMULATE = REPLAY._replace(name="simulate", simulates=True)
MODES = {mode.name: mode for mode in (REPLAY, AUTO, RECORD, LIVE, SIMULATE)}


class UnknownUpstreamError(RetapeError):
    """A mode was given for an upstream that does not exist."""


@dataclass(frozen=True)
class Modes:
    default: Mode = REPLAY
    named: dict[str, Mode] = field(default_factory=dict)

    def with_options(self, options: str | Iterable[str] | Mapping[str, str]) -> "Modes":
        """These modes, overridden by `MODE`, by `NAME=MODE`, by several of those, or by a mapping from names."""
        if isinstance(options, Mapping):
            options = [f"{name}={mode}" for name, mode in options.items()]
        default, named = self.default, dict(self.named)
        for option in [options] if isinstance(options, str) else options:
            name, _, mode = option.rpartition("=")
            if mode not in MODES:
                raise RetapeError(f"unknown mode `{mode}`. {suggest(mode, MODES)}")
            if name:
                named[name] = MODES[mode]
            elif MODES[mode].simulates:
                raise RetapeError("the mode `simulate` is only for a model, so name its upstream: openai=simulate")
            else:
                default = MODES[mode]
        return Modes(default, named)

    def of(self, upstream: str) -> Mode:
        return self.named.get(upstream, self.default)

    @cached_property
    def some(self) -> Mode:
        """Each column is true if it is true for some upstream. So `modes.some.stores` says whether the run stores."""
        _, *columns = zip(self.default, *self.named.values(), strict=True)
        return Mode("", *map(any, columns))

    @property
    def need_cassette(self) -> bool:
        return any(not mode.fetches for mode in self.named.values()) or (
            self.default == REPLAY and not self.some.stores
        )

    def as_options(self) -> list[str]:
        return [self.default.name, *(f"{name}={mode.name}" for name, mode in sorted(self.named.items()))]

    def check(self, upstreams: Iterable[str], option: str = "--mode") -> None:
        """A misspelt name would leave the real upstream in a mode that the user did not want."""
        known = set(upstreams)
        for name in self.named:
            if name not in known and not is_origin(name):
                raise UnknownUpstreamError(f"{option} {name}=…: no upstream is called `{name}`. {suggest(name, known)}")
