"""OpenAI. Many other services speak its two dialects, so those are in `dialects/`."""

import re

from retape.protocols.dialects.openai_chat import OpenAIChat
from retape.protocols.dialects.openai_responses import OpenAIResponses
from retape.protocols.providers.provider import Provider


class OpenAI(Provider):
    name = "openai"
    url = "https://api.openai.com/v1"
    variables = {"OPENAI_BASE_URL": "", "OPENAI_API_BASE": ""}
    keys = ("OPENAI_API_KEY",)
    dialects = (OpenAIChat(), OpenAIResponses())
    optional_v1 = True
    whole_url = re.compile(r"/(chat/completions|responses)$")
    telemetry_paths = ("/traces/",)
    without_model = re.compile(
        r"^/(files|uploads|vector_stores|containers|conversations|assistants|skills|organization|batches/)"
        r"|^/threads(/(?!runs$)[^/]+(/messages.*)?)?$|/input_items$"
    )
