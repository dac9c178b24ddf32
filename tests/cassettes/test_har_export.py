import json
from datetime import datetime

import pytest

from retape.cassettes.har_export import export
from retape.cassettes.importers.importing import import_files
from retape.cassettes.storage import store
from retape.config import Config
from retape.errors import RetapeError
from retape.protocols.exchange import Exchange, Request, Response

URLS = {"crm": "https://crm.example/api", "anthropic": "https://api.anthropic.com"}


def typed(content_type):
    return (("Content-Type", content_type),)


PAIRS = [
    (
        Request(
            upstream="anthropic",
            method="POST",
            path="/messages",
            headers=typed("application/json"),
            body='{"q":"é"}'.encode(),
        ),
        Response(
            status=200,
            headers=typed("text/event-stream"),
            body=b"data: 1\r\n\r\ndata:",
            wait=30,
            gaps=(5, 7),
            broken=True,
        ),
    ),
    (
        Request(
            upstream="crm",
            method="PUT",
            path="/a%2Fb",
            query="x=1&y=",
            headers=typed("image/png"),
            body=b"\x89\0",
        ),
        Response(status=201, headers=(("Location", "http://retape.invalid/crm/7"),), body=b"\xff\xfe"),
    ),
    (
        Request(upstream="https/files.example:8443", method="HEAD", path="/big"),
        Response(status=200, headers=(("Content-Length", "1234"),)),
    ),
    (
        Request(upstream="crm", method="GET", path="/page"),
        Response(status=200, headers=typed("text/html; charset=iso-8859-1"), body="é".encode()),
    ),
    (
        Request(upstream="crm", method="GET", path="/empty"),
        Response(status=200, headers=typed("text/event-stream")),
    ),
]


@pytest.fixture
def cassette(tmp_path):
    with store.changing(tmp_path / "cassette.yaml") as recording:
        recording.upstreams = URLS
        recording.exchanges = [
            Exchange(id=str(number), at=1714557600_000000 + number, request=request, response=response)
            for number, (request, response) in enumerate(PAIRS)
        ]
    return tmp_path / "cassette.yaml"


@pytest.fixture
def log(cassette, tmp_path):
    export(cassette, tmp_path / "out.har")
    return json.loads((tmp_path / "out.har").read_bytes())["log"]


def test_entries_have_real_urls_in_the_order_of_arrival(log):
    assert [entry["request"]["url"] for entry in log["entries"]] == [
        "https://api.anthropic.com/v1/messages",
        "https://crm.example/api/a%2Fb?x=1&y=",
        "https://files.example:8443/big",
        "https://crm.example/api/page",
        "https://crm.example/api/empty",
    ]
    assert log["entries"][1]["response"]["redirectURL"] == "https://crm.example/api/7"


def test_the_file_has_every_field_that_har_requires_and_marks_its_own(log):
    def standard(part):
        return {name for name in part if not name.startswith("_")}

    both = {"httpVersion", "cookies", "headers", "headersSize", "bodySize"}
    assert (log["version"], set(log["creator"])) == ("1.2", {"name", "version"})
    for entry in log["entries"]:
        assert standard(entry) == {"startedDateTime", "time", "request", "response", "cache", "timings"}
        assert standard(entry["request"]) - {"postData"} == both | {"method", "url", "queryString"}
        assert standard(entry["response"]) == both | {"status", "statusText", "content", "redirectURL"}
        assert datetime.fromisoformat(entry["startedDateTime"]).tzinfo
        assert entry["time"] == sum(entry["timings"][phase] for phase in ("send", "wait", "receive"))
    assert standard(log["entries"][1]["request"]["postData"]) == {"mimeType", "text"}


def test_text_is_readable_and_binary_is_base64(log):
    text, binary = (entry["response"]["content"] for entry in log["entries"][:2])
    assert text == {"size": 16, "mimeType": "text/event-stream", "text": "data: 1\r\n\r\ndata:"}
    assert binary == {"size": 2, "mimeType": "", "text": "//4=", "encoding": "base64"}


def test_export_then_import_keeps_requests_and_responses(cassette, tmp_path):
    export(cassette, tmp_path / "out.har")
    import_files([tmp_path / "out.har"], tmp_path / "again.yaml", Config(), URLS, {})
    assert [(each.request, each.response) for each in store.read(tmp_path / "again.yaml").exchanges] == PAIRS


def test_export_never_overwrites_the_cassette(cassette):
    with pytest.raises(RetapeError, match="the cassette itself"):
        export(cassette, cassette)
    assert len(store.read(cassette).exchanges) == len(PAIRS)


def test_an_upstream_without_a_url_is_named(cassette, tmp_path):
    with store.changing(cassette) as recording:
        del recording.upstreams["crm"]
    with pytest.raises(RetapeError, match="URL of `crm` is unknown"):
        export(cassette, tmp_path / "out.har")
