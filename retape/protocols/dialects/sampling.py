"""Which models and services take a temperature or a seed, under any cloud's or router's name for them.

A version later than those known here is taken to follow the latest known one: a setting that is left out
costs some repeatability, and one that is refused costs the run.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from retape.base.json_values import at
from retape.protocols.dialects.dialect import Dialect
from retape.protocols.exchange import Request


class _Service(NamedTuple):
    """One that copies OpenAI's Chat Completions."""

    address: str  # a pattern for its host and path
    seed: str | None = "seed"  # its name for one
    hottest: float = 2
    foreign_models: str = r"gpt-(?!oss)|o\d|claude-|gemini-"


# By the name of its upstream.
_SERVICES = {
    "mistral": _Service(r"^[^/]*\bmistral\.ai/|/publishers/mistralai/", seed="random_seed", hottest=1.5),
    "gemini": _Service(r"^generativelanguage\.googleapis\.com/", seed=None, foreign_models=r"gpt-|o\d|claude-"),
    "groq": _Service(r"^api\.groq\.com/"),
    "together": _Service(r"^api\.together\.(xyz|ai)/"),
    "fireworks": _Service(r"^api\.fireworks\.ai/"),
    "deepseek": _Service(r"^api\.deepseek\.com/"),
    "xai": _Service(r"^([\w-]+\.)?api\.x\.ai/"),
    "moonshot": _Service(r"^api\.moonshot\.(ai|cn)/", hottest=1),
}
_ANY_SERVICE = _Service("", foreign_models=r"(?!)")
_NO_TEMPERATURE_FROM = "2026-10-21"  # a version of Anthropic's API

_VERSION = r"(\d+)(?:[-_.](\d\d?)(?![a-z\d]))?"  # the date in claude-sonnet-4-20250514 is no minor version
_CLAUDE = re.compile(rf"claude[-_.]?(?:[a-z]+[-_.]?)?{_VERSION}")
_GEMINI = re.compile(rf"gemini[-_]{_VERSION}")
_GPT = re.compile(r"gpt[-_]?([5-9]|1\d)(?:[-_.]?(\d\d?)(?![a-z\d]))?(?![a-z\d])")  # Azure has a gpt-35
_O_SERIES = re.compile(r"(?<![a-z\d])(?<!marco-)(?<!skywork-)o[1-9](?![a-z\d])")
_NEVER = re.compile(
    r"gpt-(daybreak|rosalind)|codex-mini|claude-(mythos|fable|(opus|sonnet|haiku)-latest)|amazon\.ergo"
    r"|gemini-3[.-]5-flash-lite"
)
_KIMI = re.compile(rf"kimi-k{_VERSION}")
_SEARCHES = re.compile(r"gpt-.*-search")
_SAMPLE_WHILE_REASONING = re.compile(r"oss|grok|deepseek")


