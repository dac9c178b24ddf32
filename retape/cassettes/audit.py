"""Finds what today's redaction rules would remove from a stored cassette."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from retape.base import files, json_paths
from retape.cassettes.matching.differences import differences
from retape.cassettes.scrubbing import credentials
from retape.cassettes.scrubbing.scrubber import Scrubber
from retape.cassettes.storage import store
from retape.protocols.exchange import Message, Request


def cassettes_in(paths: Iterable[Path]) -> Iterator[Path]:
    """Each file that is named, and in each folder the YAML files that are meant to be cassettes."""
    for path in paths:
        if not path.is_dir():
            yield path
            continue
        for file in sorted(path.rglob("*.y*ml")):
            hidden = any(part.startswith(".") or part == "node_modules" for part in file.relative_to(path).parts)
            if not hidden and file.is_file() and _meant_as_cassette(file):
                yield file


def _meant_as_cassette(file: Path) -> bool:
    lines = files.read(file).decode("utf-8-sig", "replace").splitlines()
    marked = any(line.startswith("format: ") for line in lines[:5]) and lines[0].strip() == "---"
    return marked or "cassettes" in file.absolute().parts[-3:-1] or "end: true" in lines[-5:]


def leaks(path: Path, scrubber: Scrubber) -> list[str]:
    """Where the cassette holds something secret-like. Never the value itself: CI logs are on disk too."""
    recording = store.read(path)
    found = [f"the URL of {name}" for name, url in recording.upstreams.items() if scrubber.scrub_text(url) != url]
    pairs = zip(recording.exchanges, scrubber.scrub_all(recording.exchanges), strict=True)
    for number, (stored, clean) in enumerate(pairs, 1):
        places = [
            *(f"request {place}" for place in _changes(stored.request, clean.request)),
            *(f"response {place}" for place in _changes(stored.response, clean.response)),
        ]
        if places:
            more = f" and {len(places) - 5} more" if len(places) > 5 else ""
            found.append(f"exchange {number} ({str(clean.request)[:100]}): {', '.join(places[:5])}{more}")
    for number, line in enumerate(files.read(path).decode(errors="replace").splitlines(), 1):
        if not found and line.lstrip().startswith("#") and any(credentials.formats(line)):
            found.append(f"the comment on line {number}")
    return [scrubber.scrub_text(place) for place in found]


def _changes(stored: Message, clean: Message) -> Iterator[str]:
    if isinstance(stored, Request) and isinstance(clean, Request) and stored.target != clean.target:
        yield "URL"
    yield from (f"header {old[0]}" for old, new in zip(stored.headers, clean.headers, strict=True) if old != new)
    if stored.body != clean.body:
        paths = [f"${json_paths.written(change.place)}" for change in differences(stored.json, clean.json)]
        yield from paths or ["body"]


def fix(path: Path, scrubber: Scrubber) -> None:
    with store.held(path), store.changing(path) as recording:
        recording.exchanges = scrubber.scrub_all(recording.exchanges)
        recording.upstreams = {name: scrubber.scrub_text(url) for name, url in recording.upstreams.items()}
