"""How much of a new agent's episode a learned world answers, and how much of that is right, against real services.

Seeded random agents are recorded on each service. A world is learned from the training episodes. The calls of other
episodes are then put to it, and its answers are compared with those that the real service gave.

  control        the real service again, with new ids and times: the best that anything could score
  replay         the training cassettes alone. A missed write still happens in reality, so later answers may be stale.
  world          the world, from recordings alone
  probe          that world after `retape world probe`
  probe-writes   that world after `retape world probe --writes`

WORLDS_PYTHON names a Python that has requirements.txt. GITEA names Gitea's binary, if that is not on the PATH.
"""

import argparse
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path

import msgspec
import yaml

from benchmarks.worlds import plain_replay, report
from benchmarks.worlds.services.chat import Chat
from benchmarks.worlds.services.drf import Drf
from benchmarks.worlds.services.fleet import Fleet
from benchmarks.worlds.services.gitea import Gitea
from benchmarks.worlds.services.kinto import Kinto
from benchmarks.worlds.services.payments import Payments
from benchmarks.worlds.services.service import Reset, Service
from benchmarks.worlds.services.tau2 import Airline, Retail
from tests.support.cli import Retape
from tests.support.side_by_side.episodes import Client, Step
from tests.support.side_by_side.judging import Judge, Verdict, wrong_answers

SERVICES = {service.name: service for service in (Kinto, Drf, Gitea, Airline, Retail, Payments, Chat, Fleet)}
STAGES = ("control", "replay", "world", "probe", "probe-writes")


class Kept(msgspec.Struct):
    """What a rerun needs beside the cassettes."""

    port: int  # recorded links hold it
    at_start: set[tuple[str, str]] = set()
    episodes: dict[str, list[Step]] = {}  # by cassette


class Bench:
    """One service, in its own folder. The service is started only if something must be recorded or probed."""

    def __init__(self, kind: type[Service], folder: Path, stack: ExitStack) -> None:
        (folder / "service").mkdir(parents=True, exist_ok=True)
        self.folder, self.stack, self.file = folder, stack, folder / "episodes.json"
        self.kept = msgspec.json.decode(self.file.read_bytes(), type=Kept) if self.file.exists() else Kept(free_port())
        self.service = service = kind(folder / "service", self.kept.port)
        self.retape = Retape(folder)
        self.retape.forks = False
        upstream = {"url": service.origin, **({"reads": list(service.reads)} if service.reads else {})}
        self.retape.write("retape.yaml", yaml.safe_dump({"upstreams": {service.name: upstream}}))
        server = stack.enter_context(self.retape.serve())
        self.judge = Judge(server, service.name, service.origin, service.generated, service.headers)

    @cached_property
    def reset(self) -> Reset:
        return self.stack.enter_context(self.service.running())

    def episodes(self, part: str, count: int) -> dict[str, list[Step]]:
        cassettes, kept, service = [f"{part}/{number:02}.yaml" for number in range(count)], self.kept, self.service
        for cassette in cassettes:
            if cassette not in kept.episodes:
                self.reset()
                if not kept.at_start:
                    data = service.starting_data(Client(service.origin, headers=service.headers))
                    kept.at_start = set(service.generated.values_in(data))
                kept.episodes[cassette] = self.judge.record(cassette, service.agent, f"{service.name} {cassette}")
                self.file.write_bytes(msgspec.json.encode(kept))
        return {cassette: kept.episodes[cassette] for cassette in cassettes}

    def world_command(self, stage: str, *arguments: str) -> None:
        env = self.retape.env | (
            {f"{self.service.name.upper()}_TOKEN": self.service.token} if self.service.token else {}
        )
        log, started = self.folder / f"{stage}.log", time.monotonic()
        with log.open("w") as output:
            command = [*self.retape.launcher, "world", *arguments]
            status = subprocess.call(command, cwd=self.folder, env=env, stdout=output, stderr=output)
        if status:
            sys.exit(f"{self.service.name}: `retape world {arguments[0]}` exited with {status}:\n{log.read_text()}")
        print(f"{self.service.name}: {stage} took {time.monotonic() - started:.1f} s", file=sys.stderr)

    def measure(self, options: argparse.Namespace) -> dict[str, report.Episodes]:
        train, held = self.episodes("train", options.train), self.episodes("held", options.held).values()
        at_start, results = self.kept.at_start, {}
        if set(options.stages) - {"control", "replay"}:
            self.world_command("world", "learn", *train, "-o", "world.yaml")
        for stage in options.stages:
            if stage == "control":
                results[stage] = [self.ask_again(steps) for steps in held]
            elif stage == "replay":
                with ThreadPoolExecutor(20) as pool:  # a call that is out of order waits before it misses
                    results[stage] = list(pool.map(partial(plain_replay.play, self.judge, at_start, train), held))
            else:
                if stage != "world":
                    self.probe(stage, options.budget)
                results[stage] = [self.judge.play(steps, at_start, world=f"{stage}.yaml") for steps in held]
        return results

    def ask_again(self, steps: list[Step]) -> list[Verdict]:
        self.reset()
        return self.judge.play(steps, self.kept.at_start, mode="live")

    def probe(self, stage: str, budget: int) -> None:
        shutil.copy(self.folder / "world.yaml", self.folder / f"{stage}.yaml")
        shutil.rmtree(self.folder / f"{stage}.probes", ignore_errors=True)
        self.reset()
        flags = ["-u", f"{self.service.name}={self.service.origin}", "--budget", str(budget)]
        self.world_command(stage, "probe", f"{stage}.yaml", *flags, *["--writes"] * (stage == "probe-writes"))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("services", nargs="*", metavar="SERVICE", help=f"{', '.join(SERVICES)} (default: all)")
    add("--work", type=Path, metavar="FOLDER", help="keep the recordings and worlds here, and reuse the recordings")
    add("--stages", nargs="+", choices=STAGES, default=STAGES)
    add("--train", type=int, default=30, metavar="N", help="episodes to learn from (default: 30)")
    add("--held", type=int, default=20, metavar="N", help="episodes to judge on (default: 20)")
    add("--budget", type=int, default=1000, metavar="N", help="requests for each probe (default: 1000)")
    add("--routes", action="store_true", help="report on each route")
    add("--wrong", action="store_true", help="show how each wrong answer differs")
    add("--misses", type=int, nargs="?", const=15, metavar="N", help="show the commonest reasons for a miss")
    options = parser.parse_args()
    if unknown := set(options.services) - set(SERVICES):
        parser.error(f"no service {', '.join(sorted(unknown))}; choose from {', '.join(SERVICES)}")
    return options


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped too
    options, results = parse_options(), {}
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.services or SERVICES:
            with ExitStack() as stack:
                folder = Path(options.work or scratch, name).resolve()
                results[name] = Bench(SERVICES[name], folder, stack).measure(options)
            for stage, episodes in results[name].items():
                details = [
                    *([report.by_route(episodes)] if options.routes else []),
                    *(wrong_answers(episodes) if options.wrong else []),
                    *([report.miss_reasons(episodes, options.misses)] if options.misses else []),
                ]
                if details:
                    print(f"## {name}: {stage}", *details, sep="\n\n", end="\n\n")
    print(report.summary(results))


main()
