"""Fault profiles: the built-in ones by name, and users' own by file."""

from functools import cache, reduce
from operator import or_
from pathlib import Path
from typing import Any

from retape.base import documents
from retape.base.documents import Strict
from retape.errors import RetapeError, suggest
from retape.fault_profiles.fault import Fault
from retape.fault_profiles.faults import (
    FAULTS,
)

_BUILT_IN = Path(__file__).with_name("builtin")


class Profile(Strict, frozen=True):
    """Rules that say which faults strike where, and the profiles whose rules follow them."""

    rules: tuple[Fault, ...] = ()
    extend: str | tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for rule in self.rules:
            Fault.__post_init__(rule)  # a plug-in's own check may have taken its place

    @property
    def bases(self) -> tuple[str, ...]:
        return (self.extend,) if isinstance(self.extend, str) else self.extend


def profile_type() -> type[Profile]:
    """The type to read a profile as. Its rules may be any fault that is registered."""
    return _profile_of(tuple(FAULTS.all().values()))


@cache
def _profile_of(faults: tuple[type[Fault], ...]) -> type[Profile]:
    any_fault: Any = reduce(or_, faults)
    return documents.with_fields(Profile, rules=(tuple[any_fault, ...], ()))


def built_in() -> dict[str, Path]:
    return {file.stem: file for file in sorted(_BUILT_IN.glob("*.yaml"))}


def load(name: str, within: tuple[Path, ...] = ()) -> Profile:
    """The built-in profile of that name, or else the one in that file, with all that it extends."""
    known = built_in()
    file = known.get(name) or (within[-1].parent / name if within else Path(name))
    source = f"{within[-1]}: extend: {name}" if within else f"--faults {name}"
    if not file.exists():
        raise RetapeError(f"{source}: there is no such file, and no such built-in profile. {suggest(name, known)}")
    if file.resolve() in map(Path.resolve, within):
        raise RetapeError(f"{source}: these profiles extend each other in a circle")
    return extended(documents.load(file, profile_type()), (*within, file))


def extended(profile: Profile, within: tuple[Path, ...] = ()) -> Profile:
    """The profile's own rules, which so win, then those of its bases that it does not have by name."""
    rules = list(profile.rules)
    for base in profile.bases:
        named = {rule.rule for rule in rules}
        rules += [rule for rule in load(base, within).rules if rule.rule not in named]
    return Profile(tuple(rules))
