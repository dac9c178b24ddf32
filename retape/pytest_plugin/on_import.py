"""The variables for clients that are built on import, before any test's cassette is known."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from retape.cassettes.cassette import Cassette
from retape.errors import RetapeError
from retape.protocols.providers import deferring
from retape.proxy.process import environment
from retape.sandbox.settings import Settings

_HEADER = 4096  # bytes


def variables(settings: Settings, url: str, test_files: Iterable[Path]) -> dict[str, str]:
    return environment.before_any_run(settings, url, _samples(settings, test_files))


def _samples(settings: Settings, test_files: Iterable[Path]) -> Iterator[Cassette]:
    """One cassette for each provider that gets a dummy key only where it was recorded."""
    unseen = deferring()
    folders = dict.fromkeys(file.parent / "cassettes" for file in test_files)
    for path in (path for folder in folders for path in sorted(folder.rglob("*.yaml"))):
        with suppress(OSError, RetapeError), path.open("rb") as file:  # its own test will say what is wrong with it
            header = file.read(_HEADER).decode(errors="replace").partition("\n---")[0]
            if named := unseen.intersection(re.findall(r"([a-z]+): ['\"]?http", header)):
                unseen -= named
                yield Cassette(path, settings.keys)
