"""Fixtures that outlive a test."""

import re

import pytest

from retape.cassettes.storage import store

TOKEN = "k9Fh2LmQ7xPz4RtV8bNc3Ws"
CONFTEST = """
import json, os, urllib.error, urllib.request, pytest

def call(path, body=None, upstream="API"):
    request = urllib.request.Request(os.environ[upstream + "_BASE_URL"] + path, body and json.dumps(body).encode())
    request.add_header("Content-Type", "application/json")
    try: return json.load(urllib.request.urlopen(request))
    except urllib.error.HTTPError: return {}

@pytest.fixture(scope="session")
def token():
    yield call("/login", {"user": "ann"})["access_token"]
    call("/logout", {"user": "ann"})

def pytest_collection_modifyitems(items):
    if os.environ.get("REVERSED"): items.reverse()
"""
TESTS = """
import os, unittest, pytest
from conftest import call

@pytest.fixture(scope="module", params=["oslo", "rome"])
def city(request): return request.param

@pytest.fixture(scope="module")
def guide(city):
    call("/notes", {"city": city}, "CRM")
    return call(os.environ.get("GUIDE", "/guide/") + city).get("target")

@pytest.mark.retape
@pytest.mark.parametrize("n", [1, 2])
def test_guide(guide, city, token, n):
    assert guide in ("/guide/" + city, None)
    assert call("/ask", {"say": "I hold " + token, "n": n})["target"] == "/ask"
    assert [note["city"] for note in call("/notes", upstream="CRM")] == [city]

@pytest.mark.retape
class TestUnit(unittest.TestCase):
    @classmethod
    def setUpClass(cls): cls.got = call("/class")
    def test_a(self): assert self.got["target"] == "/class"
    def test_b(self): assert self.got["target"] == "/class"

def test_unmarked(token): assert token
"""
SIMPLE = """
import pytest
from conftest import call

{}
def first(): return call("/first")["n"]

@pytest.mark.retape
def test_a(first): assert first == 1 and call("/a")

@pytest.mark.retape
def test_b({}): assert call("/b")
"""


@pytest.fixture
def service(retape, upstream):
    def answer(handler):
        login = handler.got.target == "/login"
        handler.reply({"access_token": TOKEN} if login else {"target": handler.got.target, "n": handler.number})

    service = upstream(answer)
    retape.write("retape.yaml", f"upstreams: {{api: '{service.url}'}}\nstate: {{crm: {{/notes: {{}}}}}}")
    retape.write("conftest.py", CONFTEST)
    return service


def passes(output, count):
    assert re.match(rf"{count} passed(, \d+ deselected)? in", output.splitlines()[-1]), output


def paths(retape, name):
    return [each.request.path for each in store.read(retape.folder / "cassettes" / name).exchanges]


@pytest.mark.parametrize("options", [[], pytest.param(["-n2"], marks=pytest.mark.compat)])
def test_tests_that_share_fixtures_replay_alone_and_in_any_order(retape, service, run_pytest, options):
    retape.write("test_it.py", TESTS)
    passes(run_pytest("--retape-mode", "record", *options), 7)
    calls = len(service.received)
    assert paths(retape, "conftest/fixture.token.yaml") == ["/login"]
    assert paths(retape, "conftest/fixture.token.teardown.yaml") == ["/logout"]
    assert paths(retape, "test_it/fixture.guide[rome].yaml") == ["/guide/rome"]
    assert not retape.files_holding(TOKEN)

    passes(run_pytest(env={"REVERSED": "1"}), 7)
    passes(run_pytest("test_it.py::test_guide[rome-2]", "test_it.py::TestUnit::test_b"), 2)
    output = run_pytest("-k", "guide", env={"GUIDE": "/other/"})
    assert "4 failed" in output and "in the fixture `guide`" in output, output
    assert len(service.received) == calls


@pytest.mark.compat
def test_a_cassette_that_holds_its_fixtures_call_still_replays(retape, service, run_pytest):
    retape.write("test_it.py", SIMPLE.format("@pytest.fixture", ""))  # this stores it as earlier releases did
    passes(run_pytest("--retape-mode", "record"), 2)
    assert paths(retape, "test_it/test_a.yaml") == ["/first", "/a"]
    retape.write("test_it.py", SIMPLE.format("@pytest.fixture(scope='module')", "first"))
    passes(run_pytest(), 2)
    passes(run_pytest("--retape-mode", "auto"), 2)
    assert len(service.received) == 3

    passes(run_pytest("--retape-mode", "auto", "-k", "test_b"), 1)
    assert paths(retape, "test_it/fixture.first.yaml") == ["/first"]
    assert paths(retape, "test_it/test_b.yaml") == ["/b"]
