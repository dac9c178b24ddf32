"""Traffic goes through the real mitmdump, and its flow file replays what the client got."""

import gzip
import http.client
import os
import re
import socket
import subprocess
from contextlib import contextmanager

import pytest

from tests.support.cli import send

pytestmark = [pytest.mark.compat, pytest.mark.usefixtures("mitmproxy")]
KEY = "c7Hq2mZp9Lw4Xv8Rt3KdQ5nB"
EVENTS = [b"data: 1\n\n", b"data: 2\n\n"]
BINARY = bytes(range(256))


def answer(handler):
    match handler.path.partition("?")[0]:
        case "/zipped":
            handler.reply(gzip.compress(b"plain"), headers={"Content-Encoding": "gzip", "Content-Type": "text/plain"})
        case "/events":
            handler.stream(EVENTS)
        case "/large":
            handler.reply(b"x" * 20_000)
        case "/dropped":
            handler.hang_up()
        case "/binary":
            handler.reply(handler.got.body[::-1])
        case _:
            handler.reply({"number": handler.number, "key": handler.headers["X-Api-Key"]})


@contextmanager
def mitmdump(folder, *options):
    """Yields the port. Flows are added to the file `flows`."""
    command = [os.environ.get("RETAPE_MITMDUMP", "mitmdump"), "--set", f"confdir={folder}", "-w", "+flows", *options]
    command += ["--listen-host", "127.0.0.1", "--listen-port", "0"]
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, text=True, env=os.environ | {"PYTHONUNBUFFERED": "1"}
    ) as process:
        try:
            yield next(
                int(found[1]) for line in process.stdout if (found := re.search(r"listening at \S+:(\d+)", line))
            )
        finally:
            process.terminate()
            process.communicate()


def proxied(port, url, body=None):
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request("POST" if body else "GET", url, body, {"X-Api-Key": KEY})
    reply = connection.getresponse()
    got = reply.status, gzip.decompress(reply.read()) if reply.headers["Content-Encoding"] else reply.read()
    connection.close()
    return got


def test_flows_replay_and_those_that_cannot_are_listed(retape, upstream):
    service = upstream(answer)
    asked = [
        ("/count?q=a%20b", None),
        ("/count?q=a%20b", None),
        ("/zipped", None),
        ("/events", None),
        ("/binary", BINARY),
    ]
    with mitmdump(retape.folder, "--set", "stream_large_bodies=10k") as port:
        real = [proxied(port, service.url + path, body) for path, body in asked]
        assert [proxied(port, service.url + path)[0] for path in ("/large", "/dropped")] == [200, 502]
    with (
        mitmdump(retape.folder, "--mode", f"reverse:tcp://{service.host}") as port,
        socket.create_connection(("127.0.0.1", port)) as raw,
    ):
        raw.sendall(b"GET /raw HTTP/1.0\r\n\r\n")
        assert raw.makefile("rb").read()
    report = retape.ok("import", "flows", "-u", f"api={service.url}").stderr
    assert all(part in report for part in ("imported 5 exchanges", "was streamed", "/large", "/dropped", "TCP flow"))
    assert retape.files_holding(KEY) == ["flows"]
    with retape.serve() as server:
        replies = [server.send(f"/api{path}", body=body) for path, body in asked]
        assert [(each.status, each.body.replace(b"REDACTED", KEY.encode())) for each in replies] == real
        assert server.send("/api/large").miss


def test_a_file_that_has_grown_adds_only_its_new_flows_and_one_cut_short_adds_none(retape, upstream):
    service = upstream(answer)
    for expected in ("imported 1 exchange (api 1)\n", "imported 1 exchange (api 1); 1 imported before"):
        with mitmdump(retape.folder, "--mode", f"reverse:{service.url}") as port:
            send(f"http://127.0.0.1:{port}/count")
        assert expected in retape.ok("import", "flows", "-u", f"api={service.url}").stderr
    before = retape.cassette.read_bytes()
    assert "imported 0 exchanges; 2 imported before" in retape.ok("import", "flows").stderr
    retape.write("cut", (retape.folder / "flows").read_bytes()[:-20])
    refused = retape.run("import", "cut")
    assert (refused.returncode, retape.cassette.read_bytes()) == (2, before)
    assert re.search(r"cut: flow 2, at byte \d+: the file is cut short", refused.stderr)
    with retape.serve() as server:
        assert [server.send("/api/count").json["number"] for _ in range(2)] == [1, 2]
