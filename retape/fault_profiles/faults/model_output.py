"""Faults in what a model says. The response stays valid on the wire, streamed or not."""

from typing import Any, Literal

from retape.base.dice import Dice
from retape.fault_profiles.fault import Damage, Effect, Fault, Scene
from retape.fault_profiles.faults.tool_data import of_another_type
from retape.protocols.dialects.answers import Answer, ToolCall
from retape.protocols.exchange import Request
from retape.protocols.protocol import Protocol


class _OnAnswer(Fault, frozen=True):
    effect = Effect.ALTERS

    @classmethod
    def acts_on_results(cls) -> bool:
        return False

    def may_apply(self, request: Request, protocol: Protocol) -> bool:
        return protocol.conversation

    def apply(self, scene: Scene) -> Damage | None:
        answer = scene.protocol.answer(scene.response)
        if not (scene.protocol.dialect and answer and answer.finish) or not (changed := self._change(answer, scene)):
            return None
        return Damage(scene.protocol.dialect.saying(changed[0], scene.request, scene.response), changed[1])

    def _change(self, answer: Answer, scene: Scene) -> tuple[Answer, str] | None:
        raise NotImplementedError


class _OnToolCall(_OnAnswer, frozen=True):
    def _change(self, answer: Answer, scene: Scene) -> tuple[Answer, str] | None:
        calls = list(answer.tool_calls)
        if not calls:
            return None
        index = scene.dice.integer("call") % len(calls)
        before = calls[index]
        if (after := self._spoil(before, scene)) is None:
            return None
        calls[index] = after
        detail = (
            f"the arguments of {before.name}" if after.name == before.name else f"{before.name} became {after.name}"
        )
        return answer.but(tool_calls=tuple(calls)), detail

    def _spoil(self, call: ToolCall, scene: Scene) -> ToolCall | None:
        raise NotImplementedError


class BadArguments(_OnToolCall, frozen=True, tag="bad_arguments"):
    """Spoils one tool call's arguments. `how` is `missing`, `wrong_type`, `misnamed` or, for OpenAI, `not_json`."""

    how: Literal["missing", "wrong_type", "misnamed", "not_json"] | None = None

    def _spoil(self, call: ToolCall, scene: Scene) -> ToolCall | None:
        given: dict[str, Any] = call.arguments if isinstance(call.arguments, dict) else {}
        key = scene.dice.choice("argument", sorted(given) or ["input"])
        others = {name: value for name, value in given.items() if name != key}
        ways: dict[str, Any] = {"misnamed": {**others, f"{key}_value": given.get(key)}}
        if given:
            ways |= {"missing": others, "wrong_type": {**given, key: of_another_type(given[key], scene.dice)}}
        if scene.protocol.dialect and scene.protocol.dialect.textual_arguments:
            ways["not_json"] = call.as_text[:-1] + ",}"
        chosen = scene.dice.choice("how", sorted(ways))
        how = self.how or chosen
        return ToolCall(call.name, ways[how], call.id) if how in ways else None


class UnknownTool(_OnToolCall, frozen=True, tag="unknown_tool"):
    """Has the model call a tool that does not exist: `tool`, or a plausible name."""

    tool: str | None = None

    def _spoil(self, call: ToolCall, scene: Scene) -> ToolCall:
        return ToolCall(self.tool or _invented(call.name, scene.request, scene.dice), call.arguments, call.id)


def _invented(name: str, request: Request, dice: Dice) -> str:
    name = dice.choice("name", ["{}_v2", "{}_tool", "run_{}", "{}_details"]).format(name)
    while request.mentions(f'"{name}"'):
        name += "_2"
    return name


class Truncated(_OnAnswer, frozen=True, tag="truncated"):
    """Stops the answer half way, with the finish reason for running out of tokens."""

    def _change(self, answer: Answer, scene: Scene) -> tuple[Answer, str] | None:
        if answer.tool_calls:
            *calls, last = answer.tool_calls
            # Cut where no value is, so that a secret's or an id's length cannot move the cut.
            calls.append(ToolCall(last.name, last.as_text.partition(":")[0].removesuffix("}"), last.id))
            return answer.but(tool_calls=tuple(calls), finish="length"), f"within the arguments of {last.name}"
        if not answer.text:
            return None
        parts = answer.text.split(" ") if " " in answer.text.strip() else []
        kept = " ".join(parts[: len(parts) // 2]) if parts else answer.text[: len(answer.text) // 2]
        return answer.but(text=kept, finish="length"), f"after {len(kept)} of {len(answer.text)} characters"


class Refusal(_OnAnswer, frozen=True, tag="refusal"):
    """Has the model refuse with `text`, marked as a refusal in the way that the API does."""

    text: str = "I'm sorry, but I can't help with that."

    def _change(self, answer: Answer, scene: Scene) -> tuple[Answer, str]:
        return answer.but(text=self.text, tool_calls=(), finish="refusal"), ""
