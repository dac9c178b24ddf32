"""Some gateways give every block of a stream the same index. No block may be lost."""

import pytest

from retape.protocols.dialects.openai_responses import OpenAIResponses
from retape.protocols.providers import PROVIDERS

CALLS = [("c1", "refund", '{"order":1}'), ("c2", "refund", '{"order":2}')]


def said(dialect, events):
    answer = dialect.read(dialect.gather(events))
    return answer.text, [(call.id, call.name, call.as_object) for call in answer.tool_calls]


BOTH = [("c1", "refund", {"order": 1}), ("c2", "refund", {"order": 2})]


def test_anthropic_keeps_every_block():
    blocks = [({"type": "text", "text": ""}, {"type": "text_delta", "text": "On it."})]
    for id, name, text in CALLS:
        blocks.append(
            ({"type": "tool_use", "id": id, "name": name}, {"type": "input_json_delta", "partial_json": text})
        )
    events = []
    for block, delta in blocks:
        events.append(("", {"type": "content_block_start", "index": 0, "content_block": block}))
        events.append(("", {"type": "content_block_delta", "index": 0, "delta": delta}))

    assert said(PROVIDERS.all()["anthropic"].dialects[0], events) == ("On it.", BOTH)


def test_converse_keeps_every_block():
    parts = [("delta", {"reasoningContent": {"text": "Hm."}}), ("delta", {"text": "On "}), ("delta", {"text": "it."})]
    for id, name, text in CALLS:
        parts += [("start", {"toolUse": {"toolUseId": id, "name": name}}), ("delta", {"toolUse": {"input": text}})]
    parts.append(("delta", {"text": " Done."}))
    events = [(f"contentBlock{kind.title()}", {"contentBlockIndex": 0, kind: part}) for kind, part in parts]
    converse = PROVIDERS.all()["bedrock"].dialects[0]

    blocks = converse.gather(events)["output"]["message"]["content"]

    assert [[*block] for block in blocks] == [["reasoningContent"], ["text"], ["toolUse"], ["toolUse"], ["text"]]
    assert blocks[1:3] == [
        {"text": "On it."},
        {"toolUse": {"toolUseId": "c1", "name": "refund", "input": {"order": 1}}},
    ]


def test_responses_counts_a_call_that_is_announced_twice_once():
    events = [("", steps(*CALLS[0])[step]) for step in ("added", "added", "delta", "done")]

    assert said(OpenAIResponses(), events) == ("", BOTH[:1])


def item(id, name, arguments):
    return {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": name, "arguments": arguments}


def steps(id, name, arguments):
    return {
        "added": {"type": "response.output_item.added", "item": item(id, name, "")},
        "delta": {"type": "response.function_call_arguments.delta", "item_id": f"fc_{id}", "delta": arguments},
        "done": {"type": "response.output_item.done", "item": item(id, name, arguments)},
        "renamed": {"type": "response.output_item.done", "item": item(id, name, arguments) | {"id": "other"}},
    }


@pytest.mark.parametrize("repeated", [0, 1, 2])
@pytest.mark.parametrize("interleaved", [False, True])
@pytest.mark.parametrize("sent", ["added delta done", "added delta", "done", "added renamed"])
def test_responses_keeps_every_item_once(sent, interleaved, repeated):
    each = [[steps(*call)[step] for step in sent.split()] for call in CALLS]
    events = [{"type": "response.output_text.delta", "delta": "On it."}]
    events += [event for group in (zip(*each, strict=True) if interleaved else each) for event in group]
    events.append({"type": "response.completed", "response": {"output": [item(*call) for call in CALLS[:repeated]]}})

    assert said(OpenAIResponses(), [("", {"output_index": 0, **event}) for event in events]) == ("On it.", BOTH)
