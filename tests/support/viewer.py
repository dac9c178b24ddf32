"""What the tests of the pages share."""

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
