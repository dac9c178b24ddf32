"""A client that ignores the proxy variables is replayed or fails the run, with no flag."""

import ast
import json
import os
import shutil
import socketserver
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from retape import Run, inside
from tests import ROOT
from tests.support.cli import python

EMPTY = "format: 1\n---\nend: true\n"


@pytest.fixture(params=["python", "node"])
def agent(request):
    """A command that asks for each URL with each of a language's clients, and the number of those clients."""
    if request.param == "python":
        return ["--", sys.executable, Path(__file__).with_name("clients.py")], 9
    if not shutil.which("node"):
        pytest.skip("needs Node 20 or newer")
    return ["--", "node", ROOT / "tests/node/fixed_urls.mjs"], 3


@pytest.fixture
def database():
    """Call it with an address, to start a server that speaks first and answers once the client has finished."""

    class Greeter(socketserver.StreamRequestHandler):
        def handle(self):
            self.server.connections += 1
            self.wfile.write(b"ready ")
            self.wfile.write(self.rfile.read().upper())

    started = []

    def start(address):
        started.append(server := socketserver.ThreadingTCPServer((address, 0), Greeter))
        server.connections = 0
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        return server

    yield start
    for server in started:
        server.shutdown()
        server.server_close()


def test_every_client_is_recorded_and_replayed(retape, upstream, remote, agent):
    (command, clients), local, secure, unnamed = agent, upstream(), remote(), upstream(address="127.0.0.3")
    urls = [local.url.replace("127.0.0.1", "localhost"), secure.url, unnamed.url]
    recorded = retape.ok("record", "-u", f"local={local.url}", "-u", f"secure={secure.url}", *command, *urls)
    assert recorded.stdout.count('"target"') == 3 * clients, recorded.stderr
    assert f"{3 * clients} recorded, 0 live" in recorded.stderr
    connections = [each.connections for each in (local, secure, unnamed)]

    # The upstream has moved to a name that does not resolve.
    urls[1] = "https://moved.invalid"
    replayed = retape.ok("replay", "-u", f"secure={urls[1]}", *command, *urls)
    assert replayed.stdout == recorded.stdout, replayed.stderr
    assert [each.connections for each in (local, secure, unnamed)] == connections


def test_a_swallowed_call_that_cannot_be_replayed_fails_the_run(retape, upstream, remote, agent):
    (command, clients), named, plain, secure = agent, upstream(), upstream(address="127.0.0.3"), remote()
    retape.write("cassettes/default.yaml", EMPTY)
    result = retape.run("replay", "-u", f"api={named.url}", *command, named.url, plain.url, secure.url)
    assert result.returncode == 3
    assert f"0 live, {clients} missed, {2 * clients} blocked" in result.stderr
    assert f"a connection to {plain.host} would have left the run" in result.stderr
    assert [each.connections for each in (named, plain, secure)] == [0, 0, 0]


def test_passed_hosts_are_reached_and_dropped_ones_are_not(retape, upstream, agent):
    (command, clients), passed, dropped = agent, upstream(address="127.0.0.2"), upstream(address="127.0.0.3")
    retape.write("cassettes/default.yaml", EMPTY)
    retape.write("retape.yaml", "hosts: {pass: [127.0.0.2], drop: [127.0.0.3]}")
    result = retape.ok("replay", *command, passed.url, dropped.url)
    assert (len(passed.received), dropped.connections) == (clients, 0)
    assert result.stdout.endswith("{}\n" * clients)
    assert f"{clients} live" in result.stderr


QUERY = """
import socket
def query(*address):
    try:
        with socket.create_connection(address) as connection:
            greeting = connection.recv(6)
            connection.sendall(b'select')
            connection.shutdown(socket.SHUT_WR)
            print((greeting + connection.makefile('rb').read()).decode())
    except OSError as error:
        print(error.strerror)
"""


def test_a_database_on_loopback_works_and_one_elsewhere_needs_hosts_pass(retape, database):
    local, other = database("127.0.0.1"), database("127.0.0.2")
    authority = "{}:{}".format(*other.server_address)
    agent = python(f"{QUERY}query('localhost', {local.server_address[1]})\nquery(*{other.server_address})")
    recorded = retape.ok("record", *agent)
    assert recorded.stdout == "ready SELECT\n" * 2
    assert f"a connection to {authority} was not recorded" in recorded.stderr

    retape.write("cassettes/default.yaml", EMPTY)
    replayed = retape.run("replay", *agent)
    assert replayed.stdout == f"ready SELECT\nretape blocked a connection to {authority}\n"
    assert (replayed.returncode, other.connections) == (3, 1)
    retape.write("retape.yaml", f"hosts: {{pass: ['{authority}']}}")
    assert retape.ok("replay", *agent).stdout == recorded.stdout


