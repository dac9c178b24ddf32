import sys
from subprocess import run

import pytest

from tests.support.cli import python
from tests.support.provider_clients import asking, variables

MODULE_CLIENT = python(
    "import openai\n"
    "answer = openai.chat.completions.create(model='m', messages=[{'role': 'user', 'content': 'hi'}])\n"
    "print(answer.choices[0].message.content)"
)
GROQ = asking("add('GROQ_API_BASE', '/chat/completions')")
OPENAI = asking("add('OPENAI_BASE_URL', '/chat/completions')")


def azure(model):
    return {"AZURE_OPENAI_ENDPOINT": model.url, "AZURE_OPENAI_API_KEY": "k", "OPENAI_API_VERSION": "2025-04-01-preview"}


def keys(given):
    return {name for name in given if name.endswith(("_API_KEY", "_ACCESS_KEY"))}


def test_the_openai_module_picks_azure_in_replay_as_it_did_when_recording(retape, model):
    retape.ok("record", *MODULE_CLIENT, env=azure(model))

    assert [retape.ok("replay", *MODULE_CLIENT, env=env).stdout for env in (azure(model), {})] == ["hello\n"] * 2
    assert [got.target for got in model.received] == [
        "/openai/deployments/m/chat/completions?api-version=2025-04-01-preview"
    ]
    assert "OPENAI_API_KEY" not in variables(retape, "replay")


def test_a_key_for_openai_in_ci_does_not_take_an_azure_recording_away(retape, model):
    retape.ok("record", *MODULE_CLIENT, env=azure(model))

    assert retape.ok("replay", *MODULE_CLIENT, env={"OPENAI_API_KEY": "for-another-job"}).stdout == "hello\n"


def test_an_azure_user_with_only_mocks_is_given_no_key_for_openai(retape, model):
    retape.write("retape.yaml", "mocks: [{when: {kind: llm}, reply: {text: mocked}}]")

    assert retape.ok("replay", *MODULE_CLIENT, env=azure(model)).stdout == "mocked\n"


def test_an_openai_user_is_given_nothing_of_azures(retape, model):
    env = {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "k"}
    retape.ok("record", *MODULE_CLIENT, env=env)

    assert retape.ok("replay", *MODULE_CLIENT).stdout == "hello\n"
    for given in (variables(retape, "replay"), variables(retape, "record", env=env)):
        assert not [name for name in given if name.startswith("AZURE") or name == "OPENAI_API_TYPE"]


def test_litellms_key_for_azure_does_not_turn_the_openai_module_to_azure(retape, model):
    env = {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "k", "AZURE_API_KEY": "k"}

    assert retape.ok("record", *MODULE_CLIENT, env=env).stdout == "hello\n"
    assert retape.ok("replay", *MODULE_CLIENT).stdout == "hello\n"


@pytest.mark.parametrize(
    ("agent", "had"),
    [
        (GROQ, {"GROQ_API_KEY"}),
        (GROQ, {"GROQ_API_KEY", "OPENAI_API_KEY"}),
        (OPENAI, {"OPENAI_API_KEY", "COHERE_API_KEY", "GOOGLE_API_KEY"}),
    ],
)
def test_an_agent_finds_the_same_keys_in_replay_as_when_recording(retape, model, agent, had):
    urls = ["-u", f"groq={model.url}", "-u", f"openai={model.url}"]
    retape.ok("record", *urls, *agent, env=dict.fromkeys(had, "the-secret-0123456789"))

    assert keys(variables(retape, "replay")) == had
    assert not retape.files_holding("the-secret")
    assert "\nformat: 1\n" in retape.cassette.read_text()
    retape.ok("check", retape.cassette)


def test_a_cassette_of_openai_alone_gains_no_note_and_no_new_dummy(retape, model):
    retape.ok("record", "-u", f"openai={model.url}", *OPENAI, env={"OPENAI_API_KEY": "k"})

    assert "keys=" not in retape.cassette.read_text()
    usual = {"OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "AWS_SECRET_ACCESS_KEY"}
    assert keys(variables(retape, "replay")) == usual


def test_a_dummy_that_an_agent_had_while_adding_to_a_cassette_is_given_again(retape, model):
    retape.ok("record", "-u", f"openai={model.url}", *OPENAI)
    retape.ok("replay", "--mode", "groq=auto", "-u", f"groq={model.url}", *GROQ, env={"GROQ_API_KEY": "k"})

    assert {"GROQ_API_KEY", "ANTHROPIC_API_KEY"} <= keys(variables(retape, "replay"))


def test_a_mock_for_a_provider_brings_its_key_and_no_rivals(retape):
    retape.write("retape.yaml", "mocks: [{when: {upstream: azure}, reply: {text: mocked}}]")

    assert retape.ok("replay", *MODULE_CLIENT).stdout == "mocked\n"
    assert "GROQ_API_KEY" not in variables(retape, "replay")


def test_a_client_built_on_import_has_the_keys_of_the_providers_in_the_tests_cassettes(retape, model):
    retape.write(
        "test_agent.py",
        "import os, openai, pytest\n"
        "client = openai.AzureOpenAI()\n"
        "assert 'GROQ_API_KEY' not in os.environ\n"
        "@pytest.mark.retape\n"
        "def test_it():\n"
        "    client.chat.completions.create(model='m', messages=[{'role': 'user', 'content': 'hi'}])\n",
    )

    for arguments, env in ((["--retape-mode", "record"], azure(model)), ([], {})):
        command = [sys.executable, "-m", "pytest", *arguments]
        result = run(command, cwd=retape.folder, env=retape.env | env, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout

    assert len(model.received) == 1
