import subprocess
from base64 import b64encode

import pytest

from retape.protocols.addresses import Upstreams
from retape.protocols.providers import PROVIDERS, reference
from tests import ROOT
from tests.support.cli import python
from tests.support.provider_clients import asking, variables
from tests.support.servers import chat_completion

CHAT = "/chat/completions"
GEMINI = "/models/m:generateContent"
VERTEX = "/projects/p/locations/europe-west4/publishers/google" + GEMINI

# What the user set, and how the client goes on from there.
CLIENTS = [
    ({"OLLAMA_HOST": "{}", "OLLAMA_BASE_URL": "{}/v1"}, f"add('OLLAMA_BASE_URL', '{CHAT}')"),
    ({"OLLAMA_HOST": "{}", "OLLAMA_BASE_URL": "{}/v1"}, "add('OLLAMA_HOST', '/api/chat')"),
    ({"OLLAMA_HOST": "{}/gpu/", "OLLAMA_API_BASE": "{}/cpu/api/chat"}, "ensure('OLLAMA_API_BASE', '/api/chat')"),
    ({"GEMINI_API_BASE": "{}/v1alpha"}, f"add('GEMINI_API_BASE', '{GEMINI}')"),
    ({"GEMINI_API_BASE": "{}/team"}, f"add('GEMINI_API_BASE', '{GEMINI}')"),
    ({"GOOGLE_GEMINI_BASE_URL": "{}/a", "GEMINI_API_BASE": "{}/b/v1"}, f"add('GEMINI_API_BASE', '{GEMINI}')"),
    ({"ANTHROPIC_API_BASE": "{}/v1/messages"}, "ensure('ANTHROPIC_API_BASE', '/v1/messages')"),
    ({"ANTHROPIC_API_BASE": "{}/team/v1/messages/"}, "ensure('ANTHROPIC_API_BASE', '/v1/messages')"),
    ({"ANTHROPIC_BASE_URL": "{}/team"}, "add('ANTHROPIC_BASE_URL', '/messages')"),
    ({"OPENAI_BASE_URL": "{}/team"}, f"add('OPENAI_BASE_URL', '/v1{CHAT}')"),
    ({"OPENAI_BASE_URL": "{}/a/v1", "OPENAI_API_BASE": "{}/b/v1"}, f"add('OPENAI_API_BASE', '{CHAT}')"),
    ({"GROQ_BASE_URL": "{}"}, f"add('GROQ_BASE_URL', '/openai/v1{CHAT}')"),
    ({"GROQ_API_BASE": "{}"}, f"add('GROQ_API_BASE', '/openai/v1{CHAT}')"),
    ({"GROQ_API_BASE": "{}/openai/v1"}, f"add('GROQ_API_BASE', '{CHAT}')"),
    ({"GROQ_API_BASE": "{}/v1/account/groq"}, f"add('GROQ_API_BASE', '{CHAT}')"),
    ({"FIREWORKS_API_BASE": "{}/inference"}, f"add('FIREWORKS_API_BASE', '/v1{CHAT}')"),
    ({"FIREWORKS_API_BASE": "{}/inference/v1"}, f"add('FIREWORKS_API_BASE', '{CHAT}')"),
    ({"TOGETHER_BASE_URL": "{}/v1"}, f"add('TOGETHER_BASE_URL', '{CHAT}')"),
    ({"MISTRAL_BASE_URL": "{}/v1"}, f"add('MISTRAL_BASE_URL', '{CHAT}')"),
    ({"MISTRAL_API_BASE": "{}"}, f"ensure('MISTRAL_API_BASE', '/v1') + '{CHAT}'"),
    ({"OPENROUTER_API_BASE": "{}/v1"}, f"add('OPENROUTER_API_BASE', '{CHAT}')"),
    ({"DEEPSEEK_API_BASE": "{}"}, f"add('DEEPSEEK_API_BASE', '{CHAT}')"),
    ({"DEEPSEEK_API_BASE": "{}/v1"}, f"add('DEEPSEEK_API_BASE', '{CHAT}')"),
    ({"XAI_API_BASE": "{}/v1" + CHAT}, f"ensure('XAI_API_BASE', '{CHAT}')"),
    ({"COHERE_API_BASE": "{}/v2/chat"}, "env['COHERE_API_BASE']"),
    ({"COHERE_API_BASE": "{}/team"}, "env['COHERE_API_BASE']"),
    ({"CO_API_URL": "{}"}, "add('CO_API_URL', '/v2/chat')"),
    ({"AZURE_OPENAI_ENDPOINT": "{}/"}, f"add('AZURE_OPENAI_ENDPOINT', '/openai/deployments/m{CHAT}?api-version=1')"),
    ({"AZURE_OPENAI_ENDPOINT": "{}/openai/v1/"}, f"add('AZURE_OPENAI_ENDPOINT', '{CHAT}')"),
    ({"AZURE_OPENAI_ENDPOINT": "{}/openai/v1/"}, f"ensure('AZURE_OPENAI_ENDPOINT', '/openai/v1') + '{CHAT}'"),
    ({"GOOGLE_VERTEX_BASE_URL": "{}"}, f"add('GOOGLE_VERTEX_BASE_URL', '/v1beta1{VERTEX}')"),
    ({"ANTHROPIC_VERTEX_BASE_URL": "{}/team"}, f"add('ANTHROPIC_VERTEX_BASE_URL', '{VERTEX}')"),
    ({"GOOGLE_VERTEX_BASE_URL": "{}/a", "VERTEXAI_API_BASE": "{}"}, f"add('VERTEXAI_API_BASE', '/v1{VERTEX}')"),
]


