"""Where retape keeps its working files, and how any file is read or replaced."""

import glob
import json
import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from hashlib import sha256
from pathlib import Path

import msgspec

from retape.errors import RetapeError

_PACKAGE = Path(__file__).resolve().parents[1]


@contextmanager
def explained(action: str, path: Path) -> Iterator[None]:
    """Turn the operating system's refusal into a message that says what was being done."""
    try:
        yield
    except OSError as error:
        raise RetapeError(f"cannot {action} {path}: {error.strerror or error}") from error


_reader: ContextVar[Callable[[Path], bytes | None] | None] = ContextVar("reader", default=None)


@contextmanager
def reading_through(reader: Callable[[Path], bytes | None]) -> Iterator[None]:
    """Show `reader` each file before it is read, other than retape's own. It may raise, or give the contents."""
    token = _reader.set(reader)
    try:
        yield
    finally:
        _reader.reset(token)


def read(path: Path) -> bytes:
    reader = _reader.get()
    if reader and not path.resolve().is_relative_to(_PACKAGE) and (given := reader(path)) is not None:
        return given
    with explained("read", path):
        return path.read_bytes()


def text(path: Path, errors: str = "strict") -> str:
    """A file that a person saved, in any form of Unicode."""
    data = read(path)
    try:
        return decoded(data, errors)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise RetapeError(f"{path}:{line}: this is not Unicode text. Save the file as UTF-8.") from error


def decoded(data: bytes, errors: str = "strict") -> str:
    return data.decode(json.detect_encoding(data), errors)


def version(path: Path) -> tuple[int, int, int] | None:
    """Something that changes whenever the file does; None if there is none."""
    with explained("read", path), suppress(FileNotFoundError):
        status = path.stat()
        return status.st_ino, status.st_mtime_ns, status.st_size
    return None


def usual_home() -> Path:
    return Path(os.environ.get("RETAPE_HOME") or ".retape").absolute()


def working_folder(name: str, home: Path | None = None) -> Path:
    home = home or usual_home()
    with explained("create the working folder (RETAPE_HOME moves it)", home):
        (home / name).mkdir(parents=True, exist_ok=True)
        if not (home / ".gitignore").exists():
            (home / ".gitignore").write_text("*\n")
    return home / name


def working_file(folder: str, cassette: Path, suffix: str, home: Path | None = None) -> Path:
    """The file under `.retape/FOLDER` that belongs to `cassette`."""
    home = working_folder(folder, home).parent
    # Relative, so that a project folder that is moved or restored from a CI cache keeps its journal.
    name = os.path.relpath(cassette.resolve(), home.resolve())
    return home / folder / f"{cassette.stem[:40]}-{sha256(os.fsencode(name)).hexdigest()[:12]}{suffix}"


@contextmanager
def replacing(path: Path, *, durably: bool = True) -> Iterator[Path]:
    """Yield a scratch file that becomes `path` in one step, or not at all."""
    target = path.resolve()
    scratch = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.tmp")
    with explained("write", path):
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            if durably:
                with scratch.open("r+b") as file:
                    os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, scratch)
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)


def remove_scratch(path: Path) -> None:
    """Remove what killed processes left of `replacing(path)`."""
    target = path.resolve()
    with suppress(OSError):
        for scratch in target.parent.glob(f".{glob.escape(target.name[:100])}.????????.tmp"):
            scratch.unlink()


@contextmanager
def locked(file: Path, *, wait: bool) -> Iterator[bool]:
    """Yield whether this process has the lock. It ends with the process, and its file with the lock."""
    from filelock import FileLock, Timeout

    lock = FileLock(file, blocking=wait, thread_local=False)
    with explained("write in", file.parent), suppress(Timeout):
        file.parent.mkdir(parents=True, exist_ok=True)
        while not lock.is_locked:
            with file.open("ab") as seen:
                lock.acquire()
                if os.fstat(seen.fileno()).st_nlink == 0:  # its last holder removed it: a lock on nothing
                    lock.release()
    try:
        yield lock.is_locked
    finally:
        if lock.is_locked:
            with suppress(OSError):
                file.unlink()
            lock.release()


def write(path: Path, data: bytes) -> None:
    if path.exists() and not path.is_file():  # /dev/stdout or a pipe must not be replaced by a file
        with explained("write", path):
            path.write_bytes(data)
        return
    with replacing(path) as scratch:
        scratch.write_bytes(data)


def check_writable(path: Path | None) -> None:
    """For a file or folder that is written only once the work is done."""
    if path:
        with explained("write", path):
            nearest = next(each for each in (path, *path.absolute().parents) if each.exists())
        if not os.access(nearest, os.W_OK) or (nearest != path and not nearest.is_dir()):
            raise RetapeError(f"cannot write {path}: {nearest} does not allow it. Choose another place.")


def write_json(path: Path, value: object) -> None:
    write(path, msgspec.json.format(msgspec.json.encode(value)) + b"\n")


def safe_name(name: str, *, case_matters: bool = True) -> str:
    """A file name for `name`. If it had to be changed, or only case might tell it from another, it ends in a hash."""
    safe = re.sub(r"[^\w.,=+\[\]-]+|^\.", "_", name).encode()[:100].decode(errors="ignore")
    if safe != name or (case_matters and name != name.lower()):
        safe += "-" + sha256(name.encode(errors="backslashreplace")).hexdigest()[:8]
    return safe
