"""No secret on disk, while the upstream and the live agent get the real ones."""

import base64
import json
import random
import re
import signal
from urllib.parse import quote

from tests.support.servers import chat_stream

KEY, OTHER = "Zq8/xT3+vLm9Rk2pW7yB", "Hh4nC6sD1fG5jK0aE9uY"
GITHUB = "ghp_" + "a1B2" * 9


def spellings(secret):
    return [secret, quote(secret, safe=""), secret.replace("/", "\\/")]


def assert_nowhere(retape, *secrets):
    for secret in secrets:
        for spelling in spellings(secret):
            assert retape.files_holding(spelling) == [], secret


def with_credentials(secret):
    basic = base64.b64encode(f"ann:{secret}".encode()).decode()
    headers = ["AUTHORIZATION", "x-api-key", "Ocp-Apim-Subscription-Key", "X-Acme-Auth", "PRIVATE-TOKEN"]
    return [
        *({"headers": {name: secret}, "json": {"note": f"my key is {secret}"}} for name in headers),
        {"headers": {"Authorization": f"Basic {basic}"}},
        {"headers": {"Cookie": f"theme=dark; session={secret}"}},
        {"query": f"api_key={quote(secret, safe='')}"},
        {"query": f"key={quote(secret, safe='')}"},
        {"json": {"auth": {"clientSecret": secret}}},
        {"body": f"user=ann&password={quote(secret, safe='')}"},
        {"body": f'{{"password": "{secret}", "x": NaN}}'},
    ]


def ask_all(server, secret):
    replies = []
    for number in range(len(with_credentials(""))):
        options = with_credentials(f"{secret}{number}")[number]
        replies.append(server.send(f"/api/{number}?{options.pop('query', '')}", **options))
    return replies


def echo_everything(h):
    text = json.dumps({"headers": dict(h.headers), "target": h.path, "body": h.got.body.decode()})
    h.reply(text.replace("/", "\\/"), headers={"X-Echo": h.headers["x-api-key"] or "-"})


def test_credentials_reach_the_upstream_but_no_file_and_any_others_replay(retape, upstream):
    with retape.record(upstream(echo_everything), "--trace", "trace.json") as server:
        live = ask_all(server, KEY)
    assert live[1].json["headers"]["x-api-key"] == live[1].headers["x-echo"] == KEY + "1"
    assert_nowhere(retape, KEY, base64.b64encode(f"ann:{KEY}5".encode()).decode())
    for secret in (KEY, OTHER):
        with retape.serve("--trace", "trace.json") as server:
            assert [reply.status for reply in ask_all(server, secret)] == [200] * len(live)
        assert_nowhere(retape, KEY, OTHER)
    with retape.serve() as server:
        assert [reply.status for reply in ask_all(server, "dummy")[5:]] == [200] * (len(live) - 5)


def test_issued_tokens_stay_distinct_and_flow_through_replay(retape, upstream):
    tokens = {"/login/ann": KEY, "/login/bob": OTHER}

    def answer(h):
        h.reply({"access_token": tokens[h.path]} if h.path in tokens else {"owner": h.got.json["about"] == KEY})

    def agent(server, users):
        issued = {user: server.send(f"/api/login/{user}").json["access_token"] for user in users}
        return issued, {user: server.send("/api/who", json={"about": issued[user]}).json["owner"] for user in users}

    with retape.record(upstream(answer)) as server:
        assert agent(server, ["ann", "bob"]) == ({"ann": KEY, "bob": OTHER}, {"ann": True, "bob": False})
    assert_nowhere(retape, KEY, OTHER)
    with retape.serve() as server:
        assert agent(server, ["bob", "ann"])[1] == {"ann": True, "bob": False}


def test_a_value_that_is_recognised_late_is_purged_from_the_journal(retape, upstream):
    def agent(server, own):
        statuses = [server.send("/api/hello", json={"greeting": f"I am {own}."}).status]
        ticket = server.send("/api/start").json["ticket"]
        return [*statuses, *(server.send("/api/use", headers={"X-Api-Key": key}).status for key in (ticket, own))]

    server = retape.record(upstream(lambda h: h.reply({"ticket": KEY} if h.path == "/start" else {})))
    agent(server, OTHER)
    server.stop(signal.SIGKILL)
    assert_nowhere(retape, KEY, OTHER)
    retape.ok("recover")
    for own in (OTHER, "another-key-entirely"):
        with retape.serve("--trace", "trace.json") as server:
            assert agent(server, own) == [200, 200, 200]
        assert_nowhere(retape, KEY, own)


