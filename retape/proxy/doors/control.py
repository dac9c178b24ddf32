"""The control API, described in docs/openapi.yaml."""

import asyncio
import hmac
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Protocol

from msgspec import UNSET, Meta, UnsetType

from retape.base import documents
from retape.base.documents import InvalidError, Strict
from retape.cassettes.storage.store import AlreadyRecordingError
from retape.errors import RetapeError, suggest
from retape.fault_profiles import profiles
from retape.fault_profiles.profiles import Profile
from retape.protocols.exchange import Request, Response
from retape.protocols.failures import json_response
from retape.protocols.wire.bodies import last_values
from retape.proxy.pipeline import Pipeline
from retape.proxy.runs import Runs, TooManyRunsError
from retape.sandbox.modes import Modes, UnknownUpstreamError
from retape.sandbox.run import Run
from retape.sandbox.settings import Settings
from retape.sandbox.sources.simulated_model import NoModelError
from retape.traces import findings
from retape.traces.summary import Outcome
from retape.traces.trace import OnMiss

RUNS = "/_retape/runs"


class Suite(Protocol):
    """The scenarios that a server holds, if any, and the routes that run them."""

    folder: Path  # a caller may name the files inside it
    sealed: bool  # it is a pack's, so a caller may not change the modes

    def profile(self, name: str) -> str | None:
        """The file of the pack's profile with that name."""

    def scenario(self, id: str, settings: Settings) -> tuple[Settings, list[str]]:
        """The settings of a run of that scenario, and the input of each turn."""

    async def answer(self, request: Request, base: str, settings: Callable[[Any], Settings]) -> object | None:
        """None if the route is not its own. `settings` gives those for the body of a new run."""


class NewRun(Strict, frozen=True):
    scenario: str | None = None
    cassette: Annotated[str, Meta(min_length=1, max_length=1000)] | None = None
    world: Annotated[str, Meta(min_length=1, max_length=1000)] | UnsetType | None = UNSET
    mode: str | list[str] | dict[str, str] | None = None
    faults: str | Profile | UnsetType | None = UNSET
    seed: int | None = None
    pace: float | None = None
    labels: dict[str, str] = {}
    fail_on: list[str] | None = None
    on_miss: OnMiss | UnsetType | None = UNSET
    in_process: bool | None = None
    default: bool = False


@cache
def _new_run_type(profile: Any) -> type[NewRun]:
    return documents.with_fields(NewRun, faults=(str | profile | UnsetType | None, UNSET))


def _new_run(body: Any) -> NewRun:
    return documents.convert(body, _new_run_type(profiles.profile_type()))


def _error(status: int, message: str, field: str | None = None) -> Response:
    challenge = (("WWW-Authenticate", "Bearer"),) if status == 401 else ()
    return json_response(status, {"error": {"code": status, "message": message, "field": field}}, challenge)


