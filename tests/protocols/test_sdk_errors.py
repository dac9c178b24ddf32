"""Each provider's own SDK understands retape's misses and faults."""

import pytest

from tests.support.sdks import SDKS


def raised(sdk, text):
    with pytest.raises(Exception) as caught:
        sdk.ask(text)
    return caught.value


def test_each_sdk_raises_a_miss_at_once_and_shows_the_message(retape):
    with retape.serve("--trace", "trace.json") as server:
        for sdk in SDKS:
            assert "there is no cassette at" in str(raised(sdk(server.url, retries=2), "hi")), sdk
    assert retape.trace()["counts"]["missed"] == len(SDKS)


def test_each_sdk_raises_its_own_error_for_a_fault(retape):
    retape.write(
        "faults.yaml",
        """
        rules:
          - {fault: rate_limit, when: {prompt_contains: limit}}
          - {fault: error, when: {prompt_contains: broken}}
        """,
    )
    with retape.serve("--faults", "faults.yaml") as server:
        errors = {sdk.__name__: [raised(sdk(server.url), text) for text in ("limit", "broken")] for sdk in SDKS}
    assert {name: [type(error).__name__ for error in pair] for name, pair in errors.items()} == {
        "Chat": ["RateLimitError", "InternalServerError"],
        "Responses": ["RateLimitError", "InternalServerError"],
        "Anthropic": ["RateLimitError", "InternalServerError"],
        "Gemini": ["ClientError", "ServerError"],
        "Bedrock": ["ThrottlingException", "InternalServerException"],
        "Ollama": ["ResponseError", "ResponseError"],
    }
    assert (errors["Chat"][0].code, errors["Chat"][0].response.headers["retry-after"]) == ("rate_limit_exceeded", "1")
    assert errors["Anthropic"][0].body["error"]["type"] == "rate_limit_error"
    assert (errors["Gemini"][0].status, errors["Ollama"][0].status_code) == ("RESOURCE_EXHAUSTED", 429)
    assert not any("retape" in str(error) for pair in errors.values() for error in pair)
