"""From cassettes on disk to a whole world."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from retape.base import safe_yaml
from retape.cassettes import audit
from retape.cassettes.scrubbing.scrubber import Scrubber
from retape.cassettes.storage import store
from retape.cassettes.storage.store import Recording
from retape.config import Config
from retape.errors import RetapeError
from retape.protocols import functions
from retape.protocols.recognition import recognise
from retape.worlds.episodes import Episode, Reader, is_for_a_world
from retape.worlds.file import FORMAT, Coverage, Route, Service, WorldFile
from retape.worlds.learning import coverage, learner, openapi, traced


class Sources(NamedTuple):
    recordings: dict[str, Recording]  # by the name that evidence gives each
    paths: tuple[str, ...]


def relative(path: Path) -> str:
    return Path(os.path.relpath(path)).as_posix()


def read(paths: Iterable[Path], scrubber: Scrubber) -> Sources:
    """A path may be a folder. A cassette may be older than today's redaction rules, so it is scrubbed again."""
    found = sorted(
        {relative(each) for path in paths for each in (audit.cassettes_in([path]) if path.is_dir() else [path])}
    )
    if not found:
        raise RetapeError("there is no cassette in that folder. Record some with `retape record -c FILE`.")
    names = [Path(each).name for each in found]
    recordings = {}
    for path, name in zip(found, names, strict=True):
        recording = recordings[name if names.count(name) == 1 else path] = store.read(Path(path))
        tools = [n for n, each in enumerate(recording.exchanges) if is_for_a_world(recognise(each.request))]
        for number, clean in zip(tools, scrubber.scrub_all([recording.exchanges[n] for n in tools]), strict=True):
            recording.exchanges[number] = clean
    return Sources(recordings, tuple(found))


def episodes(recordings: Mapping[str, Recording], config: Config) -> dict[str, list[Episode]]:
    by_upstream: dict[str, list[Episode]] = defaultdict(list)
    reader = Reader(config)
    for name, recording in recordings.items():
        for upstream, found in reader.episodes(name, recording).items():
            by_upstream[upstream] += found
    return {upstream: traced.regrouped(found) for upstream, found in sorted(by_upstream.items())}


@safe_yaml.in_bulk()
def learn(sources: Sources, config: Config, specifications: Sequence[Path] = ()) -> WorldFile:
    documents = [openapi.read(each) for each in specifications]
    urls = {name: url for each in sources.recordings.values() for name, url in each.upstreams.items()}
    variables = {name: env for each in sources.recordings.values() for name, env in each.variables.items()}
    services, contradictions, summary = {}, [], dict[str, Coverage]()
    for upstream, played in episodes(sources.recordings, config).items():
        asked = [each.question for episode in played for each in episode][:500]
        declared = {
            name: each
            for one in documents
            for name, each in openapi.declared(one, urls.get(upstream, ""), asked).items()
        }
        learned = learner.learn(played, declared)
        service = structs.replace(
            learned.service,
            url=urls.get(upstream, ""),
            env=variables.get(upstream),
            unrecorded=_unrecorded(declared, learned.service),
        )
        services[upstream] = service
        contradictions += [f"{upstream} {each}" for each in learned.contradictions]
        summary |= {f"{upstream} {name}": each for name, each in coverage.coverage_of(service, learned.played).items()}
    if not services:
        raise RetapeError(
            "these cassettes hold no call of a tool. A world is a model of tools, not of the language model."
        )
    in_process = functions.UPSTREAM in services and urls.get(functions.UPSTREAM) == functions.URL
    return WorldFile(
        FORMAT,
        sources.paths,
        tuple(map(relative, specifications)),
        in_process,
        services,
        tuple(contradictions),
        summary,
    )


def _unrecorded(declared: openapi.Declared, service: Service) -> openapi.Declared:
    def rest(parameters: dict[str, tuple[str, ...]], route: Route | None) -> dict[str, tuple[str, ...]]:
        return {name: values for name, values in parameters.items() if values or not route or name not in route.takes}

    found = {name: rest(parameters, service.routes.get(name)) for name, parameters in sorted(declared.items())}
    return {name: each for name, each in found.items() if each or name not in service.routes}
