"""What goes through retape, live or replayed, is what the upstream sent."""

import gzip
import socket
import ssl
import threading
import zlib
from http.client import IncompleteRead
from http.cookiejar import CookieJar
from urllib.parse import urlsplit
from urllib.request import HTTPCookieProcessor, Request, build_opener

import brotli
import pytest
import trustme
import yaml

from retape.protocols.wire.codings import zstd
from tests.support.cli import connect, send
from tests.support.servers import chat_stream

CODINGS = {"gzip": gzip.compress, "deflate": zlib.compress, "br": brotli.compress, "zstd": zstd.compress}
BINARY = bytes(range(256)) * 40


@pytest.fixture
def both_ways(retape, upstream):
    """Run a check while recording, then again in replay with the upstream gone."""

    def run(answer, check):
        service = upstream(answer)
        with retape.record(service) as server:
            check(server)
        service.stop()
        with retape.serve() as server:
            check(server)
        assert server.returncode == 0, server.stderr
        return service

    return run


def test_awkward_bodies_come_back_byte_for_byte(both_ways):
    bodies = [
        BINARY,
        b"{not json",
        b'{"a": NaN}',
        b'{"n": 1' + b"0" * 5000 + b"}",
        b'{"n": 123456789012345678901234567890}',
        b'{"s": "\\ud800"}',
        b"[" * 100 + b"]" * 100,
        "tab\there \r\nemoji 😀 \x85\u2028\ufeff\n\n".encode(),
        b"\n\n---\n...\n\n",
    ]

    def check(server):
        for body in bodies:
            assert server.send("/api/x", body=body, headers={"Content-Type": "application/json"}).body == body
        # Only a request has a limit on its JSON's depth, so this one goes as text and comes back as JSON.
        deep = b"[" * 5000 + b"]" * 5000
        assert server.send("/api/x", body=deep, headers={"Content-Type": "text/plain"}).body == deep

    both_ways(lambda h: h.reply(h.got.body, headers={"Content-Type": "application/json"}), check)


def test_escapes_and_long_lines_reach_the_upstream_unchanged(both_ways):
    targets = ["/a%2Fb", "/a/b", "//x/../y?q=%7e+%20&q", "/?long=" + "x" * 60000]

    def check(server):
        for target in targets:
            assert server.send("/api" + target, headers={"X-Long": "y " * 30000}).body.decode() == target

    both_ways(lambda h: h.reply(h.requestline.split()[1]), check)


def test_headers_are_neither_merged_nor_invented(both_ways):
    def check(server):
        headers = server.send("/api/x", headers={"X-One": "1"}).headers
        assert headers.items() == [("X-Twice", "a"), ("X-Twice", "b"), ("Content-Length", "2")]

    service = both_ways(lambda h: h.reply("ok", headers=[("X-Twice", "a"), ("X-Twice", "b")]), check)
    assert dict(service.received[0].headers) == {"Host": service.host, "Accept-Encoding": "identity", "X-One": "1"}


def test_responses_without_a_body(both_ways):
    def answer(h):
        status = 304 if h.headers["If-None-Match"] else 204 if h.command == "DELETE" else 200
        h.reply("12345" if status == 200 else "", status)

    def check(server):
        head = server.send("/api/x", "HEAD")
        assert (head.status, head.headers["content-length"], head.body) == (200, "5", b"")
        assert server.send("/api/x", "DELETE").status == 204
        assert server.send("/api/x", headers={"If-None-Match": '"v1"'}).status == 304
        assert server.send("/api/x").body == b"12345"

    both_ways(answer, check)


def test_compression_works_in_both_directions_and_does_not_count(retape, upstream):
    def answer(h):
        coding = h.headers["Content-Encoding"]
        assert h.got.body == CODINGS[coding](b'{"q": 1}') or coding == "gzip"  # gzip stamps the time
        h.reply(CODINGS[coding](coding.encode()), headers={"Content-Encoding": coding})

    with retape.record(upstream(answer)) as server:
        for coding, compress in CODINGS.items():
            reply = server.send(f"/api/{coding}", body=compress(b'{"q": 1}'), headers={"Content-Encoding": coding})
            assert (reply.body.decode(), reply.headers["content-encoding"]) == (coding, None)
    with retape.serve() as server:
        assert [server.send(f"/api/{coding}", json={"q": 1}).body.decode() for coding in CODINGS] == list(CODINGS)


def test_expect_continue_is_answered(both_ways):
    def check(server):
        with socket.create_connection(("127.0.0.1", urlsplit(server.url).port)) as client:
            client.sendall(
                b"PUT /api/x HTTP/1.1\r\nHost: h\r\nExpect: 100-continue\r\n"
                b"Content-Length: 2\r\nConnection: close\r\n\r\n"
            )
            assert client.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
            client.sendall(b"hi")
            assert client.makefile("rb").read().endswith(b"got hi")

    both_ways(lambda h: h.reply(b"got " + h.got.body), check)


