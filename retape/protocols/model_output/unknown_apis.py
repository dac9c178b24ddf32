"""Tells a request that a model may have answered from an ordinary one, where retape knows no dialect for it."""

import re

from retape.base.json_values import at
from retape.protocols.exchange import Request, Response
from retape.protocols.providers import PROVIDERS
from retape.protocols.readers.reading import Reading, objects

_PROMPTS = {"messages", "message", "contents", "prompt", "input", "inputs", "chat_history", "instances"}
_MODELS = {"model", "model_id", "modelId", "model_name"}
_SETTINGS = {"max_tokens", "max_new_tokens", "maxTokens", "max_output_tokens", "temperature", "tool_choice", "tools"}
# As keys of the answer's own JSON. In a text that it quotes, the quotation marks would be escaped.
_CALLS = re.compile(
    rb'(?<!\\)"(?:(?:tool|function)_?(?:calls?|use)"\s*:\s*\[?\s*\{'
    rb'|type"\s*:\s*"(?:\w+\.)?(?:tool[-_](?:use|call)|function_call)")',
    re.I,
)
_TOKENS = re.compile(rb'(?<!\\)"(?:(?:output|completion|generated|candidates)_?tokens?(?:_?count)?)"\s*:\s*\d', re.I)
_HOSTED_AGENTS = re.compile(r"/(sessions|runs|interactions|chatkit/threads)/")
_ENDING = re.compile(rb'(?<!\\)"(?:finish|stop|done)_?reason"\s*:\s*"', re.I)
# Bedrock's agents, flows and knowledge bases, AgentCore and SageMaker. Their answers may show no calls or tokens.
_AWS_MODELS = re.compile(
    r"^/(agents/[^/]+/agentAliases/.+/text|flows/[^/]+/aliases/[^/]+|retrieveAndGenerate(Stream)?|agenticRetrieveStream"
    r"|harnesses/invoke|(runtimes|endpoints)/.+/(async-)?invocations(-response-stream)?)$"
)


def suspect(request: Request, response: Response) -> Reading | None:
    """An unknown reading if a model may have answered, and otherwise None."""
    provider = PROVIDERS.all().get(request.upstream)
    if provider and (provider.without_model.search(request.path) or request.path.startswith(provider.telemetry_paths)):
        return None
    body, provider = response.body, None if provider and provider.defers else provider
    if request.method == "POST":
        likely = bool(provider or _asks_a_model(request) or _CALLS.search(body) or _TOKENS.search(body))
    else:
        likely = bool(provider and (_HOSTED_AGENTS.search(request.path) or _CALLS.search(body)))
        # A gateway's job, fetched later. Calls alone may be a stored conversation, and tokens alone a bill.
        likely = likely or bool(_TOKENS.search(body) and (_CALLS.search(body) or _ENDING.search(body)))
    return Reading.unknown("it looks like a model call, in a dialect that retape does not know") if likely else None


def tunnel(request: Request) -> Reading | None:
    """An unknown reading if this connection, which retape let through, goes to a provider."""
    origin = request.upstream.replace("/", "://", 1)
    urls = (f"{url}/" for each in PROVIDERS.all().values() for url in (each.url, *each.other_urls))
    if any(url.startswith(f"{origin}/") for url in urls) or any(p.serves(origin) for p in PROVIDERS.all().values()):
        return Reading.unknown("retape could not see into this connection to a model's provider")
    return None


def _asks_a_model(request: Request) -> bool:
    fields = request.fields
    if _AWS_MODELS.search(request.path) or {"foundationModel", "instruction"} <= fields.keys():
        return True
    turns = (turn for key in ("messages", "contents", "input", "chat_history") for turn in objects(fields.get(key)))
    if any(str(turn.get("role")).lower() in ("user", "system") for turn in turns):
        return True
    settings = {*fields, *(given if isinstance(given := at(fields, "parameters"), dict) else ())}
    has_prompt = _PROMPTS & fields.keys()
    return bool(has_prompt and (_MODELS | _SETTINGS) & settings)
