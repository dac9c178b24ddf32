"""The same requests go to the real WireMock and to retape, with what it imported from WireMock's files."""

import base64
import gzip
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.cli import send

pytestmark = pytest.mark.compat
JAR = next(Path(__file__).parent.glob("node_modules/wiremock/build/*.jar"), None)
TOKEN = "c7Hq2mZp9Lw4Xv8Rt3KdQ5nB"
FORM = {"Content-Type": "application/x-www-form-urlencoded"}
PNG = b"\x89PNG\r\n\x1a\n\x00\xff\xfe"


@pytest.fixture
def wiremock(tmp_path):
    """Starts WireMock on the root folder `wm`, and returns its URL."""
    if not (JAR and shutil.which("java")):
        pytest.skip("needs Java, and WireMock, which `make compat` installs with npm")
    started = []

    def start():
        (tmp_path / "wm").mkdir(exist_ok=True)
        options = ["--port", "0", "--bind-address", "127.0.0.1", "--root-dir", "wm", "--disable-banner"]
        command = ["java", "-XX:TieredStopAtLevel=1", "-jar", JAR, *options]
        started.append(subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True))
        port = next(found[1] for line in started[-1].stdout if (found := re.match(r"port:\s+(\d+)", line)))
        return f"http://127.0.0.1:{port}"

    yield start
    for process in started:
        process.kill()
        process.communicate()


def stub(method="GET", response=None, more=None, **request):
    return {"request": {"method": method, **request}, "response": response or {}} | (more or {})


def posted(path, *patterns):
    return stub("POST", urlPath=path, bodyPatterns=list(patterns))


def field(expression, **matcher):
    return {"matchesJsonPath": {"expression": expression, **matcher}}


def in_scenario(needs=None, sets=None):
    return {"scenarioName": "cart", "requiredScenarioState": needs, "newScenarioState": sets}


def templated(body, **headers):
    return {"body": body, "headers": headers, "transformers": ["response-template"]}