@pytest.mark.parametrize(("given", "url"), CLIENTS, ids=lambda each: str(each)[:70])
def test_a_request_arrives_where_it_would_have_and_replays_with_no_variable(retape, model, given, url):
    env = {name: value.format(model.url) for name, value in given.items()}
    alone = subprocess.run(asking(url)[1:], env=retape.env | env, capture_output=True, text=True, check=True)

    recorded = retape.ok("record", *asking(url), env=env)
    replayed = [retape.ok("replay", *asking(url), env=each) for each in (env, {})]

    without, through = (got.target for got in model.received)
    assert through == without
    assert {each.stdout for each in (recorded, *replayed)} == {alone.stdout}


def test_two_variables_of_one_provider_keep_their_own_hosts_and_passwords(retape, model, upstream):
    other = upstream(lambda handler: handler.reply(chat_completion("other")))
    env = {"OPENAI_BASE_URL": f"http://me:first-password@{model.host}/v1", "OPENAI_API_BASE": f"{other.url}/v1"}

    retape.ok("record", *asking(f"add('OPENAI_BASE_URL', '{CHAT}')", f"add('OPENAI_API_BASE', '{CHAT}')"), env=env)

    assert model.received[0].headers["authorization"] == "Basic " + b64encode(b"me:first-password").decode()
    assert "authorization" not in other.received[0].headers
    assert not retape.files_holding("first-password")


CONVERSE = "/model/m/converse"
AWS_SDK = f"(env.get('AWS_ENDPOINT_URL_BEDROCK_RUNTIME') or env['AWS_ENDPOINT_URL']) + '{CONVERSE}'"


@pytest.mark.parametrize("path", ["", "/gateway/v1"])
def test_the_endpoint_for_all_of_aws_holds_for_the_clients_that_read_it(retape, model, upstream, path):
    other = upstream(lambda handler: handler.reply(chat_completion("other")))
    env = {"AWS_ENDPOINT_URL": model.url + path, "AWS_BEDROCK_RUNTIME_ENDPOINT": other.url}
    agent = asking(AWS_SDK, "add('ANTHROPIC_BEDROCK_BASE_URL', '/model/m/invoke')")

    recorded = retape.ok("record", *agent, env=env)

    assert [got.target for got in model.received] == [path + CONVERSE]
    assert [got.target for got in other.received] == ["/model/m/invoke"]
    assert [retape.ok("replay", *agent, env=each).stdout for each in (env, {})] == [recorded.stdout] * 2


