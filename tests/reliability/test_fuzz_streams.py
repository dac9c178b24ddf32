"""Stream framing, against the parsers of real clients."""

import time
from itertools import pairwise

from botocore.eventstream import EventStreamBuffer
from hypothesis import example, given
from hypothesis import strategies as st
from openai._streaming import SSEDecoder

from retape.cassettes.scrubbing.scrubber import Scrubber
from retape.config import Config
from retape.protocols import recognition
from retape.protocols.exchange import Request, Response
from retape.protocols.wire.streams import AWS_FRAMES, NDJSON, SSE
from retape.proxy.fetch.capture import Capture
from tests.reliability.fuzzing import cases, damaged, made_of

LINES = [b"\n", b"\n\n", b"\r", b"\r\n", b"data:", b"data: ", b"event: ", b": ping", b"x", b" ", b"\xc3\xa9", b"\x0c"]
PAYLOADS = [
    *(b"[DONE]", b"null", b"[]", b"{", b'"x"', b"\xff", b"1e999", b'{"done":true}', b'{"error":5}'),
    b'{"choices":[{"index":0,"delta":{"content":"Hi","tool_calls":[{"index":0,"function":{"arguments":"{"}}]}}]}',
    b'{"choices":[null,{"delta":7,"finish_reason":[]}],"usage":"none"}',
    b'{"type":"content_block_delta","index":3,"delta":{"type":"input_json_delta","partial_json":"{"}}',
    b'{"type":"response.completed","response":{"output":[{"type":"function_call","arguments":null}]}}',
    b'{"candidates":[{"content":{"parts":[{"text":"Hi"},{"functionCall":{}}]},"finishReason":"STOP"}]}',
    b'{"contentBlockIndex":0,"delta":{"toolUse":{"input":"{"}}}',
    b'{"message":{"content":"Hi","tool_calls":[{}]},"done":false}',
]
NAMES = ["", "message_stop", "content_block_delta", "contentBlockDelta", "metadata", "throttlingException", "error"]
APIS = [
    recognition.recognise(Request(upstream=upstream, method="POST", path=path, body=b'{"messages":[],"model":"m"}'))
    for upstream, path in [
        ("openai", "/chat/completions"),
        ("openai", "/responses"),
        ("anthropic", "/v1/messages"),
        ("gemini", "/v1beta/models/m:streamGenerateContent"),
        ("bedrock", "/model/m/converse-stream"),
        ("ollama", "/api/chat"),
    ]
]
events = st.lists(st.tuples(st.sampled_from(PAYLOADS), st.sampled_from(NAMES)), max_size=5)


@st.composite
def responses(draw):
    framing = draw(st.sampled_from([SSE, NDJSON, AWS_FRAMES]))
    whole = b"".join(framing.build(*event) for event in draw(events))
    body = draw(st.just(whole) | damaged(whole, [*LINES, b"[", b"null", b'"', b"0"]) | made_of(LINES))
    return Response(status=200, headers=(("Content-Type", framing.media_type),), body=body)


@cases(400)
@given(responses())
@example(Response(status=200, headers=(("Content-Type", SSE.media_type),), body=SSE.build(b'{"response":{"a":1}}')))
def test_any_bytes_split_without_loss_and_every_dialect_can_read_them(response):
    assert b"".join(response.pieces()) == response.body
    assert len({api.dialect.name for api in APIS}) == 6
    for api in APIS:
        answer = api.answer(response)
        assert answer is None or isinstance(answer.text, str)
    assert Scrubber(Config(), {}).scrub(response).body == response.body


@cases(300)
@given(responses(), st.sampled_from(APIS), st.lists(st.integers(0, 300), max_size=8))
def test_what_is_captured_does_not_depend_on_how_the_network_cut_it(response, api, cuts):
    def captured(cuts):
        capture = Capture(response.but(body=b""), api, time.monotonic())
        chunks = (response.body[start:end] for start, end in pairwise([0, *sorted(cuts), len(response.body)]))
        ended = [capture.add(chunk) for chunk in chunks if chunk]
        whole = capture.response()
        assert len(whole.gaps) in (0, len(whole.pieces()))
        return whole.body, any(ended)

    assert captured(cuts) == captured([])
    assert captured([])[0] == response.body


@cases(400)
@given(made_of(LINES, 16))
@example(b"event: a\ndata: x\nevent: b")
def test_server_sent_events_read_as_openai_reads_them(body):
    body += b"\n\n\n"
    theirs = [(event.event or "", event.data) for event in SSEDecoder().iter_bytes(iter([body])) if event.data]
    ours = [(SSE.name(event), data.decode()) for event in SSE.split(body) if (data := SSE.payload(event))]
    assert ours == theirs


@cases(100)
@given(events, st.binary(max_size=40))
def test_bedrock_frames_that_were_edited_read_in_botocore(built, text):
    buffer = EventStreamBuffer()
    for frame in AWS_FRAMES.split(b"".join(AWS_FRAMES.build(*event) for event in built)):
        buffer.add_data(frame + AWS_FRAMES.with_text(frame, text))
    read = [(e.payload, e.headers.get(":event-type", e.headers.get(":exception-type"))) for e in buffer]
    assert read == [event for payload, name in built for event in ((payload, name), (text, name))]
