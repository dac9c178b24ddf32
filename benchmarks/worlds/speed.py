"""How long a world takes to learn from 10,000 exchanges, and a run to start on one of 100,000 records.

The exchanges are random agents' episodes on a generated API. Times are CPU time. Needs Linux.
"""

import argparse
import json
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec import structs

from retape import config
from retape.cassettes.storage import store
from retape.worlds import loading, writing
from retape.worlds.file import WorldFile
from retape.worlds.learning import sources
from tests.support.cli import Retape, send
from tests.support.generated_apis import GeneratedApi
from tests.support.servers import Upstream
from tests.support.side_by_side.judging import Judge

EXCHANGES, RECORDS, REPEATS = 10_000, 100_000, 9


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    started = time.process_time()
    result = work()
    return time.process_time() - started, result


def cpu_time(pid: int) -> float:
    return sum(int(each.read_text().split()[0]) for each in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def record(api: GeneratedApi, retape: Retape) -> None:
    upstream, exchanges, number = Upstream(api), 0, 0
    try:
        retape.write("retape.yaml", json.dumps({"upstreams": {"api": {"url": upstream.url, "reads": api.reads}}}))
        with retape.serve() as server:
            judge = Judge(server, "api", upstream.url, api.generated, {})
            while exchanges < EXCHANGES:
                api.reset()
                exchanges += len(judge.record(f"recording/{number:04}.yaml", api.agent, str(number)))
                number += 1
    finally:
        upstream.stop()
    Path("recording").rename("cassettes")


def learning() -> WorldFile:
    paths, ratios = sorted(Path("cassettes").glob("*.yaml")), []
    for _ in range(REPEATS):
        loaded, recordings = timed(lambda: {path.name: store.read(path) for path in paths})
        read = sources.Sources(recordings, tuple(map(str, paths)))
        learned, world = timed(lambda read=read: sources.learn(read, config.load(None)))
        ratios.append((learned / loaded, loaded, learned))
    ratio, loaded, learned = statistics.median_low(ratios)
    exchanges = sum(len(each.exchanges) for each in recordings.values())
    print(f"{exchanges:,} exchanges: loaded in {loaded:.2f} s, learned in {learned:.2f} s ({ratio:.1f} times as long)")
    return world


def enlarged(world: WorldFile) -> tuple[WorldFile, str]:
    """The world with many more records in its largest table, and the path of the last of them."""
    service = world.upstreams["api"]
    name, table = max(service.tables.items(), key=lambda pair: len(pair[1].records))
    first = table.records[0]
    keys = [n if isinstance(first[table.key], int) else f"record-{n}" for n in range(10_001, 10_001 + RECORDS)]
    large = structs.replace(table, records=tuple(first | {table.key: key} for key in keys))
    service = structs.replace(service, tables=service.tables | {name: large})
    return structs.replace(world, upstreams={"api": service}), f"{name}/{keys[-1]}"


def starting(world: WorldFile, retape: Retape) -> None:
    large, path = enlarged(world)
    writing.write(Path("large.yaml"), large)
    parsed, _ = timed(lambda: loading.load(Path("large.yaml")))
    times = []
    for _ in range(REPEATS):  # a new server each time, so that it has only the index on disk
        with retape.serve() as server:
            started = cpu_time(server.process.pid)
            reply = send(f"{server.open(world='large.yaml')['url']}/api{path}")
            times.append(cpu_time(server.process.pid) - started)
            assert reply.status == 200, reply
    print(f"{RECORDS:,} records: a server's first run starts and reads one in {statistics.median(times) * 1000:.0f} ms")
    print(f"  once after each edit, the file is parsed and indexed: {parsed:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, metavar="FOLDER", help="keep the recordings here, and reuse them")
    work = parser.parse_args().work
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(work or scratch).resolve()).mkdir(parents=True, exist_ok=True)
        retape = Retape(folder)
        retape.forks = False
        os.chdir(folder)
        if not Path("cassettes").exists():
            record(GeneratedApi(0), retape)
        starting(learning(), retape)


if __name__ == "__main__":
    main()
