"""Asks a model one question through each client that is named, and prints its answer or the error that it raised."""

import json
import os
import sys

ASKED = [{"role": "user", "content": "hi"}]
CLAUDE = "claude-sonnet-4-5"


def chat(client):
    return client.chat.completions.create(model="m", messages=ASKED).choices[0].message.content


def claude(client):
    return client.messages.create(model=CLAUDE, max_tokens=9, messages=ASKED).content[0].text


def sdk(name):
    match name:
        case "azure":
            from openai import AzureOpenAI

            return chat(AzureOpenAI(max_retries=0))
        case "vertex-gemini" | "gemini":
            from google import genai

            place = {each: os.environ[f"GOOGLE_CLOUD_{each.upper()}"] for each in ("project", "location")}
            client = genai.Client() if name == "gemini" else genai.Client(vertexai=True, **place)
            return client.models.generate_content(model="gemini-2.5-pro", contents="hi").text
        case "vertex-claude":
            from anthropic import AnthropicVertex

            return claude(AnthropicVertex(max_retries=0))
        case "bedrock":
            from anthropic import AnthropicBedrock

            return claude(AnthropicBedrock(max_retries=0))
        case "groq":
            from groq import Groq

            return chat(Groq(max_retries=0))
        case "together":
            from together import Together

            return chat(Together(max_retries=0))
        case "fireworks":
            from fireworks import Fireworks

            return chat(Fireworks(max_retries=0))
        case "mistral":
            from mistralai.client import Mistral

            client = Mistral(api_key=os.environ["MISTRAL_API_KEY"], server_url=os.getenv("MISTRAL_BASE_URL"))
            return client.chat.complete(model="m", messages=ASKED).choices[0].message.content
        case "openrouter":
            from openrouter import OpenRouter

            client = OpenRouter(api_key=os.environ["OPENROUTER_API_KEY"], server_url=os.getenv("OPENROUTER_API_BASE"))
            return client.chat.send(model="m", messages=ASKED).choices[0].message.content
        case "deepseek" | "xai":
            from openai import OpenAI

            key, url = (os.environ[f"{name.upper()}_API_{each}"] for each in ("KEY", "BASE"))
            return chat(OpenAI(api_key=key, base_url=url, max_retries=0))
        case "cohere":
            from cohere import ClientV2

            return (
                ClientV2().chat(model="m", messages=ASKED, request_options={"max_retries": 0}).message.content[0].text
            )


def litellm(model):
    import litellm

    litellm.suppress_debug_info = True
    return litellm.completion(model=model, messages=ASKED, max_retries=0).choices[0].message.content


def langchain(name):
    package, _, chat_model = name.partition(".")
    return getattr(__import__(f"langchain_{package}"), chat_model)(model="m", max_retries=0).invoke("hi").content


def pydantic_ai(model):
    from pydantic_ai import Agent

    return Agent(model).run_sync("hi").output


def outcome(library, name):
    try:
        return globals()[library](name)
    except Exception as error:
        print(f"{name}: {error!r}", file=sys.stderr)
        return f"{type(error).__name__} {getattr(error, 'status_code', None) or getattr(error, 'code', '')}".strip()


print(json.dumps({name: outcome(sys.argv[1], name) for name in sys.argv[2:]}))
