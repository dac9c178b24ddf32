import psutil
import pytest

from tests.support.cli import python
from tests.support.sdks import SDKS
from tests.support.servers import chat_completion


def test_pins_go_only_where_each_api_accepts_them(retape, upstream):
    service = upstream(lambda h: h.reply({}, 418))
    retape.write("retape.yaml", "pin: {temperature: 0, seed: 7, model: 'new:1'}")
    with retape.serve("--mode", "live", *(f"-u{sdk.upstream}={service.url}" for sdk in SDKS)) as server:
        for sdk in SDKS:
            with pytest.raises(Exception, match=r"418|\{\}"):
                sdk(server.url).ask("hi")
        old = {"anthropic-version": "2023-06-01"}
        server.send("/anthropic/v1/messages", json={"model": "m", "messages": []}, headers=old)
        server.send("/openai/embeddings", json={"model": "m"})
    unpinned = ("messages", "input", "contents", "max_tokens", "stream", "tools")
    sent = [(got.target, {k: v for k, v in got.json.items() if k not in unpinned}) for got in service.received]
    assert sent == [
        ("/chat/completions", {"model": "new:1", "temperature": 0, "seed": 7}),
        ("/responses", {"model": "new:1", "temperature": 0}),
        ("/v1/messages", {"model": "new:1"}),
        ("/v1/models/new%3A1:generateContent", {"generationConfig": {"temperature": 0, "seed": 7}}),
        ("/model/new%3A1/converse", {"inferenceConfig": {"temperature": 0}}),
        ("/api/chat", {"model": "new:1", "options": {"temperature": 0, "seed": 7}}),
        ("/v1/messages", {"model": "new:1", "temperature": 0}),
        ("/embeddings", {"model": "m"}),
    ]


def test_a_newly_pinned_model_never_gets_the_old_ones_answers(retape, upstream):
    def ask(server):
        chat = server.send("/api/chat/completions", json={"model": "gpt-4o", "messages": []})
        return chat, server.send("/api/v1/messages", json={"model": "claude-x", "messages": []})

    with retape.record(upstream()) as server:
        ask(server)
    retape.write("retape.yaml", "pin: {model: gpt-4o-2024-08-06}")
    with retape.serve() as server:
        chat, anthropic = ask(server)
    assert "$.model: [-gpt-4o-]{+gpt-4o-2024-08-06+}" in chat.message
    assert anthropic.status == 200


RUNAWAY = python(
    "for _ in range(9): print('limit' in get(env['OPENAI_BASE_URL'] + '/chat/completions', b'{}'), end=' ')"
)


@pytest.mark.parametrize(
    ("limit", "status", "answered"), [("requests: 3", 200, 3), ("tokens: 20", 200, 3), ("retries: 2", 500, 3)]
)
def test_a_limit_stops_a_runaway_agent(retape, upstream, limit, status, answered):
    service = upstream(lambda h: h.reply(chat_completion("8 tokens in all"), status))
    retape.write("retape.yaml", f"limits: {{{limit}}}")
    result = retape.run("record", f"-uopenai={service.url}", *RUNAWAY)
    assert (result.returncode, len(service.received)) == (4, answered)
    assert result.stdout.split() == ["False"] * answered + ["True"] * (9 - answered)
    assert "limit of {1} {0}".format(*limit.split(": ")) in result.stderr


def test_the_limit_on_tokens_holds_where_streams_report_no_usage(retape):
    retape.write("retape.yaml", f"{{limits: {{tokens: 50}}, mocks: [{{reply: {{text: {'word ' * 30}}}}}]}}")
    with retape.serve() as server:
        statuses = [server.send("/openai/chat/completions", json={"stream": True}).status for _ in range(3)]
    assert (statuses, server.returncode) == ([200, 200, 400], 4)


def test_at_the_limit_of_seconds_the_whole_process_tree_is_stopped(retape):
    retape.write("retape.yaml", "limits: {seconds: 1}")
    script = "trap '' TERM; (setsid sleep 300 & echo $!); sleep 300 & echo $!; echo $$; wait"
    result = retape.run("record", "--", "sh", "-c", script)
    assert (result.returncode, "limit of 1 seconds" in result.stderr) == (4, True)
    pids = list(map(int, result.stdout.split()))
    assert (len(pids), [pid for pid in pids if psutil.pid_exists(pid)]) == (3, [])
