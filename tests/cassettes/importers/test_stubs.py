"""WireMock's and Hoverfly's stubs, from the command to the wire. tests/compat compares with the real WireMock."""

import base64
import gzip
import json
import re
from pathlib import Path

import pytest

from retape import config
from retape.cassettes.importers.importing import import_files
from retape.cassettes.importers.stubs import regexes
from retape.errors import RetapeError

SECRET = "c7Hq2mZp9Lw4Xv8Rt3Kd"
CRM = ("-u", "crm=https://crm.example/api")


def mapping(says="ok", method="GET", more=(), **request):
    response = says if isinstance(says, dict) else {"body": says}
    return {"request": {"method": method, **request}, "response": response, **dict(more)}


def wiremock(*mappings):
    return json.dumps({"mappings": mappings})


def matcher(value):
    return [
        {"matcher": value[0], "value": value[1]} if isinstance(value, tuple) else {"matcher": "exact", "value": value}
    ]


def pair(says="ok", needs=None, **request):
    request = {"method": "GET", "scheme": "https", "destination": "crm.example"} | request
    request = {
        key: {name: matcher(each) for name, each in value.items()} if isinstance(value, dict) else matcher(value)
        for key, value in request.items()
        if value is not None
    }
    response = says if isinstance(says, dict) else {"body": says}
    return {"request": request | {"requiresState": needs}, "response": {"status": 200} | response}


def hoverfly(*pairs, version="v5.2"):
    return json.dumps({"data": {"pairs": pairs, "globalActions": {"delays": []}}, "meta": {"schemaVersion": version}})


def imported(retape, text, *options):
    return retape.ok("import", retape.write("stubs.json", text).name, *options).stderr


def said(server, path, *arguments, **options):
    reply = server.send(path, *arguments, **options)
    return None if reply.miss else reply.body.decode()


@pytest.fixture
def here(tmp_path, monkeypatch):
    """Imports without starting a process. Returns the report and the mocks."""
    monkeypatch.chdir(tmp_path)

    def run(text, file="retape.yaml"):
        Path("stubs.json").write_text(text)
        had = config.load(Path(file)) if Path(file).exists() else config.Config()
        [report] = import_files([Path("stubs.json")], Path("c.yaml"), had, {}, {}, Path(file))
        return report, config.load(Path(file)).mocks if Path(file).exists() else ()

    return run


def test_exact_stubs_answer_in_any_order_and_patterns_below_the_upstreams_path(retape):
    stubs = wiremock(
        mapping("made", "POST", url="/api/tickets", bodyPatterns=[{"equalToJson": {"a": 1}}]),
        mapping("list", url="/api/tickets"),
        mapping("one", urlPathPattern=r"/api/tickets/\d+"),
        mapping("up", url="/health"),
    )
    assert "3 exchanges (crm 2, https/crm.example 1) and 1 mock (crm 1)" in imported(retape, stubs, *CRM)
    with retape.serve() as server:
        assert [said(server, f"/crm/tickets{end}") for end in ("", "/7", "/x", "/7/x")] == ["list", "one", None, None]
        assert [said(server, "/crm/tickets", json={"a": n}) for n in (2, 1)] == [None, "made"]


def test_stubs_that_lack_the_urls_path_lie_below_it_and_a_models_answer_is_sent_as_written(retape):
    imported(
        retape, wiremock(mapping("raw", "POST", urlPath="/chat/completions")), "-u", "openai=https://api.openai.com/v1"
    )
    with retape.serve() as server:
        assert said(server, "/openai/chat/completions", json={"model": "m", "messages": []}) == "raw"


def test_stubs_without_a_host_need_one_upstream(retape):
    assert "as the upstream `wiremock`" in imported(retape, wiremock(mapping(url="/a")))
    refused = retape.run("import", "stubs.json", *CRM, "-u", "shop=https://shop.example")
    assert (refused.returncode, "any of crm, shop" in refused.stderr) == (2, True)


