import pytest

from retape.base.json_values import at

ASKED = {"model": "m", "messages": [{"role": "user", "content": "hi"}]}
# Where each service has its message, and a field that its clients go by at a rate limit.
ENVELOPES = {
    "azure": (("error", "message"), ("error", "code"), "429"),
    "groq": (("error", "message"), ("error", "code"), "rate_limit_exceeded"),
    "together": (("error", "message"), ("error", "type"), "model_rate_limit"),
    "fireworks": (("error", "message"), ("error", "object"), "error"),
    "mistral": (("message",), ("type",), "rate_limited"),
    "openrouter": (("error", "message"), ("error", "code"), 429),
    "deepseek": (("error", "message"), ("error", "type"), "rate_limit_error"),
    "xai": (("error",), ("code",), "Some resource has been exhausted"),
}


@pytest.mark.parametrize("name", ENVELOPES)
def test_a_fault_and_a_miss_come_in_the_providers_own_envelope(retape, name):
    message, field, value = ENVELOPES[name]
    retape.write("retape.yaml", "mocks: [{when: {model: m}, reply: {text: hello}}]")
    retape.write("limit.yaml", "rules: [{fault: rate_limit, retry_after: 7, when: {model: m}}]")

    with retape.serve("--faults", "limit.yaml") as server:
        limited = server.send(f"/{name}/v1/chat/completions", json=ASKED)
        missed = server.send(f"/{name}/v1/chat/completions", json=ASKED | {"model": "other"})

    assert (limited.status, limited.headers["retry-after"], at(limited.json, *field)) == (429, "7", value)
    assert missed.miss and "retape" in at(missed.json, *message)
