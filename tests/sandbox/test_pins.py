"""A pin adds only what the model takes."""

import json

import pytest

from tests.support.cli import python
from tests.support.servers import chat_completion

HI = [{"role": "user", "content": "hi"}]
VERTEX = "/vertex/v1/projects/p/locations/l/publishers"
NAMES = ("openai", "anthropic", "gemini", "bedrock", "vertex", "cohere", "ollama", "azure", "mistral", "groq", "router")
NAMES += ("moonshot",)


def chat(model, at="/openai", **fields):
    return f"{at}/chat/completions", {"model": model, "messages": HI, **fields}


def responses(model, **fields):
    return "/openai/responses", {"model": model, "input": "hi", **fields}


def deployed(name, model=None, **fields):
    return chat(model or name, f"/azure/openai/deployments/{name}", **fields)


def claude(model, **fields):
    return "/anthropic/v1/messages", {"model": model, "messages": HI, **fields}


def converse(model, **fields):
    return f"/bedrock/model/{model}/converse", {"messages": HI, **fields}


def invoke(model, anthropic_version="bedrock-2023-05-31", **fields):
    return f"/bedrock/model/{model}/invoke", {"messages": HI, "anthropic_version": anthropic_version, **fields}


def raw(model, **fields):
    body = {"messages": HI, "anthropic_version": "vertex-2023-10-16", **fields}
    return f"{VERTEX}/anthropic/models/{model}:rawPredict", body


def gemini(model):
    return f"{VERTEX}/google/models/{model}:generateContent", {"contents": []}


MISTRAL_ON_VERTEX = f"{VERTEX}/mistralai/models/mistral-small@1:rawPredict", {"model": "mistral-small", "messages": HI}
COHERE = "/cohere/v2/chat", {"model": "command-a", "messages": HI}
SONNET = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
TAKE_TEMPERATURE = [
    *map(chat, ["gpt-4o", "gpt-4.1-mini", "gpt-5-chat-latest", "gpt-5.1", "gpt-5.1-2025-11-13", "gpt-5.4-mini"]),
    *map(chat, ["anthropic/claude-opus-4.6", "anthropic/claude-3.7-sonnet", "kimi-k2.5", "aidc/marco-o1", "olmo-2"]),
    chat("kimi-k2-0905-preview", "/moonshot"),
    *(chat("mistral-large-latest", "/mistral", top_p=1), chat("llama-3.3-70b", "/groq", top_p=0.9)),
    chat("gpt-5.2", reasoning_effort="none"),
    chat("gpt-5.5", reasoning_effort="none"),
    chat("openai/gpt-oss-120b", "/groq", reasoning_effort="high"),
    responses("gpt-5.1", reasoning={"summary": "auto"}),
    responses("gpt-6-sol", reasoning={"effort": "none"}),
    *map(deployed, ["gpt-35-turbo", "gpt-41", "prod"]),
    *map(claude, ["claude-sonnet-4-20250514", "claude-opus-4-1-20250805", "claude-3-5-haiku-latest"]),
    claude("claude-opus-4-6", thinking={"type": "disabled"}),
    *(converse(SONNET), converse("amazon.nova-pro-v1:0", inferenceConfig={"topP": 0.9}), invoke(SONNET)),
    *(raw("claude-opus-4-5@20251101"), gemini("gemini-2.5-pro"), MISTRAL_ON_VERTEX, COHERE),
    ("/ollama/api/chat", {"model": "o1-clone", "messages": HI}),
]
REFUSE_TEMPERATURE = [
    *map(chat, ["o1", "o4-mini-2025-04-16", "ft:o4-mini:acme::x", "gpt-5", "gpt-5-2025-08-07", "gpt-5-nano"]),
    *map(chat, ["gpt-5.1-chat-latest", "gpt-5.5", "gpt-5.10", "gpt-6-astra", "gpt-7.1", "gpt-4o-search-preview"]),
    *map(responses, ["gpt-5-codex", "gpt-5.1-codex-max", "gpt-5.2-pro", "gpt-5.4-pro-2026-03-05", "codex-mini-latest"]),
    *(chat(name, "/router") for name in ["openai/o3", "openai/gpt-5-mini", "anthropic/claude-opus-4.7"]),
    chat("kimi-k2.5", "/moonshot"),
    chat("mistral-large-latest", "/mistral", top_p=0.9),
    chat("databricks-claude-opus-4-8", "/router"),
    chat("gpt-5.1", reasoning_effort="low"),
    chat("openai/gpt-5.2", "/router", reasoning={"enabled": True}),
    chat("anthropic/claude-sonnet-4.5", "/router", reasoning={"max_tokens": 2000}),
    responses("gpt-5.1", reasoning={"effort": "high"}),
    *(deployed("team-o3-mini"), deployed("prod", "gpt-5"), deployed("gpt5-eu", "x")),
    deployed("prod", reasoning_effort="low"),
    *map(claude, ["claude-opus-4-7", "claude-opus-4-7-20260416", "claude-sonnet-5", "claude-mythos-preview"]),
    *(claude("claude-haiku-4-5", top_p=0.9), claude("claude-haiku-4-5", thinking={"type": "adaptive"})),
    converse("global.anthropic.claude-opus-4-7"),
    converse("arn%3Aaws%3Abedrock%3Aus-east-1%3A1%3Ainference-profile%2Fus.anthropic.claude-opus-4-8"),
    converse(SONNET, inferenceConfig={"topP": 0.9}),
    converse(SONNET, additionalModelRequestFields={"top_p": 0.9}),
    converse(SONNET, additionalModelRequestFields={"reasoning_config": {"type": "enabled"}}),
    converse("us.openai.gpt-5.4"),
    *(invoke("anthropic.claude-opus-4-7"), invoke(SONNET, top_p=0.9), invoke(SONNET, "2026-10-21")),
    *(raw("claude-opus-4-7@default"), raw("claude-opus-4-7%40default"), gemini("gemini-3.7-flash")),
]