@pytest.mark.parametrize(
    ("stub", "reason"),
    [
        (mapping({"fault": "EMPTY_RESPONSE"}, url="/a"), "breaks the connection"),
        (mapping({"proxyBaseUrl": "https://crm.example"}, url="/a"), "proxies"),
        (mapping({"transformers": ["mine"]}, url="/a"), "transformer"),
        (mapping({"bodyFileName": "gone.txt"}, url="/a"), "body file is not in"),
        (mapping({"bodyFileName": "../stubs.json"}, url="/a"), "lies outside"),
        (mapping({"body": "{{now}}", "transformers": ["response-template"]}, url="/a"), "uses `now`"),
        (mapping({"body": "{{request.path.id}}", "transformers": ["response-template"]}, url="/a"), "path.id`"),
        (mapping(url="/a", customMatcher={"name": "mine"}), "customMatcher"),
        (mapping(url="/a", headers={"X-Day": {"before": "now"}}), "`before`"),
        (mapping(url="/a", headers={"Authorization": {"matches": f"Bearer {SECRET}.*"}}), "a secret is part"),
        (mapping(url="/a", headers={"X-Api-Key": {"contains": SECRET}}), "a secret is part"),
    ],
)
def test_what_is_not_carried_over_is_listed_and_no_lower_stub_answers_for_it(retape, stub, reason):
    stubs = wiremock(mapping("lower", url="/a"), mapping("rest", more={"priority": 9}), stub)
    assert re.search(rf"skipped 1: .*{reason}.*\n +entry 3  GET /a", imported(retape, stubs))
    assert retape.files_holding(SECRET) in ([], ["stubs.json"])
    with retape.serve() as server:
        assert [said(server, "/wiremock/a"), said(server, "/wiremock/b")] == [None, "rest"]


def test_a_stub_for_two_methods_is_listed_and_no_lower_stub_answers_for_it(retape):
    stubs = wiremock(mapping("lower", url="/a"), mapping(method="GET_OR_HEAD", url="/a"))
    assert "skipped 1: retape has nothing like its `method`" in imported(retape, stubs)
    with retape.serve() as server:
        assert said(server, "/wiremock/a") is None


def test_a_scenario_that_an_unmatchable_stub_moves_on_is_listed_whole(here):
    moves = mapping(
        method="POST",
        url="/a",
        bodyPatterns=[{"matchesXPath": "/a"}],
        more={"scenarioName": "s", "newScenarioState": "b"},
    )
    waits = mapping(url="/a", more={"scenarioName": "s", "requiredScenarioState": "Started"})
    report, mocks = here(wiremock(moves, waits, mapping(url="/b")))
    assert ([each.number for each in report.skipped], report.imported.total(), mocks) == ([1, 2], 1, ())


def test_delays_and_webhooks_that_are_left_out_are_listed(here):
    slow = {"body": "ok", "fixedDelayMilliseconds": 50}
    hook = mapping(url="/c", more={"serveEventListeners": [{"name": "webhook"}]})
    report, _ = here(wiremock(mapping(slow, url="/a"), mapping(slow, urlPath="/b"), hook))
    assert [each.number for each in report.changed] == [2, 3]


def test_secrets_stay_off_the_disk_and_still_decide_what_a_mock_answers(retape):
    token = SECRET[::-1]
    stubs = wiremock(
        mapping(
            {"jsonBody": {"access_token": token}},
            "POST",
            urlPath="/login",
            bodyPatterns=[{"equalToJson": {"password": "hunter2"}}],
        ),
        mapping("me", urlPath="/me", headers={"Authorization": {"equalTo": f"Bearer {token}"}}),
        mapping("anyone", urlPath="/any", headers={"Authorization": {"matches": "Bearer [A-Za-z0-9]+"}}),
        mapping(f"for {SECRET}", urlPath="/key", queryParameters={"api_key": {"equalTo": SECRET}}),
        mapping(
            "in",
            "POST",
            urlPath="/pin",
            bodyPatterns=[{"matchesJsonPath": {"expression": "$.u.password", "equalTo": "hunter2"}}],
        ),
        mapping("good", url=f"/both?api_key={SECRET}"),
        mapping("bad", url="/both?api_key=revoked"),
    )
    report = imported(retape, stubs)
    assert "skipped" not in report
    for secret in (SECRET, token, "hunter2"):
        assert (retape.files_holding(secret), secret in report) == (["stubs.json"], False)
    with retape.serve() as server:
        assert said(server, "/wiremock/login", json={"password": "hunter3"}) is None
        issued = server.send("/wiremock/login", json={"password": "hunter2"}).json["access_token"]
        asked = [
            said(server, "/wiremock/me", headers={"Authorization": f"Bearer {each}"}) for each in (issued, token, "x")
        ]
        assert asked == ["me", "me", None]
        assert said(server, "/wiremock/any", headers={"Authorization": "Bearer x"}) == "anyone"
        assert re.fullmatch(r"for REDACTED(-\w{12})?", said(server, f"/wiremock/key?api_key={SECRET}"))
        assert said(server, "/wiremock/key?api_key=x") is None
        assert [said(server, "/wiremock/pin", json={"u": {"password": each}}) for each in ("hunter2", "x")] == [
            "in",
            None,
        ]
        assert [said(server, f"/wiremock/both?api_key={each}") for each in (SECRET, "revoked", "x")] == [
            "good",
            "bad",
            None,
        ]


