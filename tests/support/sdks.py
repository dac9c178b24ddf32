"""The real SDK of each dialect behind one small interface, pointed at retape."""

import anthropic
import boto3
import botocore.config
import ollama
import openai
from google import genai


class Chat:
    upstream = "openai"

    def __init__(self, url, retries=0):
        self.client = openai.OpenAI(base_url=f"{url}/{self.upstream}", api_key="test", max_retries=retries)

    def ask(self, text):
        return self.client.chat.completions.create(model="m", messages=[{"role": "user", "content": text}])


class Responses(Chat):
    def ask(self, text):
        return self.client.responses.create(model="m", input=text)


class Anthropic:
    upstream = "anthropic"

    def __init__(self, url, retries=0):
        self.client = anthropic.Anthropic(base_url=f"{url}/anthropic", api_key="test", max_retries=retries)

    def ask(self, text):
        return self.client.messages.create(model="m", max_tokens=9, messages=[{"role": "user", "content": text}])


class Gemini:
    upstream = "gemini"

    def __init__(self, url, retries=0):
        options = {"base_url": f"{url}/gemini", "retry_options": {"attempts": retries + 1}}
        self.client = genai.Client(api_key="test", http_options=options)

    def ask(self, text):
        return self.client.models.generate_content(model="m", contents=text)


class Bedrock:
    upstream = "bedrock"

    def __init__(self, url, retries=0):
        self.client = boto3.client(
            "bedrock-runtime",
            endpoint_url=f"{url}/bedrock",
            region_name="us-east-1",
            aws_access_key_id="test",
            aws_secret_access_key="test",
            config=botocore.config.Config(retries={"total_max_attempts": retries + 1}),
        )

    def ask(self, text):
        return self.client.converse(modelId="m", messages=[{"role": "user", "content": [{"text": text}]}])


class Ollama:
    upstream = "ollama"

    def __init__(self, url, retries=0):
        self.client = ollama.Client(host=f"{url}/ollama")

    def ask(self, text):
        return self.client.chat(model="m", messages=[{"role": "user", "content": text}])


SDKS = [Chat, Responses, Anthropic, Gemini, Bedrock, Ollama]