class Asked(NamedTuple):
    """A request for a conversation's next turn, and where it goes."""

    request: Request
    dialect: Dialect
    url: str

    def is_foreign(self, model: str) -> bool:
        """Whether the API plainly has no such model."""
        return bool(self.dialect.foreign_models.match(model) or re.match(self._service.foreign_models, model))

    def place_of(self, setting: str) -> tuple[str, ...]:
        """Where the request holds a setting that is not refused."""
        renamed = self._service.seed if setting == "seed" and self._service is not _ANY_SERVICE else None
        return (renamed,) if renamed else self.dialect.sampling[setting]

    def refusal(self, setting: str, value: float) -> str:
        """Why the request cannot have that temperature or seed. Empty if it can."""
        if setting not in self.dialect.sampling:
            return "its API has none"
        if self.dialect.name == "ollama":  # its names are the user's own, and every model takes both
            return ""
        return next(self._against_seed(value) if setting == "seed" else self._against_temperature(value), "")

    @property
    def _service(self) -> _Service:
        if self.dialect.name != "openai-chat":
            return _ANY_SERVICE
        parts = urlsplit(self.url)
        found = (each for each in _SERVICES.values() if re.search(each.address, f"{parts.hostname}{parts.path}"))
        return next(found, _SERVICES.get(self.request.upstream, _ANY_SERVICE))

    @property
    def _name(self) -> str:
        """All that the model is called. At Azure, the path names a deployment and the body may name its model."""
        names = (self.dialect.model(self.request), self.dialect.deployment(self.request.path))
        return " ".join(filter(None, names)).lower()

    def _field(self, *place: str) -> Any:
        """Converse keeps a vendor's own fields apart."""
        fields = self.request.fields
        holders = (fields, fields.get("additionalModelRequestFields"), fields.get("inferenceConfig"))
        return next((value for holder in holders if (value := at(holder, *place)) is not None), None)

    @property
    def _effort(self) -> Any:
        """How hard the request asks the model to reason: "none" for not at all, and None if it does not say."""
        if effort := self._field("reasoning_effort") or self._field("reasoning", "effort"):
            return effort
        if (kind := self._field("thinking", "type") or self._field("reasoning_config", "type")) is not None:
            return "none" if kind == "disabled" else kind
        if (enabled := self._field("reasoning", "enabled")) is not None:
            return "medium" if enabled else "none"
        return self._field("reasoning", "max_tokens")

    def _against_seed(self, seed: float) -> Iterator[str]:
        if self._service.seed is None:
            yield "its API has none"
        if "claude" in self._name or _SEARCHES.search(self._name):
            yield "the model takes none"
        if seed < 0 and (self._service.seed == "random_seed" or self.dialect.name == "cohere"):
            yield "its API takes none below 0"
        if self.dialect.name == "gemini" and not -(2**31) <= seed < 2**31:
            yield "its API takes none of more than 32 bits"

    def _against_temperature(self, temperature: float) -> Iterator[str]:
        name, reasons = self._name, self._effort not in (None, "none")
        if _NEVER.search(name) or _SEARCHES.search(name) or _O_SERIES.search(name):
            yield "the model takes none"
        if _version(_CLAUDE, name) >= (4, 7) or _version(_GEMINI, name) >= (3, 6):
            yield "the model takes none"
        if self._service is _SERVICES["moonshot"] and _version(_KIMI, name) >= (2, 5):  # other hosts do take one
            yield "the model takes none"
        if (gpt := _version(_GPT, name)) >= (5, 0):
            yield from self._against_gpt(gpt, name)
        # An application's inference profile on Bedrock hides which model it stands for.
        is_claude = "claude" in name or self.dialect.name == "anthropic" or "application-inference-profile" in name
        if is_claude or "anthropic_version" in self.request.fields:
            yield from self._against_claude()
        hidden = self.dialect.deployment(self.request.path) or self.request.upstream == "azure"
        if reasons and (self.dialect.name == "bedrock" or hidden) and not _SAMPLE_WHILE_REASONING.search(name):
            yield "the model takes none while it reasons"
        if self._field("reasoningConfig", "maxReasoningEffort") == "high":  # Amazon's Nova
            yield "the model takes none while it reasons"
        if self._service is _SERVICES["mistral"] and temperature == 0 and self._field("top_p") not in (None, 1):
            yield "its API takes 0 only if `top_p` is 1"
        if temperature > (hottest := 1 if is_claude or self.dialect.name == "bedrock" else self._service.hottest):
            yield f"its API takes none above {hottest:g}"

    def _against_gpt(self, version: tuple[int, int], name: str) -> Iterator[str]:
        if version == (5, 0):
            yield from () if "-chat" in name else ["the model takes none"]
        elif re.search(r"-(pro|chat)\b", name) or "openai.gpt" in name:  # the last is Bedrock's name for it
            yield "the model takes none"
        elif self._effort != "none" and (self._effort or version >= (5, 5) or "codex" in name):
            yield "the model takes none while it reasons"

    def _against_claude(self) -> Iterator[str]:
        versions = f"{self.request.header('anthropic-version')} {self._field('anthropic_version')}"
        if max(re.findall(r"\d{4}-\d\d-\d\d", versions), default="") >= _NO_TEMPERATURE_FROM:
            yield f"Anthropic's API takes none from version {_NO_TEMPERATURE_FROM}"
        if self._effort not in (None, "none"):
            yield "the model takes none while it reasons"
        if self._field("top_p") is not None or self._field("topP") is not None:
            yield "the model takes none beside `top_p`"


def _version(family: re.Pattern[str], name: str) -> tuple[int, int]:
    """(0, 0) for a model of another family."""
    return max(((int(major), int(minor or 0)) for major, minor in family.findall(name)), default=(0, 0))
