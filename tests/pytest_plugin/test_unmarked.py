"""Tests without the marker. 127.0.0.2 stands for a host elsewhere."""

import re

import pytest

TESTS = """
import asyncio, http.server, os, socket, subprocess, sys, threading, urllib.request
import aiohttp, httpx, pytest, requests
FAR, PASSED, OTHER = os.environ["FAR"], os.environ["PASSED"], os.environ["OTHER"]
POOL = httpx.Client(trust_env=False)

def test_pool_opened(): POOL.get(FAR)
def test_pool_reused(): POOL.get(FAR)
def test_httpx(): httpx.get(FAR)
def test_async_httpx(): asyncio.run(httpx.AsyncClient().get(FAR))
def test_requests(): requests.get(FAR).raise_for_status()
def test_urllib(): urllib.request.urlopen(FAR)
def test_model_on_loopback(): httpx.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json={})

@pytest.mark.asyncio
async def test_aiohttp():
    async with aiohttp.request("GET", FAR): pass

@pytest.mark.asyncio
async def test_asyncio():
    _, writer = await asyncio.open_connection("127.0.0.2", int(FAR.rpartition(":")[2]))
    writer.close()

def test_swallowed():
    try: POOL.get(FAR, headers={"Connection": "close"}); httpx.get(FAR, trust_env=False)
    except httpx.HTTPError: pass

def test_child():
    code = "import os, urllib.request as r; r.urlopen(os.environ['OPENAI_BASE_URL'] + '/models')"
    subprocess.run([sys.executable, "-c", code])

def test_bare_child():
    subprocess.run([sys.executable, "-c", f"import urllib.request as r; r.urlopen('{FAR}')"], env={})

def test_quiet_child():
    code = f"import urllib.request as r; r.urlopen('{PASSED}'); r.urlopen('{OTHER}')"
    subprocess.run([sys.executable, "-c", code], env={}, check=True)

@pytest.mark.retape
def test_quiet_marked(): assert httpx.get(os.environ["MOCK_BASE_URL"] + "/a").text == "hi"
def test_quiet_passed(): httpx.get(PASSED).raise_for_status()
def test_quiet_server_in_another_process(): httpx.get(OTHER).raise_for_status()
def test_quiet_sockets(): socket.socketpair(); socket.getaddrinfo("localhost", 80)

@pytest.mark.parametrize("host", ["localhost", "127.0.0.3"])
def test_quiet_own_server(host):
    with socket.create_server((host, 0)) as server:
        socket.create_connection((host, server.getsockname()[1])).close()
"""
NAMED = "pool_opened pool_reused httpx async_httpx requests urllib aiohttp asyncio swallowed bare_child"


@pytest.fixture
def project(retape, upstream):
    far, passed, model, other = upstream(address="127.0.0.2"), upstream(address="127.0.0.2"), upstream(), upstream()
    retape.env |= {"FAR": far.url, "PASSED": passed.url, "OTHER": other.url, "OPENAI_BASE_URL": model.url}
    mock = "{when: {upstream: mock}, reply: {text: hi}}"
    retape.write("retape.yaml", f"hosts: {{pass: ['{passed.host}']}}\nmocks: [{mock}]")
    retape.write("test_it.py", TESTS)
    return far, model


def named(output):
    return dict(re.findall(r"(?m)^test_it\.py::test_(\S+): (.*)$", output))


def expected(far, model):
    to_model = dict.fromkeys(["model_on_loopback", "child"], f"openai (localhost:{model.server_port})")
    return dict.fromkeys(NAMED.split(), far.host) | to_model


def test_each_test_that_goes_live_is_named_whatever_its_client(project, run_pytest):
    output = run_pytest()
    assert "19 passed" in output, output
    assert named(output) == expected(*project)


@pytest.mark.parametrize("options", [[], pytest.param(["-n2"], marks=pytest.mark.compat)])
def test_the_flag_refuses_each_call_and_fails_its_test(project, run_pytest, options):
    far, model = project
    output = run_pytest("--retape-block-network", "--tb=line", *options)
    assert "12 failed, 7 passed" in output and "error" not in output.splitlines()[-1], output
    assert named(output) == expected(far, model)
    assert (far.connections, model.connections) == (0, 0)


def test_the_flag_needs_no_marked_test_and_refuses_a_name_before_it_is_looked_up(retape, run_pytest):
    # With AI_NUMERICHOST the resolver asks nobody, even if the refusal were to fail.
    look_up = "socket.getaddrinfo('api.openai.com', 443, flags=socket.AI_NUMERICHOST)"
    retape.write("test_it.py", f"import socket\ndef test_name(): {look_up}")
    output = run_pytest("--retape-block-network")
    assert "ConnectionRefusedError: retape refused" in output
    assert named(output) == {"name": "openai (api.openai.com:443)"}
