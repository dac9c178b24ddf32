"""Hard-coded URLs: reported or blocked without --intercept, captured with it, and impossible under --isolate."""

import contextlib
import os
import signal
import socket
import ssl
import subprocess
import sys
import threading
from http.client import HTTPSConnection
from urllib.parse import urlsplit

import httpx
import psutil
import pytest

from retape import Run
from tests.proxy.doors.test_mcp import SERVER, SHIM
from tests.support.cli import python
from tests.support.servers import chat_completion


def fetching(*urls):
    return python(
        f"for url in {urls}:\n    try: print(get(url))\n    except OSError as error: print('failed:', error)\n"
    )


def test_record_reports_what_it_tunnelled_and_replay_blocks_it(retape, upstream, remote):
    hard_coded = remote()
    agent = python(f"get(env['API_BASE_URL'])\ntry: print(get('{hard_coded.url}/x'))\nexcept OSError as e: print(e)")
    recorded = retape.ok("record", "-u", f"api={upstream().url}", *agent)
    assert '"target": "/x"' in recorded.stdout
    assert f"HTTPS to {hard_coded.host} was tunnelled without being recorded" in recorded.stderr
    replayed = retape.run("replay", *agent)
    assert (replayed.returncode, hard_coded.connections) == (3, 1)
    assert f"blocked: HTTPS to {hard_coded.host}" in replayed.stderr
    assert "1 replayed, 0 recorded, 0 live, 0 missed, 1 blocked" in replayed.stderr


def test_plain_http_is_captured_without_interception(retape, upstream):
    service, other = upstream(address="127.0.0.2"), upstream(address="127.0.0.3")
    recorded = retape.ok("record", *fetching(f"{service.url}/a%2Fb?q=1"))
    assert '"/a%2Fb?q=1"' in recorded.stdout
    replayed = retape.run("replay", *fetching(f"{service.url}/a%2Fb?q=1", other.url))
    assert replayed.stdout.startswith(recorded.stdout)
    assert (replayed.returncode, f"blocked: GET http/{other.host}" in replayed.stderr) == (3, True)
    assert (service.connections, other.connections) == (1, 0)


def test_hosts_can_be_passed_or_dropped_and_telemetry_is_dropped_already(retape, upstream, remote):
    passed, plain, dropped = remote(), upstream(address="127.0.0.2"), upstream(address="127.0.0.3")
    retape.write("cassettes/default.yaml", "format: 1\n---\nend: true\n")
    retape.write(
        "retape.yaml", f"hosts: {{pass: ['127.0.0.2'], drop: ['{dropped.host}/v1/traces', '*.metrics.invalid']}}"
    )
    urls = (passed.url, plain.url, f"{dropped.url}/v1/traces/1", "https://eu.metrics.invalid/")
    code = "print(get(env['OPENAI_BASE_URL'] + '/traces/ingest', b'{}'), end=' ')\n"
    code += "print(env['LANGSMITH_TRACING'], env['OPENAI_AGENTS_DISABLE_TRACING'], env['CREWAI_DISABLE_VERSION_CHECK'])"
    result = retape.ok("replay", *fetching(*urls)[:-1], fetching(*urls)[-1] + code, env={"LANGSMITH_TRACING": "true"})
    assert result.stdout.splitlines()[2::2] == ["{}", "{} true 1 true"]
    assert "2 live" in result.stderr
    assert (len(passed.received), len(plain.received), len(dropped.received)) == (1, 1, 0)


def test_what_is_not_supported_is_refused_at_once_with_the_way_out(retape, upstream):
    service = upstream()
    with retape.record(service) as server:
        assert server.send("/api/x", headers={"Connection": "Upgrade", "Upgrade": "websocket"}).status == 426
        assert "REST" in server.send("/api/a.B/C", body="", headers={"Content-Type": "application/grpc"}).message
        assert not service.received
        server.send("/api/x", headers={"Authorization": "AWS4-HMAC-SHA256 Credential=a"})
    assert "Record with --intercept" in server.stderr
    with retape.serve() as server, socket.create_connection(("127.0.0.1", urlsplit(server.url).port)) as client:
        client.sendall(b"CONNECT openaipublic.blob.core.windows.net:443 HTTP/1.1\r\n\r\n")  # refused, so never reached
        assert client.recv(100).startswith(b"HTTP/1.1 403 ")
    assert "TIKTOKEN_CACHE_DIR" in server.stderr
    missing = retape.run("record", "--intercept", *python("pass"), env={"RETAPE_MITMDUMP": "no-such-mitmdump"})
    assert (missing.returncode, missing.stderr.count("\n"), "pipx install mitmproxy" in missing.stderr) == (2, 1, True)


