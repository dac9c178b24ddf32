"""Worlds learned from random agents on small APIs. RETAPE_FUZZ=10 tries ten times as many, and new ones each time."""

import json
import os
import random
import shutil
from itertools import count

import pytest

from benchmarks.worlds.services.chat import Chat
from benchmarks.worlds.services.fleet import Fleet
from benchmarks.worlds.services.payments import Payments
from tests.support.generated_apis import GeneratedApi
from tests.support.side_by_side.episodes import Client
from tests.support.side_by_side.judging import Judge, wrong_answers

FACTOR = int(os.environ.get("RETAPE_FUZZ", "0"))
APIS, TRAINING, HELD_OUT = 4, 20, 14
LEAST_ANSWERED = 0.4  # or a world that always missed would pass
PROBES = {"read.yaml": [], "written.yaml": ["--writes"]}

MISLEADING = {
    698300: "a write is seen only with an amount of 0",
    592525: "a write is only ever refused",
    457374: "a refusal fits the record by chance",
    1000110: "three records are in the order of a count by chance",
    1000115: "a negative amount is also less than a count",
    2000004: "one write undoes another before the balance is read",
    2000079: "the first write that is seen has an amount of 0",
    2000119: "no link in the recordings holds a flag",
    2000197: "a receipt for a delete looks like a record",
    10000209: "a receipt for a delete agrees with another table in `ok` alone",
    12000212: "every later page that was recorded is the last, so `pages` equals `page`",
}


def judged(retape, api, origin, at_start, seed, training, probes=()):
    """Fail at a wrong answer. Otherwise give the least share of calls that a world answered."""
    retape.write("retape.yaml", json.dumps({"upstreams": {"api": {"url": origin, "reads": api.reads}}}))
    cassettes, held, shares = [f"train/{episode}.yaml" for episode in range(training)], [], []
    with retape.serve() as server:
        judge = Judge(server, "api", origin, api.generated, {})
        for cassette in cassettes:
            api.reset()
            judge.record(cassette, api.agent, f"{seed} {cassette}")
        retape.ok("world", "learn", *cassettes, "-o", "world.yaml")
        for episode in range(HELD_OUT):
            api.reset()
            held.append(api.agent(Client(origin), f"{seed} held {episode}").run())
        for world in probes:
            api.reset()
            shutil.copy(retape.folder / "world.yaml", retape.folder / world)
            retape.ok("world", "probe", world, *PROBES[world])
        for world in ("world.yaml", *probes):
            episodes = [judge.play(steps, at_start, world=world) for steps in held]
            wrong = list(wrong_answers(episodes))
            assert not wrong, "\n\n".join([f"RETAPE_API_SEED={seed}, {retape.folder / world}", *wrong])
            answered = [verdict.differences is not None for verdicts in episodes for verdict in verdicts]
            shares.append(sum(answered) / len(answered))
    return min(shares)


@pytest.mark.parametrize("number", range(APIS * FACTOR) if FACTOR else [*range(APIS), *MISLEADING])
def test_a_world_gives_no_wrong_answer(retape, upstream, number):
    # RETAPE_API_SEED repeats a failure.
    seed = int(os.environ.get("RETAPE_API_SEED", random.SystemRandom().randrange(10**6) if FACTOR else number))
    api = GeneratedApi(seed)
    at_start = set(api.generated.values_in(api.starting_data))

    answered = judged(retape, api, upstream(api).url, at_start, seed, TRAINING, PROBES if FACTOR else ())

    assert answered >= LEAST_ANSWERED, f"RETAPE_API_SEED={seed}: {api.rules}"


@pytest.mark.parametrize(("style", "seed"), [(Payments, 2), (Payments, 7), (Chat, 2), (Chat, 5), (Fleet, 2013)])
def test_a_world_answers_most_calls_in_a_well_known_style_and_none_wrongly(retape, upstream, style, seed):
    seconds = count(1_750_000_000.25, 7)
    api = style(retape.folder, 0, seed, clock=lambda: next(seconds))
    origin = upstream(api.serve).url
    at_start = set(api.generated.values_in(api.starting_data(Client(origin))))

    assert judged(retape, api, origin, at_start, seed, 30) >= 0.7