@pytest.mark.parametrize(
    "regex",
    [
        r'.*"api_key"\s*:\s*"SECRET".*',
        r'.*"access_token":\s?"SECRET".*',
        r'.*"password"[ \t]*:[\s]+"SECRET".*',
        r'.*"password".*"SECRET".*',
        r'.*"client_secret".+:.?"SECRET".*',
        r".*password\s*=\s*SECRET.*",
    ],
)
def test_a_secret_in_a_regex_is_found_whatever_stands_between_it_and_its_name(retape, regex):
    secret = "plum7orchard"
    stub = mapping("in", "POST", urlPath="/login", bodyPatterns=[{"matches": regex.replace("SECRET", secret)}])
    assert "a secret is part of a pattern" in imported(retape, wiremock(stub, mapping(url="/other")))
    assert retape.files_holding(secret) == ["stubs.json"]


def test_a_regex_that_only_leaves_room_for_a_secret_is_carried_over(retape):
    conditions = {
        "headers": {"Authorization": {"matches": r"Bearer\s+.+"}},
        "bodyPatterns": [{"matches": r'.*"password"\s*:\s*".*",\s*"user"\s*:\s*"alice".*'}],
    }
    imported(retape, wiremock(mapping("in", "POST", urlPath="/login", **conditions)))
    with retape.serve() as server:
        sent = {"json": {"password": "x", "user": "alice"}, "headers": {"Authorization": "Bearer x"}}
        assert said(server, "/wiremock/login", **sent) == "in"


@pytest.mark.parametrize("source", ["mappings/stubs.json", "."])
def test_the_numbers_of_a_json_body_are_served_as_they_were_written(retape, source):
    numbers = '{"price":19.90,"rate":0.1234567890123456789012,"half":0.5}'
    stubs = wiremock(
        mapping({"jsonBody": "N"}, url="/exact"),
        mapping({"jsonBody": "N"}, "POST", urlPath="/loose", bodyPatterns=[{"equalToJson": "P"}]),
    )
    retape.write("mappings/stubs.json", stubs.replace('"N"', numbers).replace('"P"', '{"paid": 19.90}'))
    retape.ok("import", source)
    with retape.serve() as server:
        assert [said(server, "/wiremock/exact"), said(server, "/wiremock/loose", json={"paid": 19.9})] == [numbers] * 2


def test_what_a_template_does_not_find_in_the_request_shows_as_nothing(retape):
    places = ("{{request.path.[4]}}", *(f"{{{{jsonPath request.body '$.{each}'}}}}" for each in ("items", "a.b[1].c")))
    response = {"body": "|".join(places), "transformers": ["response-template"]}
    imported(retape, wiremock(mapping(response, "POST", urlPath="/t")))
    with retape.serve() as server:
        sent = [{"x": 1}, {"a": {"b": [1]}}, {"items": 0, "a": {"b": [1, {"c": False}]}}]
        assert [said(server, "/wiremock/t", json=each) for each in sent] == ["||", "||", "|0|false"]


def test_an_option_that_is_written_as_the_text_false_is_off(retape):
    query = {"n": {"equalTo": "a", "caseInsensitive": "false"}}
    imported(retape, wiremock(mapping(urlPath="/q", queryParameters=query)))
    with retape.serve() as server:
        assert [said(server, f"/wiremock/q?n={each}") for each in "aA"] == ["ok", None]


def test_an_exact_stub_for_one_credential_does_not_answer_another(retape):
    imported(retape, wiremock(mapping("revoked", url=f"/a?api_key={SECRET}")))
    with retape.serve() as server:
        assert [said(server, f"/wiremock/a?api_key={each}") for each in (SECRET, "other")] == ["revoked", None]


def test_importing_again_adds_only_what_is_new_and_in_its_place(here):
    stubs = [mapping(url="/a"), mapping("rest", urlPathPattern="/b/.*", more={"priority": 9})]
    here(wiremock(*stubs))
    before = Path("c.yaml").read_bytes(), Path("retape.yaml").read_bytes()
    assert here(wiremock(*stubs))[0].repeated == 2
    assert (Path("c.yaml").read_bytes(), Path("retape.yaml").read_bytes()) == before
    report, mocks = here(wiremock(mapping("edited", url="/a"), stubs[1], mapping("new", urlPath="/b/1")))
    assert [mock.reply.body for mock in mocks] == ["new", "rest"]
    assert "another answer" in report.skipped[0].reason