def test_bedrocks_own_endpoint_comes_before_that_for_all_of_aws(retape, model, upstream):
    emulator = upstream(lambda handler: handler.reply({}))
    env = {"AWS_ENDPOINT_URL": emulator.url, "AWS_ENDPOINT_URL_BEDROCK_RUNTIME": model.url}

    retape.ok("record", *asking(AWS_SDK), env=env)
    retape.ok("record", "-u", f"bedrock={model.url}", *asking(AWS_SDK), env={"AWS_ENDPOINT_URL": emulator.url})

    assert (len(model.received), emulator.received) == (2, [])


@pytest.mark.parametrize(
    ("config", "env"),
    [
        ("[default]\nendpoint_url = {url}", {}),
        ("[default]\nendpoint_url = {other}\n[profile vpc]\r\nendpoint_url = {url}\r\n", {"AWS_PROFILE": "vpc"}),
        (
            "[default]\nendpoint_url = {other}\nservices = s\n[services s]\nbedrock_runtime =\n  endpoint_url = {url}",
            {},
        ),
    ],
)
def test_the_endpoint_in_the_aws_config_holds_for_boto3(retape, upstream, config, env):
    bedrock, other = (upstream(lambda handler: handler.reply({"stopReason": "end_turn"})) for _ in range(2))
    retape.write(".aws/config", config.format(url=bedrock.url, other=other.url))
    env |= {
        "AWS_ACCESS_KEY_ID": "AKIAMADEUP",
        "AWS_SECRET_ACCESS_KEY": "made-up-key",
        "AWS_DEFAULT_REGION": "us-east-1",
    }
    env |= {"HTTPS_PROXY": other.url}  # so that nothing can leave this machine
    agent = python("import boto3; print(boto3.client('bedrock-runtime').converse(modelId='m')['stopReason'])")

    retape.ok("record", *agent, env=env)
    (retape.folder / ".aws/config").unlink()

    assert retape.ok("replay", *agent).stdout == "end_turn\n"
    assert ([got.target for got in bedrock.received], other.received) == ([CONVERSE], [])


def test_an_agent_that_asks_for_fips_reaches_bedrocks_fips_host(retape, upstream):
    proxy = upstream(lambda handler: handler.reply({}, 403))
    env = {"AWS_USE_FIPS_ENDPOINT": "true", "AWS_REGION": "us-west-2", "HTTPS_PROXY": proxy.url}

    retape.run("record", *asking(AWS_SDK), env=env)

    assert [got.target for got in proxy.received] == ["bedrock-runtime-fips.us-west-2.amazonaws.com:443"]


def test_other_services_at_the_endpoint_for_all_of_aws_are_not_taken_for_bedrock(retape, model):
    agent = asking(f"env['RETAPE_URL'] + '/http/{model.host}/queue'", "env['AWS_ENDPOINT_URL'] + '/queue'")

    retape.ok("record", "--trace", "trace.json", *agent, env={"AWS_ENDPOINT_URL": model.url})

    assert [step["upstream"] for step in retape.trace()["steps"]] == [f"http/{model.host}"]


def test_a_pinned_model_goes_to_the_version_that_the_user_set(retape, model):
    retape.write("retape.yaml", "pin: {model: gemini-pinned}")

    retape.ok("record", *asking(f"add('GEMINI_API_BASE', '{GEMINI}')"), env={"GEMINI_API_BASE": f"{model.url}/v1alpha"})

    assert [got.target for got in model.received] == ["/v1alpha/models/gemini-pinned:generateContent"]


def test_a_whole_azure_url_keeps_its_query(retape, model):
    whole = f"/openai/deployments/m{CHAT}?api-version=2025-01-01"

    retape.ok("record", *asking(f"ensure('AZURE_API_BASE', '{CHAT}')"), env={"AZURE_API_BASE": model.url + whole})

    assert [got.target for got in model.received] == [whole]


