"""Worlds learned from generated APIs. RETAPE_FUZZ=10 tries ten times as many, and new ones each time."""

import json
import os
import random

import pytest

from tests.support.generated_apis import GeneratedApi
from tests.support.side_by_side.episodes import Client
from tests.support.side_by_side.judging import Judge, wrong_answers

FACTOR = int(os.environ.get("RETAPE_FUZZ", "0"))
APIS, TRAINING, HELD_OUT = 4, 20, 12
LEAST_ANSWERED = 0.4  # or a world that always missed would pass


# A write seen only with an amount of 0; one that was only ever refused; a refusal that fits the record by chance.
MISLEADING = [698300, 592525, 457374]


@pytest.mark.parametrize("number", range(APIS * FACTOR) if FACTOR else [*range(APIS), *MISLEADING])
def test_a_world_gives_no_wrong_answer(retape, upstream, number):
    # RETAPE_API_SEED repeats a failure.
    seed = int(os.environ.get("RETAPE_API_SEED", random.SystemRandom().randrange(10**6) if FACTOR else number))
    api = GeneratedApi(seed)
    origin = upstream(api).url
    retape.write("retape.yaml", json.dumps({"upstreams": {"api": {"url": origin, "reads": api.reads}}}))
    cassettes = [f"train/{episode}.yaml" for episode in range(TRAINING)]
    at_start, episodes = set(api.generated.values_in(api.starting_data)), []

    with retape.serve() as server:
        judge = Judge(server, "api", origin, api.generated, {})
        for cassette in cassettes:
            api.reset()
            judge.record(cassette, api.agent, f"{seed} {cassette}")
        retape.ok("world", "learn", *cassettes, "-o", "world.yaml")
        for episode in range(HELD_OUT):
            api.reset()
            steps = api.agent(Client(origin), f"{seed} held {episode}").run()
            episodes.append(judge.play(steps, at_start, world="world.yaml"))

    which = f"RETAPE_API_SEED={seed}, in {retape.folder}: {api.rules}"
    wrong = list(wrong_answers(episodes))
    assert not wrong, "\n\n".join([which, *wrong])
    answered = [verdict.differences is not None for verdicts in episodes for verdict in verdicts]
    assert sum(answered) >= LEAST_ANSWERED * len(answered), which
