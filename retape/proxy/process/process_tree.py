"""Stopping everything that a command started."""

import sys
from contextlib import suppress

_SECONDS_TO_TIDY_UP = 2
_PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """On Linux, a process whose parent has exited then stays in this one's tree, where it can be found."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def stop_descendants(pid: int) -> None:
    """Ask them to end, and kill those that do not, with any that they start meanwhile."""
    import psutil

    for how in ("terminate", "kill", "kill"):
        tree = []
        with suppress(psutil.Error):
            tree = psutil.Process(pid).children(recursive=True)
        for process in tree:
            with suppress(psutil.Error):
                getattr(process, how)()
        psutil.wait_procs(tree, timeout=_SECONDS_TO_TIDY_UP)
