import gzip
import json

import pytest

from retape.cassettes.importers.importing import import_files
from retape.cassettes.storage import store
from retape.config import Config
from retape.errors import RetapeError

FORM = "{Content-Type: [application/x-www-form-urlencoded]}"
REQUEST = {"method": "GET", "uri": "https://crm.example/"}
RESPONSE = {"status": {"code": 201}, "body": {"string": "é😀"}}


def cassette_text(request="body: null", response="status: {code: 200}, body: {string: ok}"):
    return (
        "interactions:\n"
        f"- request: {{method: POST, uri: 'https://crm.example/', {request}}}\n"
        f"  response: {{{response}}}\n"
    )


@pytest.fixture
def imported(tmp_path):
    def run(content, name="source.yaml"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        import_files([tmp_path / name], tmp_path / "cassette.yaml", Config(), {}, {})
        [exchange] = store.read(tmp_path / "cassette.yaml").exchanges
        return exchange

    return run


@pytest.mark.parametrize(
    ("stored", "body", "media_type"),
    [
        ("body: null", b"", ""),
        ("body: !!python/unicode 'é'", "é".encode(), ""),
        ("body: !!binary /wA=", b"\xff\0", ""),
        ("body: a=1&b=2", b"a=1&b=2", "application/x-www-form-urlencoded"),
        ("body: {a: 1}", b'{"a":1}', "application/json"),
        (f"body: {{a: [1, x y]}}, headers: {FORM}", b"a=1&a=x+y", "application/x-www-form-urlencoded"),
        ("body: [!!python/tuple [a, 1], [b, c]]", b"a=1&b=c", "application/x-www-form-urlencoded"),
        ("parsed_body: {day: 2024-05-01}", b'{"day":"2024-05-01"}', "application/json"),
        ("parsed_body: [[a, 1]]", b'[["a",1]]', "application/json"),
        ("body: !!python/object/new:_io.BytesIO {state: !!python/tuple [!!binary aGk=, 0, null]}", b"hi", ""),
        ("body: !!python/object/apply:builtins.iter {args: [[!!binary aGk=, !!binary IQ==]]}", b"hi!", ""),
    ],
)
def test_every_form_of_request_body_becomes_what_the_client_sent(imported, stored, body, media_type):
    request = imported(cassette_text(request=stored)).request
    assert (request.body, request.media_type) == (body, media_type)


@pytest.mark.parametrize(
    "stored",
    [
        "status: {code: 404, message: Not Found}, body: {string: '[1]'}",
        "status_code: 404, content: '[1]', http_version: HTTP/1.1",
        "status: {code: '404'}, parsed_body: [1]",
        "status: {code: !!python/object/apply:http.HTTPStatus [404]}, body: {string: !!binary WzFd}",
    ],
)
def test_every_form_of_response_gives_its_status_and_body(imported, stored):
    response = imported(cassette_text(response=stored)).response
    assert (response.status, response.body) == (404, b"[1]")


def test_python_tags_are_read_as_data_and_never_run(imported, tmp_path):
    folder = tmp_path / "made"
    exchange = imported(cassette_text(request=f"body: !!python/object/apply:os.mkdir ['{folder}']"))
    assert exchange.request.body == str(folder).encode()
    assert not folder.exists()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (cassette_text(request="body: !!python/object:aiohttp.FormData {_fields: []}"), "a Python object"),
        (cassette_text(response="status: {code: 200}"), "response body was never stored"),
        (cassette_text(response="status: {code: OK}, body: {string: ''}"), "status is not a number"),
        ("interactions: [{call: 1, reply: 2}]", "not HTTP: it has `call`, `reply`"),
        ("- {request: {host: crm.example}, response: {}}", "vcr.migration"),
    ],
)
def test_what_cannot_be_replayed_is_explained(imported, content, cause):
    with pytest.raises(RetapeError, match=cause):
        imported(content)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", json.dumps({"interactions": [{"request": REQUEST, "response": RESPONSE}]})),
        ("a.yaml.gz", gzip.compress(f"requests: [{REQUEST}]\nresponses: [{RESPONSE}]".encode(), mtime=0)),
        ("a.yaml", f"\ufeffinteractions:\r\n- request: {REQUEST}\r\n  response: {RESPONSE}\r\n"),
    ],
    ids=["JSON", "gzipped parallel lists", "saved on Windows"],
)
def test_every_serializer_gives_the_same_exchange(imported, name, content):
    response = imported(content, name).response
    assert (response.status, response.body.decode()) == (201, "é😀")
