"""Each client runs alone, is recorded, replays with no variable set, and meets a rate limit and a mock."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.support.aws import KEYS
from tests.support.servers import chat_completion

pytestmark = [pytest.mark.compat, pytest.mark.timeout(600)]
PYTHON = Path(os.environ.get("RETAPE_VENVS", ".venv"), "providers", "bin", "python").absolute()
QUIET = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LANGSMITH_TRACING": "false", "NO_GCE_CHECK": "true"}
QUIET["LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS"] = "True"
KEY = "a-real-key-0123456789"
AZURE = {"AZURE_OPENAI_ENDPOINT": "{}", "AZURE_OPENAI_API_KEY": KEY, "OPENAI_API_VERSION": "2025-04-01-preview"}
BEDROCK = KEYS | {"AWS_REGION": "us-east-1"}
LIMITED = "RateLimitError 429"


def provider(name, **variables):
    return variables | {f"{name}_API_KEY": KEY}


# By library: each client's variables, and what it raises at a rate limit.
SDKS = {
    "azure": (AZURE, LIMITED),
    "vertex-gemini": (
        {"GOOGLE_VERTEX_BASE_URL": "{}", "GOOGLE_CLOUD_PROJECT": "shop", "GOOGLE_CLOUD_LOCATION": "global"},
        "ClientError 429",
    ),
    "vertex-claude": (
        {"ANTHROPIC_VERTEX_BASE_URL": "{}/v1", "ANTHROPIC_VERTEX_PROJECT_ID": "shop", "CLOUD_ML_REGION": "us-east5"},
        LIMITED,
    ),
    "bedrock": (BEDROCK | {"ANTHROPIC_BEDROCK_BASE_URL": "{}"}, LIMITED),
    "groq": (provider("GROQ", GROQ_BASE_URL="{}"), LIMITED),
    "together": (provider("TOGETHER", TOGETHER_BASE_URL="{}"), LIMITED),
    "fireworks": (provider("FIREWORKS", FIREWORKS_BASE_URL="{}/inference"), LIMITED),
    "mistral": (provider("MISTRAL", MISTRAL_BASE_URL="{}"), "SDKError 429"),
    "openrouter": (provider("OPENROUTER", OPENROUTER_API_BASE="{}/api/v1"), "TooManyRequestsResponseError 429"),
    "deepseek": (provider("DEEPSEEK", DEEPSEEK_API_BASE="{}"), LIMITED),
    "xai": (provider("XAI", XAI_API_BASE="{}/v1"), LIMITED),
    "cohere": (provider("CO", CO_API_URL="{}"), "TooManyRequestsError 429"),
}
VERTEX = {"VERTEXAI_API_BASE": "{}", "VERTEXAI_PROJECT": "shop", "VERTEXAI_LOCATION": "us-east5"}
LITELLM = {
    "azure/m": (provider("AZURE", AZURE_API_BASE="{}", AZURE_API_VERSION="2024-06-01"), LIMITED),
    "vertex_ai/gemini-2.5-pro": (VERTEX, LIMITED),
    "vertex_ai/claude-sonnet-4-5": (VERTEX, LIMITED),
    "bedrock/invoke/anthropic.claude-sonnet-4-5": (BEDROCK | {"AWS_BEDROCK_RUNTIME_ENDPOINT": "{}"}, LIMITED),
    "groq/m": (provider("GROQ", GROQ_API_BASE="{}/openai/v1"), LIMITED),
    "together_ai/m": (provider("TOGETHERAI", TOGETHER_AI_API_BASE="{}/v1"), LIMITED),
    "fireworks_ai/m": (provider("FIREWORKS_AI", FIREWORKS_API_BASE="{}/inference/v1"), LIMITED),
    "mistral/m": (provider("MISTRAL", MISTRAL_AZURE_API_BASE="{}"), LIMITED),
    "openrouter/m": (provider("OPENROUTER", OPENROUTER_API_BASE="{}/api/v1"), LIMITED),
    "deepseek/m": (provider("DEEPSEEK", DEEPSEEK_API_BASE="{}/v1"), LIMITED),
    "xai/m": (provider("XAI", XAI_API_BASE="{}/v1"), LIMITED),
    "cohere_chat/m": (provider("COHERE", COHERE_API_BASE="{}/v2/chat"), LIMITED),
    "gemini/gemini-2.5-pro": (provider("GEMINI", GEMINI_API_BASE="{}/v1alpha"), LIMITED),
    "anthropic/claude-sonnet-4-5": (provider("ANTHROPIC", ANTHROPIC_API_BASE="{}/team/v1/messages"), LIMITED),
}
LANGCHAIN = {
    "openai.AzureChatOpenAI": (AZURE, " 429"),
    "groq.ChatGroq": (provider("GROQ", GROQ_API_BASE="{}"), " 429"),
    "together.ChatTogether": (provider("TOGETHER", TOGETHER_API_BASE="{}/v1/"), " 429"),
    "fireworks.ChatFireworks": (provider("FIREWORKS", FIREWORKS_API_BASE="{}/inference"), " 429"),
    "mistralai.ChatMistralAI": (provider("MISTRAL", MISTRAL_BASE_URL="{}/v1"), "Error"),
    "openrouter.ChatOpenRouter": (provider("OPENROUTER", OPENROUTER_API_BASE="{}/api/v1"), " 429"),
    "deepseek.ChatDeepSeek": (provider("DEEPSEEK", DEEPSEEK_API_BASE="{}/v1"), " 429"),
    "xai.ChatXAI": (provider("XAI", XAI_API_BASE="{}/v1"), " 429"),
}
PYDANTIC_AI = {
    "azure:m": (AZURE | {"AZURE_OPENAI_ENDPOINT": "{}/openai/v1/", "OPENAI_API_VERSION": ""}, " 429"),
    "groq:m": (provider("GROQ", GROQ_BASE_URL="{}"), " 429"),
    "cohere:m": (provider("CO", CO_BASE_URL="{}"), " 429"),
    "ollama:m": ({"OLLAMA_HOST": "{}", "OLLAMA_BASE_URL": "{}/v1"}, " 429"),
}
CASES = {f"sdk-{name}": ("sdk", {name: client}) for name, client in SDKS.items()}
CASES |= {name: (name, each) for name, each in (("litellm", LITELLM), ("langchain", LANGCHAIN))}
CASES["pydantic_ai"] = ("pydantic_ai", PYDANTIC_AI)


def answer(handler):
    path = handler.got.target
    if "generateContent" in path:
        said = {"content": {"role": "model", "parts": [{"text": "hello"}]}, "finishReason": "STOP"}
        usage = {"promptTokenCount": 5, "candidatesTokenCount": 3, "totalTokenCount": 8}
        return handler.reply({"candidates": [said], "usageMetadata": usage})
    content = [{"type": "text", "text": "hello"}]
    if path.endswith(("rawPredict", "/invoke", "/messages")):
        head = {"id": "m1", "type": "message", "role": "assistant", "model": "m", "stop_reason": "end_turn"}
        return handler.reply(head | {"content": content, "usage": {"input_tokens": 5, "output_tokens": 3}})
    if path.endswith("/v2/chat"):
        tokens = {"input_tokens": 5, "output_tokens": 3}
        message, usage = {"role": "assistant", "content": content}, {"tokens": tokens, "billed_units": tokens}
        return handler.reply({"id": "c1", "finish_reason": "COMPLETE", "message": message, "usage": usage})
    return handler.reply(chat_completion("hello") | {"system_fingerprint": "fp"})


@pytest.fixture
def google_login(retape, upstream):
    google = upstream(lambda handler: handler.reply({"access_token": "a-real-token-0123456789", "expires_in": 3600}))
    login = {"type": "external_account_authorized_user", "token_url": google.url, "refresh_token": "r"}
    return str(retape.write("login.json", json.dumps(login | {"client_id": "c", "client_secret": "s"})))


@pytest.mark.parametrize("case", CASES)
def test_a_client_works_as_it_does_without_retape(retape, upstream, google_login, case):
    library, clients = CASES[case]
    server, hello = upstream(answer), dict.fromkeys(clients, "hello")
    env = {name: value.format(server.url) for each, _ in clients.values() for name, value in each.items() if value}
    env["GOOGLE_APPLICATION_CREDENTIALS"] = google_login
    retape.env |= QUIET
    agent = [PYTHON, Path(__file__).with_name("clients.py"), library, *clients]

    def outcomes(*arguments, env=None):
        result = retape.ok(*arguments, "--", *agent, env=env)
        print(result.stderr)
        return json.loads(result.stdout.splitlines()[-1])

    alone = subprocess.run(agent, env=retape.env | env, capture_output=True, text=True, check=True)
    assert json.loads(alone.stdout.splitlines()[-1]) == hello, alone.stderr
    expected = [got.target for got in server.received]

    assert outcomes("record", env=env) == hello
    assert outcomes("replay", "--trace", "trace.json") == hello
    assert [got.target for got in server.received] == expected * 2
    steps = [step for step in retape.trace()["steps"] if step["source"] == "replayed"]
    assert [step["llm"]["output_tokens"] for step in steps] == [3] * len(clients)
    assert not retape.files_holding("a-real-")

    retape.write("limit.yaml", "rules: [{fault: rate_limit, retry_after: 0.01, attempts: 99}]")
    raised = outcomes("replay", "--faults", "limit.yaml")
    assert {name: error for name, error in raised.items() if not error.endswith(clients[name][1])} == {}

    retape.write("retape.yaml", "mocks: [{when: {kind: llm}, reply: {text: mocked}}]")
    assert outcomes("replay") == dict.fromkeys(clients, "mocked")


def test_google_genai_is_recorded_when_only_variables_tell_it_to_use_vertex(retape, upstream, google_login):
    server = upstream(answer)
    env = {"GOOGLE_GENAI_USE_VERTEXAI": "true", "GOOGLE_CLOUD_PROJECT": "shop", "GOOGLE_CLOUD_LOCATION": "asia-east1"}
    env["GOOGLE_APPLICATION_CREDENTIALS"] = google_login
    agent = ["--", PYTHON, Path(__file__).with_name("clients.py"), "sdk", "gemini"]

    results = [retape.ok("record", "-u", f"vertex={server.url}", *agent, env=env), retape.ok("replay", *agent)]

    assert [json.loads(each.stdout) for each in results] == [{"gemini": "hello"}] * 2
    assert [got.target for got in server.received] == [
        "/v1beta1/projects/shop/locations/asia-east1/publishers/google/models/gemini-2.5-pro:generateContent"
    ]
