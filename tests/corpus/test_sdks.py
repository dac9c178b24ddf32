"""Each provider's own SDK asks what was recorded of that provider, and parses the replay."""

import base64
import json
import re
import struct
from urllib.parse import unquote, urlsplit

import anthropic
import boto3
import ollama
import openai
import pytest
from google import genai

from tests.support import corpus

pytestmark = corpus.needed


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with corpus.replaying(tmp_path_factory.mktemp("corpus")) as server:
        yield server.url


@pytest.fixture(scope="module")
def openai_client(url):
    with openai.OpenAI(base_url=f"{url}/openai", api_key="dummy", max_retries=0) as client:
        yield client


@pytest.fixture(scope="module")
def anthropic_client(url):
    with anthropic.Anthropic(base_url=f"{url}/anthropic", api_key="dummy") as client:
        yield client


@pytest.fixture(scope="module")
def gemini_client(url):
    options = {"base_url": f"{url}/gemini", "api_version": "v1beta"}
    with genai.Client(api_key="dummy", http_options=options) as client:
        yield client


@pytest.fixture(scope="module")
def bedrock_client(url):
    keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy"}
    return boto3.client("bedrock-runtime", "us-east-1", endpoint_url=f"{url}/bedrock", **keys)


def recordings(name, url_part=""):
    found = [recorded for recorded in corpus.read(f"vcr/{name}") if url_part in recorded.url]
    assert found
    return found


def arguments(recorded, *names):
    """The recorded request as an SDK call. Fields that today's SDK may not know go in `extra_body`."""
    request = recorded.request
    return {name: request.pop(name) for name in (*names, "stream") if name in request} | {"extra_body": request}


def as_json(model):
    return model.to_dict(mode="json", warnings=False)


@pytest.mark.parametrize(
    "name",
    [
        "opentelemetry-python-contrib__openai-chat.yaml",
        "llm__openai-chat-agent-loop.yaml",
        "dd-apm-test-agent__python-tags.yaml",
    ],
)
def test_openai_parses_chat_completions(openai_client, name):
    for recorded in recordings(name):
        completion = openai_client.chat.completions.create(**arguments(recorded, "model", "messages"))
        assert as_json(completion) == recorded.answer


def test_openai_parses_a_chat_stream(openai_client):
    [recorded] = recordings("opentelemetry-python-contrib__openai-chat-stream-tools.yaml")
    stream = openai_client.chat.completions.create(**arguments(recorded, "model", "messages"))
    assert [as_json(chunk) for chunk in stream] == recorded.events


@pytest.mark.parametrize(
    "name",
    [
        "llm__openai-responses.yaml",
        "llm__openai-responses-agent-loop.yaml",
        "openinference__openai-brotli.yaml",
    ],
)
def test_openai_parses_responses(openai_client, name):
    for recorded in recordings(name, "api.openai.com"):
        response = openai_client.responses.create(**arguments(recorded, "model", "input"))
        assert [as_json(item) for item in response.output] == recorded.answer["output"]


@pytest.mark.parametrize(
    "name", ["llm__openai-responses-stream.yaml", "pydantic-ai__openai-responses-long-stream.yaml"]
)
def test_openai_parses_responses_streams(openai_client, name):
    [recorded] = recordings(name)
    stream = openai_client.responses.create(**arguments(recorded, "model", "input"))
    assert [(event.type, getattr(event, "delta", None)) for event in stream] == [
        (event["type"], event.get("delta")) for event in recorded.events
    ]


def test_openai_polls_a_background_response_to_its_end(openai_client):
    first, *polls = recordings("pydantic-ai__openai-background-polling.yaml")
    started = openai_client.responses.create(**arguments(first, "model", "input"))
    statuses = [openai_client.responses.retrieve(started.id, stream=False).status for _ in polls]
    assert statuses == [poll.answer["status"] for poll in polls]
    assert statuses[-1] == "completed"


def test_openai_parses_embeddings(openai_client):
    [recorded] = recordings("opentelemetry-python-contrib__openai-embeddings.yaml")
    embeddings = openai_client.embeddings.create(**recorded.request)
    assert embeddings.data[0].embedding == recorded.answer["data"][0]["embedding"]


def test_openai_raises_a_recorded_error(openai_client):
    [recorded] = recordings("openinference__openai-401.yaml")
    with pytest.raises(openai.AuthenticationError) as error:
        openai_client.chat.completions.create(**arguments(recorded, "model", "messages"))
    assert error.value.body == recorded.answer["error"]


