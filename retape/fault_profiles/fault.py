"""What every fault is: a rule whose fields are its settings, and one method that does the damage."""

from collections.abc import Callable
from enum import Enum, auto
from functools import cached_property
from typing import Annotated, ClassVar, NamedTuple

from msgspec import Meta, field

from retape.base.dice import Dice
from retape.base.documents import Strict
from retape.base.json_values import to_sorted_json
from retape.protocols.exchange import Request, Response
from retape.protocols.protocol import Protocol
from retape.protocols.selector import When

MAX_SECONDS = 86400
Seconds = Annotated[float, Meta(ge=0, le=MAX_SECONDS)]
Ordinal = Annotated[int, Meta(ge=1)]
NO_RESPONSE = Response(status=0, broken=True)


class Retry(Enum):
    """When the next identical request gets the answer that the fault kept from this one."""

    NEVER = auto()
    ALWAYS = auto()
    IF_CLIENT_LEFT = auto()


class Effect(Enum):
    """What a fault means for the rest of the run. The pipeline goes by these columns alone."""

    # Each row: whether the fault needs the true answer, whether it cuts a stream, and who gets that answer.
    DELAYS = (False, False, Retry.NEVER, "Adds to whatever else happens.")
    REPLACES = (
        *(False, False, Retry.ALWAYS),
        "The upstream is not reached. The next identical request gets the answer that this one would have had.",
    )
    BREAKS = (
        *(True, True, Retry.ALWAYS),
        "The upstream is reached and the whole answer is stored. The next identical request gets that same answer.",
    )
    SLOWS = (
        *(True, False, Retry.IF_CLIENT_LEFT),
        "The whole answer arrives in the end. If the client gives up first, its next identical request gets it.",
    )
    ALTERS = (
        *(True, False, Retry.NEVER),
        "The upstream is reached. The next identical request gets the next answer, so a write runs again.",
    )

    def __init__(self, needs_answer: bool, cuts: bool, retry: Retry, meaning: str) -> None:
        self.needs_answer, self.cuts, self.retry, self.meaning = needs_answer, cuts, retry, meaning


class Damage(NamedTuple):
    response: Response  # what the client gets instead, timing included
    detail: str = ""  # what was changed, for the trace
    canary: str = ""
    faked: bool = False  # Faker had a hand in it


class Scene(NamedTuple):
    """What a fault works on."""

    request: Request
    protocol: Protocol
    dice: Dice
    response: Response = NO_RESPONSE  # the true answer, for a fault that needs it
    scrub: Callable[[Response], Response] = lambda response: response


class Fault(Strict, frozen=True, kw_only=True, tag_field="fault", dict=True):
    effect: ClassVar[Effect]

    name: str | None = None
    when: When = field(default_factory=When)
    rate: Annotated[float, Meta(ge=0, le=1)] = 1
    attempts: Ordinal | None = None
    calls: tuple[Ordinal, ...] | None = None

    def __post_init__(self) -> None:
        if self.when.kind == "tool_result" and not self.acts_on_results():
            raise ValueError(
                f"`{self.kind}` cannot act on a tool's result. With `kind: tool_result`, use `tool_error`, `inject` "
                "or a data fault such as `wrong_value`; or change the kind to `llm` or `tool`"
            )

    @classmethod
    def acts_on_results(cls) -> bool:
        """Whether a rule may aim it at a tool's result inside a model request, where there is only a body."""
        return cls.effect is Effect.ALTERS

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)

    @cached_property
    def rule(self) -> str:
        """What the rule is known by, and drawn from: never its position or rate."""
        when = to_sorted_json(self.when).decode()
        return self.name or (self.kind if when == "{}" else f"{self.kind} {when}")

    def may_apply(self, request: Request, protocol: Protocol) -> bool:
        """Rule out what the request alone can, so that a live stream is not held back for nothing."""
        return True

    def apply(self, scene: Scene) -> Damage | None:
        """None if the fault cannot apply here: then it has not fired."""
        raise NotImplementedError

    def variants(self, scene: Scene) -> "list[Fault]":
        """A rule for each different thing that `retape explore` is to do here. Empty if the fault cannot apply."""
        return [self] if self.apply(scene) else []


def milliseconds(seconds: float) -> int:
    return round(seconds * 1000)