def test_links_lead_back_through_todays_port(both_ways):
    def answer(h):
        own = f"http://{h.headers['Host']}"
        links = f'<{own}/page?n=2>; rel="next", <https://other.example/p>; rel="help"'
        h.reply("", 302, {"Location": "../new?a=1", "Link": links, "X-Goog-Upload-URL": f"{own}/upload?id=1"})

    def check(server):
        reply = server.send("/api/dir/old")
        assert reply.status == 302
        assert reply.headers["location"] == f"{server.url}/api/new?a=1"
        assert reply.headers["x-goog-upload-url"] == f"{server.url}/api/upload?id=1"
        assert reply.headers["link"] == (
            f'<{server.url}/api/page?n=2>; rel="next", <{server.url}/https/other.example/p>; rel="help"'
        )

    assert len(both_ways(answer, check).received) == 1


def test_a_redirect_to_another_origin_does_not_take_the_credentials_along(retape, upstream):
    storage = upstream()
    service = upstream(lambda h: h.reply("", 307, {"Location": f"{storage.url}/file"}))
    with retape.record(service) as server:
        build_opener().open(Request(f"{server.url}/api/x", headers={"Authorization": "Bearer abc"})).close()
    assert service.received[0].headers["authorization"] == "Bearer abc"
    assert storage.received[0].headers["authorization"] is None


def test_cookies_are_the_clients_business_and_stay_with_their_upstream(retape, upstream):
    service = upstream(lambda h: h.reply("", headers={"Set-Cookie": "sid=1; Path=/; Domain=a.example; Secure"}))
    other = upstream()
    with retape.record(service, "-u", f"other={other.url}") as server:
        browser = build_opener(HTTPCookieProcessor(CookieJar()))
        for path in ("/api/login", "/api/deep/me", "/other/x"):
            browser.open(server.url + path).close()
        server.send("/api/me")
    assert [got.headers["cookie"] for got in service.received + other.received] == [None, "sid=1", None, None]


def test_a_stream_is_relayed_event_by_event(retape, upstream):
    first_seen = threading.Event()

    def answer(h):
        h.start_stream()
        h.chunk("data: 1\n\n")
        h.chunk("data: 2\n\n" if first_seen.wait(30) else "data: held back\n\n")
        h.chunk("")

    with retape.record(upstream(answer)) as server:
        connection = connect(server.url)
        connection.request("GET", "/api/events")
        response = connection.getresponse()
        assert response.read1() == b"data: 1\n\n"
        first_seen.set()
        assert response.read() == b"data: 2\n\n"


def test_timing_is_stored_and_pace_replays_it(retape, upstream):
    def answer(h):
        h.start_stream()
        h.chunk("data: 1\n\n")
        first_seen.wait(30)
        threading.Event().wait(0.1)
        h.chunk("data: 2\n\n")
        h.chunk("")

    def first_event(server):
        connection = connect(server.url)
        connection.request("GET", "/api/events")
        response = connection.getresponse()
        assert response.read1() == b"data: 1\n\n"
        return connection, response

    first_seen = threading.Event()
    with retape.record(upstream(answer)) as server:
        _, response = first_event(server)
        first_seen.set()
        response.read()
    assert list(yaml.safe_load_all(retape.cassette.read_text()))[1]["response"]["timing"]["gaps"][1] >= 99
    with retape.serve("--pace", "3", "--trace", "trace.json") as server:
        assert first_event(server)[1].read() == b"data: 2\n\n"
    assert retape.trace()["steps"][0]["timing"]["seconds"] >= 0.29


def test_hanging_up_after_the_last_event_leaves_a_whole_recording(retape, upstream):
    events, gone = chat_stream("Hi"), threading.Event()

    def answer(h):
        h.start_stream()
        h.chunk("".join(events))
        gone.wait(30)
        h.chunk("")

    with retape.record(upstream(answer), name="openai") as server:
        connection = connect(server.url)
        connection.request("POST", "/openai/chat/completions", "{}")
        response = connection.getresponse()
        while response.readline() != b"data: [DONE]\n":
            pass
        response.close()
        connection.close()
        gone.set()
    with retape.serve() as server:
        assert server.send("/openai/chat/completions", body="{}").body.decode() == "".join(events)


@pytest.mark.parametrize("head", [[("Transfer-Encoding", "chunked")], [("Content-Length", "99")]])
def test_a_stream_that_the_upstream_broke_is_broken_live_and_in_replay(both_ways, head):
    def answer(h):
        h.head(200, [("Content-Type", "text/event-stream"), *head])
        (h.chunk if "chunked" in head[0] else h.wfile.write)(b"data: 1\n\n")
        h.hang_up()

    def check(server):
        with pytest.raises(IncompleteRead) as broken:
            server.send("/api/events")
        assert broken.value.partial == b"data: 1\n\n"

    both_ways(answer, check)


