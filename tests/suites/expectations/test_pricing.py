"""Each provider reports its cached tokens in its own way."""

import pytest
from msgspec.structs import replace

from retape.config import Price
from retape.suites import pricing
from tests.support.model_output import Sent, sse

PRICE = Price(input=1, output=10, cached_input=0.1, cache_write=2, thinking=20)
USAGE = {"input_tokens": 100, "cache_read_input_tokens": 1000, "cache_creation_input_tokens": 50, "output_tokens": 1}
EVENTS = [
    {"type": "message_start", "message": {"model": "m", "role": "assistant", "content": [], "usage": USAGE}},
    {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": "hi"}},
    {"type": "content_block_stop", "index": 0},
    {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": USAGE | {"output_tokens": 30}},
    {"type": "message_stop"},
]


def test_a_stream_of_anthropic_counts_its_cache_once_and_a_write_needs_a_price(wire):
    asked = {"model": "m", "max_tokens": 99, "stream": True, "messages": [{"role": "user", "content": "x"}]}
    seen = wire.observe(Sent("/anthropic/v1/messages", asked, sse(*EVENTS)))
    assert pricing.cost(seen, {"*": PRICE}) == (pytest.approx((100 + 100 + 100 + 300) / 1e6), [])
    assert pricing.cost(seen, {"*": replace(PRICE, cache_write=None)}) == (None, ["cache_write of m"])


def test_gemini_has_thoughts_and_cached_content(wire):
    usage = {"promptTokenCount": 1100, "cachedContentTokenCount": 1000, "candidatesTokenCount": 30}
    candidate = {"content": {"role": "model", "parts": [{"text": "hi"}]}, "finishReason": "STOP"}
    answer = {"candidates": [candidate], "usageMetadata": usage | {"thoughtsTokenCount": 5}}
    seen = wire.observe(
        Sent("/gemini/v1beta/models/g:generateContent", {"contents": [{"parts": [{"text": "x"}]}]}, answer)
    )
    assert pricing.cost(seen, {"g": PRICE}) == (pytest.approx((100 + 100 + 300 + 100) / 1e6), [])
