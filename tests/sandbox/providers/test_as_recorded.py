"""With no variable set, each client asks in replay as it did when it was recorded."""

import pytest

from tests.support.cli import python
from tests.support.provider_clients import asking, variables

SWITCH = "GOOGLE_GENAI_USE_VERTEXAI"
GEMINI_PATH = "/v1beta1/projects/shop/locations/us-central1/publishers/google/models/g:generateContent"
CLAUDE_PATH = "/v1/projects/lab/locations/us-east5/publishers/anthropic/models/c:rawPredict"
GEMINI, CLAUDE = (f"add('VERTEX_BASE_URL', '{path}')" for path in (GEMINI_PATH, CLAUDE_PATH))
GEMINI_API = "add('GEMINI_BASE_URL', '/v1beta/models/g:generateContent')"
THROUGH_GEMINIS_VARIABLE = f"add('GOOGLE_GEMINI_BASE_URL', '{GEMINI_PATH}')"


@pytest.mark.parametrize("calls", [[GEMINI, CLAUDE], [CLAUDE, GEMINI], [*[GEMINI] * 25, CLAUDE]])
def test_gemini_and_claude_on_vertex_each_get_their_own_place(retape, model, calls):
    retape.ok("record", "-u", f"vertex={model.url}", *asking(*calls))

    given = variables(retape, "replay")

    assert (given["GOOGLE_CLOUD_PROJECT"], given["GOOGLE_CLOUD_LOCATION"]) == ("shop", "us-central1")
    assert (given["ANTHROPIC_VERTEX_PROJECT_ID"], given["CLOUD_ML_REGION"]) == ("lab", "us-east5")
    assert given[SWITCH] == "true"


@pytest.mark.parametrize(
    ("call", "had", "expected"),
    [(GEMINI, "", None), (GEMINI, "false", None), (GEMINI, "True", "true"), (THROUGH_GEMINIS_VARIABLE, "1", "true")],
)
def test_an_agent_on_both_of_googles_apis_has_the_switch_as_it_was(retape, model, call, had, expected):
    urls = ["-u", f"vertex={model.url}", "-u", f"gemini={model.url}"]
    retape.ok("record", *urls, *asking(GEMINI_API, call), env={SWITCH: had} if had else {})

    assert variables(retape, "replay").get(SWITCH) == expected


@pytest.mark.parametrize("variable", ["AZURE_OPENAI_ENDPOINT", "AZURE_API_BASE"])  # litellm passes on the second
def test_azures_whole_target_uri_works_as_the_endpoint(retape, model, variable):
    agent = python(
        "import os, openai\n"
        f"client = openai.AzureOpenAI(azure_endpoint=os.environ['{variable}'])\n"
        "answer = client.chat.completions.create(model='m', messages=[{'role': 'user', 'content': 'hi'}])\n"
        "print(answer.choices[0].message.content)"
    )
    target = f"{model.url}/openai/deployments/chat/chat/completions?api-version=2025-01-01-preview"
    env = {variable: target, "AZURE_OPENAI_API_KEY": "k", "OPENAI_API_VERSION": "2024-10-21"}
    retape.ok("record", *agent, env=env)

    assert retape.ok("replay", "--trace", "trace.json", *agent).stdout == "hello\n"
    assert retape.trace()["steps"][0]["llm"]["text"] == "hello"
