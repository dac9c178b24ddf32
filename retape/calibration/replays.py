"""A replay that goes on past its misses, and keeps each request beside the recording that it stood for."""

import select
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from tempfile import TemporaryFile
from typing import IO, NamedTuple

from msgspec import structs

from retape.cassettes.matching.differences import Difference
from retape.cassettes.matching.folders import Move
from retape.cassettes.matching.neighbours import Neighbours
from retape.cassettes.matching.suggestions import Rule, with_rules
from retape.cassettes.playback import Playback
from retape.cassettes.storage.index import Entry
from retape.config import Hosts
from retape.protocols.exchange import Request
from retape.proxy.doors.http.gateway import Gateway, listen
from retape.proxy.process import launch, starting
from retape.proxy.runs import Runs
from retape.sandbox.call import Call, Served
from retape.sandbox.run import Run
from retape.sandbox.settings import Settings
from retape.sandbox.sources.source import Source
from retape.traces.summary import Outcome

_LAST_BYTES = 2000
_INPUT_SECONDS = 1


class Asked(NamedTuple):
    entry: Entry
    request: Request  # scrubbed
    move: Move  # the recorded folders, by today's


class Missed(NamedTuple):
    call: str
    changes: tuple[Difference, ...]
    conflict: str  # if there are no changes


class Replay(NamedTuple):
    run: Run
    asked: list[Asked]
    missed: list[Missed]  # and answered all the same
    outcome: Outcome
    status: int | None  # the agent's; None if it ran out of time
    output: str  # the end of what it printed


class _Lenient(Source):
    """The cassette and any world. A request that they miss gets the nearest answer that this run has not had."""

    def __init__(self, run: Run) -> None:
        self._usual, self._playback, self._scrubber = run.world or run.recordings, run.playback, run.scrubber
        self.asked: list[Asked] = []
        self.missed: list[Missed] = []

    def answer(self, call: Call) -> Served | None:
        served = self._usual.answer(call) or self._nearest(call, self._playback)
        if served and served.entry:
            clean = self._scrubber.scrub(call.request) if call.exact_match else call.clean
            self.asked.append(Asked(served.entry, clean, self._playback.move_to(served.entry, clean)))
        return served

    def _nearest(self, call: Call, playback: Playback) -> Served | None:
        found = playback.again(call.key, call.asking)
        if call.background or found.answers or found.objection or not (alike := playback.alike(call.key)):
            return None
        unused = [entry for entry in alike.entries if entry.identity not in playback.used]
        if not unused:
            return None
        entry, keyed = playback.nearest(call.key, Neighbours(unused))[0], call.key
        if move := playback.move_to(entry, call.clean):
            playback.folders.bind(move)
            keyed = playback.keyed(call.clean, move)
        changes = playback.changes(entry, keyed)
        self.missed.append(Missed(str(call), changes, "" if changes else playback.conflict(entry, keyed)))
        if [value.kind for value in keyed.values] != [value.kind for value in entry.row.values]:
            keyed = structs.replace(keyed, values=entry.row.values)
        response = call.protocol.readdressed(playback.take(entry, keyed, call.asking, call.at).paced(0), entry.request)
        return Served("simulated", response, entry, f"the nearest recording, {entry.row.id[:12]}, to calibrate")


def piped_input() -> bytes | None:
    """What is piped to retape, which each replay must get again. None for a terminal, or a pipe that stays silent."""
    with suppress(OSError, ValueError, AttributeError):
        if not sys.stdin.isatty() and select.select([sys.stdin], [], [], _INPUT_SECONDS)[0]:
            return sys.stdin.buffer.read()
    return None


class Agent(NamedTuple):
    command: Sequence[str]
    settings: Settings
    stdin: bytes | None
    isolate: bool

    async def replay(self, rules: Iterable[Rule]) -> Replay:
        """Even the hosts under `hosts.pass` are not reached."""
        config = self.settings.config
        hosts = Hosts(drop=(*config.hosts.drop, *config.hosts.pass_))
        config = structs.replace(config, match=with_rules(config.match, rules), hosts=hosts)
        listener, runs = listen("127.0.0.1", 0), Runs()
        with TemporaryFile() as given, TemporaryFile() as printed:
            given.write(self.stdin or b"")
            given.seek(0)
            command = launch.Command(self.command, config.limits.seconds, stdin=given, output=printed)
            async with Gateway(listener, runs) as gateway:
                pipeline = await runs.start(replace(self.settings, config=config), default=True)
                run = pipeline.run
                run.replace_source(run.world or run.recordings, lenient := _Lenient(run))
                with command.receiving_signals():
                    await starting.start(command, pipeline, runs, gateway, listener, isolate=self.isolate)
                    if (status := await command.wait()) is None:
                        run.budget.out_of_time()
            outcome = await runs.end(pipeline, succeeded=status == 0, expects_traffic=status is not None)
            if command.stopped_by:
                raise SystemExit(128 + command.stopped_by)
            return Replay(run, lenient.asked, lenient.missed, outcome, status, run.scrubber.scrub_text(_end(printed)))


def _end(file: IO[bytes]) -> str:
    start = max(0, file.seek(0, 2) - _LAST_BYTES)
    file.seek(start)
    lines = file.read().decode(errors="replace").splitlines()
    return "\n".join(lines[bool(start) :][-10:])  # whole lines only, since half a secret would not be recognised
