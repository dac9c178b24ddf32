"""Run pages of real traffic, in each dialect and over MCP."""

from playwright.sync_api import expect

from retape.viewer import pages
from tests.support import corpus
from tests.support.viewer import shown

pytestmark = corpus.needed
# A file, one of its steps, and each label of that step with words from the file that its text must have.
CASES = [
    (
        "llm__openai-chat-agent-loop.yaml",
        1,
        {"lookup_population returned": "123124", "calls can_have_dragons": "123124"},
    ),
    ("llm__openai-responses-stream.yaml", 0, {"user": "Reply with exactly", "model": "pong"}),
    (
        "llm__openai-responses-agent-loop.yaml",
        1,
        {"db_lookup returned": "the value 7", "thinking": "does not show", "calls db_lookup": '{"key":"7"}'},
    ),
    (
        "llm-anthropic__anthropic-stream-thinking.yaml",
        0,
        {"user": "pet pelican", "thinking": "The user wants two names", "model": "**Pouch**"},
    ),
    (
        "llm-anthropic__anthropic-stream-web-search.yaml",
        0,
        {"user": "weather", "the provider runs web_search": "query", "web_search returned": "url", "model": "Based on"},
    ),
    ("llm-gemini__gemini-json-array-stream.yaml", 1, {"multiply returned": "15", "model": "5 times 3 is 15."}),
    ("pydantic-ai__gemini-sse-tool.yaml", 1, {"get_country returned": "Mexico", "model": "The capital of Mexico"}),
    ("pydantic-ai__bedrock-converse-stream.yaml", 0, {"user": "Hi", "thinking": "The user just", "model": "Hello!"}),
    ("opentelemetry-python-contrib__bedrock-invoke-stream.yaml", 0, {"user": "a test", "received": "outputText"}),
    ("openinference__ollama-ndjson.yaml", 0, {"user": "Count from", "thinking": "process", "model": "1\n2\n3\n4\n5"}),
    (
        "pydantic-ai__openrouter-stream-error.yaml",
        0,
        {"user": "Hello there", "thinking": "We need to respond", "stream error": "Token limit reached"},
    ),
    ("pydantic-ai__openrouter-429-retries.yaml", 2, {"user": "Tell me a joke.", "received": "429"}),
    (
        "pydantic-ai__mcp-streamable-http.yaml",
        6,
        {"calls ask_question": "pydantic/pydantic-ai", "returned": "Pydantic AI is", "with": "structuredContent"},
    ),
]


def test_real_traffic_shows_what_its_files_hold(retape, page):
    for name, number, expected in CASES:
        cassette = retape.folder / name
        retape.ok("import", corpus.FOLDER / "vcr" / name, "-c", cassette)
        (file := cassette.with_suffix(".html")).write_bytes(pages.of(str(cassette)))
        page.goto(f"{file.as_uri()}#step-{number}")
        parts = shown(page, number)
        assert [label for label, _ in parts] == list(expected), name
        assert [(label, text) for label, text in parts if expected[label] not in text] == [], name
        expect(page.locator(".chosen")).to_be_in_viewport()
