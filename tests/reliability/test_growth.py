"""Ten times the size costs at most 15 times the work. Work is counted in lines of Python run, never in time."""

import json
import sys
from hashlib import sha256
from itertools import count
from uuid import uuid4

import click
import pytest
from msgspec import convert

from benchmarks.growth.cases import CASES, WITHOUT_INPUT
from retape.cassettes.cassette import Cassette
from retape.cassettes.choosing import Asking
from retape.cassettes.matching.keys import Keys
from retape.cassettes.playback import Playback
from retape.cassettes.scrubbing.scrubber import Scrubber
from retape.cli import main
from retape.config import Config
from retape.protocols.addresses import Upstreams
from retape.protocols.exchange import Exchange, Request, Response
from retape.traces import rendering
from retape.traces.steps import Step
from retape.worlds.file import Service
from retape.worlds.probing.knowledge import Knowledge

JSON = (("Content-Type", "application/json"),)
TICKS = count()


def lines_run(work):
    lines = 0

    def trace(frame, event, argument):
        nonlocal lines
        lines += 1
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        work()
    finally:
        sys.settrace(before)
    return lines


def growth(prepare, size=60):
    """`prepare` takes a size, and returns the work to count."""
    prepare(2)()  # fills the caches
    return lines_run(prepare(size * 10)) / lines_run(prepare(size))


def post(body, path="/notes", headers=()):
    return Request(upstream="api", method="POST", path=path, headers=(*JSON, *headers), body=json.dumps(body).encode())


def reply(body, headers=()):
    return Response(status=200, headers=(*JSON, *headers), body=json.dumps(body).encode())


def token(number):
    return sha256(str(number).encode()).hexdigest()[:40]


def recorded(folder, pairs, volatile=()):
    config = convert({"match": {"volatile": volatile, "order": "any"}}, Config)
    cassette = Cassette(folder / "none.yaml", Keys(config, Upstreams({}), {}))
    for number, (request, response) in enumerate(pairs):
        cassette.add(Exchange(id=str(number), at=number + 1, request=request, response=response))
    return Playback(cassette, Scrubber(config, {}))


def answer(playback, request):
    found = playback.find(asking := Asking(request, request), None)
    return found.entry and playback.take(found.entry, found.keyed, asking, 0).json


FRESH = {
    "a poll": ([], lambda n: "Is it done?"),
    "a uuid": (["uuid"], lambda n: f"Order {n}, {uuid4()}"),
    "only a uuid": (["uuid"], lambda n: f"Request {uuid4()}"),
    "only a path": (["tmp_path"], lambda n: f"Read /tmp/job{uuid4().hex[:10]}/a.txt"),
    "only an id of the user's": (["run-[0-9a-f]{7}"], lambda n: f"In run-{uuid4().hex[:3]}{n:04}"),
    "only the time": (["timestamp"], lambda n: f"It is 2026-05-04T10:00:00.{next(TICKS):06}Z"),
}


@pytest.mark.parametrize("volatile, text", FRESH.values(), ids=FRESH)
def test_replay_grows_in_step_with_its_requests(tmp_path, volatile, text):
    def prepare(size):
        pairs = [(post({"text": (said := text(n))}), reply({"n": n, "echo": said})) for n in range(size)]
        playback = recorded(tmp_path, pairs, volatile)

        def work():
            for n in range(size):
                assert answer(playback, post({"text": (said := text(n))})) == {"n": n, "echo": said}
            assert answer(playback, post({"text": text(size)})) is None

        return work

    assert growth(prepare) <= 15


def test_fresh_ids_are_found_again_in_any_order(tmp_path):
    def prepare(size):
        old, new = ([str(uuid4()) for _ in range(size)] for _ in range(2))
        pairs = [(post({"id": id}, path), reply({"n": n})) for path in ("/a", "/b") for n, id in enumerate(old)]
        playback = recorded(tmp_path, pairs, ["uuid"])

        def work():
            for path, order in (("/a", range(size)), ("/b", reversed(range(size)))):
                assert all(answer(playback, post({"id": new[n]}, path)) == {"n": n} for n in order)

        return work

    assert growth(prepare) <= 15


