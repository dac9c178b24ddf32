"""The cassette file: exact, small and stable."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from retape.cassettes.storage import store
from retape.protocols.exchange import Exchange, Request, Response

SYSTEM = {"role": "system", "content": "You are a careful assistant.\nAnswer briefly.\n" * 10}
TOOLS = [{"type": "function", "function": {"name": "lookup", "description": "Finds things. " * 10}}]

TEXT = st.text() | st.text("a \n\r\t-:#'\"\x85😀") | st.sampled_from(["$lines", "$$add", "$shared", "no", "1e3", "<<"])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)


def save_and_load(path, requests, response=None):
    path.unlink(missing_ok=True)
    with store.changing(path) as recording:
        for at, body in enumerate(requests):
            request = Request(upstream="api", method="POST", path="/x", body=body)
            recording.exchanges.append(
                Exchange(id="i", at=at, request=request, response=response or Response(status=200))
            )
    return store.read(path).exchanges


def conversation(turns, mark_latest=False):
    messages = [SYSTEM]
    for turn in range(turns):
        question = {"role": "user", "content": f"Question {turn:03} about the weather in Oslo?"}
        latest = {**question, "cache_control": {"type": "ephemeral"}} if mark_latest else question
        yield json.dumps({"model": "m", "tools": TOOLS, "messages": [*messages, latest]}).encode()
        messages += [question, {"role": "assistant", "content": f"Answer {turn:03}: it is sunny."}]


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(st.lists(JSON, max_size=4), JSON, st.binary() | TEXT.map(str.encode), st.lists(st.integers(0, 4), max_size=3))
def test_any_exchange_survives_save_and_load(tmp_path_factory, items, extra, body, lengths):
    items = [[item, "long enough to be shared " * 4] for item in items]
    values = [{"messages": items[:length], "extra": extra, "$add": items} for length in lengths] + [[extra]] * 2
    response = Response(status=200, headers=(("A", "1"), ("A", " 2")), body=body, wait=3, gaps=(1, 2), broken=True)
    raw = b"\0" + body
    path = tmp_path_factory.getbasetemp() / "any.yaml"
    *loaded, last = save_and_load(path, [json.dumps(value).encode() for value in values] + [raw], response)
    assert [json.dumps(json.loads(exchange.request.body)) for exchange in loaded] == list(map(json.dumps, values))
    assert (last.request.body, last.response) == (raw, response)


def test_a_growing_conversation_is_stored_once(tmp_path):
    for mark_latest in (False, True):
        sizes = {}
        for turns in (100, 400):
            requests = list(conversation(turns, mark_latest))
            loaded = save_and_load(tmp_path / "c.yaml", requests)
            assert [exchange.request.json for exchange in loaded] == list(map(json.loads, requests))
            sizes[turns] = (tmp_path / "c.yaml").stat().st_size
        assert 3.8 < sizes[400] / sizes[100] < 4.2


def test_prompts_are_readable_and_what_repeats_is_written_once(tmp_path):
    questions = ("First\n\tindented 😀", "Second")
    requests = [{"tools": TOOLS, "messages": [SYSTEM, {"role": "user", "content": text}]} for text in questions]
    save_and_load(tmp_path / "c.yaml", [json.dumps(request).encode() for request in requests])
    text = (tmp_path / "c.yaml").read_text()
    assert text.count("content: |\n    You are a careful assistant.\n    Answer briefly.") == 1
    assert text.count("name: lookup") == 1
    assert '- "First\\n"' in text
    assert not any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(text))


def test_concurrent_traffic_gives_the_same_order_of_entries(retape, upstream):
    orders = []
    for seed in (1, 2):
        paths = random.Random(seed).sample([f"/api/item?n={n}" for n in range(40)], 40)
        with retape.record(upstream()) as server, ThreadPoolExecutor(8) as pool:
            list(pool.map(server.send, paths))
        orders.append(
            [document["id"] for document in yaml.safe_load_all(retape.cassette.read_text()) if "id" in document]
        )
    assert orders[0] == orders[1]
    assert len(orders[0]) == 40
