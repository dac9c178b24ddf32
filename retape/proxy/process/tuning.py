"""Settings of the whole process, for when that is retape's own and not a user's program."""

import gc
import sys

_SOCKETS = 10_240  # the most that macOS always grants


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