OWN = "{when: {path: /own}, reply: {text: mine}}"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "",
        "# only a comment",
        "limits: {requests: 9}  # no line end",
        "---\nmocks:  # none yet\n# about limits\nlimits: {requests: 9}\n...\n",
        "mocks: []\n",
        f"mocks: [{OWN}]  # flow\n",
        f"mocks:\r\n- {OWN}\r\n\r\n# about limits\r\nlimits: {{requests: 9}}\r\n",
        "mocks:\n    - when: {path: /own}\n      reply:\n        text: |\n          # no comment\n",
        '{"limits": {"requests": 9}}',
    ],
)
def test_the_config_keeps_what_it_had(here, text, encoding):
    Path("retape.yaml").write_bytes(text.encode(encoding))
    had, bodies = config.load(Path("retape.yaml")), ["a\n  b\n", "007", "1e3", "null", " é\x85😀\r\n", "a\n\n\n", ""]
    _, mocks = here(wiremock(*(mapping(body, urlPath=f"/{n}") for n, body in enumerate(bodies))))
    assert (mocks[: len(had.mocks)], config.load(Path("retape.yaml")).limits) == (had.mocks, had.limits)
    assert [mock.reply.body for mock in mocks[len(had.mocks) :]] == bodies[::-1]
    assert all(comment in Path("retape.yaml").read_bytes().decode(encoding) for comment in re.findall("#.*", text))


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (wiremock(mapping(url="/a"))[:-9], r"stubs.json: not valid JSON: .*line 1 column"),
        (json.dumps({"mappings": [mapping(url="/a")], "meta": {"total": 3}}), "cut short: `meta.total` is 3"),
        (wiremock(mapping(urlPath="/z"), {"response": {}}), "mapping 2: .*request"),
        (wiremock(mapping({"status": "fine"})), "mapping 1: response.status"),
        (wiremock(mapping({"fault": "EMPTY_RESPONSE"})), "nothing can be imported: entry 1: it breaks"),
        (hoverfly(pair(path="/a"), version="v6"), "`meta.schemaVersion` is v6"),
        (hoverfly(pair(path="/a"), {"request": {"path": 1}, "response": {}}), "pair 2: path"),
    ],
)
def test_a_bad_file_changes_neither_cassette_nor_config(here, text, problem):
    here(wiremock(mapping(url="/x"), mapping(urlPath="/y")))
    before = Path("c.yaml").read_bytes(), Path("retape.yaml").read_bytes()
    with pytest.raises(RetapeError, match=problem):
        here(text)
    assert (Path("c.yaml").read_bytes(), Path("retape.yaml").read_bytes()) == before


def test_a_config_that_cannot_take_mocks_leaves_no_cassette(here):
    Path("retape.yaml").write_text(text := f"<<: {{mocks: [{OWN}]}}\n")
    with pytest.raises(RetapeError, match="cannot add to the `mocks`"):
        here(wiremock(mapping(url="/x"), mapping(urlPath="/y")))
    assert (sorted(each.name for each in Path().glob("*.yaml")), Path("retape.yaml").read_text()) == (
        ["retape.yaml"],
        text,
    )


def test_hoverflys_captured_pairs_become_exchanges(retape):
    zipped = {"body": base64.b64encode(gzip.compress(b"plain")).decode(), "encodedBody": True}
    simulation = hoverfly(
        pair("all", path="/api/a b", body=""),
        pair("some", path="/api/a b", body="", query={"q": "x y", "t": ("array", ["1", "2"])}),
        pair("made", method="POST", path="/api/a", body=("json", '{"n": 1}')),
        pair("sent", method="POST", path="/api/f", body=("form", {"to": matcher("a b")})),
        pair(zipped | {"headers": {"Content-Encoding": ["gzip"]}}, path="/api/z"),
    )
    assert "imported 5 exchanges (crm 5)\n" in imported(retape, simulation, *CRM)
    with retape.serve() as server:
        assert [said(server, f"/crm/{each}") for each in ("a%20b", "a%20b?t=1&t=2&q=x+y", "z")] == [
            "all",
            "some",
            "plain",
        ]
        assert said(server, "/crm/a", json={"n": 1}) == "made"
        assert (
            said(server, "/crm/f", body="to=a+b", headers={"Content-Type": "application/x-www-form-urlencoded"})
            == "sent"
        )