@pytest.fixture
def arriving(retape, upstream):
    """Sends requests under a pin. Returns what reached the upstream, and the summary."""

    def send(pin, requests):
        service = upstream(lambda h: h.reply({}, 418))
        retape.write("retape.yaml", f"pin: {pin}")
        with retape.serve("--mode", "live", *(f"-u{name}={service.url}" for name in NAMES)) as server:
            assert {server.send(path, json=body).status for path, body in requests} == {418}
        return service.received, server.stderr

    return send


def test_a_temperature_goes_only_to_models_that_take_one(arriving):
    requests = TAKE_TEMPERATURE + REFUSE_TEMPERATURE
    received, _ = arriving("{temperature: 0}", requests)
    pinned = [sent for sent, got in zip(requests, received, strict=True) if b'"temperature":0' in got.body]
    assert pinned == TAKE_TEMPERATURE


def test_a_temperature_beyond_an_apis_range_is_left_out(arriving):
    received, _ = arriving("{temperature: 1.6}", [chat("gpt-4o"), claude("m"), converse("m"), chat("m", "/mistral")])
    assert [b"temperature" in got.body for got in received] == [True, False, False, False]


def test_a_seed_goes_under_the_name_that_the_service_has_for_it(arriving):
    requests = [chat("gpt-5"), COHERE, chat("mistralai/mistral-large", "/router"), chat("m", "/mistral/v1")]
    requests += [MISTRAL_ON_VERTEX, chat("gemini-2.5-pro", "/gemini/v1beta/openai"), chat("anthropic/claude-opus-4.6")]
    received, _ = arriving("{seed: 7}", requests)
    names = [[key for key, value in got.json.items() if value == 7] for got in received]
    assert names == [["seed"]] * 3 + [["random_seed"]] * 2 + [[]] * 2


