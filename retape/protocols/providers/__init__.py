"""The model providers, one file each."""

import re

from retape.base.registry import Registry
from retape.protocols.dialects.dialect import Dialect
from retape.protocols.providers import anthropic, bedrock, cohere, gemini, ollama, openai, vertex
from retape.protocols.providers.compatible import azure, deepseek, fireworks, groq, mistral, openrouter, together, xai
from retape.protocols.providers.provider import Provider

PROVIDERS = Registry[Provider]("a provider")


def add_provider(provider: type[Provider]) -> type[Provider]:
    """Make this provider an upstream of every run."""
    for setting in ("name", "url", "variables", "dialects"):
        if not getattr(provider, setting, None):
            raise TypeError(f"the provider {provider.__name__} needs `{setting}`")
    if not re.fullmatch(r"(?!https?$)[a-z0-9][a-z0-9_.-]*", provider.name):
        raise ValueError(f"the provider {provider.__name__} needs a `name` of lower-case letters, digits and `-`")
    if not re.fullmatch(r"https?://[^\s?#]+", provider.url):
        raise ValueError(f"the `url` of {provider.__name__} must look like https://HOST[:PORT][/PATH]")
    if not isinstance(provider.variables, dict) or not isinstance(provider.keys, tuple | list):
        raise TypeError(f"the provider {provider.__name__} needs `variables` as a dict, and `keys` as a tuple")
    if not all(isinstance(dialect, Dialect) for dialect in provider.dialects):
        raise TypeError(f"the `dialects` of {provider.__name__} must be instances, as in (OpenAIChat(),)")
    if (built_in := PROVIDERS.added.get(provider.name)) and built_in.defers:
        del PROVIDERS.added[provider.name]
    PROVIDERS.add(provider.name, provider())
    return provider


add_provider(openai.OpenAI)
add_provider(anthropic.Anthropic)
add_provider(gemini.Gemini)
add_provider(bedrock.Bedrock)
add_provider(ollama.Ollama)
add_provider(vertex.Vertex)
add_provider(cohere.Cohere)
add_provider(azure.Azure)
add_provider(groq.Groq)
add_provider(together.Together)
add_provider(fireworks.Fireworks)
add_provider(mistral.Mistral)
add_provider(openrouter.OpenRouter)
add_provider(deepseek.DeepSeek)
add_provider(xai.XAI)


def deferring() -> set[str]:
    return {name for name, provider in PROVIDERS.all().items() if provider.defers}
