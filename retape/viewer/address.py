"""The viewer's port and secret path. They are kept, so that a link still works after `retape view` restarts."""

import os
import secrets
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from retape.base import files
from retape.base.json_values import digest, to_json
from retape.errors import RetapeError


class _Address(Struct):
    port: Annotated[int, Meta(ge=1, le=65535)]
    secret: Annotated[str, Meta(pattern=r"^[A-Za-z0-9_-]{22}$")]


@contextmanager
def held(
    sources: Sequence[str], port: int, listen: Callable[[int], socket.socket], warn: Callable[[str], None]
) -> Iterator[tuple[socket.socket, str]]:
    """A listening socket and the path to serve under. With `port` 0, it is the last one or else a free one.

    Each choice of `sources` has its own address, so that an old link never opens something else.
    """
    with ExitStack() as stack:
        file = _claimed(sources, stack, warn)
        last, listener = _read(file) if file else None, None
        if last and not port:
            try:
                listener = listen(last.port)
            except RetapeError:
                warn(f"another program has port {last.port}, so earlier links no longer work")
                last = None  # a browser may have sent that program the secret
        listener = stack.enter_context(listener or listen(port))
        address = _Address(listener.getsockname()[1], last.secret if last else secrets.token_urlsafe(16))
        try:
            if file and address != last:
                _write(file, address)
        except RetapeError as error:
            warn(f"this address will not outlast a restart: {error}")
        yield listener, f"/{address.secret}/"


def _claimed(sources: Sequence[str], stack: ExitStack, warn: Callable[[str], None]) -> Path | None:
    """The file for these sources, unless another viewer is using it."""
    names = [os.fsencode(Path(source).absolute()).hex() for source in sources]
    try:
        file = files.working_folder("view") / f"{digest(names)[:16]}.json"
        if stack.enter_context(files.locked(file.with_suffix(".lock"), wait=False)):
            return file
        warn("another `retape view` shows this already, so this address will not outlast a restart")
    except RetapeError as error:
        warn(f"this address will not outlast a restart: {error}")
    return None


def _read(file: Path) -> _Address | None:
    """A file that someone else could have read or written is not used."""
    with suppress(OSError, msgspec.DecodeError), file.open("rb") as opened:
        status = os.fstat(opened.fileno())
        if not hasattr(os, "getuid") or (status.st_uid == os.getuid() and not status.st_mode & 0o077):
            return msgspec.json.decode(opened.read(), type=_Address)
    return None


def _write(file: Path, address: _Address) -> None:
    with files.explained("write", file):
        file.unlink(missing_ok=True)
        with os.fdopen(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as opened:
            opened.write(to_json(address))
