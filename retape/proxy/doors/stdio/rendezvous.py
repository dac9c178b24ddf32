"""How `retape mcp` and its run find each other. MCP clients start their servers with a bare environment."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from retape.base import files
from retape.errors import RetapeError

SOCKET_HEADER = "x-retape-stdio"
STDIO_URL = "http://stdio.invalid"  # what a cassette has for such an upstream's URL


def folder() -> Path:
    """Return a folder private to the user. It is not under TMPDIR, because clients remove that variable too."""
    path = Path(f"/tmp/retape-{os.getuid()}")
    with files.explained("create", path):
        path.mkdir(mode=0o700, exist_ok=True)
        status = path.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise RetapeError(f"{path} is open to other users. Remove it.")
    return path


def socket_path(name: str) -> Path:
    if not re.fullmatch(r"[0-9a-f]{24}", name):
        raise RetapeError(f"{SOCKET_HEADER} is for `retape mcp` alone")
    return folder() / f"{name}.sock"


@contextmanager
def announced(url: str) -> Iterator[None]:
    """Announce a run in this process by a file, since children cannot read variables that it set after it started."""
    if not hasattr(os, "getuid"):
        yield
        return
    file = folder() / f"{os.getpid()}.url"
    file.write_text(url)
    try:
        yield
    finally:
        file.unlink(missing_ok=True)


def surrounding_run() -> str | None:
    """The RETAPE_URL of this process, or of the nearest ancestor that has one."""
    import psutil

    if url := os.environ.get("RETAPE_URL"):
        return url
    for ancestor in psutil.Process().parents():
        with suppress(psutil.Error, OSError):
            file = folder() / f"{ancestor.pid}.url"
            if file.exists() and file.stat().st_mtime >= ancestor.create_time() - 2:  # else its pid was reused
                return file.read_text()
            if url := ancestor.environ().get("RETAPE_URL"):
                return url
    return None
