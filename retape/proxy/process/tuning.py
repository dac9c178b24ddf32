"""Settings of the whole process, for when that is retape's own and not a user's program."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_SOCKETS = 10_240  # the most that macOS always grants


@contextmanager
def importing() -> Iterator[None]:
    """Import a command quickly."""
    # Modules last as long as the process, and searching them for cycles would take a seventh of a short run.
    gc.disable()
    # aiohttp reads all the system's certificates on import. retape has its own TLS context, and a replay needs none.
    given, os.environ["SSL_CERT_FILE"] = os.environ.get("SSL_CERT_FILE"), os.devnull
    try:
        yield
    finally:
        del os.environ["SSL_CERT_FILE"]
        os.environ.update({} if given is None else {"SSL_CERT_FILE": given})
        gc.freeze()
        gc.enable()


def for_serving() -> None:
    """Call it with the cassette loaded and COMMAND started."""
    allow_many_sockets()
    gc.freeze()  # or each search for cycles would go through all the recordings, while streams wait


def allow_many_sockets() -> None:
    """A recorded stream takes two, and shells allow as few as 256. A later child would inherit this."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < _SOCKETS:
            resource.setrlimit(resource.RLIMIT_NOFILE, (_SOCKETS if hard < 0 else min(hard, _SOCKETS), hard))
