"""Every trial of a suite, on this machine or on a Dask cluster."""

import asyncio
import os
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from retape.cassettes.cassette import Cassette
from retape.cassettes.storage import store
from retape.config import Config
from retape.errors import RetapeError
from retape.protocols.addresses import public_urls
from retape.proxy import background
from retape.proxy.doors.http.gateway import Gateway, listen
from retape.proxy.runs import Runs
from retape.suites.judging import judge
from retape.suites.remote.messages import Listed
from retape.suites.scenario import Task
from retape.suites.trial import Plan, Trial, TrialOutput, Use, perform
from retape.suites.warm.forking import Forking

Performer = Callable[[Trial], Awaitable[TrialOutput]]
T = TypeVar("T", Trial, Listed)


def trials_of(tasks: Sequence[Task], seeds: Sequence[int], *, faulted: bool) -> list[Trial]:
    """With faults, each scenario also runs clean: once, unless it is itself different under each seed."""
    trials = []
    for task in tasks:
        varies = task.scenario.vars or task.profile.rules or not faulted
        trials += [Trial(task, seed, clean=True) for seed in (seeds if varies else seeds[:1])]
        trials += [Trial(task, seed, clean=False) for seed in seeds if faulted]
    return trials


def check_modes(plan: Plan, tasks: Sequence[Task]) -> None:
    """Any scenario's upstream will do for `--mode NAME=…`, but a misspelt one must not."""
    base = plan.base
    known = {*public_urls(), *base.urls, *base.config.declared_upstreams(), *judge.upstreams(base)}
    for task in tasks:
        if base.modes.named.keys() - known:
            known |= Config(mocks=task.scenario.mocks, state=task.scenario.state).declared_upstreams().keys()
            known |= Cassette(task.cassette, base.keys).header.upstreams.keys()
    base.modes.check(known)


@asynccontextmanager
async def here(plan: Plan, warm: Callable[[str], None] | None = None) -> AsyncIterator[Performer]:
    """With `warm`, runs are forked, and it is told where they cannot be."""
    async with Gateway(listen("127.0.0.1", 0), Runs()) as gateway:
        forking = Forking(plan.command, gateway.runs, plan.timeout, warm) if warm else None
        try:
            yield partial(perform, plan, gateway=gateway, forking=forking)
        finally:
            if forking:
                await forking.close()


@asynccontextmanager
async def on_cluster(plan: Plan, scheduler: str) -> AsyncIterator[Performer]:
    try:
        from distributed import Client
    except ImportError as error:
        raise RetapeError("--scheduler needs Dask: install retape with its extra, retape[dask]") from error
    try:
        client = await Client(scheduler, asynchronous=True, timeout=10)
    except (OSError, ValueError) as error:
        raise RetapeError(f"no Dask scheduler answers at {scheduler}: {error}") from error
    # Without its cached settings, which hold this machine's keys. Each worker uses its own.
    portable = replace(plan)

    async def remotely(trial: Trial) -> TrialOutput:
        done: TrialOutput = await client.submit(partial(_on_worker, portable, trial, Path.cwd()), pure=False)
        return done

    try:
        yield remotely
    finally:
        await client.close()


def _on_worker(plan: Plan, trial: Trial, folder: Path) -> TrialOutput:
    try:
        os.chdir(folder)
    except OSError as error:
        raise RetapeError(f"a Dask worker cannot use {folder}: every worker needs the project at that path") from error
    shared = background.shared()
    return shared.submit(perform(plan, trial, shared.gateway)).result()


async def sweep(
    trials: Sequence[T],
    performer: Callable[[T], Awaitable[TrialOutput]],
    jobs: int,
    take: Callable[[TrialOutput], None],
    *,
    recording: bool,
) -> None:
    """While `recording`, clean trials go first, so that they make the trunk from which the others branch."""

    async def work(queue: list[T]) -> None:
        while queue:
            take(await performer(queue.pop()))

    for phase in [[t for t in trials if t.clean], [t for t in trials if not t.clean]] if recording else [list(trials)]:
        phase.reverse()
        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(jobs):
                    group.create_task(work(phase))
        except* RetapeError as errors:
            raise errors.exceptions[0] from None


def prune(uses: Collection[Use], spared: Collection[Path]) -> int:
    """Drop what no trial used, unless it was added under a seed or profile that this sweep did not run."""
    by_cassette: defaultdict[Path, list[Use]] = defaultdict(list)
    for use in uses:
        by_cassette[Path(use.cassette).resolve()].append(use)
    kept_whole = {path.resolve().with_suffix(suffix) for path in spared for suffix in (path.suffix, ".judge.yaml")}
    dropped = 0
    for path, these in by_cassette.items():
        used = {identity for use in these for identity in use.identities}
        swept = {"", *(use.circumstances for use in these)}
        if not used or path in kept_whole:
            continue
        stale = {(e.at, e.id) for e in store.read(path).exchanges if e.under in swept} - used
        if stale:
            with store.changing(path) as recording:
                recording.exchanges = [each for each in recording.exchanges if (each.at, each.id) not in stale]
        dropped += len(stale)
    return dropped
