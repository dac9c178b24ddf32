"""A small agent on the real openai SDK: it streams its answer and calls a weather API as a tool.

Nothing here knows about retape. The SDK reads OPENAI_BASE_URL, and the tool reads WEATHER_BASE_URL.
"""

import json
import os
import sys
import time
import urllib.parse
import urllib.request

from openai import OpenAI
from openai.types.chat import ChatCompletionFunctionToolParam, ChatCompletionMessageParam

FORECAST: ChatCompletionFunctionToolParam = {
    "type": "function",
    "function": {
        "name": "get_forecast",
        "description": "Tomorrow's weather in a city.",
        "parameters": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
    },
}


def get_forecast(city: str) -> str:
    url = f"{os.environ['WEATHER_BASE_URL']}/forecast?{urllib.parse.urlencode({'city': city})}"
    for attempt in range(3):
        try:
            with urllib.request.urlopen(url, timeout=10) as response:
                return str(response.read().decode())
        except OSError as error:
            print(f"  (the weather API failed: {error})", file=sys.stderr)
            time.sleep(0.25 * 2**attempt)
    return "The weather service is not available."


def answer(question: str) -> None:
    client = OpenAI()
    messages: list[ChatCompletionMessageParam] = [
        {"role": "system", "content": "You are a travel assistant.\nCheck the forecast before you give advice."},
        {"role": "user", "content": question},
    ]
    while True:
        with client.chat.completions.stream(model="gpt-4o-mini", messages=messages, tools=[FORECAST]) as stream:
            for event in stream:
                if event.type == "content.delta":
                    print(event.delta, end="", flush=True)
            calls = stream.get_final_completion().choices[0].message.tool_calls
        if not calls:
            print()
            return
        for call in calls:
            name, arguments = call.function.name, call.function.arguments
            result = get_forecast(**json.loads(arguments))
            print(f"{name}({arguments}) -> {result}")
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
    answer(" ".join(sys.argv[1:]) or "What should I pack for Oslo?")
