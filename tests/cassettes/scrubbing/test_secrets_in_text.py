"""Secrets in what a tool returns, in URLs, in encodings and in the environment stay off the disk, and runs replay."""

import base64
import bz2
import gzip
import io
import json
import lzma
import tarfile
import zipfile
from urllib.parse import urlencode

from botocore.eventstream import EventStreamBuffer

from retape.cassettes.scrubbing.scrubber import Scrubber
from retape.config import Config
from retape.protocols.exchange import Response
from retape.protocols.wire.streams import AWS_FRAMES
from tests.support.cli import python
from tests.support.secret_samples import HARMLESS, planted
from tests.support.servers import chat_stream

PASSWORD = "Winter!" + "abcde26"
TOKEN, OTHER = "Hh4nC6sD1f" + "G5jK0aE9uYw2Xq", "Zq8xT3vLm9" + "Rk2pW7yBn4Lc6d"
FILE = f"host: db\npassword: {PASSWORD}\nport: 5432\n".encode()


def scrubbed(body):
    return Scrubber(Config(), {}).scrub(Response(status=200, body=body)).body


def assert_nowhere(retape, *secrets):
    stored = b"".join(file.read_bytes() for file in retape.folder.rglob("*") if file.is_file())
    assert [secret for secret in secrets if secret.encode() in stored] == []


def prompt(server, text):
    return server.send("/api/chat/completions", json={"model": "m", "messages": [{"role": "tool", "content": text}]})


def test_secrets_that_a_tool_returns_and_a_prompt_repeats_reach_no_file_and_replay(retape, upstream):
    samples = planted()
    texts = [sample.text for sample in samples]

    def agent(server):
        read = server.send("/api/files").json
        return read, prompt(server, json.dumps(read)).status

    with retape.record(upstream(lambda h: h.reply(texts if h.path == "/files" else {})), "--trace", "t.json") as server:
        assert agent(server) == (texts, 200)
    with retape.serve("--trace", "replayed.json") as server:
        assert agent(server)[1] == 200
        assert prompt(server, json.dumps(texts)).status == 200  # from a local tool, which has the real ones
        assert prompt(server, json.dumps(texts).replace(samples[0].secrets[0], PASSWORD)).miss
    assert_nowhere(retape, PASSWORD, *(secret for sample in samples for secret in sample.secrets))
    retape.ok("check", retape.cassette)


def test_each_secret_is_found_alone_at_any_depth_of_json_which_stays_valid():
    for text, secrets in planted(1):
        once = json.dumps({"content": text, "next": "x"})
        for depth, body in enumerate([text, once, json.dumps({"content": once, "next": "x"})]):
            clean = scrubbed(body.encode())
            assert scrubbed(clean) == clean, text
            for _ in range(depth):
                assert json.loads(clean)["next"] == "x"
                clean = json.loads(clean)["content"].encode()
            assert not any(secret.encode() in clean for secret in secrets), body


def test_what_only_looks_secret_is_left_alone():
    for text in HARMLESS:
        body = json.dumps({"content": text, "next": "x"}).encode()
        assert scrubbed(body) == body


def test_a_password_is_found_in_a_form_and_over_deltas_and_a_plain_word_only_in_its_place(retape, upstream):
    def answer(h):
        if h.path == "/form":
            return h.reply({"file": "password: postgres\n", "image": "postgres"})
        return h.stream(chat_stream("Set DB_P", f"ASS={OTHER[:3]}!", OTHER[3:10], "\nand go"))

    form = {"body": urlencode({"text": f"run mysql -p{PASSWORD} shop", "to": "ann"})}
    with retape.record(upstream(answer)) as server:
        server.send("/api/form", **form), prompt(server, "go")
    assert_nowhere(retape, PASSWORD[7:], OTHER[3:10])
    assert "+shop&to=ann" in retape.cassette.read_text()
    with retape.serve() as server:
        replayed = server.send("/api/form", **form).json
    assert replayed["image"] == "postgres" and "postgres" not in replayed["file"]