MATCHERS = [
    {"equalTo": "ab"},
    {"equalTo": ""},
    {"equalTo": "AB", "caseInsensitive": True},
    {"contains": "b"},
    {"doesNotContain": "b"},
    {"matches": "a.?"},
    {"matches": ".*"},
    {"matches": r"\d+"},
    {"doesNotMatch": "a.*"},
    {"absent": True},
    {"not": {"equalTo": "ab"}},
    {"or": [{"equalTo": "x"}, {"absent": True}]},
    {"and": [{"contains": "a"}, {"contains": "b"}]},
]
VALUES = [[], [""], ["ab"], ["AB"], ["x"], ["abc"], ["12"], ["x", "ab"]]
DOCUMENT = {"a": 1, "b": [1, {"c": "x"}]}
DOCUMENTS = [
    DOCUMENT,
    DOCUMENT | {"a": 1.0},
    DOCUMENT | {"a": True},
    DOCUMENT | {"a": "1"},
    DOCUMENT | {"a": None},
    DOCUMENT | {"a": []},
    DOCUMENT | {"a": {}},
    DOCUMENT | {"a": ""},
    DOCUMENT | {"a": [2, 1]},
    DOCUMENT | {"z": 0},
    DOCUMENT | {"b": [{"c": "x"}, 1]},
    DOCUMENT | {"b": [1, {"c": "x"}, 3]},
    DOCUMENT | {"b": [3, 1, {"c": "x", "d": 0}]},
    DOCUMENT | {"b": [1, {"c": "x", "d": 0}]},
    {"b": []},
    [DOCUMENT],
]
JSON_MATCHERS = [
    *(
        {"equalToJson": DOCUMENT, "ignoreArrayOrder": o, "ignoreExtraElements": e}
        for o in (False, True)
        for e in (False, True)
    ),
    {"matchesJsonPath": "$.a"},
    field("$.a", equalTo="1"),
    field("$.a", absent=True),
    field("$.a", doesNotMatch="1"),
    field("$.b[1].c", contains="x"),
    field("$.b[*].c", equalTo="x"),
    field("$.a", **{"or": [{"equalTo": "1"}, {"absent": True}]}),
]
STUBS = [
    stub(more={"priority": 9}, urlPathPattern="/(q|h|b|j|tickets|odd)/.*", method="ANY", response={"status": 418}),
    *(stub(urlPath=f"/q/{n}", queryParameters={"v": each}) for n, each in enumerate(MATCHERS)),
    *(stub(urlPath=f"/h/{n}", headers={"X-V": each}) for n, each in enumerate(MATCHERS)),
    *(posted(f"/b/{n}", each) for n, each in enumerate(MATCHERS)),
    *(posted(f"/j/{n}", each) for n, each in enumerate(JSON_MATCHERS)),
    stub(urlPath="/q/all", queryParameters={"v": {"hasExactly": [{"equalTo": "ab"}, {"equalTo": "x"}]}}),
    stub(url="/exact?a=1", response={"jsonBody": {"a": [1, "é"]}, "headers": {"Content-Type": "application/json"}}),
    stub("POST", url="/exact", bodyPatterns=[{"equalToJson": '{"n": 1}'}], response={"status": 201, "body": "made"}),
    stub(url="/tickets/1"),
    stub(urlPathPattern=r"/tickets/\d+", more={"priority": 6}),
    stub(url="/tickets/2", more={"priority": "7"}),
    stub(urlPattern=r"/tickets/search\?q=[a-z]+"),
    stub(urlPathTemplate="/tickets/{id}/notes/{n}", pathParameters={"id": {"matches": "[0-9]+"}}),
    stub(urlPathPattern="/tie/.*"),
    stub(urlPathPattern="/tie/[ab]"),
    stub(urlPath="/me", headers={"Authorization": {"equalTo": f"Bearer {TOKEN}"}}, response={"body": "ada"}),
    stub(urlPath="/me", more={"priority": 8}, response={"status": 401}),
    stub(urlPath="/basic", basicAuthCredentials={"username": "ada", "password": "hunter2"}),
    stub(urlPath="/cookie", cookies={"theme": {"equalTo": "dark"}}),
    stub("POST", urlPath="/form", formParameters={"to": {"equalTo": "a b"}}),
    stub(url="/cart", more=in_scenario("Started")),
    stub("POST", url="/cart", more=in_scenario(None, "full")),
    stub(url="/cart", more=in_scenario("full")),
    stub("DELETE", url="/cart", more=in_scenario("full", "Started")),
    stub(urlPath="/logo", response={"bodyFileName": "img/logo.png", "headers": {"X-Two": ["a", "b"]}}),
    stub(url="/logo.png", response={"base64Body": base64.b64encode(PNG).decode()}),
    stub(
        urlPath="/zipped",
        response={
            "base64Body": base64.b64encode(gzip.compress(b"hi")).decode(),
            "headers": {"Content-Encoding": "gzip"},
        },
    ),
    stub(
        urlPath="/events",
        response={"body": "data: 1\r\n\r\ndata: 2\n\n", "headers": {"Content-Type": "text/event-stream"}},
    ),
    stub(urlPath="/braces", response={"body": "{{ 7*7 }} {% x %}\r\n"}),
    stub(
        "POST",
        urlPathPattern="/echo/.*",
        response=templated(
            "{{request.path.[1]}}|{{request.query.v}}|{{request.headers.X-V}}|{{request.method}}|{#\r\n"
            "{{jsonPath request.body '$.a'}}|{{{jsonPath request.body '$.b[1].c'}}}|{{request.path}}",
            **{"X-Id": "{{request.pathSegments.[1]}}"},
        ),
    ),
]
UNSUPPORTED = [
    posted("/odd/xml", {"matchesXPath": "/a"}),
    stub(urlPath="/odd/random", response=templated("{{randomValue type='UUID'}}")),
    stub(urlPathPattern=r"/odd/\p{Lu}"),
]


