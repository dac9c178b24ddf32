"""What a run's model calls cost, at the prices in retape.yaml."""

import re
from collections import Counter
from collections.abc import Mapping
from fnmatch import fnmatchcase
from math import fsum

from retape.base import json_paths
from retape.base.json_values import parse_json
from retape.config import Price
from retape.suites.expectations import gaps
from retape.suites.expectations.observed import Observed
from retape.traces.trace import ModelCall, TracedStep

# What providers call the parts of their usage, in lower case and without underscores.
_PARTS = {
    "cached": "cachedtokens cachereadinputtokens cachereadinputtokencount cachedcontenttokencount "
    "promptcachehittokens totalcachedtokens",
    "written": "cachecreationinputtokens cachewriteinputtokens cachewriteinputtokencount cachewritetokens",
    "thinking": "reasoningtokens thinkingtokens thoughtstokencount totalthoughttokens",
}
_PART_NAMED = {name: part for part, names in _PARTS.items() for name in names.split()}
_USAGE = {"usage", "usageMetadata", "usage_metadata", "amazon-bedrock-invocationMetrics"}


def price_of(model: str, prices: Mapping[str, Price]) -> Price | None:
    """Of the patterns that fit, the one that spells out most: `gpt-4o-mini*` beats `gpt-4o*` in either order."""
    fitting = [pattern for pattern in prices if pattern == model or fnmatchcase(model, pattern)]
    best = max(fitting, key=lambda each: (each == model, len(re.sub(r"[*?]|\[.*?\]", "", each))), default=None)
    return None if best is None else prices[best]


def cost(seen: Observed, prices: Mapping[str, Price]) -> tuple[float | None, list[str]]:
    """The cost, unless any of it is unknown; and what lacks a price."""
    amounts, unpriced = [], set()
    for step in seen.steps.values():
        if not (llm := step.llm) or not (llm.input_tokens or llm.output_tokens):
            continue
        model = llm.model or "a model that is not named"
        if not (price := price_of(model, prices)):
            unpriced.add(model)
        elif (parts := _parts(step))["written"] and price.cache_write is None:  # it costs more than other input
            unpriced.add(f"cache_write of {model}")
        else:
            amounts.append(_amount(llm, parts, price))
    unknown = unpriced or gaps.in_tokens(seen) or gaps.in_calls(seen)
    return None if unknown else round(fsum(amounts) / 1e6, 10), sorted(unpriced)


def _amount(llm: ModelCall, parts: Counter[str], price: Price) -> float:
    asked, said = llm.input_tokens or 0, llm.output_tokens or 0
    written = min(parts["written"], asked)
    cached, thinking = min(parts["cached"], asked - written), min(parts["thinking"], said)
    return (
        (asked - cached - written) * price.input
        + cached * (price.input if price.cached_input is None else price.cached_input)
        + written * (price.cache_write or 0)
        + (said - thinking) * price.output
        + thinking * (price.output if price.thinking is None else price.thinking)
    )


def _parts(step: TracedStep) -> Counter[str]:
    """A stream repeats its counts as they grow, so the largest of each stands."""
    response, found = step.as_response(), Counter[str]()
    framing = response.framing
    body = [parse_json(framing.payload(e)) for e in response.pieces()] if framing else [step.response.body]
    for place, count in json_paths.leaves(body):
        part = _PART_NAMED.get(str(place[-1]).replace("_", "").lower()) if place else None
        if part and type(count) is int and _USAGE.intersection(place):
            found[part] = max(found[part], count)
    return found
