"""Past each stated limit, retape refuses and says why. It has less memory here than the input would expand to."""

import gzip
import json
import random
import sys
import zlib
from contextlib import closing

import brotli
import pytest

from retape.protocols.wire.codings import zstd
from tests.support.cli import TOKEN, connect, python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the memory cap")
MB = 1 << 20
CAP_MB = 900
TOO_LARGE = "larger than 256 MB"


@pytest.fixture(autouse=True)
def capped(retape):
    retape.launcher[:0] = ["sh", "-c", f'ulimit -d {CAP_MB * 1024} && exec "$@"', "sh"]


def gigabyte(coding):
    """1 GB of zeros, compressed."""
    zeros = bytes(MB)
    if coding == "deflate":
        packer = zlib.compressobj(wbits=-15)
        return (packer.compress(zeros) + packer.flush(zlib.Z_FULL_FLUSH)) * 1024 + packer.flush()
    if coding == "br":
        packer = brotli.Compressor(quality=0)
        return b"".join(packer.process(zeros) for _ in range(1024)) + packer.finish()
    return {"gzip": gzip.compress, "zstd": zstd.compress}[coding](zeros) * 1024


def nested(depth):
    return "[" * depth + "]" * depth


@pytest.mark.compat
def test_a_50_mb_upload_and_download_record_and_replay(retape, upstream):
    up, down = (random.Random(seed).randbytes(50 * MB) for seed in (1, 2))
    service, kind = upstream(lambda h: h.reply(down)), {"Content-Type": "application/octet-stream"}
    with retape.record(service) as server:
        assert server.send("/api/file", body=up, headers=kind).body == down
    with retape.serve() as server:
        assert server.send("/api/file", body=up, headers=kind).body == down
        assert server.send("/api/file", body=up[:-1] + b"!", headers=kind).miss == "changed"
    assert [got.body == up for got in service.received] == [True]


def test_binary_data_that_spells_a_label_by_chance_is_kept_and_text_inside_it_is_still_scrubbed(retape, upstream):
    noise = b"\xd1\xbeF\x1bPW:nh@i5\xbc\x00\xae\x07 \x9cpwd=x7Qz\x01\xfe"
    service = upstream(lambda h: h.reply(noise + b"\x12the password is: Tr0ub4dor-3x\n\x00" * ("note" in h.got.target)))
    with retape.record(service) as server:
        server.send("/api/image"), server.send("/api/note")
    with retape.serve() as server:
        assert server.send("/api/image").body == noise
        note = server.send("/api/note").body
        assert note.startswith(noise) and b"Tr0ub4dor" not in note


def test_bulk_json_is_stored_as_text_and_still_scrubbed_and_matched_as_json(retape, upstream):
    rows = [{"id": number, "ok": True} for number in range(34_000)]
    retape.write("retape.yaml", "redact: {fields: [$.pin]}")
    with retape.record(upstream(lambda h: h.reply(b"taken"))) as server:
        server.send("/api/bulk", json={"rows": rows, "pin": "open-sesame-4711"})
    assert (retape.cassette.read_text().count("\n") < 50, retape.files_holding("open-sesame")) == (True, [])
    with retape.serve() as server:
        assert server.send("/api/bulk", json={"pin": "open-sesame-4711", "rows": rows}).body == b"taken"
        rows[20_000]["ok"] = False
        assert "$.rows[20000].ok" in server.send("/api/bulk", json={"rows": rows, "pin": "open-sesame-4711"}).message


def test_a_request_past_a_limit_is_refused_unsent_and_fails_the_run(retape, upstream):
    with retape.record(service := upstream()) as server:
        replies = [
            server.send("/api/declared", "POST", headers={"Content-Length": str(256 * MB + 1)}),
            server.send("/api/chunked", body=(bytes(MB) for _ in range(257))),
            *(
                server.send(f"/api/{coding}", body=gigabyte(coding), headers={"Content-Encoding": coding})
                for coding in ("gzip", "deflate", "br", "zstd")
            ),
        ]
        assert {(reply.status, TOO_LARGE in reply.message) for reply in replies} == {(413, True)}
        for depth in (101, 1_000_000):
            reply = server.send("/api/deep", body=nested(depth))
            assert (reply.status, "more than 100 levels deep" in reply.message) == (413, True)
        assert server.send("/api/fine", body=nested(100)).status == 200
    assert [got.target for got in service.received] == ["/fine"]
    assert (server.returncode, "8 blocked" in server.stderr) == (3, True)
    assert f"POST api /declared was refused: the body is {TOO_LARGE}" in server.stderr
    assert "/fine" in retape.ok("show").stdout


def test_a_response_past_the_limit_is_broken_off_and_not_recorded(retape, upstream):
    bomb = gigabyte("gzip")
    service = upstream(lambda h: h.reply(bomb, headers={"Content-Encoding": "gzip"}) if "bomb" in h.path else h.reply())
    with retape.record(service) as server, closing(connect(server.url)) as connection:
        connection.request("GET", "/api/bomb")
        response = connection.getresponse()
        with pytest.raises(Exception, match="IncompleteRead"):
            while response.read(MB):
                pass
        assert server.send("/api/fine").status == 200
    assert (server.returncode, TOO_LARGE in server.stderr) == (3, True)
    listing = retape.ok("show").stdout
    assert ("/fine" in listing, "/bomb" in listing) == (True, False)


