"""Who is asking: logins, tokens, cookies, and secrets that are data."""

import json
import re
import time
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime, parsedate_to_datetime
from hashlib import md5, sha1, sha256
from secrets import token_hex
from urllib.parse import urlencode

import pytest

from tests.support.billing import mcp

PASSWORDS = {"ann": "Winter!abcde26", "bob": "Summer?vwxyz27"}


def accounts(by_cookie):
    users = {}

    def answer(handler):
        got = handler.got
        if got.target == "/login":
            users[token := token_hex(16)] = got.json.get("user") or got.json["password"][:6]
            cookie = {"Set-Cookie": f"session={token}; HttpOnly"}
            return handler.reply({}, headers=cookie) if by_cookie else handler.reply({"access_token": token})
        return handler.reply(
            {"name": users[re.split("[ =]", got.headers["cookie" if by_cookie else "authorization"])[1]]}
        )

    return answer


def log_in(server, **body):
    """The headers that speak for the user, or the kind of miss."""
    reply = server.send("/api/login", json=body)
    if cookie := reply.headers["set-cookie"]:
        return {"Cookie": cookie.partition(";")[0]}
    return reply.miss or {"Authorization": f"Bearer {reply.json['access_token']}"}


def me(server, headers, path="/api/me"):
    reply = server.send(path, headers=headers)
    return reply.miss or reply.json["name"]


@pytest.mark.parametrize("by_cookie", [False, True])
def test_a_login_gets_only_its_own_users_answers(retape, upstream, by_cookie):
    with retape.record(upstream(accounts(by_cookie))) as server:
        ann, bob = (log_in(server, user=user, password=password) for user, password in PASSWORDS.items())
        assert [me(server, ann), me(server, bob), me(server, ann, "/api/inbox")] == ["ann", "bob", "ann"]
    with retape.serve() as server:
        bob = log_in(server, user="bob", password="a dummy for CI")
        assert [me(server, bob), me(server, bob), me(server, bob, "/api/inbox")] == ["bob", "bob", "changed"]
        assert me(server, log_in(server, user="ann", password=PASSWORDS["ann"])) == "ann"
    assert "only for another login" in server.stderr


def test_of_two_logins_the_password_chooses_and_is_not_given_away(retape, upstream):
    with retape.record(upstream(accounts(by_cookie=False))) as server:
        assert [me(server, log_in(server, password=each)) for each in PASSWORDS.values()] == ["Winter", "Summer"]
    with retape.serve() as server:
        assert log_in(server, password="Autumn#klmno28") == "changed"
        assert [me(server, log_in(server, password=PASSWORDS[who])) for who in ("bob", "ann")] == ["Summer", "Winter"]
    stored = retape.cassette.read_text()
    assert len(set(re.findall(r"asker: scrypt:(\w+)", stored))) == 2
    for password in PASSWORDS.values():
        assert not retape.files_holding(password)
        assert not any(quick(password.encode()).hexdigest()[:8] in stored for quick in (md5, sha1, sha256))


def test_a_secret_that_is_data_counts_while_the_callers_own_may_differ(retape, upstream):
    def ask(server, value, own):
        headers = {"Authorization": f"Bearer {own}"}

        def send(path, method=None, **options):
            reply = server.send(f"/api{path}", method, **options | {"headers": options.get("headers", {}) | headers})
            return reply.miss or reply.json["result"]

        return [
            send(f"/cache?{urlencode({'key': value})}"),
            send("/vaults/1/check", json={"token": value}),
            mcp(send, "tools/call", {"name": "check", "arguments": {"secret": value}}),
        ]

    values = ["A", "B", "first-Value-0123456789", "other-Value-9876543210"]
    retape.write("retape.yaml", "upstreams: {api: {reads: [check]}}")
    with retape.record(upstream(lambda h: h.reply({"jsonrpc": "2.0", "id": 1, "result": h.number}))) as server:
        recorded = {value: ask(server, value, "real-0123456789abcdef") for value in values}
    with retape.serve() as server:
        assert {value: ask(server, value, "dummy") for value in reversed(values)} == recorded
        assert ask(server, "C", "dummy") == ask(server, "third-Value-5555555555", "dummy") == ["changed"] * 3
    assert not retape.files_holding(values[2])


def test_a_key_in_the_query_may_differ_if_it_is_the_only_credential(retape, upstream):
    with retape.record(upstream(lambda h: h.reply("ok"))) as server:
        server.send("/api/weather?key=real-0123456789abcdef")
    with retape.serve() as server:
        assert server.send("/api/weather?key=dummy").body == b"ok"


