"""What the tests of the pages share."""

import json

from retape.protocols.exchange import Request, Response
from retape.protocols.recognition import recognise
from retape.traces import rendering
from retape.traces.steps import Step
from retape.traces.trace import Manifest, Trace
from retape.viewer import pages
from retape.viewer.model import run
from tests.support.servers import chat_stream

HOSTILE = "</script><img src=x onerror=window.hacked=1><script>window.hacked=1</script>"
PHONE = {"width": 375, "height": 700}


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= document.documentElement.clientWidth")


def converse(server, word):
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": f"Say {word} {HOSTILE}"}]
    server.send("/api/chat/completions", json={"model": "m", "stream": True, "messages": messages})
    for _ in range(2):
        server.send("/api/image", headers={"X-Note": HOSTILE})
    messages += [{"role": "assistant", "content": "One two"}, {"role": "user", "content": "And again"}]
    server.send("/api/chat/completions", json={"model": "m", "stream": True, "messages": messages})


def two_runs(retape, upstream):
    """A recording, and then a replay with a changed prompt and a fault."""

    def answer(h):
        return (
            h.stream(chat_stream("One", " two"))
            if "chat" in h.path
            else h.reply(b"\xff" * 10_000_000 if h.path == "/image" else "x")
        )

    with retape.record(upstream(answer)) as server:
        converse(server, "hello")
    with retape.serve(
        "--faults", retape.write("f.yaml", "rules: [{fault: unauthorized, when: {kind: tool}}]")
    ) as server:
        converse(server, "goodbye")


def step(request, response="", *, path="/v1/chat/completions", upstream="openai", media_type="application/json"):
    """One exchange, for `page_of`. A body is JSON, or else its text or bytes."""
    sent, got = (
        each if isinstance(each, bytes) else (each if isinstance(each, str) else json.dumps(each)).encode()
        for each in (request, response)
    )
    return (
        Request(
            upstream=upstream, method="POST", path=path, headers=(("Content-Type", "application/json"),), body=sent
        ),
        Response(status=200, headers=(("Content-Type", media_type),), body=got),
    )


def chat(messages, *answers, **fields):
    """`messages` are (role, content) pairs or whole messages. Each answer is one choice."""
    messages = [each if isinstance(each, dict) else {"role": each[0], "content": each[1]} for each in messages]
    said = ({"role": "assistant", **(each if isinstance(each, dict) else {"content": each})} for each in answers)
    choices = [{"index": n, "message": each, "finish_reason": "stop"} for n, each in enumerate(said)]
    return step({"model": "m", "messages": messages}, {"choices": choices, **fields})


def page_of(folder, exchanges):
    """The address of a file that shows these exchanges as a run."""
    steps = (
        Step(number=n, kind=recognise(a).kind, source="recorded", subject=str(n), started=n, request=a, response=b)
        for n, (a, b) in enumerate(exchanges)
    )
    trace = Trace(format=1, manifest=Manifest(cassette="made.yaml"), steps=list(rendering.traced(steps)))
    (file := folder / "page.html").write_bytes(pages.html(run.page(trace)))
    return file.as_uri()


def shown(page, number):
    """Each label and text that a step shows, outside its folds."""
    read = "rows => rows.map(row => [row.firstChild.textContent, row.querySelector('pre').textContent])"
    page.locator(f"#step-{number} > .line").wait_for()
    return [tuple(row) for row in page.locator(f"#step-{number} > .part").evaluate_all(read)]


# Whether the chosen step's heading is on the screen, with nothing over it.
LANDED = """(() => {
  const heading = document.querySelector('.chosen a'), box = heading?.getBoundingClientRect();
  return box && document.elementFromPoint(box.x + 2, box.y + box.height / 2) === heading ? heading.textContent : null;
})()"""


def long_run():
    """264 steps of very different heights."""
    return [
        chat([("user", f"Question {n}\n" + "a line\n" * (n * 7 % 30))], "An answer. " * (n % 40 + 1))
        if n % 2
        else step({"n": n}, {"ok": n}, path="/orders", upstream="shop")
        for n in range(264)
    ]
