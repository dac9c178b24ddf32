"""The server's side: it performs each trial, and has the client ask the agent."""

import asyncio
import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec

from retape.base import files
from retape.errors import RetapeError, suggest
from retape.protocols.addresses import PLACEHOLDER
from retape.protocols.exchange import Request
from retape.proxy.doors.control import Suite
from retape.proxy.pipeline import Pipeline
from retape.proxy.runs import Runs
from retape.sandbox.settings import Settings
from retape.suites import agents, loading, sweep
from retape.suites.packs import archive, code
from retape.suites.packs.opening import Pack
from retape.suites.remote import messages
from retape.suites.remote.messages import SWEEPS, TRIALS
from retape.suites.results import Asked
from retape.suites.scenario import Task
from retape.suites.trial import Performance, Plan, Trial
from retape.traces.events import IdleRules
from retape.traces.trace import Trace

T = TypeVar("T")
SCENARIOS = "/_retape/scenarios"
_KEPT_SWEEPS = 256
_GRACE_SECONDS = 10  # the client stops the agent in time. This is for a client that is gone.
_KEPT_SECONDS = 600  # of a result that nobody has fetched


class _Sweep(NamedTuple):
    plan: Plan
    trials: list[Trial]
    checks_at_client: bool


class _Dialogue:
    """One trial. Each request of the client brings the reply to one step, and takes the next."""

    def __init__(self) -> None:
        self.id = secrets.token_hex(12)
        self.task: asyncio.Task[messages.Done]
        self.secrets: dict[str, str] = {}  # the client's, which the answers have held
        self._steps: asyncio.Queue[messages.Step] = asyncio.Queue()
        self._reply: asyncio.Future[messages.Reply] | None = None

    async def put(self, step: messages.Step, seconds: float) -> agents.AgentReply:
        reply = self._reply = asyncio.get_running_loop().create_future()
        self._steps.put_nowait(step)
        try:
            given = await asyncio.wait_for(reply, seconds + _GRACE_SECONDS)
        except TimeoutError:
            return agents.AgentReply(label="limit", problem=f"did not answer within {seconds:g} s")
        self.secrets |= given.secrets
        return agents.AgentReply(given.answer, given.label, given.problem)

    async def next(self, reply: messages.Reply | None = None) -> messages.Step:
        if reply and self._reply and not self._reply.done():
            self._reply.set_result(reply)
        step = asyncio.ensure_future(self._steps.get())
        await asyncio.wait([step, self.task], return_when=asyncio.FIRST_COMPLETED)
        if step.cancel() and self.task.cancelled():
            raise RetapeError("the trial was stopped")
        return step.result() if step.done() and not step.cancelled() else self.task.result()