def test_a_name_that_does_not_resolve_still_fails_the_run(retape):
    retape.write("cassettes/default.yaml", EMPTY)
    no_dns = "import _socket as s; f = s.getaddrinfo\ns.getaddrinfo = lambda h, *a: f(h, *a[:4], s.AI_NUMERICHOST)\n"
    result = retape.run("replay", *python(f"{no_dns}{QUERY}query('db.invalid', 5432)"))
    assert (result.returncode, "a connection to db.invalid:5432 would" in result.stderr) == (3, True)


def test_python_starts_as_it_would_have_even_without_retape_installed(retape):
    retape.write("mine/sitecustomize.py", "import sys; sys.mine = 'mine ran'")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", retape.folder / "bare"], check=True)
    code = (
        "import sys, sitecustomize; print(sys.mine, sitecustomize.__file__, sys.path, *sorted(sys.modules), sep='\\n')"
    )
    command, env = [retape.folder / "bare/bin/python", "-c", code], {"PYTHONPATH": str(retape.folder / "mine")}
    usual = subprocess.check_output(command, env=retape.env | env, text=True).splitlines()
    hooked = retape.ok("record", "--", *command, env=env).stdout.splitlines()
    assert hooked[:3] == usual[:3]
    assert hooked[0] == "mine ran"
    assert {name for name in hooked if name not in usual and not name.startswith("_")} == set()


def test_the_hooks_need_only_the_standard_library_of_python_3_9():
    for file in Path(inside.FOLDER).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(), feature_version=(3, 9))):
            if isinstance(node, ast.Import | ast.ImportFrom) and not getattr(node, "level", 0):
                name = getattr(node, "module", node.names[0].name)
                assert name.partition(".")[0] in sys.stdlib_module_names, file


DIRECT = "import urllib.request as u\ndef direct(url): return u.build_opener(u.ProxyHandler({})).open(url).read()\n"


def test_runs_from_python_on_a_server_and_in_a_suite_have_the_hooks(retape, upstream, monkeypatch):
    service = upstream()
    command = [sys.executable, "-c", f"{DIRECT}print(direct('{service.url}/x').decode())"]

    def answer(env):
        return json.loads(subprocess.check_output(command, env=retape.env | env))["n"]

    monkeypatch.chdir(retape.folder)
    with Run(mode="record", upstreams={"api": service.url}) as run:
        assert answer(run.env) == 1
    with retape.serve() as server:
        assert answer(server.open()["env"]) == 1
        monkeypatch.setenv("PYTHONPATH", "mine")
        with Run(server=server.url, token=retape.env["RETAPE_TOKEN"]) as run:
            assert (answer(run.env), run.env["PYTHONPATH"].split(os.pathsep)[1:]) == (1, ["mine"])
    retape.write("scenarios/a.yaml", "id: a\ninput: go\nforbidden_phrases: [error]\n")
    for mode in ("record", "replay"):
        retape.ok("test", "scenarios", "--mode", mode, "-u", f"api={service.url}", "--", *command)
        assert len(service.received) == 2


def test_a_server_for_other_machines_names_none_of_its_files(retape):
    with retape.serve("--public-url", "http://retape.internal:8750") as server:
        assert {"NODE_OPTIONS", "PYTHONPATH", "SSL_CERT_FILE"}.isdisjoint(server.open()["env"])


def test_a_marked_test_has_the_hooks_in_its_own_process(retape, upstream, remote):
    local, secure = upstream(), remote()
    retape.write("retape.yaml", f"upstreams: {{local: '{local.url}', secure: '{secure.url}'}}")
    body = f"assert b'/a' in direct('{local.url}/a') and b'/b' in direct('{secure.url}/b')"
    retape.write("test_agent.py", f"import pytest\n{DIRECT}@pytest.mark.retape\ndef test_it(): {body}\n")
    for mode in ("record", "replay"):
        command = [sys.executable, "-m", "pytest", "-p", "retape", "--retape-mode", mode]
        env = retape.env | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        result = subprocess.run(command, cwd=retape.folder, env=env, capture_output=True, text=True)
        assert (result.returncode, len(local.received), len(secure.received)) == (0, 1, 1), result.stdout


def test_what_a_recorded_mcp_server_calls_is_not_the_agents(retape, upstream):
    service = upstream(address="127.0.0.3")
    answer = json.dumps({"jsonrpc": "2.0", "id": 1, "result": {"tools": []}})
    retape.write("server.py", f"{DIRECT}input(); direct('{service.url}'); print({answer!r}, flush=True)")
    agent = """
import subprocess
command = [sys.executable, '-m', 'retape', 'mcp', 'files', '--', sys.executable, 'server.py']
with subprocess.Popen(command, env={}, stdin=-1, stdout=-1, text=True) as shim:
    print('{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}', file=shim.stdin, flush=True)
    print(shim.stdout.readline())
"""
    recorded = retape.ok("record", *python(agent))
    assert json.loads(recorded.stdout) == json.loads(answer)
    assert ("1 recorded, 0 live" in recorded.stderr, len(service.received)) == (True, 1)
