"""What a run is made from."""

from dataclasses import dataclass, field
from pathlib import Path

from retape.config import Config
from retape.fault_profiles.profiles import Profile
from retape.sandbox.modes import Modes

DEFAULT_CASSETTE = Path("cassettes/default.yaml")


@dataclass(frozen=True, kw_only=True)
class Settings:
    cassette: Path = DEFAULT_CASSETTE
    cassette_optional: bool = False  # start even if there is no such file to replay
    config: Config = field(default_factory=Config)
    urls: dict[str, str] = field(default_factory=dict)  # by upstream: given or inherited, perhaps with a password
    environ: dict[str, str] = field(default_factory=dict)  # as the agent would see it without retape
    modes: Modes = field(default_factory=Modes)
    faults: str | None = None  # the profile's name or file
    profile: Profile = field(default_factory=lambda: Profile(()))
    seed: int = 0
    pace: float = 0
    prune: bool = False
    fail_on: frozenset[str] = frozenset()  # kinds of finding
    invocation: tuple[str, ...] = ()  # the command line, for messages that offer a changed one

    @property
    def circumstances(self) -> str:
        """What an exchange notes of the run that added it, so that another run does not prune it."""
        parts = [f"faults {Path(self.faults).name}" if self.faults else "", f"seed {self.seed}" if self.seed else ""]
        return ", ".join(filter(None, parts))