def test_replay_gives_the_answer_that_the_agent_waited_for(retape, upstream):
    asked, gave_up = threading.Event(), threading.Event()

    def answer(h):
        if h.number == 1:
            asked.set()
            gave_up.wait(30)
        h.reply(f"answer {h.number}")

    with retape.record(upstream(answer)) as server:
        connection = connect(server.url)
        connection.request("GET", "/api/slow")
        asked.wait(30)
        connection.close()
        assert server.send("/api/slow").body == b"answer 2"
        gave_up.set()
    with retape.serve() as server:
        assert server.send("/api/slow").body == b"answer 2"


def test_an_unreachable_upstream_is_a_502_and_is_not_recorded(retape):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        with retape.serve("--mode", "record", "-u", f"api={url}", "--trace", "trace.json") as server:
            reply = server.send("/api/x")
    assert (reply.status, reply.message) == (502, f"retape: cannot reach api at {url}: connection refused")
    assert not retape.cassette.exists()
    assert [(step["source"], step["status"]) for step in retape.trace()["steps"]] == [("live", 502)]


def test_an_upstream_that_took_the_request_is_not_called_unreachable(retape, upstream):
    service = upstream(lambda h: h.hang_up() if h.path == "/gone" else h.reply(headers={"X-Long": "x" * 70_000}))
    with retape.record(service) as server:
        gone, long = (server.send(f"/api/{name}", body="x") for name in ("gone", "long"))
    assert {(reply.status, "may have arrived" in reply.message) for reply in (gone, long)} == {(502, True)}
    assert "a header over 64 KB" in long.message


@pytest.mark.parametrize("variable", [None, "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"])
def test_upstream_tls_is_verified_against_the_usual_variables(retape, upstream, variable):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    del retape.env["SSL_CERT_FILE"]
    env = {variable: str(retape.write("ca.pem", authority.cert_pem.bytes()))} if variable else {}
    with retape.record(upstream(tls=context), env=env) as server:
        reply = server.send("/api/x")
    assert reply.status == (200 if variable else 502)
    assert variable or "SSL_CERT_FILE" in reply.message


def test_upstream_calls_go_through_the_corporate_proxy(retape, upstream):
    proxy, service, exempt = upstream(), upstream(), upstream()
    env = {"HTTP_PROXY": proxy.url, "NO_PROXY": exempt.host}
    with retape.record(service, "-u", f"exempt={exempt.url}", env=env) as server:
        assert server.send("/api/x").json["target"] == f"{service.url}/x"
        assert server.send("/exempt/x").json["target"] == "/x"
    assert not service.received


def test_an_origin_is_the_named_upstream_that_covers_it(retape, upstream):
    service = upstream()
    with retape.serve("--mode", "record", "-u", f"api={service.url}/v2") as server:
        assert server.send(f"/http/{service.host}/v2/a").json["target"] == "/v2/a"
        assert server.send(f"/http/{service.host}/v22").json["target"] == "/v22"
    with retape.serve("-u", f"rest={service.url}") as server:
        assert server.send("/api/a").json["n"] == 1
        assert send(f"{server.url}/http/{service.host}/v2/a").json["n"] == 1
        assert server.send("/rest/v22").json["n"] == 2


def test_v1_is_optional_for_openai_and_anthropic(retape, upstream):
    service = upstream()
    with retape.record(service, "-u", f"openai={service.url}/v1", name="anthropic") as server:
        for path in ("/openai/models", "/openai/v1/models", "/anthropic/models", "/anthropic/v1/models"):
            assert server.send(path).json["target"] == "/v1/models"


def test_a_url_typed_in_utf8_works_and_garbage_fails_the_run(retape, upstream):
    def raw(server, request):
        with socket.create_connection(("127.0.0.1", urlsplit(server.url).port)) as client:
            client.sendall(request.encode() + b"\r\nHost: h\r\nConnection: close\r\n\r\n")
            return client.makefile("rb").read()

    with retape.record(upstream()) as server:
        assert b'"/?q=Troms%C3%B8"' in raw(server, "GET /api/?q=Tromsø HTTP/1.1")
        assert b" 400 " in raw(server, "GET /api/a b HTTP/1.1")
    assert (server.returncode, "1 blocked" in server.stderr) == (3, True)


def test_cookies_that_need_tls_make_the_round_trip(retape, upstream):
    service = upstream(lambda h: h.reply("", headers={"Set-Cookie": "__Host-sid=1; Path=/; Secure"}))
    with retape.record(service) as server:
        name = server.send("/api/login").headers["set-cookie"].partition("=")[0]
        assert not name.startswith("__")
        server.send("/api/me", headers={"Cookie": f"{name}=1"})
    assert service.received[1].headers["cookie"] == "__Host-sid=1"