class Control:
    def __init__(self, runs: Runs, own: Run, token: str, report: Callable[[Run, Outcome], None], suite: Suite) -> None:
        """`own` is the server's run, whose settings the others start from."""
        self._runs, self._own, self._report, self._suite = runs, own, report, suite
        self._authorization = f"bearer {token}".encode(errors="surrogateescape")

    def admits(self, authorization: str) -> bool:
        scheme, _, token = authorization.partition(" ")
        return hmac.compare_digest(f"{scheme.lower()} {token}".encode(errors="surrogateescape"), self._authorization)

    async def handle(self, request: Request, base: str) -> Response:
        """`base` is the address to hand out."""
        if not self.admits(request.header("authorization")):
            return _error(401, "send `Authorization: Bearer TOKEN`, with RETAPE_TOKEN or the token shown at start")
        collection, _, id = request.path.rpartition("/")
        if request.path == RUNS:
            return await self._start(request, base) if request.method == "POST" else _error(405, "use POST")
        if collection != RUNS:
            return await self._for_suite(request, base)
        if (pipeline := self._runs.default if id == "default" else self._runs.open.get(id)) is None:
            return _error(404, "there is no such run; it may have ended or expired")
        pipeline.touch()
        if request.method == "GET":
            return json_response(200, await pipeline.trace())
        if request.method != "DELETE":
            return _error(405, "use GET or DELETE")
        if pipeline.run is self._own:
            return _error(409, "the server's own run ends with the server")
        return await self._end(
            pipeline, succeeded=last_values(request.query).get("failed", "false").lower() in ("false", "0")
        )

    async def _for_suite(self, request: Request, base: str) -> Response:
        self._own.admission.hide_recording = True
        try:
            answer = await self._suite.answer(request, base, lambda body: self._settings(_new_run(body)))
        except (InvalidError, RetapeError) as error:
            return _error(400, self._own.scrubber.scrub_text(str(error)))
        return (
            _error(404, f"there is no such route. Open a run at {RUNS}")
            if answer is None
            else json_response(200, answer)
        )

    async def _start(self, request: Request, base: str) -> Response:
        try:
            given = _new_run(documents.parse_json(request.body or b"{}"))
            settings, told = self._settings(given), {}
            if given.scenario is not None:
                with documents.invalid_at("scenario"):
                    settings, told["inputs"] = self._suite.scenario(given.scenario, settings)
            with documents.invalid_at("world"):
                await asyncio.to_thread(lambda: settings.loaded_world)
            pipeline = await self._runs.start(settings, default=given.default)
        except InvalidError as error:
            return _error(400, str(error), str(error.place[0]) if error.place else None)
        except documents.NotJsonError as error:
            return _error(400, f"the body is not JSON: {error}")
        except TooManyRunsError as error:
            return _error(429, str(error))
        except RetapeError as error:
            field = "mode" if isinstance(error, UnknownUpstreamError | NoModelError) else "cassette"
            return _error(409 if isinstance(error, AlreadyRecordingError) else 400, f"{field}: {error}", field)
        # An agent under test can leave its run's prefix off, and reach the server's own.
        self._own.admission.hide_recording = pipeline.run.admission.hide_recording = True
        url = f"{base}/_run/{pipeline.run.id}"
        env = pipeline.environment.for_agent(url, {})
        return json_response(201, {"id": pipeline.run.id, "url": url, "env": env, **told})

    async def _end(self, pipeline: Pipeline, *, succeeded: bool) -> Response:
        outcome = await self._runs.end(pipeline, succeeded=succeeded)
        self._report(pipeline.run, outcome)
        if outcome.error:
            return _error(500, outcome.lines[-1])
        return json_response(200, await pipeline.trace(outcome))

    def _settings(self, given: NewRun) -> Settings:
        own = self._own.settings
        changes: dict[str, Any] = {"labels": own.labels | given.labels, "invocation": (), "awaits_first_request": False}
        changes |= {
            name: value for name in ("seed", "pace", "in_process") if (value := getattr(given, name)) is not None
        }
        changes["prune"] = False  # one run of many says nothing about what the others need
        if given.cassette is not None:
            with documents.invalid_at("cassette"):
                changes |= {"cassette": _inside(self._suite.folder, given.cassette), "cassette_optional": False}
        if given.world is not UNSET:
            with documents.invalid_at("world"):
                changes["world"] = given.world and _inside(self._suite.folder, given.world)
        if given.mode is not None:
            with documents.invalid_at("mode"):
                changes["modes"] = Modes(own.modes.default).with_options(given.mode)
                if self._suite.sealed and changes["modes"].some.fetches:
                    raise ValueError("the server holds a pack, so only its own --mode can make an upstream live")
        if given.faults is not UNSET:
            with documents.invalid_at("faults"):
                file = self._suite.profile(given.faults) if isinstance(given.faults, str) else None
                changes |= {"faults": file, "profile": profiles.load(file)} if file else _faults(given.faults)
        if given.on_miss is not UNSET:
            changes["on_miss"] = given.on_miss
        if given.fail_on is not None:
            with documents.invalid_at("fail_on"):
                changes["fail_on"] = findings.kinds(given.fail_on)
        with documents.invalid_at("pace"):
            settings = replace(own, **changes)
        return replace(settings, held_already=settings.modes.some.replaces and self._may_lend(settings.cassette))

    def _may_lend(self, cassette: Path) -> bool:
        """The server's own run holds its cassette from the start, in case it gets any request at all."""
        recording = (each.run for each in self._runs.open.values() if each.run.settings.modes.some.replaces)
        same = [run for run in recording if run.settings.cassette.resolve() == cassette.resolve()]
        return same == [self._own] and not self._own.steps


def _inside(folder: Path, name: str) -> Path:
    with suppress(ValueError, OSError, RuntimeError):
        path = folder / (folder / name).resolve().relative_to(folder.resolve())
        if not path.is_dir():
            return path
    raise ValueError("it must be a file inside the server's folder")


def _faults(given: str | Profile | None) -> dict[str, Any]:
    """Only built-in profiles by name: a caller may not have the server read its files."""
    profile = given if isinstance(given, Profile) else Profile(extend=given or ())
    for name in set(profile.bases) - set(known := profiles.built_in()):
        raise ValueError(f"`{name}` is no built-in profile; give your own inline. {suggest(name, known)}")
    return {"faults": "inline" if isinstance(given, Profile) else given, "profile": profiles.extended(profile)}
