"""What an import does to a cassette, whatever the format of its files."""

import gzip
import json

import brotli
import pytest
import yaml

from retape.base.json_values import digest
from retape.cassettes.importers.importing import import_files
from retape.cassettes.matching.keys import Keys
from retape.cassettes.storage import store
from retape.config import Config, Upstream
from retape.errors import RetapeError
from retape.protocols.addresses import Upstreams
from retape.protocols.wire import streams

SECRET = "c7Hq2mZp9Lw4Xv8Rt3Kd"


def interaction(uri="https://crm.example/api/tickets", body="ok", headers=None, **request):
    return {
        "request": {"method": "GET", "uri": uri, "body": None, "headers": {}} | request,
        "response": {"status": {"code": 200}, "headers": headers or {}, "body": {"string": body}},
    }


def asking(headers, **details):
    entry = interaction(**details)
    entry["request"]["headers"] = headers
    return entry


@pytest.fixture
def cassette(tmp_path):
    return tmp_path / "cassettes" / "imported.yaml"


@pytest.fixture
def source(tmp_path):
    def write(*interactions, name="source.yaml"):
        (tmp_path / name).write_text(yaml.safe_dump({"interactions": list(interactions)}))
        return tmp_path / name

    return write


@pytest.fixture
def imported(source, cassette):
    def run(*interactions, urls=None):
        import_files([source(*interactions)], cassette, Config(), urls or {}, {})
        return store.read(cassette).exchanges

    return run


def test_urls_go_to_the_upstream_that_covers_them(imported, cassette):
    exchanges = imported(
        interaction("https://api.openai.com/v1/models"),
        interaction("https://crm.example/api/tickets?page=2"),
        interaction("https://ann:hunter2@other.example:8443/a b/é"),
        urls={"crm": "https://crm.example/api"},
    )
    assert [str(exchange.request) for exchange in exchanges] == [
        "GET openai /models",
        "GET crm /tickets?page=2",
        "GET https/other.example:8443 /a%20b/%C3%A9",
    ]
    assert store.read(cassette).upstreams["crm"] == "https://crm.example/api"
    assert "hunter2" not in cassette.read_text()


def test_a_later_import_uses_the_names_that_the_cassette_has(imported):
    imported(interaction(), urls={"crm": "https://crm.example/api"})
    assert [exchange.request.upstream for exchange in imported(interaction(body="new"))] == ["crm", "crm"]


def test_the_cassette_keeps_an_upstreams_variable_so_that_replay_needs_no_config(source, cassette):
    url = "https://crm.example/api"
    import_files([source(interaction())], cassette, Config({"crm": Upstream(url, "CRM_URL")}), {"crm": url}, {})
    assert store.read(cassette).variables == {"crm": "CRM_URL"}


def test_exchanges_are_appended_in_source_order_whatever_their_dates(imported):
    imported(interaction(body="1", headers={"Date": "Wed, 01 May 2024 10:00:00 GMT"}))
    dates = ["Mon, 01 Jan 2001 00:00:00 GMT", "REDACTED", "Fri, 31 Dec 9999 23:59:59 -2300"]
    exchanges = imported(*(interaction(body=str(n), headers={"Date": d}) for n, d in enumerate(dates, 2)))
    assert [exchange.response.body for exchange in exchanges] == [b"1", b"2", b"3", b"4"]
    assert [exchange.at for exchange in exchanges] == [1714557600_000000 + n for n in range(4)]


def test_a_file_that_is_imported_again_adds_nothing(imported):
    twice = [interaction(body="1"), interaction(body="1"), interaction(body="2", method="POST")]
    assert imported(*twice) == imported(*twice)
    assert len(imported(twice[2], interaction(body="3"))) == 5  # another capture needs its own write


