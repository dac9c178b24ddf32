"""Reading and changing a whole cassette file. A change lands completely or not at all."""

from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from retape.base import files
from retape.cassettes.format import cassette_format
from retape.cassettes.format.sharing import Unpacker
from retape.cassettes.order import episodes
from retape.cassettes.storage import index
from retape.errors import RetapeError
from retape.protocols.exchange import Exchange


class AlreadyRecordingError(RetapeError):
    pass


@dataclass
class Recording:
    """All that a cassette holds."""

    upstreams: dict[str, str] = field(default_factory=dict)
    exchanges: list[Exchange] = field(default_factory=list)  # in the order in which the requests arrived
    variables: dict[str, str] = field(default_factory=dict)  # upstreams that have an `env` of their own


def read(path: Path) -> Recording:
    header, exchanges = cassette_format.read(path, files.read(path), Unpacker())
    in_order = sorted((exchange for _, exchange in exchanges), key=lambda exchange: exchange.at)
    return Recording(dict(header.upstreams), in_order, dict(header.variables))


@contextmanager
def changing(path: Path) -> Iterator[Recording]:
    """Yield what the cassette holds now, and save it as it is left. A damaged cassette raises instead."""
    with _lock(path, "save", wait=True):
        recording = read(path) if path.exists() else Recording()
        yield recording
        used = {exchange.request.upstream for exchange in recording.exchanges}
        upstreams, variables = (
            {name: value for name, value in sorted(table.items()) if name in used}
            for table in (recording.upstreams, recording.variables)
        )
        exchanges = episodes.with_needed_notes(_with_needed_askers(recording.exchanges))
        in_process = any(exchange.clock or exchange.run.startswith(episodes.TRACED) for exchange in exchanges)
        header = cassette_format.Header(cassette_format.needed_by(exchanges), upstreams, variables, in_process)
        files.remove_scratch(path)
        with files.replacing(path) as scratch, scratch.open("wb") as file:
            file.writelines(cassette_format.write(header, exchanges))
        index.discard(path)


def _with_needed_askers(exchanges: list[Exchange]) -> list[Exchange]:
    """A tag can confirm a guess at a weak password, so it stays only where it tells two answers apart."""
    askers = Counter(request for request, _ in {(each.id, each.asker) for each in exchanges if each.asker})
    return [each.but(asker="") if each.asker and askers[each.id] < 2 else each for each in exchanges]


@contextmanager
def held(path: Path) -> Iterator[None]:
    """Keep other recorders off the cassette. The hold ends with the process, however that ends."""
    with _lock(path, "record", wait=False) as free:
        if not free:
            raise AlreadyRecordingError(
                f"another retape is already recording {path}. "
                "Wait for it to finish, or choose another cassette with -c."
            )
        yield


def _lock(path: Path, purpose: str, *, wait: bool) -> AbstractContextManager[bool]:
    # Beside the cassette, the one place on which recorders in different folders agree.
    return files.locked(path.resolve().with_name(f".{path.resolve().name[:100]}.{purpose}.lock"), wait=wait)