def test_openai_raises_an_error_inside_a_compatible_services_stream(openai_client, url):
    [recorded] = recordings("pydantic-ai__openrouter-stream-error.yaml")
    client = openai_client.with_options(base_url=f"{url}/https/openrouter.ai/api/v1")
    with pytest.raises(openai.APIError, match=re.escape(recorded.events[-1]["error"]["message"])):
        list(client.chat.completions.create(**arguments(recorded, "model", "messages")))


def test_anthropic_parses_messages(anthropic_client):
    for recorded in recordings("pydantic-ai__gemini-anthropic-agent-loop.yaml", "api.anthropic.com"):
        message = anthropic_client.messages.create(
            **arguments(recorded, "model", "messages", "max_tokens"), extra_query={"beta": "true"}
        )
        assert as_json(message) == recorded.answer


def test_anthropic_retries_past_a_recorded_503(anthropic_client):
    first, failed, retried = recordings("mirascope__anthropic-503-retry.yaml")
    assert failed.status == 503
    for recorded in (first, retried):
        message = anthropic_client.messages.create(**arguments(recorded, "model", "messages", "max_tokens"))
        assert as_json(message) == recorded.answer


@pytest.mark.parametrize("kind", ["tool", "thinking", "web-search"])
def test_anthropic_parses_streams(anthropic_client, kind):
    [recorded] = recordings(f"llm-anthropic__anthropic-stream-{kind}.yaml")
    stream = anthropic_client.messages.create(**arguments(recorded, "model", "messages", "max_tokens"))
    assert [as_json(event) for event in stream] == [e for e in recorded.events if e["type"] != "ping"]


def gemini_arguments(recorded):
    request = recorded.request
    return {
        "model": re.search(r"/models/([^:]+)", recorded.url)[1],
        "contents": request.pop("contents"),
        "config": {"http_options": {"extra_body": request}},
    }


def gemini_parts(response):
    parts = response.candidates[0].content.parts
    return [(part.text, part.function_call and part.function_call.name) for part in parts]


def recorded_gemini_parts(answer):
    parts = answer["candidates"][0]["content"]["parts"]
    return [(part.get("text"), part.get("functionCall", {}).get("name")) for part in parts]


def test_gemini_parses_content(gemini_client):
    for recorded in recordings("pydantic-ai__gemini-anthropic-agent-loop.yaml", "googleapis.com"):
        response = gemini_client.models.generate_content(**gemini_arguments(recorded))
        assert gemini_parts(response) == recorded_gemini_parts(recorded.answer)


def test_gemini_parses_streams(gemini_client):
    for recorded in recordings("pydantic-ai__gemini-sse-tool.yaml"):
        stream = gemini_client.models.generate_content_stream(**gemini_arguments(recorded))
        assert list(map(gemini_parts, stream)) == list(map(recorded_gemini_parts, recorded.events))


def model_id(recorded):
    return unquote(urlsplit(recorded.url).path.split("/")[2])


def frames(body):
    while body:
        total, headers = struct.unpack_from(">II", body)
        yield json.loads(body[12 + headers : total - 4])
        body = body[total:]


def test_boto3_parses_a_conversation(bedrock_client):
    _, recorded = recordings("langchain-aws__bedrock-agent-loop-stream.yaml.gz")
    answer = bedrock_client.converse(modelId=model_id(recorded), **recorded.request)
    assert answer["output"] == recorded.answer["output"]


@pytest.mark.parametrize(
    "name", ["pydantic-ai__bedrock-converse-stream.yaml", "langchain-aws__bedrock-agent-loop-stream.yaml.gz"]
)
def test_boto3_parses_conversation_streams(bedrock_client, name):
    [recorded] = recordings(name, "converse-stream")
    stream = bedrock_client.converse_stream(modelId=model_id(recorded), **recorded.request)["stream"]
    deltas = [event.get("contentBlockDelta", {}).get("delta") for event in stream]
    assert deltas == [frame.get("delta") for frame in frames(recorded.body)]


def test_boto3_parses_an_invocation_stream(bedrock_client):
    [recorded] = recordings("opentelemetry-python-contrib__bedrock-invoke-stream.yaml")
    answer = bedrock_client.invoke_model_with_response_stream(modelId=model_id(recorded), body=recorded.sent)
    chunks = [event["chunk"]["bytes"] for event in answer["body"]]
    assert chunks == [base64.b64decode(frame["bytes"]) for frame in frames(recorded.body)]


def test_ollama_parses_a_stream(url):
    [recorded] = recordings("openinference__ollama-ndjson.yaml")
    parts = list(ollama.Client(f"{url}/ollama").chat(**recorded.request))
    lines = [json.loads(line) for line in recorded.body.splitlines()]
    assert [part.message.content for part in parts] == [line["message"]["content"] for line in lines]
    assert parts[-1].done
