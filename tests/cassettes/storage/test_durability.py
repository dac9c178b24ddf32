"""Nothing recorded is lost, and nothing damaged is trusted."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.cli import connect, python
from tests.support.servers import chat_stream


def fetching(*paths, status=0):
    return python(f"[print(get(env['API_BASE_URL'] + path)) for path in {paths}]; sys.exit({status})")


@pytest.fixture
def recorded(retape, upstream):
    service = upstream()
    retape.ok("record", "-u", f"api={service.url}", *fetching("/old"))
    return service


def test_after_kill_9_the_cassette_is_intact_and_recover_has_all_that_the_client_received(retape, recorded):
    before, received, enough = retape.cassette.read_bytes(), {}, threading.Event()
    server = retape.record(recorded)

    def work(worker):
        for number in range(10_000):
            try:
                received[worker, number] = server.send(f"/api/{worker}/{number}").body
            except Exception:
                return
            if len(received) > 100:
                enough.set()

    with ThreadPoolExecutor(4) as pool:
        pool.map(work, range(4))
        assert enough.wait(60)
        server.stop(signal.SIGKILL)
    assert retape.cassette.read_bytes() == before
    retape.ok("recover")
    with retape.serve() as server:
        assert {key: server.send("/api/{}/{}".format(*key)).body for key in received} == received
    assert "nothing to recover" in retape.run("recover").stderr


def test_a_stream_is_journalled_before_the_client_has_its_last_event(retape, upstream):
    events, done = "".join(chat_stream("Hi")), threading.Event()

    def answer(h):
        h.start_stream()
        h.chunk(events)
        done.wait(60)

    server = retape.record(upstream(answer))
    connection = connect(server.url)
    connection.request("POST", "/api/chat/completions", "{}")
    assert connection.getresponse().read(len(events)).decode() == events
    server.stop(signal.SIGKILL)
    done.set()
    retape.ok("recover")
    with retape.serve() as server:
        assert server.send("/api/chat/completions", body="{}").body.decode() == events


def test_a_failed_record_replaces_nothing_until_the_latest_is_recovered(retape, recorded):
    before = retape.cassette.read_bytes()
    for path in ("/first", "/second"):
        result = retape.run("record", *fetching(path, status=1))
        assert (result.returncode, retape.cassette.read_bytes()) == (1, before)
        assert "retape recover -c cassettes/default.yaml" in result.stderr
    said = retape.ok("recover").stderr
    assert ("in place of 1" in said, "default.yaml --earlier" in said) == (True, True)
    assert retape.run("recover").returncode == 2  # asking twice changes nothing
    listing = retape.ok("show").stdout
    assert ("/old" in listing, "/first" in listing, "/second" in listing) == (False, False, True)


def test_a_killed_recording_is_pointed_out_and_outlives_a_retry_that_fails(retape, upstream):
    server = retape.record(service := upstream())
    answers = [server.send(f"/api/{name}").body for name in ("a", "b")]
    server.stop(signal.SIGKILL)
    hint = "has 2 exchanges unsaved. To save that: retape recover -c cassettes/default.yaml"
    assert hint in retape.run("replay", *fetching("/a")).stderr  # there is no cassette
    assert hint in retape.run("record", "-u", f"api={service.url}", *fetching("/retry", status=1)).stderr
    assert hint in retape.run("replay", *fetching("/a")).stderr  # a miss
    assert hint not in retape.ok("replay", *fetching("/retry")).stderr
    assert "--earlier" in retape.run("recover").stderr
    assert "recovered 2 exchanges" in retape.ok("recover", "--earlier").stderr
    with retape.serve() as server:
        assert [server.send(f"/api/{name}").body for name in ("a", "b")] == answers


def test_recover_never_undoes_a_later_good_recording(retape, recorded):
    retape.run("record", *fetching("/failed", status=1))
    retape.ok("record", *fetching("/good"))
    assert retape.run("recover").returncode == 2


def test_what_auto_adds_is_saved_whatever_the_status(retape, recorded):
    assert retape.run("replay", "--mode", "auto", *fetching("/old", "/new", status=1)).returncode == 1
    retape.ok("replay", *fetching("/old", "/new"))
    assert len(recorded.received) == 2


def test_a_second_recorder_is_refused_wherever_it_works(retape, recorded):
    with retape.record(recorded):
        result = retape.run("record", *fetching("/x"), env={"RETAPE_HOME": "elsewhere"})
        assert (result.returncode, "already recording" in result.stderr) == (2, True)
        retape.ok("replay", *fetching("/old"))
    assert [file.name for file in retape.cassette.parent.iterdir()] == ["default.yaml"]


@pytest.mark.parametrize(
    ("damage", "expected"),
    [
        (lambda text: "", ":1: not a retape cassette"),
        (lambda text: text.replace("format: 1", "format: 3"), "newer than this retape"),
        (lambda text: text[: text.index("  text:")], "cut short"),
        (lambda text: text.replace("status: 200", "status: fine"), "response.status: expected `integer`"),
        (lambda text: text.replace("response:", "<<<<<<< HEAD\nresponse:"), "not valid YAML"),
        (lambda text: text.replace("  path: /old", "  path: /old\n  json: {$shared: abc}"), "refers to abc"),
    ],
)
def test_a_damaged_cassette_is_never_overwritten_or_taken_for_empty(retape, recorded, damage, expected):
    damaged = damage(retape.cassette.read_text())
    retape.cassette.write_text(damaged)
    for mode in ("record", "auto", "replay"):
        result = retape.run("replay", "--mode", mode, *fetching("/old"))
        assert (result.returncode, result.stdout, retape.cassette.read_text()) == (2, "", damaged)
        assert "cassettes/default.yaml:" in result.stderr
        assert expected in result.stderr


def test_the_index_is_disposable_and_never_stale(retape, recorded):
    expected = retape.ok("replay", *fetching("/old")).stdout
    (index,) = (retape.folder / ".retape" / "index").glob("*.db")
    for broken in (index.read_bytes().replace(b"GET\\", b"PUT\\"), b"rubbish"):
        assert broken != index.read_bytes()
        index.write_bytes(broken)
        assert retape.ok("replay", *fetching("/old")).stdout == expected
    retape.cassette.write_text(retape.cassette.read_text().replace('"n": 1', '"n": 9'))
    assert '"n": 9' in retape.ok("replay", *fetching("/old")).stdout
    assert (retape.folder / ".retape" / ".gitignore").read_text() == "*\n"


def test_files_saved_on_windows_give_the_same_bytes(retape, upstream):
    bodies = {"/lf": b"a\nb\n\n", "/crlf": b"a\r\nb\r\n\r\n", "/binary": bytes(range(256))}
    with retape.record(upstream(lambda h: h.reply(bodies[h.path]))) as server:
        for path in bodies:
            server.send("/api" + path, json={"prompt": "one\ntwo\n"})
    retape.cassette.write_bytes(b"\xef\xbb\xbf" + retape.cassette.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    retape.write("retape.yaml", "\ufeffmatch:\r\n\r\n  repeats: strict\r\n")
    with retape.serve() as server:
        assert {path: server.send("/api" + path, json={"prompt": "one\ntwo\n"}).body for path in bodies} == bodies