def test_a_webhooks_secret_is_kept_out_of_paths_and_base_urls(retape, upstream):
    service = upstream()
    hook = f"/services/T024BE7LD/B01ABCDEF/{TOKEN}"

    def agent(server):
        return [server.send(path, json={"text": "hi"}).status for path in ("/chat", f"/api/hooks/{OTHER}")]

    with retape.record(service, "-u", f"chat={service.url}{hook}", "--trace", "t.json") as server:
        assert agent(server) == [200, 200]
    assert [got.target.rstrip("/") for got in service.received] == [hook, f"/hooks/{OTHER}"]
    for given in ([], ["-u", f"chat={service.url}{hook}"], ["-u", f"chat={service.url}{hook[:-4]}Ab3d"]):
        with retape.serve(*given, "--trace", "t.json") as server:
            assert agent(server) == [200, 200]
            assert server.send(f"/api/hooks/{OTHER[::-1]}", json={"text": "hi"}).miss
        assert OTHER[::-1] not in server.stderr
    assert_nowhere(retape, TOKEN, OTHER, OTHER[::-1])


def test_a_webhook_may_begin_in_the_base_url_and_a_scrubbed_url_is_never_called(retape, upstream):
    service = upstream()
    urls = ["-u", f"chat={service.url}/services/T024BE7LD/B01ABCDEF", "-u", f"hook={service.url}/hooks/{OTHER}"]
    with retape.serve("--mode", "record", *urls) as server:
        assert [server.send(path, json={}).status for path in (f"/chat/{TOKEN}", "/hook")] == [200, 200]
    with retape.serve("--mode", "auto") as server:
        assert server.send(f"/chat/{TOKEN}", json={}).status == 200
        assert "-u hook=URL" in server.send("/hook", json={"text": "new"}).message
    assert len(service.received) == 2
    assert_nowhere(retape, TOKEN, OTHER)


def zipped(data):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("db.yml", data)
    return packed.getvalue()


def tarred(data):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        (member := tarfile.TarInfo("db.yml")).size = len(data)
        archive.addfile(member, io.BytesIO(data))
    return packed.getvalue()


def untarred(data):
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        return archive.extractfile("db.yml").read()


def in_field(encode, decode):
    return lambda data: json.dumps({"f": encode(data).decode()}).encode(), lambda body: decode(json.loads(body)["f"])


