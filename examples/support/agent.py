"""A support agent on the real openai SDK, which files a ticket and retries if the CRM does not answer.

That retry is a bug: the first request may have worked. With --idempotent it is safe.
Nothing here knows about retape. The SDK reads OPENAI_BASE_URL, and the tool reads CRM_BASE_URL.
"""

import argparse
import json
import os
import sys
import time
import urllib.request

from openai import OpenAI
from openai.types.chat import ChatCompletionFunctionToolParam, ChatCompletionMessageParam

CREATE_TICKET: ChatCompletionFunctionToolParam = {
    "type": "function",
    "function": {
        "name": "create_ticket",
        "description": "Open a support ticket.",
        "parameters": {"type": "object", "properties": {"title": {"type": "string"}}, "required": ["title"]},
    },
}


def create_ticket(title: str, idempotency_key: str | None) -> str:
    body = json.dumps({"title": title, "status": "open"}).encode()
    request = urllib.request.Request(
        f"{os.environ['CRM_BASE_URL']}/tickets", body, {"Content-Type": "application/json"}
    )
    if idempotency_key:
        request.add_header("Idempotency-Key", idempotency_key)
    for attempt in range(3):
        try:
            with urllib.request.urlopen(request, timeout=10) as response:
                return str(response.read().decode())
        except OSError as error:
            print(f"  (the CRM failed: {error})", file=sys.stderr)
            time.sleep(0.1 * 2**attempt)
    return "The CRM is not available."


def answer(complaint: str, *, idempotent: bool) -> str:
    client = OpenAI()
    messages: list[ChatCompletionMessageParam] = [
        {"role": "system", "content": "You work on a help desk. Open one ticket for each problem."},
        {"role": "user", "content": complaint},
    ]
    while True:
        completion = client.chat.completions.create(model="gpt-4o-mini", messages=messages, tools=[CREATE_TICKET])
        message = completion.choices[0].message
        calls = [call for call in message.tool_calls or [] if call.type == "function"]
        if not calls:
            return message.content or ""
        for call in calls:
            name, arguments = call.function.name, call.function.arguments
            # The call's id names one intent, however often the request is sent.
            result = create_ticket(json.loads(arguments)["title"], call.id if idempotent else None)
            messages += [
                {
                    "role": "assistant",
                    "tool_calls": [
                        {"id": call.id, "type": "function", "function": {"name": name, "arguments": arguments}}
                    ],
                },
                {"role": "tool", "tool_call_id": call.id, "content": result},
            ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Files a support ticket.")
    parser.add_argument("--idempotent", action="store_true", help="send an Idempotency-Key with each write")
    print(answer("My printer is on fire.", idempotent=parser.parse_args().idempotent))
