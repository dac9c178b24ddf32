"""Several runs in `auto` on one cassette."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor

from tests.support.servers import echo


def test_runs_that_miss_together_make_one_live_call_and_nothing_is_lost(retape, upstream):
    def slowly(h):
        threading.Event().wait(0.05)
        echo(h)

    def agent(server, number):
        return [server.send(path).json["n"] for path in ("/api/job", "/api/job", f"/api/own/{number}")]

    service = upstream(slowly)
    with ThreadPoolExecutor(4) as pool:
        servers = list(pool.map(lambda _: retape.serve("--mode", "auto", "-u", f"api={service.url}"), range(4)))
        live = list(pool.map(agent, servers, range(4)))
        list(pool.map(lambda server: server.stop(), servers))
    assert [got.target for got in service.received].count("/job") == 2
    assert [answers[:2] for answers in live] == [[1, 2]] * 4
    with retape.serve() as server:
        assert agent(server, 0) == live[0]
        assert [server.send(f"/api/own/{n}").json["n"] for n in range(4)] == [answers[2] for answers in live]
    assert "0 unused" in server.stderr


def test_a_run_gets_what_others_saved_or_died_with_and_replays_afterwards(retape, upstream):
    service = upstream()
    saver, victim, late = (retape.serve("--mode", "auto", "-u", f"api={service.url}") for _ in range(3))
    saver.send("/api/a")
    saver.stop()
    victim.send("/api/b")
    victim.stop(signal.SIGKILL)
    with late:
        assert [late.send(path).json["n"] for path in ("/api/a", "/api/b")] == [1, 2]
    with retape.serve() as server:
        assert [server.send(path).json["n"] for path in ("/api/a", "/api/b")] == [1, 2]


def failing_at_first(h):
    h.reply("", {1: 429, 2: 503}.get(h.number, 200), {"Retry-After": "40"} if h.number == 1 else {})


def test_auto_does_not_cache_transient_failures(retape, upstream):
    with retape.serve("--mode", "auto", "-u", f"api={upstream(failing_at_first).url}") as server:
        assert [server.send("/api/x").status for _ in range(3)] == [429, 503, 200]
    with retape.serve() as server:
        assert server.send("/api/x").status == 200


def test_record_keeps_them_with_a_warning_and_replay_scales_the_wait_by_pace(retape, upstream):
    with retape.record(upstream(failing_at_first)) as server:
        assert server.send("/api/x").headers["retry-after"] == "40"
    assert "warning: recorded a 429 for GET api /x" in server.stderr
    for pace, expected in (("0", ("0", "1")), ("0.5", ("20", None)), ("1", ("40", None))):
        with retape.serve("--pace", pace) as server:
            reply = server.send("/api/x")
        assert (reply.status, reply.headers["retry-after"], reply.headers["retry-after-ms"]) == (429, *expected)