def test_under_isolate_a_raw_socket_reaches_nothing_and_the_user_stays_the_same(retape, upstream, namespaces):
    service = upstream()
    agent = python(
        "import _socket as socket  # below the hooks, as a C library is\nprint(os.getuid(), get(env['API_BASE_URL']))\n"
        f"print(socket.socket().connect_ex(('127.0.0.1', {service.server_port})) == 0)"
    )
    free = retape.ok("record", "-u", f"api={service.url}", *agent).stdout
    assert free.startswith(f"{os.getuid()} ")
    assert free.endswith("True\n")
    assert retape.ok("replay", "--isolate", *agent).stdout == free.replace("True\n", "False\n")
    assert "cannot run no-such-program" in retape.run("replay", "--isolate", "--", "no-such-program").stderr


def test_isolate_needs_no_privilege_and_says_when_it_cannot_work(retape, namespaces):
    def unprivileged(setup):
        script = f'{setup} exec unshare --map-user=1234 --map-group=1234 "$0" -m retape record --isolate -- id -u'
        command = ["unshare", "--map-root-user", "sh", "-c", script, sys.executable]
        return subprocess.run(command, cwd=retape.folder, env=retape.env, capture_output=True, text=True)

    assert unprivileged("").stdout == "1234\n"
    refused = unprivileged("echo 0 > /proc/sys/user/max_net_namespaces;")  # within the test's own namespace only
    assert (refused.returncode, refused.stdout, "cannot make a network namespace" in refused.stderr) == (2, "", True)


AGENT = """
import asyncio, mcp, openai, requests
async def stock():
    async with mcp.Client(mcp.StdioServerParameters(command=sys.argv[2], args=sys.argv[3:])) as client:
        return (await client.call_tool('buy', {'item': 'tea'})).content[0].text
facts = [requests.get(sys.argv[1]).text, asyncio.run(stock())]
model = openai.OpenAI(api_key='k')
reply = model.chat.completions.create(model='m', messages=[{'role': 'user', 'content': str(facts)}])
print(reply.choices[0].message.content)
"""


@pytest.mark.compat
def test_model_https_tool_and_mcp_server_land_in_one_cassette(retape, upstream, remote, mitmproxy, namespaces):
    model, tool = upstream(lambda h: h.reply(chat_completion(h.got.json["messages"][0]["content"]))), remote()
    agent = [*python(AGENT), f"{tool.url}/price", *SHIM, "--", *SERVER]
    recorded = retape.ok("record", "--intercept", "-u", f"openai={model.url}", *agent).stdout
    assert "/price" in recorded
    assert "order 1 is for tea" in recorded
    model.stop()
    tool.stop()
    for options in ([], ["--isolate"]):
        assert retape.ok("replay", "--intercept", *options, *agent).stdout == recorded
    assert (retape.folder / "server-started").read_text() == "x"
    authority = retape.folder / ".retape" / "ca"
    assert {file.stat().st_mode & 0o077 for file in [authority, *authority.iterdir()]} == {0}


CLIENTS = """
import asyncio, aiohttp, boto3, httpx, requests, subprocess
url = sys.argv[1]
async def with_aiohttp():
    async with aiohttp.ClientSession(trust_env=True) as session, session.get(url + '/aiohttp') as reply:
        return await reply.text()
http2 = httpx.Client(http2=True).get(url + '/httpx')
print(http2.http_version, http2.text, requests.get(url + '/old').url, asyncio.run(with_aiohttp()))
print(subprocess.check_output(['curl', '-sS', url + '/curl'], text=True), 'OPENAI_BASE_URL' in env)
bedrock = boto3.Session('a', 'b', region_name='us-east-1').client('bedrock-runtime', endpoint_url=url)
print(bedrock.converse(modelId='a:1', messages=[])['stopReason'])
"""