def test_hoverflys_joined_values_answer_a_repeated_parameter(retape):
    imported(retape, hoverfly(pair(path="/api/a", query={"t": "1;2"})), *CRM)
    with retape.serve() as server:
        assert [said(server, f"/crm/a?{each}") for each in ("t=1&t=2", "t=1%3B2", "t=1")] == ["ok", "ok", None]


def test_hoverflys_strongest_pair_answers(retape):
    simulation = hoverfly(
        pair("exact", path="/api/t/1"),
        pair("a duplicate", path="/api/t/1"),
        pair("glob", path=("glob", "/api/t/*")),
        pair("regex", path=("regex", r"/t/\d\d$")),
        pair("open", path=("glob", "/api/t/*"), query={"s": "open"}, headers={"X-V": ("glob", "*")}),
        pair("bare", path=("glob", "/api/bare*"), query={}),
        pair("partial", method="POST", path="/api/p", body=("jsonPartial", '{"n": [1]}')),
        pair("any host", path="/api/h", destination=("glob", "*.example")),
        pair({"body": "{{ Request.Method }}", "templated": True}, path="/api/t/made"),
    )
    report = imported(retape, simulation, *CRM)
    assert "never answers" in report
    assert "is a template" in report
    with retape.serve() as server:
        paths = {"t/1": "exact", "t/1?z=1": "exact", "t/2": "glob", "t/22": "regex", "t/made": None, "u": None}
        paths |= {"t/2?s=open": "glob", "bare": "bare", "bare?a=1": None, "h": "any host"}
        assert {path: said(server, f"/crm/{path}") for path in paths} == paths
        assert [said(server, f"/crm/t/2?{q}", headers={"X-V": "1"}) for q in ("s=open", "s=open&s=x")] == [
            "open",
            "glob",
        ]
        assert [said(server, "/crm/p", json={"a": {"n": n}}) for n in ([2, 1], [2])] == ["partial", None]


def test_hoverflys_sequences_and_states_hold(retape):
    simulation = hoverfly(
        pair({"body": "first", "transitionsState": {"sequence:1": "2"}}, {"sequence:1": "1"}, path="/api/job"),
        pair("then", {"sequence:1": "2"}, path="/api/job"),
        pair("empty", path="/api/cart"),
        pair("full", {"cart": "full"}, path="/api/cart"),
        pair({"body": "in", "transitionsState": {"cart": "full"}}, path="/api/add"),
        pair({"body": "out", "removesState": ["cart"]}, path="/api/clear"),
    )
    imported(retape, simulation, *CRM)
    with retape.serve() as server:
        answers = [
            said(server, f"/crm/{each}") for each in ["job", "job", "job", "cart", "add", "cart", "clear", "cart"]
        ]
        assert answers == ["first", "then", "then", "empty", "in", "full", "out", "empty"]


def test_hoverflys_older_schemas_are_read(retape):
    request = {"method": {"exactMatch": "GET"}, "destination": {"exactMatch": "crm.example"}, "body": None}
    exact = request | {"path": {"exactMatch": "/api/a"}, "query": {"exactMatch": "q=1"}}
    loose = request | {"path": {"globMatch": "/api/b/*"}, "headers": {"X-V": ["1*"]}}
    pairs = [{"request": each, "response": {"status": 200, "body": "ok"}} for each in (exact, loose)]
    imported(retape, hoverfly(*pairs, version="v3"), *CRM)
    with retape.serve() as server:
        assert [said(server, f"/crm/{each}") for each in ("a?q=1", "a", "b/1")] == ["ok", None, None]
        assert said(server, "/crm/b/1", headers={"X-V": "12"}) == "ok"


@pytest.mark.parametrize(
    ("translate", "pattern", "hit", "miss"),
    [
        (regexes.from_java, r"\d+", "12", "١٢"),
        (regexes.from_java, r"(?<id>a)\Q.*\E", "a.*", "ab"),
        (regexes.from_go, "a.c", "xabcx", "a\nc"),
        (regexes.from_go, "^a$", "a", "a\n"),
        (regexes.from_go, "^a|b$", "ax", "xa"),
        (regexes.from_go, "^a$|^b$", "b", "ab"),
        (regexes.from_go, "(?i)^/ab+", "/ABBx", "x/ab"),
        (regexes.from_glob, "/a.*[b]", "/a.x/[b]", "/axb"),
    ],
)
def test_a_regex_keeps_its_meaning(translate, pattern, hit, miss):
    assert [bool(re.fullmatch(translate(pattern), each, re.DOTALL)) for each in (hit, miss)] == [True, False]
