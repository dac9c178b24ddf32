"""One run's slow work does not hold up another. Here the work is held until the other run has had its answer."""

import pytest

from tests.support.cli import send
from tests.support.servers import chat_stream, echo

# The first call of the method that concerns the slow run waits for a response from `gate`.
HOLD = """
import urllib.request
from {module} import {owner}
plain, held = {owner}.{method}, []
def hold(self, *arguments, **options):
    if not held and "/slow" in repr(arguments):
        held.append(True)
        urllib.request.urlopen("{gate}").read()
    return plain(self, *arguments, **options)
{owner}.{method} = hold
import retape.__main__
"""


@pytest.mark.parametrize(
    ("work", "mode", "body"),
    [
        ("retape.sandbox.refusals.misses Misses explain", "replay", "{}"),
        ("retape.cassettes.scrubbing.scrubber Scrubber scrub", "record", "word " * 100_000),
        ("retape.cassettes.storage.recorder Recorder keep", "record", "stream"),
    ],
    ids=["explaining a miss", "scrubbing a large body", "writing the end of a stream"],
)
def test_another_run_is_answered_meanwhile(retape, upstream, work, mode, body):
    api = upstream(
        lambda handler: handler.stream(chat_stream("a", "b")) if handler.got.body == b"stream" else echo(handler)
    )
    with retape.record(api) as server:
        server.send("/api/quick")
    retape.write("slow.yaml", retape.cassette.read_bytes())
    meanwhile = []

    def let_the_other_run_ask(handler):
        meanwhile.append(server.send("/api/quick").status)
        handler.reply()

    module, owner, method = work.split()
    retape.launcher[1:] = [
        "-c",
        HOLD.format(module=module, owner=owner, method=method, gate=upstream(let_the_other_run_ask).url),
    ]
    with retape.serve("-u", f"api={api.url}") as server:
        slow = server.open(mode=mode, cassette="slow.yaml")
        send(f"{slow['url']}/api/slow", body=body)
    assert meanwhile == [200]
