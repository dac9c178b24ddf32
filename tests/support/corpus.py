"""Public vcrpy cassettes and HAR files, read without any of retape's code so that they can judge it."""

import base64
import gzip
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import brotli
import pytest
import yaml

from tests.support.cli import Retape, Server

FOLDER = Path(os.environ.get("RETAPE_CORPUS") or Path(__file__).parents[3] / "shared" / "corpus").resolve()
needed = pytest.mark.skipif(
    not (FOLDER / "vcr").is_dir(), reason=f"no corpus of recorded traffic at {FOLDER}; set RETAPE_CORPUS"
)

NOT_HTTP = "vcr/pydantic-ai__not-http-xai-grpc.yaml"
TOO_OLD = "vcr/vcrpy__pre-1.0-format.yaml"
NO_RESPONSE = "har/mitmproxy__mitmproxy-no-response.har"


@dataclass
class Recorded:
    method: str
    url: str
    headers: dict[str, str]  # those of the request, less the connection's
    sent: bytes
    status: int
    body: bytes | None  # None: the file lacks it, or keeps only `parsed`
    parsed: Any = None

    @property
    def whole(self) -> bool:
        return self.status != 0 and (self.body is not None or self.parsed is not None)

    @property
    def request(self) -> Any:
        return json.loads(self.sent)

    @property
    def answer(self) -> Any:
        return json.loads(self.body) if self.parsed is None else self.parsed

    @property
    def events(self) -> list[Any]:
        """The JSON of each server-sent event."""
        lines = self.body.splitlines()
        return [json.loads(line[5:]) for line in lines if line.startswith(b"data:") and b"{" in line]


def names() -> list[str]:
    """Every file that has something to import."""
    found = (f"{path.parent.name}/{path.name}" for kind in ("vcr", "har") for path in FOLDER.glob(f"{kind}/*"))
    return sorted(name for name in found if name not in (NOT_HTTP, TOO_OLD))


def read(name: str) -> list[Recorded]:
    data = (FOLDER / name).read_bytes()
    if name.startswith("har/"):
        return [_from_har(entry) for entry in json.loads(data)["log"]["entries"]]
    data = gzip.decompress(data) if name.endswith(".gz") else data
    document = json.loads(data) if name.endswith(".json") else yaml.load(data, _Loader)
    if "requests" in document:
        return list(map(_from_vcr, document["requests"], document["responses"]))
    return [_from_vcr(each["request"], each["response"]) for each in document["interactions"]]


class _Loader(yaml.CSafeLoader):
    pass


_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)
_Loader.add_constructor(
    "tag:yaml.org,2002:python/object/apply:multidict._multidict.istr", lambda _, node: node.value[0].value
)


def _bytes(value: str | bytes | None) -> bytes:
    return value.encode() if isinstance(value, str) else value or b""


def _header(headers: dict[str, Any] | None, wanted: str) -> str | None:
    for name, value in (headers or {}).items():
        if name.lower() == wanted:
            return _bytes(value[0] if isinstance(value, list) else value).decode()
    return None


def _sent(headers: Iterable[tuple[str, Any]]) -> dict[str, str]:
    """As the client sent them, but for those that the test's own connection and body decide.

    The test is no web page, so it also leaves out those that say which page asked: retape refuses web pages.
    """
    own = r":.*|host|(proxy-)?connection|content-(length|type)|transfer-encoding|te|expect"
    own += "|origin|referer|sec-fetch-site"
    values = ((name, _bytes(value[0] if isinstance(value, list) else value).decode()) for name, value in headers)
    return {name: value for name, value in values if not re.fullmatch(own, name, re.IGNORECASE)}


def _from_vcr(request: dict[str, Any], response: dict[str, Any]) -> Recorded:
    sent = json.dumps(request["parsed_body"]) if "parsed_body" in request else request["body"]
    content_type = _header(request["headers"], "content-type")
    if sent and content_type in (None, "**REDACTED**"):
        content_type = "application/json"  # what every such client in the corpus sent
    body = None
    if "parsed_body" not in response:
        body = _bytes(response["content"] if "content" in response else response["body"]["string"])
        if body.startswith(b"\x1f\x8b"):
            body = gzip.decompress(body)
        elif _header(response["headers"], "content-encoding") == "br":
            body = brotli.decompress(body)
    status = response.get("status_code") or response["status"]["code"]
    return Recorded(
        request["method"],
        request["uri"],
        _sent((request["headers"] or {}).items()) | ({"Content-Type": content_type} if sent else {}),
        _bytes(sent),
        status,
        body,
        response.get("parsed_body"),
    )


def _from_har(entry: dict[str, Any]) -> Recorded:
    request, response = entry["request"], entry["response"]
    text = response["content"].get("text")
    if text is None:
        body = None
    elif response["status"] == 304:
        body = b""  # the text is the browser's cached copy, which was never sent
    elif response["content"].get("encoding") == "base64":
        body = base64.b64decode(text)
    elif text.startswith('["1f8b'):
        body = gzip.decompress(bytes.fromhex("".join(json.loads(text))))
    else:
        body = text.encode()
    sent = request.get("postData", {})
    headers = _sent((h["name"], h["value"]) for h in request["headers"])
    if sent.get("text"):
        headers["Content-Type"] = sent["mimeType"]
    return Recorded(
        request["method"],
        request["url"],
        headers,
        _bytes(sent.get("text")),
        response["status"],
        body,
    )


@contextmanager
def replaying(folder: Path) -> Iterator[Server]:
    """A server that replays the whole corpus, imported into one cassette."""
    with closing(Retape(folder)) as retape:
        retape.ok("import", *(FOLDER / name for name in names()))
        with retape.serve() as server:
            yield server