def test_known_formats_are_found_anywhere_even_split_over_deltas(retape, upstream):
    def ask(server, token):
        return server.send("/api/chat/completions", json={"messages": [{"content": f"env:\n{token}"}]})

    split = "sk-proj-" + "Q7" * 20
    with retape.record(
        upstream(lambda h: h.stream(chat_stream("Use ", split[:9], split[9:30], split[30:] + " now")))
    ) as server:
        ask(server, GITHUB)
    assert_nowhere(retape, GITHUB, "Q7Q7")
    with retape.serve() as server:
        events = [json.loads(line[6:]) for line in ask(server, GITHUB).body.splitlines() if line.startswith(b"data: {")]
        changed = ask(server, GITHUB.replace("a", "c"))
    words = "".join(event["choices"][0]["delta"].get("content", "") for event in events).split()
    assert (words[0], words[1][:9], words[2:]) == ("Use", "REDACTED-", ["now"])
    assert changed.miss == "changed"
    assert "c1B2" not in changed.message + server.stderr


def test_ordinary_fields_and_short_dummy_keys_are_left_alone(retape, upstream):
    body = {
        "max_tokens": 5,
        "next_page_token": OTHER,
        "prompt_cache_key": KEY,
        "token": "hello",
        "schema": {"password": {"type": "string"}},
        "prompt": "this is a test of sk-learn-and-other-long-names with a placeholder-key",
    }
    with retape.record(upstream(lambda h: h.reply(h.got.json))) as server:
        server.send("/api/x", json=body, headers={"Authorization": "Bearer test"})
    with retape.serve() as server:
        assert server.send("/api/x", json=body, headers={"Authorization": "Bearer placeholder-key"}).json == body


def test_a_password_in_the_upstreams_url_is_sent_but_not_stored(retape, upstream):
    service = upstream()
    with retape.serve("--mode", "record", "-u", f"api=http://ann:{OTHER}@{service.host}") as server:
        server.send("/api/x")
    assert service.received[0].headers["authorization"] == "Basic " + base64.b64encode(f"ann:{OTHER}".encode()).decode()
    assert_nowhere(retape, OTHER)


def test_requests_that_differ_only_in_their_credentials_keep_their_own_answers(retape, upstream):
    def login(server, password):
        return server.send("/api/login", json={"password": password}).json["n"]

    def me(server, user):
        return server.send("/api/me", headers={"Authorization": f"Bearer {user}"}).json["n"]

    with retape.record(upstream(lambda h: h.reply({"n": h.number}))) as server:
        assert [login(server, "wrong"), login(server, "right"), me(server, "ann"), me(server, "bob")] == [1, 2, 3, 4]
        server.send("/api/once", json={"password": "right"})
    with retape.serve() as server:
        assert [login(server, "right"), me(server, "bob"), me(server, "bob"), me(server, "dummy")] == [2, 4, 4, 3]
    assert retape.cassette.read_text().count("asker:") == 4


def test_random_looking_names_of_things_are_no_wildcard(retape, upstream):
    def ask(server, n):
        project = ["customer-support-eu", "engineering-backlog"][n]
        return [
            server.send(f"/a/x?key=reports/2024/Q{n}-final_v2a.pdf"),
            server.send(f"/b/x?key=550e8400-e29b-41d4-a716-44665544000{n}"),
            server.send("/c/x", json={"token": f"0xdAC17F958D2ee523a2206206994597C13D831ec{n}"}),
            server.send("/api/x", json={"q": f"open {project}"}, headers={"X-Project-Key": project}),
        ]

    service = upstream(lambda h: h.reply({}))
    with retape.record(service, *(f"-u{name}={service.url}" for name in "abc")) as server:
        ask(server, 0)
    with retape.serve() as server:
        assert [reply.miss for reply in ask(server, 1)] == ["changed"] * 4
        assert [reply.status for reply in ask(server, 0)] == [200] * 4


def test_a_credential_under_any_scheme_is_hunted_and_labels_are_not(retape, upstream):
    answer = {"echo": [KEY, OTHER], "labels": {"password": "Enter your password", "secret": "no"}}
    with retape.record(upstream(lambda h: h.reply(answer))) as server:
        server.send("/api/x", headers={"Authorization": f"SSWS {KEY}", "X-Auth": f"Token token={OTHER}"})
    assert_nowhere(retape, KEY, OTHER)
    assert "1 response will replay with placeholders" in server.stderr
    with retape.serve() as server:
        assert server.send("/api/x").json["labels"] == answer["labels"]


def test_a_secret_amid_a_large_binary_body_is_scrubbed_and_every_other_byte_kept(retape, upstream):
    key, noise = "sk-proj-" + "Ab1" * 12, random.Random(0).randbytes(700_000)
    body = b"\0".join([noise, f"\u00e9\u00e9 {key} ".encode(), noise, b'{"password": "hunter2"}', noise])
    with retape.record(upstream(lambda h: h.reply(body))) as server:
        assert server.send("/api/dump").body == body
    with retape.serve() as server:
        replayed = server.send("/api/dump").body
    assert re.sub(rb"REDACTED-\w+", b"?", replayed) == body.replace(key.encode(), b"?").replace(b"hunter2", b"?")