def questions():
    for n in (*range(len(MATCHERS)), "all"):
        for values in VALUES:
            yield f"/q/{n}?" * bool(values) + "&".join(f"v={v}" for v in values) or f"/q/{n}", {}
            if len(values) < 2:
                yield f"/h/{n}", {"headers": {"x-v": values[0]} if values else {}}
                yield f"/b/{n}", {"body": "".join(values), "headers": {"Content-Type": "text/plain"}}
    yield from ((f"/j/{n}", {"json": each}) for n in range(len(JSON_MATCHERS)) for each in DOCUMENTS)
    yield from ((f"/j/{n}", {"body": "no JSON"}) for n in range(len(JSON_MATCHERS)))
    paths = (
        "/exact?a=1 /exact?a=1 /exact?a=2 /exact /tickets/1 /tickets/1?x=1 /tickets/2 /tickets/33 /tickets/3/ "
        "/tickets/x /tickets/search?q=ab /tickets/search?q=1 /tickets/1/notes/a /tickets/a/notes/a "
        "/tickets/1/notes/a/b /tie/a /tie/c /me /basic /cookie /logo /logo.png /zipped /events /braces"
    )
    yield from ((path, {}) for path in paths.split())
    yield from (("/exact", {"json": {"n": n}}) for n in (2, 1))
    yield from (("/me", {"headers": {"Authorization": f"Bearer {each}"}}) for each in (TOKEN, "other", "REDACTED"))
    for pair in (b"ada:hunter2", b"ada:hunter3"):
        yield "/basic", {"headers": {"Authorization": "Basic " + base64.b64encode(pair).decode()}}
    yield from (("/cookie", {"headers": {"Cookie": f"a=b; theme={each}"}}) for each in ("dark", "light"))
    yield from (("/form", {"body": each, "headers": FORM}) for each in ("to=a+b&x=1", "to=a"))
    yield from (("/cart", {"method": each}) for each in ["GET", "DELETE", "POST", "GET", "GET", "DELETE", "GET"])
    yield "/echo/a%20b?v=%3C1%3E&v=2", {"json": DOCUMENT, "headers": {"X-V": "a&b"}}
    yield "/echo/7", {"json": DOCUMENT | {"a": None}}


def seen(reply):
    if reply.miss or (reply.status == 404 and not reply.headers["Matched-Stub-Id"]):
        return "refused"
    body = gzip.decompress(reply.body) if reply.headers["Content-Encoding"] else reply.body
    return reply.status, body, reply.headers.get_all("X-Two"), reply.headers["X-Id"]


def test_retape_answers_and_refuses_as_wiremock_does(retape, wiremock):
    mappings = [
        each | {"response": each["response"] or {"body": f"stub {n}"}} for n, each in enumerate(STUBS + UNSUPPORTED)
    ]
    retape.write("wm/mappings/all.json", "// WireMock allows comments\n" + json.dumps({"mappings": mappings}))
    retape.write("wm/__files/img/logo.png", PNG)
    url = wiremock()
    report = retape.ok("import", "wm", "-u", "crm=https://crm.example").stderr
    assert "imported 3 exchanges" in report
    assert retape.files_holding(TOKEN) == retape.files_holding("hunter2") == ["wm/mappings/all.json"]
    with retape.serve() as server:
        answers = [(q, seen(send(url + q[0], **q[1])), seen(server.send("/crm" + q[0], **q[1]))) for q in questions()]
        differences = [str(each) for each in answers if each[1] != each[2]]
        assert not differences, "\n".join(differences)
        assert len({str(real) for _, real, _ in answers}) > 50
        for path, options in (("/odd/xml", {"body": "<a/>"}), ("/odd/random", {}), ("/odd/A", {})):
            assert (send(url + path, **options).status, seen(server.send("/crm" + path, **options))) == (200, "refused")
            assert path[:5] in report


def test_what_wiremock_recorded_replays_from_its_folder_and_from_its_export(retape, wiremock, upstream):
    def answer(handler):
        bodies = {"/api/logo": (PNG, "image/png"), "/api/job": (b"%d" % len(service.received), "text/plain")}
        body, kind = bodies.get(handler.path, (json.dumps({"path": handler.path}).encode(), "application/json"))
        handler.reply(gzip.compress(body), headers={"Content-Type": kind, "Content-Encoding": "gzip"}.items())

    service, url = upstream(answer), wiremock()
    asked = [(path, {}) for path in ("/api/logo", "/api/job", "/api/job", "/api/job", "/api/find?q=a%20b&t=1&t=2")]
    asked += [("/api/tickets", {"json": {"title": title}}) for title in ("a", "b")]
    send(
        f"{url}/__admin/recordings/start",
        json={"targetBaseUrl": service.url, "extractBodyCriteria": {"binarySizeThreshold": "0"}},
    )
    real = [seen(send(url + path, **options)) for path, options in asked]
    assert send(f"{url}/__admin/recordings/stop", "POST").status == 200
    retape.write("wm/export.json", send(f"{url}/__admin/mappings").body)
    assert len(set(map(str, real))) == 6
    for name, source in (("a", "wm"), ("b", "wm/export.json")):
        options = ["-c", f"{name}.yaml", "--config", retape.write(f"{name}-config.yaml", "")]
        assert "skipped" not in retape.ok("import", source, "-u", "crm=https://crm.example/api", *options).stderr
        with retape.serve(*options) as server:
            assert [seen(server.send(path.replace("/api", "/crm"), **more)) for path, more in asked] == real
            assert server.send("/crm/tickets", json={"title": "c"}).miss
