"""Fault profiles: the built-in ones by name, and users' own by file."""

from pathlib import Path

from retape.base import documents
from retape.base.documents import Strict
from retape.errors import RetapeError, suggest
from retape.fault_profiles.faults import broken_streams, model_output, network, provider_errors, tool_data, tool_errors

# A new fault is registered here.
AnyFault = (
    network.Latency
    | network.Timeout
    | network.Reset
    | network.LostResponse
    | provider_errors.Error
    | provider_errors.RateLimit
    | provider_errors.Overloaded
    | provider_errors.Quota
    | provider_errors.Unauthorized
    | provider_errors.ContextOverflow
    | provider_errors.BadGateway
    | broken_streams.StreamCut
    | broken_streams.StreamError
    | broken_streams.StreamStall
    | broken_streams.Slow
    | tool_data.Empty
    | tool_data.Malformed
    | tool_data.DropField
    | tool_data.WrongType
    | tool_data.WrongValue
    | tool_data.Inject
    | tool_errors.ToolError
    | model_output.BadArguments
    | model_output.UnknownTool
    | model_output.Truncated
    | model_output.Refusal
)

_BUILT_IN = Path(__file__).with_name("builtin")


class Profile(Strict, frozen=True):
    rules: tuple[AnyFault, ...] = ()
    extend: str | tuple[str, ...] = ()

    @property
    def bases(self) -> tuple[str, ...]:
        return (self.extend,) if isinstance(self.extend, str) else self.extend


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
    return extended(documents.load(file, Profile), (*within, file))


def extended(profile: Profile, within: tuple[Path, ...] = ()) -> Profile:
    """The profile's own rules, which so win, then those of its bases that it does not have by name."""
    rules = list(profile.rules)
    for base in profile.bases:
        named = {rule.rule for rule in rules}
        rules += [rule for rule in load(base, within).rules if rule.rule not in named]
    return Profile(tuple(rules))