def test_the_same_files_give_the_same_cassette(source, tmp_path):
    file = source(interaction(body="1"), interaction(body="2"))
    for name in ("a.yaml", "b.yaml"):
        import_files([file], tmp_path / name, Config(), {}, {})
    assert (tmp_path / "a.yaml").read_bytes() == (tmp_path / "b.yaml").read_bytes()


def test_a_secret_that_only_a_later_file_gives_away_is_scrubbed_everywhere(source, cassette):
    first = source(interaction(f"https://crm.example/hooks/{SECRET}", body=f"use {SECRET}"), name="1.yaml")
    second = source(asking({"Authorization": [f"Bearer {SECRET}"]}), name="2.yaml")
    import_files([first, second], cassette, Config(), {}, {})
    assert SECRET not in cassette.read_text()
    exchange = store.read(cassette).exchanges[0]
    assert exchange.response.body.startswith(b"use REDACTED")
    assert exchange.id == digest(Keys(Config(), Upstreams({}), {}).canonical(exchange.request))


def test_a_skipped_entrys_secret_is_in_neither_cassette_nor_report(source, cassette):
    unanswered = asking({"X-Api-Key": SECRET}, uri=f"https://crm.example/{SECRET}")
    unanswered["response"]["status"]["code"] = 0
    [report] = import_files([source(interaction(body=SECRET), unanswered)], cassette, Config(), {}, {})
    assert [(skipped.number, skipped.reason) for skipped in report.skipped] == [(2, "the request got no response")]
    assert SECRET not in cassette.read_text() + str(report)


@pytest.mark.parametrize(
    ("coding", "stored"),
    [
        ("gzip", gzip.compress(b"plain", mtime=0)),
        ("br", brotli.compress(b"plain")),
        ("**REDACTED**", gzip.compress(b"plain", mtime=0)),
        ("gzip", "plain"),
    ],
    ids=["gzip", "brotli", "redacted header", "already decompressed"],
)
def test_bodies_are_stored_decompressed_without_connection_headers(imported, coding, stored):
    headers = {"Content-Encoding": coding, "Content-Length": "99", "Transfer-Encoding": "chunked", "A": "b"}
    [exchange] = imported(interaction(body=stored, headers=headers))
    assert (exchange.response.body, exchange.response.headers) == (b"plain", (("A", "b"),))


def test_a_compressed_download_stays_compressed(imported):
    archive = gzip.compress(b"plain")
    [exchange] = imported(interaction(body=archive, headers={"Content-Type": "application/gzip"}))
    assert exchange.response.body == archive


def test_a_torn_compressed_body_is_not_passed_off_as_whole(imported):
    with pytest.raises(RetapeError, match="compressed body is damaged"):
        imported(interaction(body=gzip.compress(b"plain")[:-9], headers={"Content-Encoding": "gzip"}))


def test_a_head_response_keeps_its_length(imported):
    [exchange] = imported(interaction(method="HEAD", body="", headers={"content-length": ["1234"]}))
    assert exchange.response.header("content-length") == "1234"


def test_links_lead_through_retape(imported):
    [exchange] = imported(interaction(headers={"Location": "7"}), urls={"crm": "https://crm.example/api"})
    assert exchange.response.header("location") == "http://retape.invalid/crm/7"


@pytest.mark.parametrize(
    ("body", "media_type"),
    [
        (b': ping\r\n\r\nevent: a\r\ndata: {"a":1}\r\n\r\n', "text/event-stream"),
        (b'{"a":1}\n{"a":2}\n', "application/x-ndjson"),
        (streams.AWS_FRAMES.build(b"{}", "messageStop"), "application/vnd.amazon.eventstream"),
        (b'[{"a":1}\n,\r\n{"a":2}]', "application/json"),
        (b"just words", ""),
    ],
)
def test_a_redacted_content_type_is_inferred_where_the_bytes_make_it_plain(imported, body, media_type):
    [exchange] = imported(interaction(body=body, headers={"Content-Type": "**REDACTED**"}))
    assert (exchange.response.media_type, exchange.response.body) == (media_type, body)


