"""The bytes of a pack: a zip file with a list of its contents first, and a checksum of the whole as its comment."""

import io
import re
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple, NoReturn

import msgspec

from retape import __version__
from retape.base import files
from retape.base.documents import Strict
from retape.base.json_values import at, parse_json
from retape.errors import RetapeError

FORMAT = 1
LIST = "retape-pack.json"
_SEAL = b"retape pack, sha256 "
_DIGITS = 64


class Contents(Strict, frozen=True, omit_defaults=False):
    """Every path is relative to the top of the pack."""

    format: int
    versions: dict[str, str]  # of the packages that affect results
    folder: str  # the one in which the pack was made. Commands run there.
    config: str
    scenarios: tuple[str, ...]
    profiles: tuple[str, ...]
    files: dict[str, str]  # with the SHA-256 of each


class Archive(NamedTuple):
    id: str  # the checksum
    contents: Contents
    files: Mapping[str, bytes]


def is_pack(path: Path) -> bool:
    """Even one that is damaged, so that the error can say so."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                head = file.read(64)
            return head.startswith(b"PK\x03\x04") or LIST.encode() in head or path.suffix == ".retape"
    return False


def to_bytes(contents: Contents, members: Mapping[str, bytes]) -> bytes:
    """Nothing is compressed, because the bytes would then depend on the machine's zlib."""
    listing, buffer = msgspec.json.format(msgspec.json.encode(contents, order="deterministic")) + b"\n", io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in [(LIST, listing), *sorted(members.items())]:
            entry = zipfile.ZipInfo(name)
            entry.create_system, entry.external_attr = 3, (0o100755 if data.startswith(b"#!") else 0o100644) << 16
            archive.writestr(entry, data)
        archive.comment = _SEAL + bytes(_DIGITS)
    sealed = buffer.getvalue()[:-_DIGITS]
    return sealed + sha256(sealed).hexdigest().encode()


def read(path: Path) -> Archive:
    return of_bytes(files.read(path), str(path))


def of_bytes(data: bytes, source: str) -> Archive:
    def refuse(cause: str) -> NoReturn:
        raise RetapeError(f"{source} {cause}. Ask for it again, or make it anew with `retape pack`.")

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            entries = archive.infolist()
            if LIST not in archive.namelist():
                refuse(f"is not a pack: it has no {LIST}")
            if sum(entry.file_size for entry in entries) > 100 * len(data):  # it would fill the memory
                refuse("was altered: it has been zipped again")
            members = {entry.filename: archive.read(entry) for entry in entries}
    except RetapeError:
        raise
    except Exception as error:  # zipfile has no one error for a damaged file
        refuse("is cut short or damaged" + ("" if _SEAL not in data[-100:] else f": {error}"))
    listed = parse_json(members.pop(LIST))
    _check_age(listed, source)
    try:
        contents = msgspec.convert(listed, Contents)
    except msgspec.ValidationError as error:
        refuse(f"is damaged: {LIST}: {error}")
    for name in sorted({*members, *contents.files}):
        if name not in contents.files or name not in members:
            refuse(f"was altered: {name} was {'added' if name in members else 'removed'}")
        if sha256(members[name]).hexdigest() != contents.files[name]:
            refuse(f"was altered: {name} is not the file that was packed")
    if sha256(data[:-_DIGITS]).hexdigest().encode() != data[-_DIGITS:]:
        refuse("was altered or damaged: its checksum does not fit")
    for name in (*members, contents.config, *contents.scenarios, *contents.profiles):
        if name not in members or not is_inside(name):
            refuse(f"names a file outside itself, {name}")
    if contents.folder != "." and not is_inside(contents.folder):
        refuse(f"names a folder outside itself, {contents.folder}")
    return Archive(data[-_DIGITS:].decode(), contents, members)


def is_inside(name: str) -> bool:
    """On every system."""
    return not re.search(r"[\\:\0]", name) and all(part not in ("", ".", "..") for part in name.split("/"))


def _check_age(listed: object, source: str) -> None:
    def numbers(version: object) -> list[int]:
        return [int(each) for each in re.findall(r"\d{1,9}", str(version))[:3]]

    number, maker = at(listed, "format"), at(listed, "versions", "retape")
    if (isinstance(number, int) and number > FORMAT) or numbers(maker) > numbers(__version__):
        raise RetapeError(
            f"{source} is from a newer retape ({maker}, pack format {number}). "
            f"This is {__version__}, which reads format {FORMAT}. Upgrade retape."
        )