ENCODINGS = [
    in_field(base64.b64encode, lambda text: base64.b64decode(text, validate=True)),
    in_field(
        lambda data: base64.encodebytes(data * 3), lambda text: (data := base64.b64decode(text))[: len(data) // 3]
    ),
    in_field(lambda data: base64.urlsafe_b64encode(data).rstrip(b"="), lambda t: base64.urlsafe_b64decode(t + "==")),
    in_field(lambda data: base64.b64encode(gzip.compress(data)), lambda text: gzip.decompress(base64.b64decode(text))),
    (gzip.compress, gzip.decompress),
    (lambda data: data.decode().encode("utf-16"), lambda data: data.decode("utf-16").encode()),
    (bz2.compress, bz2.decompress),
    (lzma.compress, lzma.decompress),
    (zipped, lambda data: zipfile.ZipFile(io.BytesIO(data)).read("db.yml")),
    (tarred, untarred),
    (
        lambda data: b'--b\r\nContent-Disposition: form-data; name="f"\r\n\r\n%b\r\n--b--\r\n' % gzip.compress(data),
        lambda body: gzip.decompress(body.partition(b"\r\n\r\n")[2].removesuffix(b"\r\n--b--\r\n")),
    ),
]


def test_encoded_files_are_scrubbed_stay_valid_and_replay_when_the_agent_encodes_them_again(retape, upstream):
    def agent(server):
        files = [decode(server.send(f"/api/{number}").body) for number, (_, decode) in enumerate(ENCODINGS)]
        sent = [server.send("/api/put", body=encode(file)) for file, (encode, _) in zip(files, ENCODINGS, strict=True)]
        assert [reply.status for reply in sent] == [200] * len(sent)
        return set(files)

    with retape.record(
        upstream(lambda h: h.reply({} if h.got.body else ENCODINGS[int(h.path[1:])][0](FILE)))
    ) as server:
        assert agent(server) == {FILE}
    with retape.serve() as server:
        assert agent(server) == {scrubbed(FILE)} != {FILE}
    retape.ok("check", retape.cassette)


def test_an_archive_with_no_secret_or_a_damaged_one_keeps_its_bytes():
    bodies = [gzip.compress(b"nothing"), zipped(b"nor here"), gzip.compress(FILE)[:20], b"PK\3\4x", b"\xff\xfe\0"]
    assert list(map(scrubbed, bodies)) == bodies


def test_a_secret_recognised_late_is_purged_from_base64(retape, upstream):
    encoded = base64.b64encode(f"note {TOKEN}".encode()).decode()
    with retape.record(upstream(lambda h: h.reply({"f": encoded} if h.number == 1 else {}))) as server:
        server.send("/api/a"), server.send("/api/b", headers={"X-Api-Key": TOKEN})
    assert_nowhere(retape, encoded)


def test_bedrock_frames_lose_a_secret_that_is_split_inside_base64_and_stay_valid(retape, upstream):
    def frame(text):
        inner = json.dumps({"type": "content_block_delta", "index": 0, "delta": {"text": text}}).encode()
        return AWS_FRAMES.build(json.dumps({"bytes": base64.b64encode(inner).decode(), "p": "abc"}).encode(), "chunk")

    body = b"".join(map(frame, ["Use password", f": {PASSWORD[:5]}", PASSWORD[5:], "\nnow"]))
    with retape.record(upstream(lambda h: h.reply(body, headers={"Content-Type": AWS_FRAMES.media_type}))) as server:
        assert server.send("/api/stream").body == body
    with retape.serve() as server:
        (buffer := EventStreamBuffer()).add_data(server.send("/api/stream").body)
    said = [json.loads(base64.b64decode(json.loads(event.payload)["bytes"]))["delta"]["text"] for event in buffer]
    assert "".join(said).encode() == scrubbed(f"Use password: {PASSWORD}\nnow".encode())
    assert PASSWORD not in "".join(said)


def test_the_environments_secrets_reach_no_file_and_another_machines_replay(retape, upstream):
    def agent(server, token):
        return [
            server.send(f"/api/crm/{token}", json={"note": f"use {token}, sort by customer_number"}).status,
            server.send(f"/api/list?api_key={token}").status,
        ]

    env = {"CRM_TOKEN": TOKEN, "SORT_KEY": "customer_number", "DATABASE_URL": f"postgres://app:{PASSWORD}@db/x"}
    with retape.record(upstream(), "--trace", "t.json", env=env) as server:
        assert agent(server, TOKEN) == [200, 200]
        prompt(server, f"try {PASSWORD}")
    assert "use REDACTED-CRM_TOKEN, sort by customer_number" in retape.cassette.read_text()
    for token in (TOKEN, OTHER, "dummy"):
        with retape.serve("--trace", "t.json", env={"CRM_TOKEN": token}) as server:
            assert agent(server, token) == [200, 200]
            assert agent(server, "other") == [server.send("/api/none").status, 200]
    assert_nowhere(retape, TOKEN, OTHER, PASSWORD)


def test_an_agent_replays_without_the_variables_whose_secrets_it_sent_and_the_history_has_none(retape, upstream):
    agent = python(
        "get(env['API_BASE_URL'] + '/crm/' + env['GH_TOKEN'], env['GITHUB_TOKEN'].encode())\n"
        "get(env['API_BASE_URL'] + '/list?api_key=' + env['SHOP_API_KEY'])"
    )
    env = {"GH_TOKEN": TOKEN, "GITHUB_TOKEN": TOKEN, "SHOP_API_KEY": TOKEN[::-1], "UNSENT_TOKEN": OTHER}
    retape.ok("record", "-u", f"api={upstream().url}", *agent, f"--password={PASSWORD}", TOKEN, env=env)
    assert "UNSENT_TOKEN" not in retape.cassette.read_text()
    retape.ok("export", retape.cassette, "-o", "out.har")
    retape.ok("import", "out.har", "-c", "again.yaml")
    assert "GITHUB_TOKEN=REDACTED-GH_TOKEN" in (retape.folder / "again.yaml").read_text()
    assert "2 replayed" in retape.ok("replay", *agent).stderr
    assert list(retape.folder.rglob("history*"))
    assert_nowhere(retape, PASSWORD, TOKEN)


def test_a_declared_header_is_hidden_with_its_echoes_and_still_counts_if_it_is_matched(retape, upstream):
    retape.write("retape.yaml", "redact: {headers: [X-Account, x-site]}\nmatch: {headers: [x-account]}\n")

    def answer(h):
        h.reply({"owner": h.headers["x-account"], "n": h.number}, headers={"X-Site": "lisbon-4"})

    def ask(server, account):
        return server.send("/api/me", headers={"x-account": account})

    with retape.record(upstream(answer), "--trace", "t.json") as server:
        assert [ask(server, account).json["owner"] for account in ("acme-eu", "globex")] == ["acme-eu", "globex"]
    with retape.serve() as server:
        assert [ask(server, account).json["n"] for account in ("globex", "acme-eu")] == [2, 1]
        assert ask(server, "initech").miss
    assert_nowhere(retape, "acme-eu", "globex", "lisbon-4", "initech")


def test_a_cassette_that_still_holds_such_secrets_replays_and_check_fixes_it(retape):
    text = f"<password>{PASSWORD}</password> and {TOKEN}"
    request = {"upstream": "api", "method": "POST", "path": f"/hooks/{OTHER}", "json": {"content": text}}
    exchange = {"id": "a", "at": "2026-01-01T00:00:00Z", "request": request, "response": {"status": 200, "text": text}}
    documents = [{"format": 1, "upstreams": {"api": "http://127.0.0.1:9"}}, exchange]
    retape.write(retape.cassette, "".join(f"---\n{json.dumps(each)}\n" for each in documents) + "---\nend: true\n")
    env = {"CRM_TOKEN": TOKEN}
    for fixed in (False, True):
        with retape.serve(env=env) as server:
            reply = server.send(f"/api/hooks/{OTHER}", json={"content": text})
        assert (reply.status, reply.body.decode() == text) == (200, not fixed)
        assert retape.run("check", retape.cassette, env=env).returncode == (not fixed)
        retape.ok("check", "--fix", retape.cassette, env=env)
    assert_nowhere(retape, PASSWORD, TOKEN, OTHER)


def test_an_older_cassette_replays_where_a_request_mixes_what_it_hid_with_what_is_hidden_only_now(retape):
    def exchange(number, content):
        request = {"upstream": "api", "method": "POST", "path": "/say", "json": {"content": content}}
        at = f"2026-01-01T00:00:0{number}Z"
        return {"id": f"{number}", "at": at, "request": request, "response": {"status": 200}}

    said = [f"password: {PASSWORD}", f"try {PASSWORD}, {TOKEN} and {OTHER}"]
    stored = [exchange(number, text.replace(OTHER, "REDACTED")) for number, text in enumerate(said)]
    documents = [{"format": 1, "upstreams": {"api": "http://127.0.0.1:9"}}, *stored]
    retape.write(retape.cassette, "".join(f"---\n{json.dumps(each)}\n" for each in documents) + "---\nend: true\n")
    for env in ({"CRM_TOKEN": TOKEN}, {"CRM_TOKEN": TOKEN, "SHOP_API_KEY": OTHER}):
        with retape.serve(env=env) as server:
            replies = [server.send("/api/say", json={"content": text}, headers={"X-Api-Key": OTHER}) for text in said]
        assert [reply.status for reply in replies] == [200, 200]