@pytest.mark.parametrize(
    ("name", "variable", "added", "real"),
    [
        ("groq", "GROQ_BASE_URL", "/openai/v1" + CHAT, "https://api.groq.com/openai/v1" + CHAT),
        ("groq", "GROQ_API_BASE", "/openai/v1" + CHAT, "https://api.groq.com/openai/v1" + CHAT),
        ("groq", "GROQ_API_BASE", CHAT, "https://api.groq.com/openai/v1" + CHAT),
        ("together", "TOGETHER_BASE_URL", CHAT, "https://api.together.ai/v1" + CHAT),
        ("together", "TOGETHER_BASE_URL", "/v1" + CHAT, "https://api.together.ai/v1" + CHAT),
        ("fireworks", "FIREWORKS_API_BASE", "/v1" + CHAT, "https://api.fireworks.ai/inference/v1" + CHAT),
        ("fireworks", "FIREWORKS_BASE_URL", "/v1/accounts", "https://api.fireworks.ai/v1/accounts"),
        ("mistral", "MISTRAL_BASE_URL", CHAT, "https://api.mistral.ai/v1" + CHAT),
        ("openrouter", "OPENROUTER_API_BASE", CHAT, "https://openrouter.ai/api/v1" + CHAT),
        ("deepseek", "DEEPSEEK_API_BASE", CHAT, "https://api.deepseek.com/beta" + CHAT),
        ("xai", "XAI_API_BASE", "/responses", "https://api.x.ai/v1/responses"),
        ("cohere", "COHERE_API_BASE", "", "https://api.cohere.com/v2/chat"),
        ("cohere", "COHERE_API_BASE", "/v2/rerank", "https://api.cohere.com/v2/rerank"),
        (
            "gemini",
            "GOOGLE_GEMINI_BASE_URL",
            "/v1beta1" + VERTEX,
            "https://europe-west4-aiplatform.googleapis.com/v1beta1" + VERTEX,
        ),
        ("vertex", "ANTHROPIC_VERTEX_BASE_URL", VERTEX, "https://europe-west4-aiplatform.googleapis.com/v1" + VERTEX),
        (
            "vertex",
            "GOOGLE_VERTEX_BASE_URL",
            "/v1beta1/projects/p/locations/global/x",
            "https://aiplatform.googleapis.com/v1beta1/projects/p/locations/global/x",
        ),
    ],
)
def test_with_no_variable_set_each_client_reaches_the_public_api(name, variable, added, real):
    assert Upstreams({}).by_name(name, PROVIDERS.all()[name].variables[variable] + added).url == real


@pytest.mark.parametrize("ending", ["", "/openai/v1"])
def test_one_recording_serves_clients_that_disagree_on_the_base_url(retape, model, ending):
    litellm, langchain = f"add('GROQ_API_BASE', '{CHAT}')", f"add('GROQ_API_BASE', '/openai/v1{CHAT}')"
    sdk, written_in = f"add('GROQ_BASE_URL', '/openai/v1{CHAT}')", f"'http://api.groq.com/openai/v1{CHAT}'"
    written_in = written_in.replace("'http://", "env['RETAPE_URL'] + '/https/")

    retape.ok("record", "-u", f"groq={model.url}{ending}", *asking(litellm, langchain, sdk))

    assert [got.target for got in model.received] == ["/openai/v1" + CHAT] * 3
    assert retape.ok("replay", *asking(written_in, f"add('GROQ_BASE_URL', '{CHAT}')")).stdout.count("hello") == 2


def test_litellm_on_vertex_reaches_its_own_run_in_a_suite(retape, model):
    agent = asking(f"add('VERTEXAI_API_BASE', '/v1{VERTEX}')")
    agent[-1] += "assert env['VERTEXAI_API_BASE'].count('/') == 2"
    retape.write("one.yaml", "id: one\ninput: hi\nexpected_answer_contains: hello\n")

    retape.ok("test", "one.yaml", "--mode", "record", *agent, env={"VERTEXAI_API_BASE": model.url})
    retape.ok("test", "one.yaml", *agent)

    assert [got.target for got in model.received] == ["/v1" + VERTEX]


def test_azure_without_an_endpoint_sends_its_key_nowhere(retape):
    result = retape.run("record", *asking(f"add('AZURE_API_BASE', '{CHAT}')"), env={"AZURE_API_KEY": "k"})

    assert result.returncode == 3
    assert "Set AZURE_OPENAI_ENDPOINT to yours" in result.stderr


