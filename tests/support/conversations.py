"""Tool loops in each dialect: how its real SDK sends a history, and what a result looks like in one."""

import json

from tests.support import sdks


def text(value):
    return value if isinstance(value, str) else json.dumps(value)


class Chat(sdks.Chat):
    field = "messages"

    def user(self, question):
        return [{"role": "user", "content": question}]

    def turn(self, *calls):
        """The model's calls and their results. Each call is its id, its tool, its arguments and its result."""
        made = [{"id": c[0], "type": "function", "function": {"name": c[1], "arguments": text(c[2])}} for c in calls]
        results = [{"role": "tool", "tool_call_id": c[0], "content": text(c[3])} for c in calls]
        return [{"role": "assistant", "tool_calls": made}, *results]

    def send(self, history):
        return self.client.chat.completions.create(model="m", messages=history)


class Responses(Chat):
    field = "input"

    def turn(self, *calls):
        made = [{"type": "function_call", "call_id": c[0], "name": c[1], "arguments": text(c[2])} for c in calls]
        return made + [{"type": "function_call_output", "call_id": c[0], "output": text(c[3])} for c in calls]

    def send(self, history, **more):
        return self.client.responses.create(model="m", input=history, **more)


class Anthropic(sdks.Anthropic):
    field, user = "messages", Chat.user

    def turn(self, *calls):
        made = [{"type": "tool_use", "id": c[0], "name": c[1], "input": c[2]} for c in calls]
        results = [
            {"type": "tool_result", "tool_use_id": c[0], "content": [{"type": "text", "text": text(c[3])}]}
            for c in calls
        ]
        return [{"role": "assistant", "content": made}, {"role": "user", "content": results}]

    def send(self, history):
        return self.client.messages.create(model="m", max_tokens=9, messages=history)


class Gemini(sdks.Gemini):
    field = "contents"

    def user(self, question):
        return [{"role": "user", "parts": [{"text": question}]}]

    def turn(self, *calls):
        made = [{"function_call": {"name": c[1], "args": c[2]}} for c in calls]
        results = [{"function_response": {"name": c[1], "response": {"result": c[3]}}} for c in calls]
        return [{"role": "model", "parts": made}, {"role": "user", "parts": results}]

    def send(self, history):
        return self.client.models.generate_content(model="m", contents=history)


class Bedrock(sdks.Bedrock):
    field = "messages"

    def user(self, question):
        return [{"role": "user", "content": [{"text": question}]}]

    def turn(self, *calls):
        made = [{"toolUse": {"toolUseId": c[0], "name": c[1], "input": c[2]}} for c in calls]
        results = [
            {"toolResult": {"toolUseId": c[0], "content": [{"text" if isinstance(c[3], str) else "json": c[3]}]}}
            for c in calls
        ]
        return [{"role": "assistant", "content": made}, {"role": "user", "content": results}]

    def send(self, history):
        return self.client.converse(modelId="m", messages=history)


class Ollama(sdks.Ollama):
    field, user = "messages", Chat.user

    def turn(self, *calls):
        made = [{"function": {"name": c[1], "arguments": c[2]}} for c in calls]
        return [{"role": "assistant", "tool_calls": made}, *({"role": "tool", "content": text(c[3])} for c in calls)]

    def send(self, history):
        return self.client.chat(model="m", messages=history)


DIALECTS = [Chat, Responses, Anthropic, Gemini, Bedrock, Ollama]
