"""Real recordings by other tools import, and replay over HTTP."""

import pytest

from tests.support import corpus

pytestmark = corpus.needed


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    with corpus.replaying(tmp_path_factory.mktemp("corpus")) as server:
        yield server


def assert_replays(server, name):
    """No body in the corpus holds a secret, so none may differ by a byte."""
    whole = [recorded for recorded in corpus.read(name) if recorded.whole]
    assert whole
    for recorded in whole:
        reply = server.send(
            "/" + recorded.url.replace("://", "/", 1),
            recorded.method,
            body=recorded.sent or None,
            headers=recorded.headers,
        )
        assert (reply.miss, reply.status) == (None, recorded.status), (recorded.url, reply.body[:500])
        assert reply.headers["content-encoding"] is None
        if recorded.body is None:
            assert reply.json == recorded.parsed
        else:
            assert reply.body == recorded.body


@pytest.mark.parametrize("name", corpus.names())
def test_every_whole_exchange_replays_with_its_status_and_body(imported, name):
    assert_replays(imported, name)


def test_the_corpus_still_replays_after_export_and_import(retape):
    retape.ok("import", *(corpus.FOLDER / name for name in corpus.names()), "-c", "first.yaml")
    retape.ok("export", "first.yaml", "-o", "all.har")
    assert "skipped" not in retape.ok("import", "all.har").stderr
    with retape.serve() as server:
        for name in corpus.names():
            assert_replays(server, name)
    assert " 0 missed" in server.stderr and " 0 unused" in server.stderr


def test_an_entry_without_its_body_is_a_miss_not_an_empty_answer(imported):
    lacking = [each for each in corpus.read("har/mitmproxy__firefox.har") if not each.whole]
    assert len(lacking) == 5
    for recorded in lacking:
        assert imported.send("/" + recorded.url.replace("://", "/", 1)).miss == "unknown"


@pytest.mark.parametrize(("name", "cause"), [(corpus.NOT_HTTP, "not HTTP"), (corpus.TOO_OLD, "vcrpy before 1.0")])
def test_a_file_with_nothing_to_import_is_refused_with_the_cause(retape, name, cause):
    result = retape.run("import", corpus.FOLDER / name)
    assert result.returncode == 2
    assert name in result.stderr and cause in result.stderr
    assert not retape.cassette.exists()


def test_a_request_that_got_no_response_is_skipped_with_the_cause(retape):
    said = retape.ok("import", corpus.FOLDER / corpus.NO_RESPONSE).stderr
    assert "skipped 1: the request got no response" in said
    assert "added 1 exchange" in said
