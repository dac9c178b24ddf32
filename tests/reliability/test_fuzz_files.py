"""A damaged file is read or refused with a message. Whatever is imported gives a cassette that opens."""

import json
import os
from copy import deepcopy
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest
import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from retape.cassettes.cassette import Cassette
from retape.cassettes.importers.importing import import_files
from retape.cassettes.storage import store
from retape.config import Config
from retape.errors import RetapeError
from retape.sandbox.settings import Settings
from tests import ROOT
from tests.reliability.fuzzing import cases, damaged

RELEASED = (ROOT / "tests" / "released" / "format-1" / "cassette.yaml").read_bytes()
CHAT = '{"model":"m","messages":[{"role":"user","content":"Hi"}]}'
URL = "https://api.openai.com/v1/chat/completions?a=1"
HEADERS = {"Content-Type": "application/json", "Content-Encoding": "identity", "Location": "/b", "Content-Length": "2"}
PAIRS = [{"name": name, "value": value} for name, value in HEADERS.items()]
HAR = {
    "_order": None,
    "_retape": {"gaps": [1], "sizes": [2], "broken": False},
    "startedDateTime": "2026-01-01T00:00:00Z",
    "timings": {"wait": 3},
    "request": {"method": "POST", "url": URL, "headers": PAIRS, "postData": {"text": CHAT, "params": PAIRS[:1]}},
    "response": {"status": 200, "headers": PAIRS, "content": {"text": "e30=", "encoding": "base64", "size": 2}},
}
VCR = {
    "request": {"method": "POST", "uri": URL, "headers": HEADERS, "body": CHAT},
    "response": {
        "status": {"code": 200},
        "headers": {"Date": ["Thu, 01 Jan 2026 00:00:00 GMT"], **HEADERS},
        "body": {"string": "{}"},
    },
}
ODD = [
    *(None, True, 0, -1, 99, 304, 10**30, 1.5, float("nan"), float("inf"), [], {}, [[]], [["a", {}]], {"a": {}}),
    *("", " ", "\0", "\ud800", "\udc80", "\u00e9\n", "\u00b2", "%", "[", "[" * 2000, '["zz"]', "9" * 5000),
    *("HEAD", "gzip", "br", "base64", "Set-Cookie", "Authorization", "Link", "text/event-stream"),
    *(
        "multipart/form-data; boundary=\u20ac",
        "application/x-www-form-urlencoded",
        "application/vnd.amazon.eventstream",
    ),
    *("a/b; charset=utf-16", "a/b; charset=rot13", "a/b; charset=\0", "a/b; charset=idna"),
    *("http://", "http://[", "http://a:b@c:99999", "http://\u00e9.example/\ud800", "//[", "http://h/%ff?%ff=%"),
    *("0001-01-01T00:00:00+23:00", "9998-12-31T23:59:59-23:00", '{"messages":[1,{"role":[]}],"a":"\\ud800"}'),
]
YAML = [
    *(
        b"\n",
        b"  ",
        b"- ",
        b": ",
        b"? ",
        b"&a ",
        b"*a",
        b"<<: ",
        b"---\n",
        b"[",
        b"{",
        b"'",
        b"~",
        b"=",
        b"0x",
        b"$add",
    ),
    *(b"!!%s " % tag for tag in b"binary int float bool null set omap pairs map seq str timestamp merge value".split()),
    *(b"!!python/%s " % tag for tag in b"tuple bytes dict object/apply:os.system object/new:_io.BytesIO".split()),
]


def places(value, place=()):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [found for key, child in children for found in [(*place, key), *places(child, (*place, key))]]


@st.composite
def altered(draw, entry):
    entry = json.loads(json.dumps(entry))
    for _ in range(draw(st.integers(1, 3))):
        *parents, key = draw(st.sampled_from(places(entry)))
        reduce(getitem, parents, entry)[key] = deepcopy(draw(st.sampled_from(ODD)))
    return entry


@st.composite
def with_odd_values(draw, text):
    """`text` with something put before the values on some of its lines."""
    lines = text.splitlines(keepends=True)
    for number in draw(st.lists(st.integers(0, len(lines) - 1), min_size=1, max_size=3)):
        lines[number] = lines[number].replace(b":", b": " + draw(st.sampled_from(YAML)).rstrip(), 1)
    return b"".join(lines)


def broken_yaml(text):
    return damaged(text, YAML) | with_odd_values(text)


@pytest.fixture(autouse=True)
def quickly(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "fsync", lambda _: None)


def imported(name, data):
    source, cassette = Path(name), Path("cassette.yaml")
    source.write_bytes(data)
    cassette.unlink(missing_ok=True)
    try:
        (report,) = import_files([source], cassette, Config(), {}, {})
    except RetapeError as error:
        assert (str(error).startswith(name), cassette.exists()) == (True, False)
        return None
    assert len(Cassette(cassette, Settings().keys).entries) == report.imported.total()
    return report.imported.total() + len(report.skipped)


@cases(250)
@given(altered(HAR))
def test_a_bad_har_entry_never_costs_a_good_one(entry):
    assert imported("f.har", json.dumps({"log": {"entries": [HAR, entry]}}).encode()) == 2


@cases(250)
@given(altered(VCR))
@example(VCR | {"request": VCR["request"] | {"headers": {"Content-Type": "multipart/form-data; boundary=\u20ac"}}})
def test_a_bad_vcr_entry_never_costs_a_good_one(entry):
    assert imported("f.json", json.dumps({"interactions": [VCR, entry]}).encode()) == 2


@cases(250)
@given(broken_yaml(yaml.safe_dump({"interactions": [VCR]}).encode()))
@example(b"interactions: !!bool maybe")
def test_a_damaged_vcr_cassette_is_imported_or_refused_by_name(data):
    assert imported("f.yaml", data) != 0


@cases(150)
@given(broken_yaml(RELEASED))
@example(RELEASED.replace(b"  headers:", b"  headers: !!map [{}]\n  json:", 1))
def test_a_damaged_cassette_opens_or_is_refused_by_name(data):
    (file := Path("cassette.yaml")).write_bytes(data)
    try:
        entries = Cassette(file, Settings().keys).entries
    except RetapeError as error:
        assert str(error).startswith("cassette.yaml")
    else:
        assert [entry.exchange() for entry in entries.values()] == store.read(file).exchanges
