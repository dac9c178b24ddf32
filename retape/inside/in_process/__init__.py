"""`--in-process`: function tools, the clock and fresh ids. The patches do nothing while no run is entered."""

from __future__ import annotations

import sys

from ..imports import when_imported
from . import adapters, clock, ids, link, within
from .link import Link


def enter(described: str, *, default: bool) -> Link:
    """Join the run that RETAPE_IN_PROCESS describes. A `default` run takes the place of those entered before it."""
    joined = Link(described, default=default)
    joined.greet()
    link.enter(joined)
    try:
        install()
        clock.set_zone(joined)
        adapters.check()
    except BaseException:
        leave(joined)
        raise
    return joined


def leave(joined: Link) -> None:
    link.leave(joined)
    clock.set_zone(link.latest())


def install() -> None:
    if hasattr(sys, "_retape_in_process"):
        return
    sys._retape_in_process = True  # type: ignore[attr-defined]
    clock.patch_time(__import__("time"))
    when_imported("datetime", clock.patch_datetime)
    when_imported("uuid", ids.patch_uuid)
    when_imported("socket", within.patch_socket)
    when_imported("ssl", within.patch_ssl)
    when_imported("threading", within.patch_threads)
    when_imported("concurrent.futures.thread", within.patch_pool)
    adapters.install()