@pytest.mark.parametrize(
    ("url", "added"),
    [
        ("https://api.mistral.ai/v1", {"random_seed": 7}),
        ("https://generativelanguage.googleapis.com/v1beta/openai", {}),
    ],
)
def test_a_service_is_known_by_its_host_under_any_name(retape, url, added):
    retape.write("retape.yaml", "{pin: {seed: 7}, mocks: [{reply: {json: {sent: '{{request.json}}'}}}]}")
    path, body = chat("m")
    with retape.serve(f"-uopenai={url}") as server:  # it replays, so it connects to nothing
        assert server.send(path, json=body).json["sent"] == body | added


def test_a_pinned_model_goes_in_the_path_where_that_names_it(arriving):
    pin = "{temperature: 0, model: {vertex: claude-opus-4-7@default, azure: eu-gpt-5, bedrock: anthropic.claude-x}}"
    nova = "/bedrock/model/amazon.nova-pro/invoke", {"messages": HI}
    requests = [raw("claude-haiku-4-5"), gemini("gemini-2.5-pro"), deployed("old"), invoke(SONNET), nova]
    received, summary = arriving(pin, requests)
    assert [(got.target.split("/")[-2:], got.json.get("model"), b"temperature" in got.body) for got in received] == [
        (["models", "claude-opus-4-7@default:rawPredict"], None, False),
        (["models", "gemini-2.5-pro:generateContent"], None, True),
        (["chat", "completions"], "eu-gpt-5", False),
        (["anthropic.claude-x", "invoke"], None, True),
        (["amazon.nova-pro", "invoke"], None, True),
    ]
    assert "/deployments/eu-gpt-5/" in received[2].target
    assert "pin.model was left out for gemini-2.5-pro: its API has no claude-opus-4-7@default." in summary


def test_the_summary_names_the_deployment_where_the_request_names_no_model(arriving):
    _, summary = arriving(
        "{temperature: 0}", [("/azure/openai/deployments/prod-o3/chat/completions", {"messages": HI})]
    )
    assert "pin.temperature was left out for prod-o3: the model takes none." in summary


def test_the_summary_says_once_what_was_left_out_and_the_agents_own_value_stays(arriving):
    requests = [chat("gpt-5.5", temperature=1), chat("gpt-5.5"), chat("gpt-4o")]
    received, summary = arriving("{temperature: 0, seed: 7}", requests)
    assert [got.json.get("temperature") for got in received] == [1, None, 0]
    assert summary.count("left out") == 1
    assert "pin.temperature was left out for gpt-5.5: the model takes none while it reasons." in summary


@pytest.mark.parametrize("pin", ["{temperature: 0}", "{model: {cohere: command-b, bedrock: anthropic.claude-x}}"])
def test_a_new_pin_never_gets_the_answers_recorded_without_it(retape, upstream, pin):
    service = upstream(lambda h: h.reply(chat_completion("Hi")))
    with retape.record(service, f"-ubedrock={service.url}", name="cohere") as server:
        assert [server.send(path, json=body).status for path, body in (COHERE, invoke(SONNET))] == [200, 200]
    retape.write("retape.yaml", f"pin: {pin}")
    with retape.serve() as server:
        assert all(server.send(path, json=body).miss for path, body in (COHERE, invoke(SONNET)))


def test_replay_pins_as_for_the_service_that_was_recorded(retape, upstream):
    service = upstream(lambda h: h.reply(chat_completion("Hi")))
    retape.write("retape.yaml", "pin: {seed: 7}")
    agent = python(f"print(get(env['OPENAI_BASE_URL'] + '/chat/completions', {json.dumps(chat('m')[1]).encode()}))")
    recorded = retape.ok("record", f"-uopenai={service.url}", *agent)
    as_mistral = retape.cassette.read_text().replace(service.url, "https://api.mistral.ai/v1")
    retape.cassette.write_text(as_mistral.replace("seed: 7", "random_seed: 7"))
    assert retape.ok("replay", *agent).stdout == recorded.stdout
