"""100 times SIGKILL."""

import os
import random
import re
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from http.client import HTTPException
from itertools import count

import pytest

from retape.cassettes.storage import store
from tests.support.cli import send
from tests.support.servers import sse

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
SAVING = ("recorder.py", "store.py", "files.py", "journal.py", "index.py")


@contextmanager
def die_while_saving(at):
    """Kill this process at the `at`th line of the code that saves. Lines count once, so that loops do not crowd out."""
    seen = set()

    def each_line(frame, event, _):
        seen.add((frame.f_code, frame.f_lineno))
        if len(seen) >= at:
            os.kill(os.getpid(), signal.SIGKILL)
        return each_line

    def each_call(frame, *_):
        code = frame.f_code
        saves = "retape" in code.co_filename and code.co_filename.endswith(SAVING)
        return each_line if saves and (seen or code.co_qualname == "Recorder.save") else None

    threading.settrace(each_call)
    try:
        yield
    finally:
        print(f"saved in {len(seen)} lines", file=sys.stderr)


def url(process):
    return re.search(r"serving on (\S+)", process.stderr.readline())[1]


def end(process):
    with process.stderr:
        said = process.stderr.read()
    assert "Traceback" not in said, said
    return process.wait(), said


def answer(h):
    if hash(h.path) % 2:
        h.stream(sse(*({"path": h.path, "n": n} for n in range(5))))
    else:
        h.reply(h.path * 500)


def ask(url, prefix, enough, then):
    """Ask from three threads until retape is gone, calling `then` after `enough` answers. Return the whole ones."""
    received, numbers = {}, count()

    def work(_):
        with suppress(OSError, HTTPException):
            while (number := next(numbers)) < enough or then:
                received[f"/{prefix}/{number}"] = send(f"{url}/api/{prefix}/{number}").body
                if then and number == enough:
                    then()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(3)))
    return received


def held(retape):
    return {exchange.request.path: exchange.response.body for exchange in store.read(retape.cassette).exchanges}


@pytest.mark.parametrize("moment", ["recording", "saving"])
@pytest.mark.compat
def test_50_kills_lose_nothing_that_a_client_received(retape, upstream, moment):
    service, dice = upstream(answer), random.Random(moment)

    def serve(mode, fatal_line):
        within = partial(die_while_saving, fatal_line) if fatal_line else nullcontext
        return retape.fork("serve", "--port", "0", "--mode", mode, "-u", f"api={service.url}", within=within)

    for _ in range(2):  # the second replaces a cassette, as all later ones do
        server = serve("record", fatal_line=10**6)
        expected = ask(url(server), "first", 4, None)
        server.send_signal(signal.SIGTERM)
        lines = int(re.search(r"saved in (\d+) lines", end(server)[1])[1])
    saved_already = set()
    for number, fatal_line in enumerate(dice.sample(range(1, lines), 50)):
        before = retape.cassette.read_bytes()
        mode = "record" if moment == "saving" else dice.choice(["record", "auto"])
        server = serve(mode, fatal_line=fatal_line if moment == "saving" else None)
        if moment == "saving":
            received = ask(url(server), number, 4, None)
            server.send_signal(signal.SIGTERM)
        else:
            received = ask(url(server), number, dice.randrange(8), partial(server.send_signal, signal.SIGKILL))
        assert end(server)[0] == -signal.SIGKILL
        saved_already.add(changed := retape.cassette.read_bytes() != before)
        assert not changed or held(retape) == received

        status, said = end(retape.fork("recover"))
        assert status == 0 or (changed and "nothing to recover" in said), said
        expected = received | (expected if mode == "auto" else {})
        assert held(retape).items() >= expected.items()
        assert mode == "auto" or all(path.startswith(f"/{number}/") for path in held(retape))
        assert not list(retape.cassette.parent.glob(".*.tmp"))
    assert saved_already == {False, moment == "saving"}
    with retape.serve() as server:
        assert {path: server.send("/api" + path).body for path in expected} == expected
