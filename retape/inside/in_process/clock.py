"""The agent's wall clock. In replay it starts at the time of the recording, and runs on from there.

Monotonic clocks, and the clock by which OpenSSL checks certificates, are left alone. `datetime` keeps its own class,
because a subclass in its place breaks libraries that check types.
"""

from __future__ import annotations

import os
import sys
import time

from . import link, sites, within

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any

_own_zone: list[str | None] = []  # what TZ was, while it is the recording's


def _now_ns(frame: FrameType | None, kind: str) -> int:
    real = link.real_time_ns()
    run = link.current()
    if run is None or frame is None or not (run.offset or run.recording or run.sites) or within.recorded_tool():
        return real
    site, own = sites.of(frame)
    if not site:
        return real
    if own and (told := run.draw(f"{site} {kind}", time=real // 1000)):
        run.offset = told.get("offset", run.offset)
        real -= real % 1000  # as it is stored
    return real + run.offset * 1000


def _caller() -> FrameType | None:
    return sys._getframe(1).f_back


class _Function:
    """Stands in for a built-in function. Unlike a Python function, it does not become a method inside a class."""

    def __init__(self, original: Any) -> None:
        self._original = original
        self.__name__ = self.__qualname__ = original.__name__
        self.__module__, self.__doc__ = original.__module__, original.__doc__

    def __reduce__(self) -> str:
        return str(self.__name__)


class _Seconds(_Function):
    def __call__(self) -> float:
        return _now_ns(_caller(), "time") / 10**9


class _Nanoseconds(_Function):
    def __call__(self) -> int:
        return _now_ns(_caller(), "time")


class _OfSeconds(_Function):
    """localtime, gmtime and ctime."""

    def __call__(self, seconds: float | None = None, /) -> Any:
        return self._original(_now_ns(_caller(), "now") // 10**9 if seconds is None else seconds)


class _OfTuple(_Function):
    """strftime and asctime, whose last argument is the time."""

    def __call__(self, *given: Any) -> Any:
        if len(given) == (self.__name__ == "strftime"):
            given += (link.real_localtime(_now_ns(_caller(), "now") // 10**9),)
        return self._original(*given)


def patch_time(module: Any) -> None:
    kinds = {"time": _Seconds, "time_ns": _Nanoseconds, "strftime": _OfTuple, "asctime": _OfTuple}
    for name, kind in {**kinds, **dict.fromkeys(("localtime", "gmtime", "ctime"), _OfSeconds)}.items():
        setattr(module, name, kind(getattr(module, name)))


def patch_datetime(module: Any) -> None:
    real_now, real_utcnow = vars(module.datetime)["now"], vars(module.datetime)["utcnow"]

    def at(cls: Any, frame: FrameType | None, zone: Any) -> Any:
        seconds, rest = divmod(_now_ns(frame, "now"), 10**9)
        return cls.fromtimestamp(seconds, zone).replace(microsecond=rest // 1000)

    def now(cls: Any, tz: Any = None) -> Any:
        return at(cls, _caller(), tz) if link.latest() else real_now.__get__(None, cls)(tz)

    def utcnow(cls: Any) -> Any:
        if not link.latest():
            return real_utcnow.__get__(None, cls)()
        return at(cls, _caller(), module.timezone.utc).replace(tzinfo=None)

    def today(cls: Any) -> Any:
        if issubclass(cls, module.datetime):
            return at(cls, _caller(), None)
        return cls.fromtimestamp(_now_ns(_caller(), "now") // 10**9)

    _set_methods(module.datetime, now, utcnow)
    _set_methods(module.date, today)


def _set_methods(cls: type, *methods: Callable[..., Any]) -> None:
    """Python refuses to change a built-in class, so its table is changed directly. Elsewhere `now` matching remains."""
    try:
        from ctypes import py_object, pythonapi
        from gc import get_referents

        modified, (table,) = pythonapi.PyType_Modified, get_referents(vars(cls))
    except (ImportError, AttributeError, ValueError):
        return
    table.update({method.__name__: classmethod(method) for method in methods})
    modified(py_object(cls))


def set_zone(run: link.Link | None) -> None:
    """Show the recording's time zone, since the day depends on it."""
    wanted = run.zone if run else ""
    if wanted and not _own_zone:
        _own_zone.append(os.environ.get("TZ"))
    if not _own_zone:
        return
    if (zone := wanted or _own_zone.pop()) is None:
        os.environ.pop("TZ", None)
    else:
        os.environ["TZ"] = zone
    time.tzset()
