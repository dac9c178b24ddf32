"""A model's answer, in no dialect."""

import re
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from msgspec import Struct, structs

from retape.base.json_paths import Place, leaves
from retape.base.json_values import Json, compact, parse_json

Finish = Literal["stop", "tool_calls", "length", "refusal"]
Event = tuple[str, Any]  # its name, if the framing has names, and its JSON
# A provider, or something that only resembles one, may send any JSON at all.
UNEXPECTED_SHAPE = (AttributeError, LookupError, TypeError, ValueError)


class ToolCall(Struct, frozen=True):
    name: str
    arguments: Any  # an object; a string only where the model wrote something that is not JSON
    id: str | None = None

    @classmethod
    def of(cls, name: Any, arguments: Any, id: Any = None) -> "ToolCall":
        if isinstance(arguments, str) and (parsed := parse_json(arguments or "{}", as_written=True)) is not None:
            arguments = parsed
        return cls(str(name or ""), {} if arguments is None else arguments, None if id is None else str(id))

    @property
    def as_text(self) -> str:
        return self.arguments if isinstance(self.arguments, str) else compact(self.arguments)

    @property
    def as_object(self) -> Any:
        return {} if isinstance(self.arguments, str) else self.arguments


class ToolResult(Struct, frozen=True):
    content: Any
    id: Any = None  # these two are as the agent sent them, so they are usually text but may be anything
    name: Any = None


class Slot(NamedTuple):
    """Where a request holds a tool's result."""

    place: Place  # of the object that holds it
    field: str  # that object's key for what the tool returned
    id: Any = None
    name: Any = None
    failed: bool = False  # the agent says that the tool failed


class Answer(Struct, frozen=True, kw_only=True):
    model: str | None = None
    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    finish: Finish | str | None = None  # the provider's own word where none of ours fits; None: it never finished
    input_tokens: int | None = None
    output_tokens: int | None = None

    def with_estimated_usage(self, request: Any) -> "Answer":
        """With counts, where they are unknown, of about four characters a token."""
        asked = sum(len(str(leaf)) for _, leaf in leaves(request))
        said = len(self.text) + sum(len(call.name + call.as_text) for call in self.tool_calls)
        return self.but(
            input_tokens=self.input_tokens or 1 + asked // 4, output_tokens=self.output_tokens or 1 + said // 4
        )

    @property
    def well_formed(self) -> bool:
        return isinstance(self.text, str) and isinstance(self.model, str | None)

    def but(self, **changes: Any) -> "Answer":
        return structs.replace(self, **changes)


def finish_of(word: Any, words: dict[str, Finish], calls: tuple[ToolCall, ...]) -> str | None:
    finish = words.get(word, word) if isinstance(word, str) else None
    return "tool_calls" if finish == "stop" and calls else finish


def word_for(finish: str | None, words: dict[str, Finish]) -> str:
    """The provider's word for our `finish`. Some have none for tool calls, and just stop."""
    fitting = [word for wanted in (finish, "stop") for word, ours in words.items() if ours == wanted]
    return finish if finish and finish not in ("stop", "tool_calls", "length", "refusal") else fitting[0]


def tokens(*counts: Any) -> int | None:
    """The sum of those that the provider reported. Unknown is None, never 0."""
    known = [count for count in counts if type(count) is int]
    return sum(known) if known else None


def deltas(text: str) -> list[str]:
    """The text in pieces of about a token or two, as a stream would carry it."""
    return re.findall(r"\s*\S{1,12}|\s+", text)


def spliced(
    blocks: list[Json],
    answer: Answer,
    *,
    text_of: Callable[[Json], str | None],
    is_call: Callable[[Json], bool],
    text_block: Callable[[Json], Json],
    call_block: Callable[[Json, ToolCall], Json],
) -> list[Json]:
    """The blocks, made to say `answer`. The makers get the block that they replace, or an empty one.

    Reasoning, signatures and citations stay, since a provider refuses a history that lacks them.
    """
    texts = [block for block in blocks if text_of(block) is not None]
    calls = [block for block in blocks if is_call(block)]
    kept = [block for block in blocks if not is_call(block)]
    if "".join(text_of(block) or "" for block in texts) != answer.text or answer.finish == "refusal":
        kept = [block for block in kept if text_of(block) is None]
        kept += [text_block(texts[0] if texts else {})] if answer.text else []
    return kept + [call_block(calls[n] if n < len(calls) else {}, call) for n, call in enumerate(answer.tool_calls)]


def latest(items: Any, is_models: Callable[[Json], bool]) -> list[Json]:
    """What a conversation has gained since the model last spoke."""
    objects = [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
    start = max((index + 1 for index, item in enumerate(objects) if is_models(item)), default=0)
    return objects[start:]


def extend(target: Json, delta: Json, *keys: str) -> None:
    """Add a stream's delta to what has been gathered: `keys` are appended to, the rest replaced."""
    for key, value in delta.items():
        if key in keys and value is not None and target.get(key) is not None:
            target[key] = target[key] + value
        elif value is not None or key not in target:
            target[key] = value