class ServedSuite(Suite):
    def __init__(self, runs: Runs, tasks: list[Task], pack: Pack | None) -> None:
        self._runs, self._tasks, self._pack = runs, tasks, pack
        self.folder, self.sealed = pack.folder if pack else Path(), pack is not None
        self._sweeps: dict[str, _Sweep] = {}
        self._dialogues: dict[str, _Dialogue] = {}

    def profile(self, name: str) -> str | None:
        with suppress(RetapeError):
            if self._pack and (file := self._pack.profile(name)) != name:
                return file
        return None

    def scenario(self, id: str, settings: Settings) -> tuple[Settings, list[str]]:
        if (task := next((task for task in self._tasks if task.id == id), None)) is None:
            hint = suggest(id, [task.id for task in self._tasks]) if self._tasks else "Start it with PATH."
            raise ValueError(f"the server has no scenario `{id}`. {hint[:300]}")
        made = Performance(self._plan(settings, 0), Trial(task, settings.seed, clean=not settings.faults), self._runs)
        return made.settings, [str(turn.input) for turn in made.scenario.conversation]

    async def answer(self, request: Request, base: str, settings: Callable[[Any], Settings]) -> object | None:
        collection, _, id = request.path.rpartition("/")
        if (request.method, request.path) == ("GET", SCENARIOS):
            return {"scenarios": [task.id for task in self._tasks], "pack": self._pack and self._pack.id}
        if (request.method, request.path) == ("POST", SWEEPS):
            given = _read(request, messages.NewSweep)
            return await asyncio.to_thread(self._new_sweep, given, settings(given.run))
        if (request.method, request.path) == ("POST", TRIALS):
            return await self._new_trial(_read(request, messages.NewTrial), base).next()
        if collection != TRIALS:
            return None
        if (dialogue := self._dialogues.get(id)) is None:
            raise RetapeError("there is no such trial. The server may have been restarted.")
        if request.method == "DELETE":
            await _stop(dialogue.task)
            return {}
        step = await dialogue.next(_read(request, messages.Reply))
        if isinstance(step, messages.Done):
            self._dialogues.pop(id, None)
        return step

    async def close(self) -> None:
        await asyncio.gather(*(_stop(dialogue.task) for dialogue in self._dialogues.values()))

    def _plan(self, settings: Settings, timeout: float) -> Plan:
        plan = Plan({}, (), None, timeout, folder=self.folder)
        plan.base = settings
        return plan

    def _new_sweep(self, given: messages.NewSweep, settings: Settings) -> messages.Sweep:
        settings = replace(settings, faults=given.faults_name or settings.faults, held_already=False)
        paths = [path for path in given.paths if not (self._pack and Path(path).name == Path(self._pack.source).name)]
        tasks = self._load(given.files, paths, settings) if given.files or paths else self._tasks
        if not tasks:
            raise RetapeError("it has no scenarios. Name them as PATH here, or start it with `retape serve PATH`.")
        if self._pack and not given.files:
            _refuse_unlisted_code(self._pack, tasks)
        chosen = loading.select(tasks, given.ids, given.tags, given.shard)
        plan, id = self._plan(settings, given.timeout), secrets.token_hex(12)
        sweep.check_modes(plan, tasks)
        trials = sweep.trials_of(chosen, given.seeds, faulted=bool(settings.faults))
        self._sweeps[id] = _Sweep(plan, trials, bool(given.files))
        for oldest in list(self._sweeps)[:-_KEPT_SWEEPS]:
            del self._sweeps[oldest]
        asked = Asked(seeds=given.seeds, faults=settings.faults, fail_on=sorted(settings.fail_on))
        if self._pack and tasks is self._tasks:
            asked = self._pack.with_names(asked, "faults")
            asked.pack = self._pack.id
        return messages.Sweep(
            id=id,
            trials=[messages.Listed(number, trial.clean) for number, trial in enumerate(trials)],
            asked=asked,
            subsets=loading.subsets(tasks, given.ids, given.tags, given.shard),
            recording=settings.modes.some.stores,
        )

    def _load(self, texts: dict[str, str], paths: list[str], settings: Settings) -> list[Task]:
        """The client's files stand where they would in the server's folder, and may name nothing outside that."""
        own = {self.folder / name: text.encode() for name, text in texts.items()}

        def inside(path: Path) -> bytes | None:
            if not path.resolve().is_relative_to(self.folder.resolve()):
                raise RetapeError(f"{path} is outside the server's folder")
            return own.get(path)

        for path in (self.folder / path for path in paths):
            if inside(path) is None and not path.exists():
                raise RetapeError(f"there is no {path}, here or on the server")
            if archive.is_pack(path):
                raise RetapeError(f"{path} is a pack. Start the server with it: retape serve {path}")
        with files.reading_through(inside):
            tasks = loading.load([*own, *(self.folder / path for path in paths)], settings.config, settings.world)
        for path in (path for task in tasks for path in (task.cassette, task.world) if path):
            inside(path)
        return tasks

    def _new_trial(self, given: messages.NewTrial, base: str) -> _Dialogue:
        if (swept := self._sweeps.get(given.sweep)) is None or not 0 <= given.number < len(swept.trials):
            raise RetapeError("there is no such sweep. The server may have been restarted.")
        dialogue, loop = _Dialogue(), asyncio.get_running_loop()
        self._dialogues[dialogue.id] = dialogue
        dialogue.task = loop.create_task(
            self._perform(swept, swept.trials[given.number], dialogue, given.address or base)
        )
        forget = partial(self._dialogues.pop, dialogue.id, None)
        dialogue.task.add_done_callback(lambda _: loop.call_later(_KEPT_SECONDS, forget))
        return dialogue

    async def _perform(self, swept: _Sweep, trial: Trial, dialogue: _Dialogue, base: str) -> messages.Done:
        async def ask(question: agents.Question, pipeline: Pipeline, seconds: float) -> agents.AgentReply:
            pipeline.run.admission.hide_recording, url = True, f"{base}/_run/{pipeline.run.id}"
            step = messages.Ask(dialogue.id, *question, pipeline.environment.for_agent(url, {}), seconds)
            reply = await dialogue.put(step, seconds)
            return reply._replace(answer=reply.answer.replace(url, PLACEHOLDER))

        async def check(command: Sequence[str], trace: Trace, answer: str) -> agents.AgentReply:
            step = messages.Check(dialogue.id, trial.task.id, list(command), trace, answer)
            return await dialogue.put(step, swept.plan.timeout)

        performance = Performance(swept.plan, trial, self._runs, check if swept.checks_at_client else None)
        done = await performance.perform(ask, dialogue.secrets)
        done = self._pack.renamed(done) if self._pack else done
        notices = done.warned.notices
        idle = [rule for each in notices if isinstance(each, IdleRules) for rule in each.rules]
        others = [str(each) for each in notices if not isinstance(each, IdleRules)]
        return messages.Done(done.result, done.trace, others, idle, sorted(done.warned.busy_rules))


def _refuse_unlisted_code(pack: Pack, tasks: list[Task]) -> None:
    """A pack can hold more files of scenarios than its own, and `--trust` was not asked for their checks."""
    if unlisted := set(code.listed(tasks, pack.config)) - set(code.listed(pack.tasks, pack.config)):
        raise RetapeError(f"{pack.source} would run code that it does not list, so nothing was run: {min(unlisted)}")


def _read(request: Request, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(request.body, type=kind)
    except msgspec.DecodeError as error:
        raise RetapeError(
            f"the request is not what this retape sends ({error}). Use one version at both ends."
        ) from error


async def _stop(task: asyncio.Task[Any]) -> None:
    task.cancel()
    await asyncio.wait([task])
