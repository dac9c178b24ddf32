import gzip
import json
from base64 import b64encode

import pytest

from retape.cassettes.importers.importing import import_files
from retape.cassettes.storage import store
from retape.config import Config
from retape.errors import RetapeError

ZIPPED = gzip.compress(b"plain", mtime=0)
CHUNKS = [ZIPPED[:7], ZIPPED[7:]]


def entry(content=None, headers=None, status=200, **request):
    return {
        "startedDateTime": "2024-05-01T12:00:00.250+02:00",
        "request": {"method": "GET", "url": "https://crm.example/tickets"} | request,
        "response": {
            "status": status,
            "headers": [{"name": name, "value": value} for name, value in (headers or {}).items()],
            "content": {"text": "ok"} if content is None else content,
        },
        "timings": {"wait": 120.4},
    }


@pytest.fixture
def imported(tmp_path):
    def run(only, encoding="utf-8"):
        (tmp_path / "a.har").write_text(json.dumps({"log": {"entries": [only]}}), encoding=encoding)
        import_files([tmp_path / "a.har"], tmp_path / "cassette.yaml", Config(), {}, {})
        [exchange] = store.read(tmp_path / "cassette.yaml").exchanges
        return exchange

    return run


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_entry_keeps_its_time_and_wait(imported, encoding):
    exchange = imported(entry(), encoding)
    assert (exchange.at, exchange.response.wait) == (1714557600_250000, 120)


@pytest.mark.parametrize(
    ("stored", "body"),
    [
        (entry({"text": "/wA=", "encoding": "base64"}), b"\xff\0"),
        (entry({"text": "é", "mimeType": "text/html; charset=ISO-8859-1"}), b"\xe9"),
        (entry({"text": '["cafe"]'}, {"Content-Encoding": "gzip"}), b'["cafe"]'),
        (entry({"text": "[]", "size": 900, "mimeType": "application/json"}), b"[]"),
        (entry({"text": "the cached copy"}, status=304), b""),
        (entry({"size": 0}, status=302), b""),
        (entry({}, {"Content-Length": "0"}), b""),
        (entry({}, {"Content-Length": "12"}, method="HEAD"), b""),
    ],
)
def test_a_response_has_the_bytes_that_were_sent(imported, stored, body):
    assert imported(stored).response.body == body


@pytest.mark.parametrize(
    "content",
    [
        {"text": json.dumps([chunk.hex() for chunk in CHUNKS])},
        {"text": json.dumps([b64encode(chunk).decode() for chunk in CHUNKS]), "encoding": "base64"},
        {"text": b"plain".hex(), "_isBinary": True},
        {"text": "plain"},
    ],
)
def test_polly_chunks_are_joined_and_decompressed(imported, content):
    assert imported(entry(content, {"content-encoding": "gzip"}) | {"_order": 0}).response.body == b"plain"


def test_a_form_stored_as_params_becomes_its_body(imported):
    form = {"mimeType": "application/x-www-form-urlencoded", "params": [{"name": "q", "value": "a b"}]}
    assert imported(entry(method="POST", postData=form)).request.body == b"q=a+b"


def test_cookies_that_a_browser_joined_are_separate_and_scrubbed(imported):
    headers = imported(entry(headers={"Set-Cookie": "a=1\nb=2"})).response.headers
    assert [value[:10] for _, value in headers] == ["a=REDACTED", "b=REDACTED"]


@pytest.mark.parametrize(
    ("stored", "cause"),
    [
        (entry({"mimeType": "image/png"}), "response body was never stored"),
        (entry({"size": 512, "text": ""}), "response body was never stored"),
        (entry({"size": 0}, {"Content-Length": "512"}), "response body was never stored"),
        (entry({"size": 0}, {"Content-Type": "text/event-stream"}), "response body was never stored"),
        (entry({"size": 0, "mimeType": "text/event-stream"}), "response body was never stored"),
        (entry({"size": 99, "text": '{"a": [', "mimeType": "application/json"}), "only the start"),
        (entry(method="POST", bodySize=20), "request body was never stored"),
        (entry({"text": "not base64!", "encoding": "base64"}), "marked as base64"),
        (entry(status="OK") | {"time": 1}, "response.status: expected"),
        (entry({}, status=0), "got no response"),
        (entry({}, status=101), "WebSocket"),
        (entry(url="https://crm example/"), "not an http or https one"),
        (entry(url="data:text/plain,hi"), "not an http or https one"),
        (entry(url="https://crm.example:port/"), "not an http or https one"),
    ],
)
def test_an_entry_that_is_not_whole_is_skipped_and_never_made_up(imported, stored, cause):
    with pytest.raises(RetapeError, match=cause):
        imported(stored)
