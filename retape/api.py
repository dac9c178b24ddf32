"""The public Python surface. Whatever is here must keep working in every later release."""

import asyncio
import json
import os
import warnings
from collections.abc import Coroutine, Iterable, Mapping, Sequence
from concurrent.futures import Future
from pathlib import Path
from types import TracebackType
from typing import Any, Literal, Self, TypeVar

from retape.base import documents
from retape.base.json_values import dropping
from retape.errors import RetapeError, RunFailedError
from retape.proxy import background
from retape.proxy.doors.control import NewRun
from retape.proxy.sessions import LocalSession, RemoteSession, Session
from retape.sandbox import settings as run_settings

T = TypeVar("T")


class Run:
    """One execution of an agent, in a world of its own. Use it with `with` or `async with`.

    The arguments are the command line's options. `mode` is a mode, several `NAME=MODE`, or a mapping.
    `faults` is a built-in profile's name, a file, or a profile as a dict.
    `in_process` covers the code inside the block, and any process that is given `env`.

    With `server`, the run is opened on that `retape serve`, whose own options stand for what is left out,
    and whose upstreams and config apply. `token` defaults to RETAPE_TOKEN.
    """

    def __init__(
        self,
        cassette: str | os.PathLike[str] | None = None,
        *,
        mode: str | Sequence[str] | Mapping[str, str] | None = None,
        faults: str | os.PathLike[str] | Mapping[str, Any] | None = None,
        seed: int | None = None,
        upstreams: Mapping[str, str] | None = None,
        config: str | os.PathLike[str] | None = None,
        pace: float | None = None,
        labels: Mapping[str, str] | None = None,
        fail_on: Iterable[str] | None = None,
        world: str | os.PathLike[str] | None = None,
        on_miss: Literal["stop", "fail", "answer"] | None = None,
        intercept: bool = False,
        base_urls: bool = True,
        in_process: bool | None = None,
        server: str | None = None,
        token: str | None = None,
    ) -> None:
        if server and (upstreams or config or intercept or not base_urls):
            raise RetapeError("a server has its own upstreams, config and interception: give them to `retape serve`")
        given: dict[str, Any] = {"cassette": cassette, "mode": mode, "faults": faults, "seed": seed, "pace": pace}
        given |= {"fail_on": [fail_on] if isinstance(fail_on, str) else fail_on, "labels": labels}
        given["in_process"] = in_process
        given |= {"on_miss": on_miss, "world": world}
        try:
            options = json.loads(json.dumps({k: v for k, v in given.items() if v is not None}, default=_as_json))
            if isinstance(options.get("labels"), dict):
                options["labels"] = {key: str(value) for key, value in options["labels"].items()}
            documents.convert(dropping(options, ("faults",)), NewRun)
            with documents.invalid_at("upstreams"):
                urls = documents.convert(upstreams or {}, dict[str, str])
        except (documents.InvalidError, TypeError) as error:
            raise RetapeError(str(error)) from error
        self._session: Session
        if server:
            self._session = RemoteSession(server, token or os.environ.get("RETAPE_TOKEN", ""), options)
        else:
            # The agent may change folder before the cassette is saved.
            options["cassette"] = Path(options.get("cassette", run_settings.DEFAULT_CASSETTE)).absolute()
            file = Path(config) if config else None
            self._session = LocalSession(
                lambda: run_settings.build(
                    **options,
                    upstream=urls.items(),
                    config_file=file,
                    intercept=intercept,
                    base_urls=base_urls,
                )
            )
        self._entered = False

    @property
    def url(self) -> str:
        """The run's base: `f"{run.url}/NAME"` stands for the upstream NAME."""
        return self.env["RETAPE_URL"]

    @property
    def env(self) -> dict[str, str]:
        """The variables that point an agent at this run. `os.environ` is not changed."""
        return dict(self._open().env)

    @property
    def trace(self) -> dict[str, Any]:
        """What has happened so far, or after the block, all that happened."""
        return _submit(self._open().trace()).result()

    def check(self) -> None:
        """Raise RunFailedError if a request missed or was blocked, a limit was passed, or `fail_on` applies.

        Under `on_miss="answer"` a miss is not raised. The trace counts it.
        """
        if complaint := _submit(self._open().complaint()).result():
            raise RunFailedError(complaint)

    def __enter__(self) -> Self:
        self._start().result()
        return self._joined()

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        self._session.part()
        _tell(_submit(self._session.end(succeeded=error is None)).result(), error)

    async def __aenter__(self) -> Self:
        await asyncio.wrap_future(self._start())
        return self._joined()

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        _tell(await self._finish(succeeded=error is None), error)

    # For `harnesses/`, where a run outlives the task that entered it.

    async def _finish(self, *, succeeded: bool) -> str:
        self._session.part()
        return await asyncio.shield(asyncio.wrap_future(_submit(self._session.end(succeeded=succeeded))))

    async def _trace(self) -> dict[str, Any]:
        return await asyncio.wrap_future(_submit(self._open().trace()))

    def _choose(self) -> None:
        self._session.choose()

    def _start(self) -> Future[None]:
        if self._entered:
            raise RetapeError("a Run can be entered once. Make another for the next execution.")
        self._entered = True
        return _submit(self._session.start())

    def _joined(self) -> Self:
        try:
            self._session.join(default=False)
        except RetapeError:
            _submit(self._session.end(succeeded=False)).result()
            raise
        return self

    def _open(self) -> Session:
        if not self._session.env:
            raise RetapeError("this run has not started. Use it as `with retape.Run(...) as run:`.")
        return self._session


def _as_json(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return dict(value) if isinstance(value, Mapping) else list(value)


def _submit(work: Coroutine[Any, Any, T]) -> Future[T]:
    return background.shared().submit(work)


def _tell(complaint: str, error: BaseException | None) -> None:
    """An evaluator scores a miss from the trace, so it is not raised. It must not pass in silence either."""
    if complaint and error:
        error.add_note(f"retape: {complaint}")
    elif complaint:
        warnings.warn(f"retape: {complaint}", stacklevel=3)
