"""One sample's run, from the task's setup to its last scorer."""

from collections.abc import Iterator, Mapping
from contextlib import AsyncExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import anyio
from inspect_ai.log import Transcript, transcript
from inspect_ai.solver import TaskState

import retape
from retape.errors import RetapeError

current: ContextVar["Sample | None"] = ContextVar("retape_sample", default=None)
# Scorers do not inherit the solvers' context. They do share the transcript.
_by_transcript: WeakKeyDictionary[Transcript, "Sample"] = WeakKeyDictionary()
_not_started: WeakKeyDictionary[Transcript, str] = WeakKeyDictionary()


@dataclass
class _Recording:
    """The samples of one eval that write to one cassette take turns. Only the first replaces what it held."""

    turn: anyio.Semaphore = field(default_factory=lambda: anyio.Semaphore(1))
    replaced: bool = False


_recordings: dict[tuple[str, str], _Recording] = {}


class Sample:
    run: "retape.Run"

    def __init__(self, options: Mapping[str, Any], trace_file: Path | None) -> None:
        self._options, self._trace_file = dict(options), trace_file
        self._recording: _Recording | None = None
        self._is_open = False
        self.unrouted = ""  # why a model was refused. The solver may have swallowed that.
        self.closing = AsyncExitStack()
        self.apis: dict[int, tuple[Any, Any]] = {}  # Inspect's model APIs, each with its copy that leads to this run

    async def start(self, eval_id: str) -> None:
        from retape.sandbox.modes import Modes

        options = self._options
        modes = Modes().with_options(options.get("mode") or ())
        try:
            if modes.some.stores or (options.get("server") and not options.get("mode")):
                recording = self._recording = _recordings.setdefault((eval_id, options["cassette"]), _Recording())
                await self.closing.enter_async_context(recording.turn)
                if recording.replaced and modes.some.replaces:
                    options["mode"] = [_adding(each) for each in modes.as_options()]
            with anyio.CancelScope(shield=True):
                self.run = await retape.Run(**options).__aenter__()
        except BaseException as error:
            _not_started[transcript()] = str(error)
            await self.closing.aclose()
            raise
        self._is_open = True
        _by_transcript[transcript()] = self
        current.set(self)

    @contextmanager
    def resumed(self) -> Iterator[None]:
        """Make the calls of the code inside reach this run."""
        token = current.set(self)
        self.run._choose()
        try:
            yield
        finally:
            current.reset(token)

    async def end(self, state: TaskState, *, succeeded: bool) -> None:
        """Save the cassette, and write the outcome into the log. A second call does nothing."""
        from retape.base import files

        if not self._is_open:
            return
        self._is_open = False
        with anyio.CancelScope(shield=True):
            async with self.closing:
                await self.run._finish(succeeded=succeeded)
                if self._recording and succeeded:
                    self._recording.replaced = True
            trace = await self.run._trace()
        state.metadata["retape"] = report = _report(trace, self._options["cassette"])
        transcript().info(report, source="retape")
        if self._trace_file:
            files.write_json(self._trace_file, trace)


def in_progress() -> Sample | None:
    """The sample that Inspect is scoring or cleaning up. None if its run never started."""
    return _by_transcript.get(transcript())


def why_not_started() -> str:
    """Inspect keeps only a sample's last error, so a scorer that refuses has to repeat the first."""
    return _not_started.get(transcript(), "its setup did not run")


def current_run() -> "retape.Run":
    """The run of the sample that calls this, for its `url` and `env`."""
    if (sample := current.get()) is None:
        raise RetapeError("no sample has a run here. Call this in a solver, tool or scorer of a `retaped` task.")
    return sample.run


def _adding(mode: str) -> str:
    name, equals, kind = mode.rpartition("=")
    return name + equals + ("auto" if kind == "record" else kind)


def _report(trace: dict[str, Any], cassette: str) -> dict[str, Any]:
    refused = ((n, step) for n, step in enumerate(trace["steps"]) if step["source"] in ("missed", "blocked"))
    return {
        "seed": trace["manifest"]["seed"],
        "cassette": cassette,
        "status": trace["outcome"]["status"],
        "summary": trace["outcome"]["summary"],
        "counts": trace["counts"],
        "misses": [{"step": n, "upstream": step["upstream"], "message": step["refusal"]} for n, step in refused],
        "findings": trace["findings"],
    }