def test_a_deeply_nested_response_is_kept_as_it_is(retape, upstream):
    deep = f'{{"choices": {nested(100_000)}}}'.encode()
    service = upstream(lambda h: h.reply(deep, headers={"Content-Type": "application/json"}))
    for server in (lambda: retape.record(service), lambda: retape.serve("--trace", "trace.json")):
        with server() as serving:
            assert serving.send("/api/chat/completions", json={"model": "m", "messages": []}).body == deep
        assert serving.returncode == 0


@pytest.mark.compat
def test_run_10_001_is_refused_until_one_ends(retape):
    with retape.serve() as server, closing(connect(server.url)) as connection:

        def ask(method, path=""):
            connection.request(method, f"/_retape/runs{path}", headers={"Authorization": f"Bearer {TOKEN}"})
            response = connection.getresponse()
            return response.status, json.load(response)

        ids = [ask("POST")[1]["id"] for _ in range(9_999)]  # and the server's own
        status, refusal = ask("POST")
        assert (status, "10,000 runs are open" in refusal["error"]["message"]) == (429, True)
        assert (ask("DELETE", f"/{ids[0]}")[0], ask("POST")[0]) == (200, 201)
        server.process.kill()  # ending each one takes a while, and other tests cover that


def laughs():
    return "a0: &a0 [ha, ha]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))


def cassette(*documents):
    return "".join(f"---\n{document}\n" for document in ["format: 1", *documents, "end: true"])


def exchange(body):
    request = f"{{upstream: api, method: POST, path: /, json: {body}}}"
    return f"{{id: i, at: '2026-01-01T00:00:00Z', request: {request}, response: {{status: 200}}}}"


def har(body):
    request = {"method": "POST", "url": "https://crm.example/", "postData": {"text": body}}
    return json.dumps({"log": {"entries": [{"request": request, "response": {"status": 204}}]}})


def trace(depth):
    return f'{{"format": 1, "manifest": {{"labels": {nested(depth)}}}, "steps": []}}'


def scenario(depth):
    return f'{{"id": "a", "input": "hi", "mocks": [{{"reply": {{"json": {nested(depth)}}}}}]}}'


DEEP, ALIASES, REFERENCES = "levels deep", "aliases expand to more than", "references expand to more than 256 MB"
FILES = {
    "config nesting": ("serve --config f.yaml", lambda: f"mocks: {nested(1_000_000)}", DEEP),
    "profile aliases": ("serve --faults f.yaml", laughs, ALIASES),
    "long aliases": ("serve --config f.yaml", lambda: f"a: &a {'x' * MB}\nb: [{'*a,' * 2000}]", ALIASES),
    "cassette nesting": ("show -c f.yaml", lambda: cassette(exchange(nested(201))), DEEP),
    "shared values": (
        "show -c f.yaml",
        lambda: cassette(f"{{shared: s, value: {'x' * MB}}}", exchange(f"{{a: [{'{$shared: s},' * 2000}]}}")),
        REFERENCES,
    ),
    "histories": (
        "show -c f.yaml",
        lambda: cassette(
            exchange(f"{{a: {{$history: h, $add: [{'x' * MB}]}}}}"),
            exchange(json.dumps({f"a{n}": {"$after": "h", "$add": []} for n in range(2000)})),
        ),
        REFERENCES,
    ),
    "a circle": (
        "show -c f.yaml",
        lambda: cassette("{shared: s, value: {$after: s, $add: []}}", exchange("{a: {$after: s, $add: []}}")),
        "`$after` has no meaning here",
    ),
    "imported aliases": ("import f.yaml", laughs, ALIASES),
    "imported gzip": ("import f.har.gz", lambda: gigabyte("gzip"), "expands to more than 256 MB"),
    "imported nesting": ("import f.har", lambda: nested(1_000_000), DEEP),
    "imported request": ("import f.har", lambda: har(nested(101)), DEEP),
    "scenario nesting": ("test f.jsonl -- true", lambda: scenario(600), DEEP),
    "trace nesting": ("view f.json -o page.html", lambda: trace(900), DEEP),
}


@pytest.mark.parametrize("case", FILES)
def test_a_file_past_a_limit_is_refused_by_name(retape, case):
    command, content, expected = FILES[case]
    (name,) = (word for word in command.split() if word.startswith("f."))
    retape.write(name, content())
    result = retape.run(*command.split())
    assert (result.returncode, f"error: {name}" in result.stderr, expected in result.stderr) == (2, True, True), result


def test_running_out_of_memory_is_an_error_like_any_other(retape):
    with retape.write("huge.yaml", "").open("wb") as file:
        file.truncate(2 * CAP_MB * MB)
    result = retape.run("replay", "-c", "huge.yaml", *python("print('started')"))
    assert (result.returncode, result.stdout, "error: out of memory" in result.stderr) == (2, "", True)