def test_a_recording_that_is_added_among_the_used_ones_is_still_served(tmp_path):
    playback = recorded(tmp_path, [(post({}), reply({"n": n})) for n in range(5)])
    assert [answer(playback, post({}))["n"] for _ in range(4)] == [0, 1, 2, 3]
    playback.take_in([Exchange(id="late", at=2, request=post({}), response=reply({"n": 9}))])
    assert [answer(playback, post({})) for _ in range(3)] == [{"n": 9}, {"n": 4}, None]


def test_the_nearest_path_is_found_at_the_same_cost_among_any_number(tmp_path):
    def prepare(size):
        playback = recorded(tmp_path, [(post({}, f"/orders/{n:04}"), reply({})) for n in range(size)])

        def work():
            nearest = playback.cassette.neighbours("api").nearest_endpoint
            for n in range(0, size, 10):
                assert nearest(f"POST /order/{n:04}") == nearest(f"POST /orders/{n:04}/") == f"POST /orders/{n:04}"

        return work

    assert growth(prepare) <= 15


ISSUING = {
    "tokens": lambda n: (post({"n": n}), reply({"access_token": token(n)})),
    "tokens that begin alike": lambda n: (post({"n": n}), reply({"access_token": f"eyJhbGciOiJIUzI1{token(n)}"})),
    "cookies": lambda n: (post({"n": n}), reply({}, [("Set-Cookie", f"session={token(n)}")])),
    "values that prove to be tokens": lambda n: (
        post({"n": n}, headers=[("Authorization", f"Bearer {token(n - 1)}")]),
        reply({"next": token(n)}),
    ),
}


@pytest.mark.parametrize("issue", ISSUING.values(), ids=ISSUING)
def test_scrubbing_grows_in_step_with_the_secrets_that_are_issued(issue):
    def prepare(size):
        secrets = [token(n) for n in range(size - 1)]
        echo = (
            post({}),
            reply({"log": [f"x{issue(n)[1].json.get('access_token', token(n))}x" for n in range(size - 1)]}),
        )
        pairs = enumerate([*map(issue, range(size)), echo])
        exchanges = [Exchange(id=str(n), at=n, request=request, response=response) for n, (request, response) in pairs]

        def work():
            stored = repr(Scrubber(Config(), {}).scrub_all(exchanges))
            assert not any(map(stored.__contains__, secrets))

        return work

    assert growth(prepare) <= 15


def test_a_trace_in_memory_holds_each_message_of_a_conversation_once():
    messages = [{"role": "user", "content": f"Turn {n}", "n": n} for n in range(30)]
    bodies = [{"model": "m", "messages": messages[: n + 1]} for n in range(30)]
    bodies.append({"model": "m", "messages": [{"role": "user", "content": "Turn 1", "n": True}]})
    steps = (
        Step(
            number=n,
            kind="llm",
            source="live",
            subject="",
            started=0,
            request=post(body, "/chat/completions"),
            response=reply({}),
        )
        for n, body in enumerate(bodies)
    )
    traced = [step.request.body for step in rendering.traced(steps)]
    assert json.dumps(traced) == json.dumps(bodies)
    assert len({id(message) for body in traced for message in body["messages"]}) == 31


def test_a_probe_names_each_record_at_the_same_cost_among_any_number():
    def prepare(size):
        known = Knowledge(Service(unrecorded={"GET /orders/{id}": {"path.id": list(range(size))}}), [], 0)
        return lambda: [known.typed("GET /orders/{id}", "path.id", str(n)) for n in range(size)]

    assert growth(prepare) <= 15


def test_the_growth_benchmark_covers_every_command():
    context, names = click.Context(main), set()
    for name in main.list_commands(context):
        inner = getattr(main.get_command(context, name), "commands", None)
        names |= {f"{name} {each}" for each in inner} if inner else {name}
    assert {case.command for case in CASES} | set(WITHOUT_INPUT) == names
