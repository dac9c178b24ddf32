"""The files of a probe: the world, the cassettes that it was learned from, and the cassette of the probe itself.

A probe's cassette is never changed by a later one. It is one episode, so if an earlier probe has written to staging,
it begins with all that that one did.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from retape.base import files
from retape.base.documents import InvalidError
from retape.base.wording import plural
from retape.cassettes.matching.keys import Keys
from retape.cassettes.scrubbing.scrubber import Scrubber
from retape.cassettes.storage import store
from retape.cassettes.storage.store import Recording
from retape.config import Config
from retape.errors import RetapeError
from retape.protocols.addresses import Upstreams
from retape.protocols.exchange import Exchange
from retape.worlds import loading, writing
from retape.worlds.episodes import Reader, is_by_probe
from retape.worlds.file import WorldFile
from retape.worlds.learning import sources
from retape.worlds.probing.merging import merged
from retape.worlds.probing.requests import Example
from retape.worlds.questions import Routes


class History:
    def __init__(
        self,
        path: Path,
        config: Config,
        environ: Mapping[str, str],
        scrubber: Callable[[], Scrubber],
        *,
        was_reset: bool,
    ) -> None:
        self.path, self._config, self._environ, self._scrubber = path, config, environ, scrubber
        self.world = loading.read(path)
        self._specifications = [Path(each) for each in self.world.openapi]
        self._paths = _sources_of(path, self.world)
        self._read = self._sources(self._paths)
        self._before = self._after = sources.learn(self._read, config, self._specifications)
        folder = path.with_name(f"{path.stem}.probes")
        numbers = {
            int(found[1]): each for each in folder.glob("*") if (found := re.fullmatch(r"probe-(\d+)\.yaml", each.name))
        }
        self.cassette = folder / f"probe-{max(numbers, default=0) + 1}.yaml"
        files.check_writable(path)
        files.check_writable(self.cassette)
        self.continued = None if was_reset else self._with_writes([*numbers.values()])
        self._earlier = store.read(self.continued).exchanges if self.continued else []
        self._saved: list[Exchange] = []
        self._is_learned = True

    def _sources(self, paths: list[Path]) -> sources.Sources:
        return sources.read(paths, self._scrubber())

    def _with_writes(self, beside: list[Path]) -> Path | None:
        """The latest probe, if it wrote. It may be from before the world was learned anew."""
        probes = {
            Path(path): each
            for path, each in zip(self._read.paths, self._read.recordings.values(), strict=True)
            if each.exchanges and is_by_probe(each.exchanges[0].request)
        }
        probes |= {each: store.read(each) for each in beside if Path(sources.relative(each)) not in probes}
        latest = max(
            (each for each in probes if probes[each].exchanges),
            key=lambda each: probes[each].exchanges[-1].at,
            default=None,
        )
        if latest is None:
            return None
        for upstream, played in Reader(self._config).episodes("", probes[latest]).items():
            service = self.world.upstreams.get(upstream)
            routes = Routes(service.routes if service else ())
            for seen in (seen for episode in played for seen in episode):
                found = routes.find(seen.question)
                if service.routes[found[0]].writes if service and found else not seen.question.reads:
                    return latest
        return None

    @property
    def recordings(self) -> list[Recording]:
        return list(self._read.recordings.values())

    @property
    def contradicts_recordings(self) -> bool:
        return len(self._after.contradictions) > len(self._before.contradictions)

    def episodes(self, upstream: str) -> Iterator[list[Example]]:
        for name, recording in self._read.recordings.items():
            for episode in Reader(self._config).episodes(name, recording).get(upstream, ()):
                yield [
                    Example(seen, recording.exchanges[int(seen.where.rpartition("#")[2]) - 1].request)
                    for seen in episode
                ]

    def save(self, exchanges: list[Exchange]) -> None:
        if exchanges == self._saved:
            return
        services = self.world.upstreams
        urls = {name: each.url for name, each in services.items() if each.url}
        keys = Keys(self._config, Upstreams(urls), self._environ)
        behind = max(0, self._earlier[-1].at + 2 - exchanges[0].at) if self._earlier else 0  # another machine's clock
        clean = self._scrubber().scrub_all(exchanges)
        with store.changing(self.cassette) as recording:
            recording.upstreams = urls
            recording.variables = {name: each.env for name, each in services.items() if each.env}
            recording.exchanges = [
                *self._earlier,
                *(each.but(id=keys.of(each.request).id, at=each.at + behind) for each in clean),
            ]
        self._saved, self._is_learned = list(exchanges), False

    def relearn(self) -> None:
        if not self._is_learned:
            kept = [each for each in self._paths if not self.continued or each.resolve() != self.continued.resolve()]
            self._read = self._sources([*kept, self.cassette])
            self._after, self._is_learned = sources.learn(self._read, self._config, self._specifications), True
            self.world = self._with_edits()

    def _with_edits(self) -> WorldFile:
        try:
            return merged(self._before, loading.read(self.path), self._after)
        except InvalidError as error:
            raise RetapeError(
                f"an edit in {self.path} does not fit what staging has shown ({error}). The file is unchanged, and "
                f"the answers are in {self.cassette}. Take the edit out and probe again."
            ) from error

    def write(self) -> Path | None:
        """Update the world. If it had comments, the result is a copy of it as it was."""
        if self._after is self._before:
            return None
        self.world, text, copy = self._with_edits(), files.text(self.path), None
        if _comments(text) - _comments(writing.text_of(loading.read(self.path)).decode()):
            files.write(copy := self.cassette.with_name(f"before-{self.cassette.stem}.txt"), files.read(self.path))
        writing.write(self.path, self.world)
        return copy


def _comments(text: str) -> set[str]:
    """With some text that only looks like one."""
    return {each.strip() for each in re.findall(r"(?:^|\s)#(?!\d).*", text)}


def _sources_of(path: Path, world: WorldFile) -> list[Path]:
    if not world.learned_from:
        raise RetapeError(
            f"{path} has no `learned_from`. A probe models its requests on recorded ones, so record a few runs and "
            "make the world with `retape world learn`."
        )
    if gone := [each for each in (*world.learned_from, *world.openapi) if not Path(each).is_file()]:
        raise RetapeError(
            f"{path} was learned from {plural(len(gone), 'file')} that cannot be found here, such as {gone[0]}. "
            "A probe learns from them again. Run it in the folder in which the world was learned, or correct "
            "`learned_from`. Nothing was sent or changed."
        )
    return [Path(each) for each in world.learned_from]
