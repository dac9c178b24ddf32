"""One call of a function tool. Adapters and the decorator describe it as a `Call`, and hand over its body."""

from __future__ import annotations

from contextlib import contextmanager, suppress
from contextvars import ContextVar
from fnmatch import fnmatchcase

from . import link, outcomes, values, within
from .link import RunError
from .within import Running

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Awaitable, Callable, Iterator, Mapping
    from typing import Any

_intercepted: ContextVar[list[str] | None] = ContextVar("retape_intercepted", default=None)


class ToolError(RuntimeError):
    """A fault or a mock made the tool fail."""


class Call:
    """An adapter overrides what its framework needs."""

    def __init__(self, name: str, arguments: Mapping[str, Any]) -> None:
        """`arguments` are those that the model chose, without any context that the framework adds."""
        self.name, self.arguments = name, arguments

    def failed(self, error: Exception) -> Any:
        """Report a failure that retape made up, in the way that lets the model hear of it."""
        raise error

    def steers(self, outcome: Any) -> bool:
        """Whether this result or exception is control flow that cannot be stored. The tool then runs in replay too."""
        return False

    def effects(self) -> Any:
        """What the body has done to the framework's own state, as data. None if nothing."""
        return None

    def redo(self, effects: Any) -> None:
        """Do that again, in place of the body."""

    def run(self, body: Callable[[], Any]) -> Any:
        """What the tool returns or raises in this run. `body` is called only if retape says so."""
        if (run := _intercepting(self.name)) is None:
            return body()
        with _Conversation(run, self) as talk:
            if talk.heard(talk.line.receive()):
                with talk.running():
                    talk.result = body()
                talk.heard(talk.line.receive())
        if talk.must_run:
            with Running(self.name, run, recorded=False):
                return body()
        return talk.outcome()

    async def run_async(self, body: Callable[[], Awaitable[Any]]) -> Any:
        if (run := _intercepting(self.name)) is None:
            return await body()
        with _Conversation(run, self) as talk:
            if talk.heard(await talk.line.receive_later()):
                with talk.running():
                    talk.result = await body()
                talk.heard(await talk.line.receive_later())
        if talk.must_run:
            with Running(self.name, run, recorded=False):
                return await body()
        return talk.outcome()


def is_active() -> bool:
    """Whether a call made now could be intercepted. An adapter that has work to do before it knows asks this first."""
    return link.current() is not None and within.recorded_tool() is None


def unseen(name: str) -> None:
    """Announce a tool that is about to run for real, because its adapter cannot stand in for it."""
    if (run := link.current()) and not within.recorded_tool():
        _tell(run, {"ran": name})


@contextmanager
def unseen_unless_called(name: str) -> Iterator[None]:
    """Surround the agent's own code, which may pass a call on to the seam or do the tool's work itself."""
    names = [] if (outer := _intercepted.get()) is None else outer
    token, before = _intercepted.set(names), names.count(name)
    try:
        yield
    finally:
        _intercepted.reset(token)
        if names.count(name) == before:
            unseen(name)


def _intercepting(name: str) -> link.Link | None:
    if (names := _intercepted.get()) is not None:
        names.append(name)
    run, outer = link.current(), within.tool()
    if run is None or (outer and (outer.recorded or outer.name == name)):  # a call may pass several seams
        return None
    if link.is_ambiguous():
        raise RunError(
            f"retape: several runs are open in this process, and nothing says which of them calls `{name}`. "
            "Start each agent inside its own `with retape.Run(...)` block."
        )
    if any(fnmatchcase(name, pattern) for pattern in run.still_run):
        _tell(run, {"ran": name})
        return None
    return run


def _tell(run: link.Link, message: dict[str, Any]) -> None:
    try:
        run.ask(message)
    except OSError as error:
        raise _gone(run) from error


def _gone(run: link.Link) -> RunError:
    return RunError(f"retape does not answer at {run.gateway}. If its run has ended, unset RETAPE_IN_PROCESS.")


class _Conversation:
    """The call goes out. If retape answers `run`, the body's outcome follows it. The last message is the response."""

    def __init__(self, run: link.Link, call: Call) -> None:
        self._run, self._call = run, call
        self.result: Any = None
        self.error: BaseException | None = None
        self._ran = False
        self._response: dict[str, Any] = {}

    def __enter__(self) -> _Conversation:
        message = {"call": self._call.name, "arguments": outcomes.arguments_text(self._call.arguments)}
        try:
            self.line = self._run.take()
            self.line.send(message)
        except OSError as error:
            raise _gone(self._run) from error
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is None:
            self._run.give_back(self.line)
            return
        if type(error).__name__ in ("CancelledError", "Cancelled"):
            with suppress(OSError):
                self.line.send({"cancelled": True})
        self.line.close()
        if isinstance(error, OSError):  # the body's own were caught before
            raise _gone(self._run) from error

    def heard(self, message: dict[str, Any]) -> bool:
        """Return whether the body must run now."""
        self._response = message
        return "run" in message

    def running(self) -> _Body:
        self._ran = True
        return _Body(self, Running(self._call.name, self._run, recorded=True))

    def report(self) -> None:
        call, outcome = self._call, self.result if self.error is None else self.error
        try:
            if call.steers(outcome):
                message = {**outcomes.returned(None), "python": {"runs": True}}
            else:
                message = outcomes.returned(outcome) if self.error is None else outcomes.raised(self.error)
                if (effects := call.effects()) is not None:
                    message["python"]["effects"] = values.dump(effects)
        except values.UnstorableError as error:
            message = {"unstorable": str(error)}
        self.line.send(message)

    @property
    def must_run(self) -> bool:
        return not self._ran and bool(self._response.get("python", {}).get("runs") or self._response.get("pass"))

    def outcome(self) -> Any:
        response = self._response
        if response.get("same"):  # so the agent has the very object, and its secrets
            if self.error is not None:
                raise self.error
            return self.result
        if "refused" in response:
            raise RunError(response["refused"])
        if not response["status"]:
            return self._call.failed((TimeoutError if response["waited"] else ConnectionError)(response["body"]))
        if not self._ran and "effects" in response["python"]:
            self._call.redo(values.load(*response["python"]["effects"]))
        if response["status"] < 400:
            return outcomes.result_of(response)
        if "raises" in response["python"]:
            raise outcomes.error_of(response)
        return self._call.failed(ToolError(outcomes.message_of(response)))


class _Body:
    """Surrounds the body. What it raises is its outcome, unless the agent is stopping it."""

    def __init__(self, talk: _Conversation, running: Running) -> None:
        self._talk, self._running = talk, running

    def __enter__(self) -> None:
        self._running.__enter__()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        self._running.__exit__()
        if error is not None and not isinstance(error, (Exception, SystemExit)):
            return False
        self._talk.error = error
        self._talk.report()
        return True