def test_a_stray_value_stops_no_run_and_is_left_alone(retape):
    given = variables(retape, "record", env={"MISTRAL_API_BASE": "TODO", "XAI_API_BASE": "ftp://x"})

    assert (given["MISTRAL_API_BASE"], given["XAI_API_BASE"]) == ("TODO", "ftp://x")


def test_a_provider_under_hosts_pass_is_left_alone(retape):
    retape.write("retape.yaml", "hosts: {pass: [api.x.ai]}")

    given = variables(retape, "record")

    assert "XAI_API_BASE" not in given and "api.x.ai" not in given["RETAPE_SOCKETS"]
    assert "GROQ_API_BASE" in given


@pytest.mark.parametrize("name", ["azure", "vertex", "groq", "mistral", "together", "cohere", "xai"])
def test_an_own_upstream_with_a_providers_name_is_still_a_tool(retape, upstream, name):
    api = upstream()
    agent = python(f"for path in '/v1/rates', '/embeddings': get(env['{name.upper()}_BASE_URL'] + path, b'{{}}')")
    retape.write("down.yaml", "rules: [{fault: error, when: {kind: tool}}]")

    retape.ok("record", "-u", f"{name}={api.url}/tax", *agent)
    retape.ok("replay", "--trace", "trace.json", *agent)
    retape.ok("replay", "--faults", "down.yaml", "--trace", "down.json", *agent)

    assert [got.target for got in api.received] == ["/tax/v1/rates", "/tax/embeddings"]
    assert [(step["kind"], step["status"]) for step in retape.trace()["steps"]] == [("tool", 200)] * 2
    assert [step["status"] >= 500 for step in retape.trace("down.json")["steps"]] == [True, True]


@pytest.mark.parametrize("name", ["llm", "groq"])
def test_an_own_upstream_keeps_a_providers_variable(retape, model, name):
    retape.write("retape.yaml", f"upstreams: {{{name}: {{env: GROQ_API_BASE}}}}")
    agent = asking(f"add('GROQ_API_BASE', '{CHAT}')")

    retape.ok("record", *agent, env={"GROQ_API_BASE": f"{model.url}/team"})
    (retape.folder / "retape.yaml").unlink()
    retape.ok("replay", "--trace", "trace.json", *agent)

    assert [got.target for got in model.received] == ["/team" + CHAT]
    assert [(step["upstream"], step["path"]) for step in retape.trace()["steps"]] == [(name, CHAT)]


def test_an_own_azure_does_not_get_the_calls_to_azure_openai(retape, model, upstream):
    storage = upstream()
    agent = asking(f"add('AZURE_OPENAI_ENDPOINT', '/openai/v1{CHAT}')", "add('AZURE_BASE_URL', '/blobs')")

    retape.ok("record", "-u", f"azure={storage.url}", *agent, env={"AZURE_OPENAI_ENDPOINT": model.url})

    assert [[got.target for got in each.received] for each in (model, storage)] == [["/openai/v1" + CHAT], ["/blobs"]]


@pytest.mark.parametrize("name", ["llm", "https/api.groq.com"])
def test_a_cassette_that_has_a_providers_host_under_another_name_still_replays(retape, model, name):
    retape.ok("record", "-u", f"llm={model.url}", *asking(f"add('LLM_BASE_URL', '/openai/v1{CHAT}')"))
    stored = retape.cassette.read_text().replace(model.url, "https://api.groq.com").replace("llm", name)
    retape.cassette.write_text(stored)
    usual = "env['RETAPE_URL'] + '/https/api.groq.com'"

    retape.ok("replay", "--trace", "trace.json", *asking(f"env.get('GROQ_BASE_URL', {usual}) + '/openai/v1{CHAT}'"))

    assert [step["upstream"] for step in retape.trace()["steps"]] == [name]


def test_the_table_of_providers_is_current():
    assert reference.table() in (ROOT / "docs" / "providers.md").read_text()
