"""`retaped`: the setup that opens a sample's run, and the guard around each scorer."""

import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import wraps
from pathlib import Path
from typing import Any

from inspect_ai import Task
from inspect_ai.log import transcript
from inspect_ai.log._samples import sample_active
from inspect_ai.scorer import INCORRECT, Score, Scorer, Target, scorer
from inspect_ai.solver import Generate, Solver, TaskState, solver

import retape
from retape.errors import RetapeError, RunFailedError
from retape.harnesses.inspect_ai import samples

_CASSETTE = "cassettes/{task}/{id}.yaml"
_LOGGED = ("mode", "faults", "world", "on_miss", "fail_on", "in_process")  # other options may hold a secret


def retaped(
    task: Task,
    cassette: str | os.PathLike[str] = _CASSETTE,
    *,
    seed: int = 0,
    trace: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Task:
    """Give each sample of `task` a run of its own, and return the task.

    `cassette` and `trace` are file names, which may hold `{task}`, `{id}` and `{epoch}`. The first epoch gets `seed`,
    and each later one the next number. `options` are those of `retape.Run`. `mode` defaults to RETAPE_MODE.
    """
    from retape.harnesses.inspect_ai import graders, models, tools

    if getattr(task.cleanup, "_retaped", False):
        raise RetapeError("this task is `retaped` already. Give all the options in one call.")
    options = {"in_process": True, **options, "mode": options.get("mode") or os.environ.get("RETAPE_MODE") or None}
    retape.Run(seed=seed, **options)  # a bad option is reported once, and not for each sample
    names = os.fspath(cassette), os.fspath(trace) if trace else None
    for name in filter(None, names):
        _file(name, task="task", id="id", epoch=1)
    models.patch()
    tools.patch()
    graders.patch()

    earlier = task.setup if isinstance(task.setup, list) else [task.setup] if task.setup else []
    task.setup = [_setup(*names, seed, options), *earlier]
    scorers = task.scorer or [verdict()]
    task.scorer = [_guarded(each, is_last=n == len(scorers)) for n, each in enumerate(scorers, 1)]
    own_cleanup = task.cleanup

    async def cleanup(state: TaskState) -> None:
        try:
            if sample := samples.in_progress():
                await sample.end(state, succeeded=False)  # unless the last scorer has ended it
        finally:
            if own_cleanup:
                await own_cleanup(state)

    cleanup._retaped = True  # type: ignore[attr-defined]
    task.cleanup = cleanup
    return task


def _setup(cassette: str, trace: str | None, seed: int, options: Mapping[str, Any]) -> Solver:
    async def start(state: TaskState) -> None:
        if (active := sample_active()) is None:
            raise RetapeError("a `retaped` task runs only inside an eval")
        names = {"task": active.task, "id": state.sample_id, "epoch": state.epoch}
        own = {"cassette": _file(cassette, **names), "seed": seed + state.epoch - 1}
        own["labels"] = {"task": active.task, "sample": state.sample_id, **(options.get("labels") or {})}
        await samples.Sample({**options, **own}, Path(_file(trace, **names)) if trace else None).start(active.run_id)

    logged = {key: str(value) for key, value in options.items() if key in _LOGGED and value is not None}
    return _opening(start, {"cassette": cassette, "seed": seed, **logged})


@solver(name="run")
def _opening(start: Callable[[TaskState], Awaitable[None]], settings: Mapping[str, Any]) -> Solver:
    """`settings` is here because Inspect logs a solver's arguments."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        await start(state)
        return state

    return solve


@scorer(metrics=[])
def verdict() -> Scorer:
    """Stands in where a task has no scorer, so that a miss is an error there too."""

    async def score(state: TaskState, target: Target) -> None:
        return None

    return score


def _file(template: str, **names: object) -> str:
    from retape.base.files import safe_name

    try:
        return template.format(**{key: safe_name(str(value)) for key, value in names.items()})
    except (LookupError, ValueError, AttributeError) as error:
        raise RetapeError(f"{template}: a file's name may hold only {{task}}, {{id}} and {{epoch}}") from error


def _guarded(original: Scorer, *, is_last: bool) -> Scorer:
    """It keeps the scorer's name and metrics. The run is still open, so a grading model is recorded too."""

    @wraps(original)
    async def score(state: TaskState, target: Target) -> Score | None:
        if (sample := samples.in_progress()) is None:
            raise RunFailedError(f"retape: this sample has no run to score: {samples.why_not_started()}")
        await _judge(sample, state, None)
        try:
            with sample.resumed():
                given = await original(state, target)
        except Exception:
            await _judge(sample, state, None)
            raise
        if is_last:
            await sample.end(state, succeeded=not any(event.event == "error" for event in transcript().events))
        await _judge(sample, state, given)
        return given

    return score


async def _judge(sample: samples.Sample, state: TaskState, latest: Score | None) -> None:
    """If the run has failed, fail every score so far. Raise if nothing can be said about the sample."""
    from retape.traces.summary import FOUND, LIMIT

    outcome = (await sample.run._trace())["outcome"]
    if not (outcome["status"] or sample.unrouted):
        return
    why = sample.unrouted or "retape: " + "\n".join(outcome["summary"])
    for each in filter(None, [latest, *(state.scores or {}).values()]):
        each.value, each.explanation = _failing(each.value), why
    if sample.unrouted or outcome["status"] not in (FOUND, LIMIT):
        raise RunFailedError(why)


def _failing(value: Any) -> Any:
    """A failure in the shape of this value, so that the scorer's metrics still apply."""
    if isinstance(value, str):
        return INCORRECT
    if isinstance(value, Mapping):
        return {key: _failing(each) for key, each in value.items()}
    if isinstance(value, Sequence):
        return [_failing(each) for each in value]
    return None if value is None else type(value)(0)
