"""The file of plans that `retape explore --save` writes and `retape test --plan` runs."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import yaml
from msgspec import Meta

from retape.base import documents, files
from retape.base.documents import Strict
from retape.base.json_values import parse_json
from retape.errors import RetapeError, suggest
from retape.fault_profiles.aiming import Aims, PlannedFault
from retape.suites.results import Result
from retape.suites.scenario import Task
from retape.suites.trial import Trial

Faults = Annotated[tuple[PlannedFault, ...], Meta(min_length=1)]
_HEADING = "# Plans under which the agent failed. `retape test PATH --plan FILE` runs them.\n"


class SavedPlan(Strict, frozen=True, kw_only=True):
    id: str
    seed: int = 0
    plan: Faults

    @property
    def identity(self) -> tuple[object, ...]:
        return self.id, self.seed, frozenset(each.identity for each in self.plan)


class PlanFile(Strict, frozen=True):
    """What `retape explore --save` writes."""

    format: Literal[1]
    plans: tuple[SavedPlan, ...]


def _check_faults(faults: Sequence[PlannedFault], *place: str | int) -> None:
    for number, each in enumerate(faults):
        try:
            each.rule()
        except documents.InvalidError as error:
            raise documents.InvalidError((*place, number), error.cause) from error


def _check(file: PlanFile) -> None:
    for number, each in enumerate(file.plans):
        _check_faults(each.plan, "plans", number, "plan")


def read(path: Path) -> list[SavedPlan]:
    if "results" in (parse_json(files.text(path)) or ()):
        raise RetapeError(f"{path} is a report, not a file of plans. `retape explore --save FILE` writes one.")
    return list({each.identity: each for each in documents.load(path, PlanFile, _check).plans}.values())


def kept_in(path: Path) -> list[SavedPlan]:
    """What a file that is about to be added to has already."""
    files.check_writable(path)
    try:
        return read(path) if path.exists() and files.text(path).strip() else []
    except RetapeError as error:
        raise RetapeError(f"--save needs a new file, or one of plans to add to. {error}") from error


def add(path: Path, results: Iterable[Result]) -> tuple[int, int]:
    """Return how many plans are new, and how many the file has. One that no longer fails stays: it guards the fix."""
    plans = {each.identity: each for each in kept_in(path)}
    failed = (SavedPlan(id=r.id, seed=r.seed, plan=tuple(r.plan)) for r in results if r.outcome == "failed" and r.plan)
    new = [each for each in failed if each.identity not in plans]
    if new or not plans:
        written = msgspec.json.decode(msgspec.json.encode(PlanFile(1, (*plans.values(), *new))))
        files.write(path, (_HEADING + yaml.safe_dump(written, sort_keys=False, allow_unicode=True)).encode())
    return len(new), len(plans) + len(new)


def inline(plan: Sequence[PlannedFault]) -> str:
    """One plan as `--plan` takes it in place of a file."""
    return msgspec.json.encode([msgspec.structs.replace(each, call="") for each in plan]).decode()


def trials(given: str, tasks: Sequence[Task], known: Collection[str] | None, seed: int) -> list[Trial]:
    """The trials of `--plan`. Each plan of a file must be of a `known` scenario, unless that is None."""
    if given.lstrip().startswith("[") and not given.endswith((".yaml", ".yml", ".json")):
        plans = [SavedPlan(id=task.id, seed=seed, plan=faults) for faults in [_read_inline(given)] for task in tasks]
    elif not (plans := read(Path(given))):
        raise RetapeError(f"{given} has no plan, so nothing would be tested")
    for id in sorted({each.id for each in plans}.difference(known) if known is not None else ()):
        raise RetapeError(
            f"{given} has a plan for `{id}`, which is not among these scenarios. {suggest(id, known or ())[:300]} "
            "Delete that plan, or choose some with --id."
        )
    by_id = {task.id: task for task in tasks}
    return [
        Trial(task, each.seed, False, Aims(each.plan, len(task.profile.rules)))
        for each in plans
        if (task := by_id.get(each.id))
    ]


def _read_inline(text: str) -> tuple[PlannedFault, ...]:
    try:
        faults: tuple[PlannedFault, ...] = documents.convert(documents.parse_json(text.encode()), Faults)
        _check_faults(faults)
    except ValueError as error:
        raise RetapeError(f"--plan takes a file, or a result's `plan` as JSON: {error}") from error
    return faults
