"""A model that looks around the project, repairs it through absolute paths and says so, in each agent's own manner."""

import json
import re

from tests.support.servers import chat_completion, chat_stream, sse

FIXED = "def add(a, b):\n    return a + b\n"


def script(agent, folder):
    """Each turn is a text, or a tool's name and arguments."""
    look = "pwd && git log --oneline && ls -l calc.py && python3 -m unittest"
    repair = f"sed -i.bak 's/a - b/a + b/' {folder}/calc.py && python3 -m unittest"
    file, done = f"{folder}/calc.py", f"I repaired {folder}/calc.py."
    edit = {"file_path": file, "old_string": "a - b", "new_string": "a + b"}
    return {
        "codex": [("exec_command", {"cmd": look}), ("exec_command", {"cmd": repair}), done],
        "claude": [("Bash", {"command": look}), ("Read", {"file_path": file}), ("Edit", edit), done],
        "gemini": [
            ("run_shell_command", {"command": look}),
            ("write_file", {"file_path": file, "content": FIXED}),
            done,
        ],
        "aider": [f"calc.py\n```python\n{FIXED.replace('+', '*')}```\n", f"calc.py\n```python\n{FIXED}```\n"],
        "mini": [("bash", {"command": each}) for each in (look, repair, "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT")],
    }[agent]


def model(turns):
    def answer(handler):
        path = handler.path.partition("?")[0]
        if handler.command != "POST":
            return handler.reply({})
        asked = handler.got.json
        history = asked.get("messages") or asked.get("input") or asked.get("contents")
        number = sum(
            item.get("role") in ("assistant", "model") or item.get("type") == "function_call" for item in history
        )
        if isinstance(turns[0], str):  # aider's prompt has made-up turns
            number = int("a * b" in json.dumps(history))
        elif not asked.get("tools"):  # on the side, such as for a title
            return _DIALECTS[path.rpartition("/")[2].rpartition(":")[2]](handler, "Repairing calc", 99)
        return _DIALECTS[path.rpartition("/")[2].rpartition(":")[2]](
            handler, turns[min(number, len(turns) - 1)], number
        )

    return answer


def _pieces(text):
    """Short enough to split every path."""
    return re.findall("(?s).{1,9}", text)


def _named(*events):
    return [f"event: {kind}\ndata: {json.dumps({'type': kind, **rest})}\n\n" for kind, rest in events]


def _chat(handler, turn, number):
    if isinstance(turn, str):
        return (
            handler.stream(chat_stream(*_pieces(turn)))
            if handler.got.json.get("stream")
            else handler.reply(chat_completion(turn))
        )
    call = {"id": f"call_{number}", "type": "function", "function": {"name": turn[0], "arguments": json.dumps(turn[1])}}
    return handler.reply(chat_completion(None, [call]))


def _responses(handler, turn, number):
    if isinstance(turn, str):
        content = [{"type": "output_text", "text": turn, "annotations": []}]
        item = {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": content}
    else:
        call = {"call_id": f"call_{number}", "name": turn[0], "arguments": json.dumps(turn[1])}
        item = {"type": "function_call", "id": f"fc_{number}", **call}
    usage = {"input_tokens": 5, "output_tokens": 3, "total_tokens": 8}
    response = {"id": f"resp_{number}", "status": "completed", "output": [item], "usage": usage}
    handler.stream(
        _named(
            ("response.created", {"response": {"id": response["id"]}}),
            ("response.output_item.done", {"output_index": 0, "item": item}),
            ("response.completed", {"response": response}),
        )
    )


def _messages(handler, turn, number):
    if isinstance(turn, str):
        block, deltas = {"type": "text", "text": ""}, [{"type": "text_delta", "text": each} for each in _pieces(turn)]
    else:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": turn[0], "input": {}}
        deltas = [{"type": "input_json_delta", "partial_json": each} for each in _pieces(json.dumps(turn[1]))]
    usage = {"input_tokens": 5, "output_tokens": 3}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "content": [], "usage": usage}
    ending = {"stop_reason": "end_turn" if isinstance(turn, str) else "tool_use"}
    handler.stream(
        _named(
            ("message_start", {"message": message | {"model": handler.got.json["model"]}}),
            ("content_block_start", {"index": 0, "content_block": block}),
            *(("content_block_delta", {"index": 0, "delta": delta}) for delta in deltas),
            ("content_block_stop", {"index": 0}),
            ("message_delta", {"delta": ending, "usage": usage}),
            ("message_stop", {}),
        )
    )


def _gemini(handler, turn, _):
    part = {"text": turn} if isinstance(turn, str) else {"functionCall": {"name": turn[0], "args": turn[1]}}
    whole = {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 5, "candidatesTokenCount": 3, "totalTokenCount": 8},
    }
    return handler.stream(sse(whole)) if "stream" in handler.path else handler.reply(whole)


_DIALECTS = {
    "completions": _chat,
    "responses": _responses,
    "messages": _messages,
    "streamGenerateContent": _gemini,
    "generateContent": _gemini,
}
