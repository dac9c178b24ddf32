"""The public Python surface. Whatever is here must keep working in every later release."""

import asyncio
import json
import os
import warnings
from collections.abc import Coroutine, Iterable, Mapping, Sequence
from concurrent.futures import Future
from pathlib import Path
from types import TracebackType
from typing import Any, Self, TypeVar

from retape import documents
from retape.errors import RetapeError, RunFailedError
from retape.protocols.equivalence import dropping
from retape.proxy import background
from retape.proxy.control import NewRun
from retape.proxy.sessions import LocalSession, RemoteSession, Session
from retape.sandbox import settings as run_settings

T = TypeVar("T")


class Run:
    """One execution of an agent, in a world of its own. Use it with `with` or `async with`.

    The arguments are the command line's options. `mode` is a mode, several `NAME=MODE`, or a mapping.
    `faults` is a built-in profile's name, a file, or a profile as a dict.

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
        server: str | None = None,
        token: str | None = None,
    ) -> None:
        if server and (upstreams or config):
            raise RetapeError("a server has its own upstreams and config: give them to `retape serve`")
        given = {
            "cassette": cassette and os.fspath(cassette),
            "mode": mode,
            "faults": os.fspath(faults) if isinstance(faults, os.PathLike) else faults,
            "seed": seed,
            "pace": pace,
            "labels": labels and {key: str(value) for key, value in labels.items()},
            "fail_on": [fail_on] if isinstance(fail_on, str) else fail_on and list(fail_on),
        }
        options = json.loads(
            json.dumps({name: value for name, value in given.items() if value is not None}, default=dict)
        )
        try:
            documents.convert(dropping(options, ("faults",)), NewRun)
        except documents.InvalidError as error:
            raise RetapeError(str(error)) from error
        self._session: Session
        if server:
            self._session = RemoteSession(server, token or os.environ.get("RETAPE_TOKEN", ""), options)
        else:
            file = Path(config) if config else None
            self._session = LocalSession(
                lambda: run_settings.build(**options, upstream=(upstreams or {}).items(), config_file=file)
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
        """Raise RunFailedError if a request missed or was blocked, a limit was passed, or `fail_on` applies."""
        if complaint := _submit(self._open().complaint()).result():
            raise RunFailedError(complaint)

    def __enter__(self) -> Self:
        self._start().result()
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        _tell(_submit(self._session.end(succeeded=error is None)).result(), error)

    async def __aenter__(self) -> Self:
        await asyncio.wrap_future(self._start())
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        _tell(await asyncio.shield(asyncio.wrap_future(_submit(self._session.end(succeeded=error is None)))), error)

    def _start(self) -> Future[None]:
        if self._entered:
            raise RetapeError("a Run can be entered once. Make another for the next execution.")
        self._entered = True
        return _submit(self._session.start())

    def _open(self) -> Session:
        if not self._session.env:
            raise RetapeError("this run has not started. Use it as `with retape.Run(...) as run:`.")
        return self._session


def _submit(work: Coroutine[Any, Any, T]) -> Future[T]:
    return background.shared().submit(work)


def _tell(complaint: str, error: BaseException | None) -> None:
    """An evaluator scores a miss from the trace, so it is not raised. It must not pass in silence either."""
    if complaint and error:
        error.add_note(f"retape: {complaint}")
    elif complaint:
        warnings.warn(f"retape: {complaint}", stacklevel=3)