@pytest.mark.compat
def test_each_client_is_intercepted_and_the_cassette_replays_through_the_other_door(retape, remote, mitmproxy):
    def answer(h):
        h.reply("", 302, {"Location": "/new"}) if h.path == "/old" else h.reply({"stopReason": h.path})

    service = remote(answer)
    options = ["--intercept", "--no-base-urls", "-u", f"api={service.url}"]
    assert retape.ok("record", *options, *python(CLIENTS), service.url).stdout.splitlines() == [
        f'HTTP/2 {{"stopReason": "/httpx"}} {service.url}/new {{"stopReason": "/aiohttp"}}',
        '{"stopReason": "/curl"} False',
        "/model/a%3A1/converse",
    ]
    signed = service.received[-1].headers
    assert (signed["host"], signed["authorization"][:5]) == (service.host, "AWS4-")
    assert not [name for name in signed if "retape" in name.lower()]
    service.stop()
    with retape.serve() as server:
        assert server.send("/api/curl").json == {"stopReason": "/curl"}


def test_proxy_credentials_select_the_run_and_streams_and_faults_get_through(retape, remote, mitmproxy):
    first_seen = threading.Event()

    def answer(h):
        h.start_stream()
        h.chunk("data: 1\n\n")
        h.chunk("data: 2\n\n" if first_seen.wait(30) else "data: held back\n\n")
        h.chunk("")

    def client(run, **options):
        trust = ssl.create_default_context(cafile=run["env"]["SSL_CERT_FILE"])
        return httpx.Client(proxy=run["env"]["HTTPS_PROXY"], verify=trust, timeout=60, **options)

    service = remote(answer)
    with retape.serve("--intercept", "-u", f"api={service.url}") as server:
        run = server.open(mode="record")
        with client(run).stream("GET", f"{service.url}/events") as response:
            chunks = response.iter_raw()
            assert next(chunks) == b"data: 1\n\n"
            first_seen.set()
            assert list(chunks) == [b"data: 2\n\n"]
        server.close(run)
    # No such name resolves, and replay does not ask.
    with retape.serve("--intercept", "-u", "api=https://tool.invalid") as server:
        for http2 in (False, True):
            run = server.open(
                faults={"rules": [{"fault": "reset", "calls": [1]}, {"fault": "stream_cut", "calls": [2]}]}
            )
            for _ in range(2):
                with pytest.raises(httpx.TransportError):
                    client(run, http2=http2).get("https://tool.invalid/events")
            assert client(run, http2=http2).get("https://tool.invalid/events").text == "data: 1\n\ndata: 2\n\n"
            assert server.close(run)["counts"]["faults"] == 2

        distrustful = HTTPSConnection(urlsplit(server.url).netloc, context=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
        distrustful.set_tunnel("tool.invalid")
        with pytest.raises(ssl.SSLCertVerificationError):
            distrustful.request("GET", "/")
        while "refused HTTPS to tool.invalid:443" not in server.stderr:
            threading.Event().wait(0.01)

        (child,) = psutil.Process(server.process.pid).children()
        server.process.send_signal(signal.SIGKILL)
        with contextlib.suppress(psutil.NoSuchProcess):
            while child.status() != psutil.STATUS_ZOMBIE:
                threading.Event().wait(0.01)


def test_the_python_api_intercepts_too(retape, upstream, mitmproxy, monkeypatch):
    monkeypatch.chdir(retape.folder)
    with retape.record(upstream(), name="openai") as server:
        server.send("/openai/models")
    with Run(intercept=True, base_urls=False) as run:
        fetch = ["curl", "-sS", "https://api.openai.com/v1/models"]  # answered by the replay, never looked up
        assert b'"n": 1' in subprocess.check_output(fetch, env=retape.env | run.env)