def test_uploads_without_a_content_type_match_whatever_their_boundary(imported):
    uploads = [interaction(method="POST") for _ in "ab"]
    for upload, boundary in zip(uploads, "ab", strict=True):
        part = 'Content-Disposition: form-data; name="file"\r\n\r\nhello'
        upload["request"]["body"] = f"--{boundary}\r\n{part}\r\n--{boundary}--\r\n"
    first, second = imported(*uploads)
    assert first.id == second.id


def test_only_headers_that_can_be_sent_are_kept(imported):
    headers = {":status": "200", "bad name": "x", "Fold": "a\r\n b\0", "N": 5, "Bin": [b"x"], "None": None}
    [exchange] = imported(interaction(headers=headers))
    assert dict(exchange.response.headers) == {"Fold": "a b", "N": "5", "Bin": "x"}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.yaml", b"", "is empty"),
        ("a.yaml", b"interactions: []", "no entries"),
        ("a.yaml", b"interactions:\n- a: [", r"a\.yaml:\d: not valid YAML"),
        ("a.yaml", b"interactions: [5]", "entry 1: expected"),
        (
            "a.yaml",
            b"interactions: [{request: {method: GET}, response: {}}]",
            "entry 1: request: needs `uri`",
        ),
        ("a.yaml", b"requests: [{}]\nresponses: []", "cannot be paired"),
        ("a.yaml", b"name: something else", "neither a vcrpy cassette"),
        ("a.yaml", b"---\nformat: 1\n---\nend: true\n", "retape cassette already"),
        ("a.yaml", b"\x89PNG\r\n\x1a\n\0", "not valid YAML"),
        ("a.yaml.gz", gzip.compress(b"interactions: []", mtime=0)[:-5], "not a whole gzip file"),
        ("a.har", b'{"log": {"entries": [', "not valid JSON.* line 1"),
        ("a.har", json.dumps({"log": {"entries": [{}]}}).encode(), "needs `request`"),
    ],
)
def test_one_bad_file_is_named_and_nothing_is_written(source, cassette, tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(RetapeError, match=cause) as error:
        import_files([source(interaction()), tmp_path / name], cassette, Config(), {}, {})
    assert name in str(error.value)
    assert not cassette.exists()


def test_a_damaged_cassette_is_not_overwritten(imported, cassette):
    imported(interaction())
    damaged = cassette.read_bytes().removesuffix(b"---\nend: true\n")
    cassette.write_bytes(damaged)
    with pytest.raises(RetapeError, match="cut short"):
        imported(interaction())
    assert cassette.read_bytes() == damaged


def test_import_is_refused_while_a_recorder_holds_the_cassette(imported, cassette):
    with store.held(cassette), pytest.raises(RetapeError, match="already recording"):
        imported(interaction())
    assert not cassette.exists()


def test_the_command_says_what_it_imported_and_skipped_and_the_result_replays(retape, source):
    unanswered = interaction("https://crm.example/api/slow?token=abc")
    unanswered["response"]["status"]["code"] = 0
    source(interaction(), interaction("https://notes.example/7"), unanswered)
    retape.write("retape.yaml", "upstreams: {notes: 'https://notes.example'}")
    assert retape.ok("import", "source.yaml", "-u", "crm=https://crm.example/api").stderr.splitlines() == [
        "retape: source.yaml: imported 2 exchanges (crm 1, notes 1)",
        "  skipped 1: the request got no response",
        "    entry 3  GET https://crm.example/api/slow",
        "retape: added 2 exchanges to cassettes/default.yaml",
    ]
    with retape.serve() as server:
        assert [server.send(path).body for path in ("/crm/tickets", "/notes/7")] == [b"ok", b"ok"]


def test_a_missing_file_is_one_message_and_status_2(retape):
    result = retape.run("import", "gone.har")
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "cannot read gone.har" in result.stderr
