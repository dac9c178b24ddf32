"""`--mode NAME=simulate`."""

import json
from uuid import uuid4

import pytest

from retape import Run
from tests.support.cli import send
from tests.support.servers import chat_completion, chat_stream

CHAT = "/openai/chat/completions"
RECORDED = {"system": "Be brief.", "tool": "Finds one.", "parameter": "What it is.", "user": "Hi", "result": "3"}
RECORDED |= {"model": "m", "type": "string", "name": "description", "default": "a"}
EDITS = [{"system": "Be kind."}, {"system": None}, {"tool": "Looks one up."}, {"parameter": "Its text."}]
CHANGES = [{"user": "Ho"}, {"result": "4"}, {"model": "n"}, {"type": "number"}, {"name": "title"}, {"default": "b"}]


def requests(**changes):
    """One conversation in every dialect, by path."""
    v = RECORDED | changes
    parameter = {"type": v["type"], "description": v["parameter"], "default": {"description": v["default"]}}
    schema = {"type": "object", "properties": {v["name"]: parameter}}
    tool, user = {"name": "find", "description": v["tool"]}, {"role": "user", "content": v["user"]}

    def said(value):
        return value if v["system"] else type(value)()

    chat = {
        "model": v["model"],
        "messages": [
            *said([{"role": "system", "content": v["system"]}]),
            user,
            {"role": "tool", "tool_call_id": "c", "content": v["result"]},
        ],
        "tools": [{"type": "function", "function": tool | {"parameters": schema}}],
    }
    return {
        CHAT: chat,
        "/ollama/api/chat": chat,
        "/openai/responses": {
            "model": v["model"],
            **said({"instructions": v["system"]}),
            "input": [
                *said([{"role": "developer", "content": [{"type": "input_text", "text": v["system"]}]}]),
                user,
                {"type": "function_call_output", "call_id": "c", "output": v["result"]},
            ],
            "tools": [tool | {"type": "function", "parameters": schema}],
        },
        "/anthropic/v1/messages": {
            "model": v["model"],
            "max_tokens": 9,
            **said({"system": [{"type": "text", "text": v["system"]}]}),
            "messages": [
                user,
                {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": v["result"]}]},
            ],
            "tools": [tool | {"input_schema": schema}],
        },
        f"/gemini/v1beta/models/{v['model']}:generateContent": {
            **said({"systemInstruction": {"parts": [{"text": v["system"]}]}}),
            "contents": [{"parts": [{"text": v["user"]}, {"functionResponse": {"response": {"n": v["result"]}}}]}],
            "tools": [{"functionDeclarations": [tool | {"parameters": schema}]}],
        },
        f"/bedrock/model/{v['model']}/converse": {
            **said({"system": [{"text": v["system"]}]}),
            "messages": [
                {"role": "user", "content": [{"text": v["user"]}, {"toolResult": {"content": [{"text": v["result"]}]}}]}
            ],
            "toolConfig": {"tools": [{"toolSpec": tool | {"inputSchema": {"json": schema}}}]},
        },
    }


def chat(system, user="Hi", **fields):
    messages = [*([{"role": "system", "content": system}] if system else []), {"role": "user", "content": user}]
    return {"model": "m", "messages": messages, **fields}


def text(reply):
    return reply.miss or reply.json["choices"][0]["message"]["content"]


def play(server, bodies, **options):
    """The replies to a run of its own, and its trace."""
    run = server.open(**{"mode": "openai=simulate", **options})
    return [send(run["url"] + CHAT, json=body) for body in bodies], server.close(run)


@pytest.fixture
def record(retape, upstream):
    def start(*bodies, answer=lambda h: h.reply(chat_completion(f"answer {h.number}")), options=()):
        with retape.record(upstream(answer), *options, name="openai") as server:
            for body in bodies:
                server.send(CHAT, json=body)

    return start


def test_in_every_dialect_only_instructions_and_descriptions_may_differ(retape, upstream):
    names, model = ["openai", "ollama", "anthropic", "gemini", "bedrock"], upstream(lambda h: h.reply({"n": h.number}))
    with retape.serve("--mode", "record", *(f"-u{name}={model.url}" for name in names)) as server:
        recorded = [server.send(path, json=body).json for path, body in requests().items()]

    def outcome(changes, mode):
        run = server.open(mode=[f"{name}={mode}" for name in names])
        replies = [send(run["url"] + path, json=body).json for path, body in requests(**changes).items()]
        return replies, server.close(run)["steps"]

    with retape.serve() as server:
        assert {step["source"] for step in outcome({}, "simulate")[1]} == {"replayed"}
        for edit in EDITS:
            replies, steps = outcome(edit, "simulate")
            assert (replies, {step["source"] for step in steps}) == (recorded, {"simulated"}), edit
            assert all(step["basis"].startswith("the recording ") for step in steps)
            for step in outcome(edit, "replay")[1]:
                assert f"--mode {step['upstream']}=simulate would serve" in step["refusal"]
        for change in CHANGES:
            for mode in ("simulate", "replay"):
                for step in outcome(change | EDITS[0], mode)[1]:
                    assert (step["source"], "=simulate" in step["refusal"]) == ("missed", False), change
                    assert mode == "replay" or "kind" not in step["refusal"]  # it shows only what still counts
    assert len(model.received) == len(recorded)


def test_recordings_that_differ_only_in_instructions_are_not_mixed_up(retape, record):
    record(chat("Translate to French."), chat("Translate to German."), chat("Count.", "1"), chat("Count.", "1"))
    with retape.serve() as server:
        replies, trace = play(server, [chat("Please translate into German."), chat("Translate to French, politely.")])
        assert list(map(text, replies)) == ["answer 2", "answer 1"]
        assert "the nearest of the 2" in trace["steps"][0]["basis"]
        for unclear in ("Translate to Spanish.", "Translate French to German."):
            assert "2 sets of instructions" in play(server, [chat(unclear)])[1]["steps"][0]["refusal"]
            assert "=simulate" not in play(server, [chat(unclear)], mode="replay")[1]["steps"][0]["refusal"]
        for first in ("Count.", "Count on."):
            replies, trace = play(server, [chat(first, "1"), chat("Criticise.", "1")])
            assert list(map(text, replies)) == ["answer 3", "changed"]
            assert "has answered other instructions" in trace["steps"][1]["refusal"]
        replies, trace = play(server, [chat("Count on.", "1")] * 3)
        assert (list(map(text, replies)), trace["counts"]["unused"]) == (["answer 3", "answer 4", "answer 4"], 2)


def test_volatile_values_are_bound_and_echoed_in_a_stream(retape, record):
    def echo(h):
        words = " ".join(message["content"].split()[1] for message in h.got.json["messages"])
        h.stream(chat_stream(words[:20], words[20:]))

    retape.write("retape.yaml", "match: {volatile: [uuid], repeats: strict}")
    record(chat(f"Session {uuid4()}", f"Order {uuid4()}", stream=True), answer=echo)
    session, order = uuid4(), uuid4()
    with retape.serve() as server:
        body = chat(f"Session {session} is yours.", f"Order {order}", stream=True)
        replies, trace = play(server, [body, body])
        assert replies[0].headers["content-type"] == "text/event-stream"
        assert (trace["steps"][0]["llm"]["text"], replies[1].miss) == (f"{session} {order}", "used-up")
        _, trace = play(server, [chat("No session.", f"Order {order}", stream=True)])
        assert trace["steps"][0]["llm"]["text"].endswith(f" {order}")


@pytest.mark.parametrize("user", ["Hi", "Read {}/a.txt"])
def test_an_answer_moves_to_todays_folder(retape, upstream, monkeypatch, user):
    config, model = retape.write("retape.yaml", "match: {volatile: [cwd]}"), upstream()
    options = {"cassette": retape.cassette, "config": config, "upstreams": {"openai": model.url}}
    for name, mode, more in (("then", "record", ""), ("now", "simulate", " Be kind.")):
        (folder := retape.folder / name).mkdir()
        monkeypatch.chdir(folder)
        with Run(mode={"openai": mode}, **options) as run:
            body = chat(f"You work in {folder} and nowhere else.{more}", user.format(folder))
            reply = send(run.url + CHAT, json=body)
    assert json.loads(reply.json["body"]) == chat(f"You work in {folder} and nowhere else.", user.format(folder))


def test_an_ignored_position_does_not_move_onto_the_users_message(retape, record):
    retape.write("retape.yaml", "match: {ignore: ['$.messages[0].content']}")
    record(chat("Be brief."))
    with retape.serve() as server:
        assert play(server, [chat("Be kind.", "Other"), chat(None, "Other")])[1]["counts"]["missed"] == 2


def test_a_seed_keeps_its_faults_after_an_edit(retape, record):
    record(*(chat("Be brief.", str(n)) for n in range(12)))
    faults = {"rules": [{"fault": "error", "rate": 0.5}]}
    with retape.serve() as server:
        (before, _), (after, trace) = (
            play(server, [chat(system, str(n)) for n in range(12)], faults=faults, seed=1)
            for system in ("Be brief.", "Be kind.")
        )
    assert [reply.status for reply in before] == [reply.status for reply in after]
    assert {step["source"] for step in trace["steps"]} == {"fault", "simulated"}
    assert "warning" not in str(trace["outcome"])


def test_a_use_that_makes_no_sense_is_refused(retape, upstream):
    with retape.record(upstream(), name="shop") as server:
        server.send("/shop/item")
    with retape.serve() as server:
        for mode, cause in (("simulate", "name its upstream"), ("shop=simulate", "`shop` is not a model")):
            error = server.control("POST", json={"mode": mode}).json["error"]
            assert (error["field"], cause in error["message"]) == ("mode", True)
    retape.write("s.yaml", "{id: a, input: x, max_steps: 1}")
    refused = retape.run("test", "s.yaml", "--mode", "judge=simulate", "--", "true")
    assert (refused.returncode, "edited rubric" in refused.stderr) == (2, True)


def test_one_change_that_misses_at_two_upstreams_is_reported_for_each(retape, upstream):
    paths, model = (CHAT, "/ollama/api/chat"), upstream(lambda h: h.reply({}))
    with retape.serve("--mode", "record", f"-uopenai={model.url}", f"-uollama={model.url}") as server:
        for path in paths:
            server.send(path, json=chat("Be brief."))
    with retape.serve() as server:
        run = server.open()
        for path in paths:
            send(run["url"] + path, json=chat("Be kind."))
        outcome = str(server.close(run)["outcome"])
    assert "--mode openai=simulate would" in outcome and "--mode ollama=simulate would" in outcome
