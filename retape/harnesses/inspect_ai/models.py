"""Inspect shares one client among all samples. Inside a sample, `Model.api` is a copy that leads to its run."""

import os
from copy import copy
from functools import cache
from typing import Any

from inspect_ai._util.registry import registry_unqualified_name
from inspect_ai.model import Model

from retape.errors import RetapeError
from retape.harnesses.inspect_ai import samples

_OFFLINE = ("mockllm", "none")
_VARIABLES = {"openai": "OPENAI_BASE_URL", "anthropic": "ANTHROPIC_BASE_URL"}


@cache
def patch() -> None:
    def store(model: Model, api: Any) -> None:
        vars(model)["api"] = api

    Model.api = property(_api, store)  # type: ignore[assignment]


def _api(model: Model) -> Any:
    shared = vars(model)["api"]
    if (sample := samples.current.get()) is None:
        return shared
    if id(shared) not in sample.apis:
        sample.apis[id(shared)] = shared, _routed(shared, sample)
    routed = sample.apis[id(shared)][1]
    routed.qualified_model_name = shared.qualified_model_name  # `get_model` sets it after its first look
    return routed


def _routed(shared: Any, sample: samples.Sample) -> Any:
    """Raises unless the copy is seen to lead to the run, because the model would otherwise be called for real."""
    provider = registry_unqualified_name(shared)
    if provider in _OFFLINE:
        return shared
    if getattr(shared, "service", None) not in ("bedrock", "vertex") and (url := _url(provider, shared, sample)):
        routed = copy(shared)
        routed.base_url = url
        routed.connection_key = shared.connection_key  # `max_connections` still counts all samples
        routed.initialize()
        if provider == "google":  # it makes a client for each request
            return routed
        if _client_url(routed).startswith(f"{sample.run.url}/"):
            if routed.client._client is not shared.client._client:
                sample.closing.push_async_callback(routed.client.close)
            elif hasattr(shared, "_http_hooks"):
                _share_hooks(shared, routed)
            return routed
    sample.unrouted = (
        f"retape cannot lead the model {provider}/{shared.model_name} to a run, so it would be called for real. "
        "Use Inspect's provider openai, anthropic, google or openai-api."
    )
    raise RetapeError(sample.unrouted)


def _share_hooks(shared: Any, routed: Any) -> None:
    """The copy has put a second tracker on the connection pool. Each would warn of the other's requests."""
    for hooks in shared.client._client.event_hooks.values():
        hooks[:] = [hook for hook in hooks if getattr(hook, "__self__", None) is not routed._http_hooks]
    routed._http_hooks = shared._http_hooks


def _url(provider: str, shared: Any, sample: samples.Sample) -> str:
    run, own = sample.run, shared.base_url
    if not own and provider == "google":
        return f"{run.url}/gemini"
    is_usual = not (own or getattr(shared, "service", None) or os.environ.get("INSPECT_EVAL_MODEL_BASE_URL"))
    if is_usual and provider in _VARIABLES:
        return run.env.get(_VARIABLES[provider]) or f"{run.url}/{provider}"
    real = own or _client_url(shared)
    return real and (real if real.startswith(f"{run.url}/") else f"{run.url}/{real.replace('://', '/', 1)}")


def _client_url(api: Any) -> str:
    return str(getattr(getattr(api, "client", None), "base_url", ""))
