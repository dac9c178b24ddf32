"""The agent that recorded `dialects/` with the first release. Never change its requests.

That release knew no dialect for some of them, and pinned others in ways that are now corrected.
"""

import json
import os
import urllib.error
import urllib.request

UPSTREAMS = ("openai", "bedrock", "cohere", "vertex", "mistral", "azure", "gemini")
CALL = {"id": "c1", "type": "function", "function": {"name": "f", "arguments": '{"a": 1}'}}
CHAT = [
    {"role": "user", "content": [{"type": "text", "text": "hi"}]},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": "ok"},
]
CLAUDE = {
    "anthropic_version": "2023-05-31",
    "messages": [{"role": "user", "content": [{"type": "text", "text": "hi", "cache_control": {"type": "ephemeral"}}]}],
}
CONVERSE = {"messages": [{"role": "user", "content": [{"text": "hi"}, {"cachePoint": {"type": "default"}}]}]}
VERTEX = "vertex/v1/projects/p/locations/l/publishers"
REQUESTS = {
    "cohere/v2/chat": {"model": "command-a", "messages": CHAT},
    "bedrock/model/anthropic.claude-haiku-4-5/invoke": CLAUDE,
    "bedrock/model/amazon.nova-pro-v1:0/invoke": CONVERSE,
    "bedrock/model/anthropic.claude-haiku-4-5/converse": {**CONVERSE, "inferenceConfig": {"topP": 0.9}},
    f"{VERTEX}/anthropic/models/claude-haiku-4-5:rawPredict": CLAUDE,
    f"{VERTEX}/anthropic/models/count-tokens:rawPredict": {"model": "claude-haiku-4-5", **CLAUDE},
    f"{VERTEX}/mistralai/models/mistral-small:rawPredict": {"model": "mistral-small", "messages": CHAT},
    f"{VERTEX}/google/models/gemini-2.5-pro:generateContent": {"contents": []},
    "mistral/v1/chat/completions": {"model": "mistral-small", "messages": CHAT},
    "gemini/v1beta/openai/chat/completions": {"model": "gemini-2.5-pro", "messages": CHAT},
    "azure/openai/deployments/old/chat/completions": {"model": "old", "messages": CHAT},
    "openai/chat/completions": {"model": "gpt-5.1", "reasoning_effort": "low", "messages": CHAT},
    "openai/responses": {"model": "gpt-5.2-pro", "input": "hi"},
}

if __name__ == "__main__":
    base = os.environ["OPENAI_BASE_URL"].rpartition("/openai")[0]
    for path, body in [*REQUESTS.items()] * 2:
        request = urllib.request.Request(
            f"{base}/{path}", json.dumps(body).encode(), {"Content-Type": "application/json"}
        )
        try:
            print(path, urllib.request.urlopen(request).read().decode())
        except urllib.error.HTTPError as error:
            print(path, error.code)
