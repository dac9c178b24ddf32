"""How many runs `retape explore` and random seeds need to find each bug of tests/support/planted/agent.py."""

import asyncio
import math
import os
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from retape.suites import loading, sweep
from retape.suites.exploring.search import Search
from retape.suites.scenario import Task
from retape.suites.trial import Plan, Trial, TrialOutput
from tests.support import planted
from tests.support.planted.agent import BUGS

SEEDS, JOBS, BUDGET = 300, 8, 2000
# The faults and rates of storm, with less waiting.
PROFILE = """
extend: storm
rules:
  - {fault: latency, seconds: 0.01, rate: 0.3}
  - {fault: rate_limit, retry_after: 0.01, rate: 0.1, attempts: 2}
  - {fault: timeout, seconds: 0.01, rate: 0.05, attempts: 2}
"""


async def performed(trials: Sequence[Trial], performer: sweep.Performer) -> list[TrialOutput]:
    turns = asyncio.Semaphore(JOBS)

    async def perform(trial: Trial) -> TrialOutput:
        async with turns:
            return await performer(trial)

    return await asyncio.gather(*map(perform, trials))


async def explored(task: Task, performer: sweep.Performer, depth: int) -> tuple[int, bool]:
    """The runs up to the first failure, in the order that a budget buys them, and whether there was one."""
    search, runs = Search([task], [0], depth, BUDGET), 0
    for trials in search.rounds():
        for start in range(0, len(trials), JOBS):
            for done in await performed(trials[start : start + JOBS], performer):
                search.take(done)
                runs += 1
                assert done.result.outcome != "unrecorded", done.result.message
                if done.result.outcome == "failed":
                    return runs, True
    return runs, False


async def measure(*bugs: str) -> tuple[int, bool, set[int]]:
    plan = Plan({"faults": "profile.yaml"}, (sys.executable, "-S", "agent.py", *bugs), None, 60)
    (task,) = loading.load([Path("order.yaml")], plan.base.config)
    async with sweep.here(plan) as performer:
        seeded = await performed([Trial(task, seed, clean=False) for seed in range(SEEDS)], performer)
        failing = {done.result.seed for done in seeded if done.result.outcome == "failed"}
        return *await explored(task, performer, 2 if bugs else 1), failing


async def main() -> None:
    runs, found, failing = await measure()
    assert not found and not failing, "the sound agent must pass"
    print(f"The sound agent passes all {runs} runs of depth 1, and {SEEDS} seeds.\n")
    print(f"| Bug | `explore` | Seeds that find it, of {SEEDS} | Seeds for an even chance | Seeds for 99% |")
    print("|---|--:|--:|--:|--:|")
    for bug, description in BUGS.items():
        runs, found, failing = await measure(bug)
        missing = 1 - len(failing) / SEEDS
        seeds = [math.ceil(math.log(chance, missing)) if failing else f"Over {SEEDS}" for chance in (0.5, 0.01)]
        cells = description, runs if found else f"Not in {runs}", len(failing), *seeds
        print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(Path(planted.__file__).parent, folder, dirs_exist_ok=True)
        os.chdir(folder)
        Path("profile.yaml").write_text(PROFILE)
        asyncio.run(main())
