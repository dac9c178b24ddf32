"""What a run is made from."""

import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

from retape.base import documents
from retape.base.json_values import dropping
from retape.cassettes.format import cassette_format
from retape.cassettes.matching.keys import Keys
from retape.config import Config
from retape.errors import RetapeError, suggest
from retape.fault_profiles import profiles
from retape.fault_profiles.aiming import Aims
from retape.fault_profiles.plans import Exactly, FaultPlan, SeededPlan
from retape.fault_profiles.profiles import Profile
from retape.protocols.addresses import Upstreams
from retape.protocols.providers import deferring
from retape.sandbox import provider_env
from retape.sandbox.modes import AUTO, REPLAY, Mode, Modes
from retape.sandbox.sources import checks
from retape.traces import findings
from retape.traces.trace import OnMiss

if TYPE_CHECKING:
    from retape.worlds.loading import World

DEFAULT_CASSETTE = Path("cassettes/default.yaml")
NO_CASSETTE = Path(".no-retape-cassette")  # for what comes before any test


class Caller(NamedTuple):
    """How messages spell the options of whatever started the run."""

    mode_option: str = "--mode"
    how_to_record: str = "Make it with `retape record`, or name another with -c."


class Renewal(NamedTuple):
    since: int  # microseconds since 1970
    modes: Modes

    def replaces(self, upstream: str, at: int) -> bool:
        return at < self.since and self.modes.of(upstream).replaces


@dataclass(frozen=True, kw_only=True)
class Settings:
    cassette: Path = DEFAULT_CASSETTE
    cassette_optional: bool = False  # start even if there is no such file to replay
    config: Config = field(default_factory=Config)
    config_folder: Path = Path()  # what the config's file names are relative to
    world: Path | None = None
    urls: dict[str, str] = field(default_factory=dict)  # by upstream: given or inherited, perhaps with a password
    inherited: dict[str, str] = field(default_factory=dict)  # those of them that came from variables
    fallback_urls: dict[str, str] = field(default_factory=dict)  # for where the cassette has none either
    environ: dict[str, str] = field(default_factory=dict)  # as the agent would see it without retape
    modes: Modes = field(default_factory=Modes)
    unchecked_modes: bool = False  # they may name upstreams that only other runs have
    faults: str | None = None  # the profile's name or file
    profile: Profile = field(default_factory=lambda: Profile(()))
    exactly: Exactly | Aims | None = None  # the places where faults strike, if not wherever the seed says
    seed: int = 0
    trial: tuple[str, int] | None = None  # a scenario's id, and the seed as the user typed it
    pace: float = 0
    prune: bool = False
    fail_on: frozenset[str] = frozenset()  # kinds of finding
    on_miss: OnMiss | None = None
    labels: dict[str, str] = field(default_factory=dict)
    intercept: bool = False
    in_process: bool | None = None  # None: as the cassette says
    base_urls: bool = True  # point the providers' own variables at retape
    exposed: bool = False  # other machines can connect, so only configured upstreams are forwarded to
    awaits_first_request: bool = False  # `limits.seconds` counts from then
    held_already: bool = False  # this process has the recorder's hold on the cassette
    renewal: Renewal | None = None
    invocation: tuple[str, ...] = ()  # the command line, for messages that offer a changed one
    caller: Caller = field(default_factory=Caller)

    def __post_init__(self) -> None:
        if not self.base_urls and not self.intercept:
            raise RetapeError("--no-base-urls needs --intercept, or model calls would not be seen at all")
        if self.on_miss not in (None, *get_args(OnMiss)):
            raise RetapeError(f"on_miss cannot be `{self.on_miss}`. {suggest(str(self.on_miss), get_args(OnMiss))}")
        if not 0 <= self.pace < math.inf:
            raise RetapeError("--pace takes a number from 0 up: 1 is the recorded speed, 0.5 twice as fast")

    @cached_property
    def keys(self) -> Keys:
        # A recording under SCHEME/HOST takes the name of a provider that defers only if the user declares that name.
        unnamed = deferring() - self.declared
        upstreams = Upstreams(dropping(self.urls, unnamed), without=unnamed)
        return Keys(self.config, upstreams, self.environ, self.is_in_process)

    @cached_property
    def declared(self) -> set[str]:
        """The upstreams that the user named, with -u or in the config."""
        return {*self.config.declared_upstreams(), *self.given}

    @property
    def given(self) -> set[str]:
        """Those that the user gave a URL."""
        return {name for name, url in self.urls.items() if url != self.inherited.get(name)}

    @cached_property
    def is_in_process(self) -> bool:
        if self.in_process is not None:
            return self.in_process
        return cassette_format.is_in_process(self.cassette) or bool(
            self.loaded_world and self.loaded_world.file.in_process
        )

    @cached_property
    def loaded_world(self) -> "World | None":
        if self.world is None:
            return None
        from retape.worlds import loading

        return loading.load(self.world)

    def plan(self) -> FaultPlan:
        rules = self.profile.rules
        return self.exactly.plan(rules, self.seed) if self.exactly else SeededPlan(rules, self.seed)

    def recording_together(self, since: int) -> "Settings":
        """These settings for one of several runs, begun after `since`, that record one cassette between them.

        Each `record` would replace what the last had recorded. So they share in `auto`, blind to what is older.
        """
        if not self.modes.some.replaces:
            return self
        named = {name: AUTO if mode.replaces else mode for name, mode in self.modes.named.items()}
        modes = Modes(AUTO if self.modes.default.replaces else self.modes.default, named)
        return replace(self, modes=modes, renewal=Renewal(since, self.modes))

    @property
    def circumstances(self) -> str:
        """What an exchange notes of the run that added it, so that another run does not prune it."""
        parts = [f"faults {Path(self.faults).name}" if self.faults else "", f"seed {self.seed}" if self.seed else ""]
        if isinstance(self.exactly, Aims) and self.exactly.faults:
            parts.append(f"{len(self.exactly.faults)} aimed")
        return ", ".join(filter(None, parts))


def build(
    *,
    cassette: str | os.PathLike[str] = DEFAULT_CASSETTE,
    upstream: Iterable[str | tuple[str, str]] = (),
    config_file: Path | None = None,
    mode: str | Iterable[str] | Mapping[str, str] = (),
    default_mode: Mode = REPLAY,
    faults: str | Mapping[str, Any] | None = None,
    fail_on: Iterable[str] = (),
    environ: dict[str, str] | None = None,
    world: str | os.PathLike[str] | None = None,
    **plain: Any,
) -> Settings:
    """Settings from options as users give them, on the command line or in Python."""
    environ = provider_env.environment() if environ is None else environ
    config = checks.load_config(config_file)
    urls = provider_env.declared(config, upstream)
    inherited = provider_env.inherited(config, environ, urls)
    folder = config_file.parent if config_file else Path()
    return Settings(
        cassette=Path(cassette),
        config_folder=folder,
        world=Path(world) if world else folder / config.world if config.world else None,
        config=config,
        urls=inherited | urls,
        inherited=inherited,
        environ=environ,
        modes=Modes(default_mode).with_options(mode),
        faults=faults if isinstance(faults, str | None) else "inline",
        profile=profile_of(faults),
        fail_on=findings.kinds([fail_on] if isinstance(fail_on, str) else fail_on),
        **plain,
    )


def profile_of(faults: str | Mapping[str, Any] | None) -> Profile:
    if isinstance(faults, str | None):
        return profiles.load(faults) if faults else Profile()
    try:
        return profiles.extended(documents.convert(faults, profiles.profile_type()))
    except documents.InvalidError as error:
        raise RetapeError(f"faults: {error}") from error
