"""Fault profiles: the built-in ones by name, and users' own by file."""

from pathlib import Path

from retape import documents
from retape.documents import Strict
from retape.errors import RetapeError, suggest
from retape.fault_profiles import network, provider_errors

# A new fault is registered here.
AnyFault = network.Latency | network.Timeout | network.Reset | provider_errors.Error | provider_errors.RateLimit

_BUILT_IN = Path(__file__).with_name("builtin")


class Profile(Strict, frozen=True):
    rules: tuple[AnyFault, ...]


def built_in() -> dict[str, Path]:
    return {file.stem: file for file in sorted(_BUILT_IN.glob("*.yaml"))}


def load(name: str) -> Profile:
    """The built-in profile of that name, or else the one in that file."""
    known = built_in()
    if name not in known and not Path(name).exists():
        hint = suggest(name, known)
        raise RetapeError(f"--faults {name}: there is no such file, and no such built-in profile. {hint}")
    return documents.load(known.get(name, Path(name)), Profile)