SPELLINGS = {
    "expires_at": (lambda at: int(at.timestamp()), lambda value: datetime.fromtimestamp(value, UTC)),
    "expiresOn": (lambda at: int(at.timestamp() * 1000), lambda value: datetime.fromtimestamp(value / 1000, UTC)),
    "Expiration": (lambda at: at.strftime("%Y-%m-%dT%H:%M:%SZ"), datetime.fromisoformat),
    "validTill": (format_datetime, parsedate_to_datetime),
    "tokenExp": (lambda at: int(at.timestamp()) * 10**9, lambda value: datetime.fromtimestamp(value / 1e9, UTC)),
    "expireTime": (
        lambda at: {"seconds": int(at.timestamp())},
        lambda value: datetime.fromtimestamp(value["seconds"], UTC),
    ),
    "ExpiresUtc": (
        lambda at: f"/Date({int(at.timestamp())}000)/",
        lambda value: datetime.fromtimestamp(int(value[6:16]), UTC),
    ),
    "awsExpiration": (
        lambda at: f"{at.timestamp() / 1e9:.9f}E9",
        lambda value: datetime.fromtimestamp(float(value), UTC),
    ),
    **{
        f"expires_{number}": (
            lambda at, spelling=spelling: at.strftime(spelling),
            lambda value, spelling=spelling: datetime.strptime(value, spelling).replace(tzinfo=UTC),
        )
        for number, spelling in enumerate(
            ["%Y-%m-%d %H:%M:%S UTC", "%Y/%m/%d %H:%M:%S", "%d/%m/%Y %H:%M:%S", "%Y%m%dT%H%M%SZ", "%Y-%m-%dT%H:%MZ"]
        )
    },
    "valid_until": (lambda at: format_datetime(at, usegmt=True), parsedate_to_datetime),
}


def test_a_credential_lives_as_long_in_replay_and_a_client_may_log_in_again(retape, upstream):
    then = datetime.now(UTC) - timedelta(days=30)
    ends = then + timedelta(hours=1)
    login = {"access_token": token_hex(16), "password_expired_at": int(then.timestamp()) - 86400}
    login |= {name: write(ends) for name, (write, _) in SPELLINGS.items()}
    cookie = {"Set-Cookie": f"session={token_hex(16)}; Expires={format_datetime(ends, usegmt=True)}"}
    offer = {"expires_at": int(ends.timestamp())}
    with retape.record(
        upstream(lambda h: h.reply(offer if h.got.method == "GET" else login, headers=cookie))
    ) as server:
        server.send("/api/oauth/token", body="grant_type=client_credentials")
        server.send("/api/offers/1")
    at = then.strftime("%Y-%m-%dT%H:%M:%S")
    retape.cassette.write_text(re.sub(r"(?m)^at: '[^.]+", f"at: '{at}", retape.cassette.read_text()))

    with retape.serve() as server:
        replies = [server.send("/api/oauth/token", body="grant_type=client_credentials") for _ in range(3)]
        assert server.send("/api/offers/1").json == offer
    for reply in replies:
        moments = [read(reply.json[name]) for name, (_, read) in SPELLINGS.items()]
        moments.append(parsedate_to_datetime(reply.headers["set-cookie"].partition("Expires=")[2]))
        assert all(3000 < moment.timestamp() - time.time() < 3700 for moment in moments), json.dumps(reply.json)
        assert reply.json["password_expired_at"] == login["password_expired_at"]


def test_what_a_login_gives_out_stands_for_its_user_under_any_name(retape, upstream):
    logins = {
        "/login": "session_id",
        "/sessions": "userSessionId",
        "/auth/login": "key",
        "/api/session": "id",
        "/api/token/": "access",
        "/users/authenticate-user": "token",
        "/connect": "sid",
        "/account/enter": "",  # a cookie
    }
    users = {}

    def answer(handler):
        if (field := logins.get(handler.got.target)) is None:
            return handler.reply({"name": next(users[each] for each in users if each in str(handler.got.headers))})
        users[token := token_hex(16)] = handler.got.json["user"]
        return handler.reply({field: token}) if field else handler.reply({}, headers={"Set-Cookie": f"shop={token}"})

    def ask(server, number, path, names):
        headers = {"nobody": {}}
        for user, password in PASSWORDS.items():
            reply = server.send(f"/api{path}", json={"user": user, "password": password})
            cookie = reply.headers["set-cookie"]
            headers[user] = {"Cookie": cookie} if cookie else {"X-Ticket": reply.json[logins[path]]}
        return [me(server, headers[name], f"/api/me?login={number}") for name in names]

    with retape.record(upstream(answer)) as server:
        for number, path in enumerate(logins):
            assert ask(server, number, path, ["ann", "bob"]) == ["ann", "bob"]
    assert not [token for token in users if token in retape.cassette.read_text()]
    with retape.serve() as server:
        for number, path in enumerate(logins):
            assert ask(server, number, path, ["nobody", "bob", "ann"]) == ["changed", "bob", "ann"], path
