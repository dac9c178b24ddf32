"""The part of a trace that says how its run was made."""

from collections.abc import Sequence
from datetime import datetime

from msgspec import UNSET

from retape import __version__
from retape.base.json_values import digest
from retape.sandbox.settings import Settings
from retape.traces.trace import Manifest, TracedStep


def manifest_of(
    settings: Settings,
    steps: Sequence[TracedStep],
    *,
    started: datetime,
    cassette_sha256: str | None,
    faker: str,
    labels: dict[str, str],
) -> Manifest:
    calls = [(step.llm, step.status) for step in steps if step.llm]
    return Manifest(
        retape=__version__,
        started=started.isoformat(timespec="seconds"),
        seed=settings.seed,
        mode=settings.modes.as_options(),
        cassette=settings.cassette.as_posix(),
        cassette_sha256=cassette_sha256,
        config_sha256=digest(settings.config),
        faults=settings.faults,
        faults_sha256=digest(settings.profile) if settings.faults else None,
        faker=faker or None,
        models=sorted({llm.model for llm, status in calls if llm.model is not None and (llm.finish or status == 200)}),
        temperatures=sorted({llm.temperature for llm, _ in calls if type(llm.temperature) in (int, float)}),
        clients=sorted({str(agent) for step in steps if (agent := step.request.headers.get("user-agent"))}),
        labels=labels,
        world=settings.world.as_posix() if settings.world else UNSET,
        world_sha256=settings.loaded_world.sha256 if settings.loaded_world else UNSET,
        on_miss=settings.on_miss or UNSET,
    )
