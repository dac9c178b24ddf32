"""`make bench`: retape beside its peers, as Markdown tables. docs/benchmarks.md has the method. Linux only."""

import argparse
import json
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import contenders
import streams
import workload
from contenders import (
    AIMOCK,
    BARE,
    MITMPROXY,
    OURS,
    OURS_EQUIVALENT,
    OURS_NEW_FIELD,
    OURS_NEW_HEADERS,
    OURS_TOOL_ORDER,
    RETAPE,
    WIREMOCK,
    Bench,
    Server,
    serving,
)

SECONDS, ROUNDS = 3, 9
Rows = Iterator[tuple[str, ...]]


def throughput(small: Bench, large: Bench) -> Rows:
    benches, first_use = (small, large), "retape, just started, each recording's first use"
    yield "Requests a second", *(text for b in benches for text in (f"{b.count:,} recordings", "Of bare", "CPU µs"))
    rates: dict[tuple[str, int], list[float]] = defaultdict(list)
    costs: dict[tuple[str, int], list[float]] = defaultdict(list)

    def turn(name: str, server: Server, seconds: int) -> None:
        before = sum(server.process.cpu_times()[:2])
        requests, rate = server.load(seconds)
        rates[name, server.bench.count].append(rate)
        costs[name, server.bench.count].append((sum(server.process.cpu_times()[:2]) - before) / requests * 1e6)

    with ExitStack() as stack:
        fast = (BARE, OURS, OURS_EQUIVALENT, OURS_NEW_FIELD, OURS_TOOL_ORDER, OURS_NEW_HEADERS, AIMOCK, MITMPROXY)
        servers = [stack.enter_context(serving(each, bench)) for each in fast for bench in benches]
        # In turns, so that a change in the machine's speed touches all alike. The first turn warms up.
        for _ in range(ROUNDS + 1):
            with serving(OURS, large) as started:  # one second is too short to come to any recording twice
                turn(first_use, started, 1)
            for server in servers:
                turn(server.contender.name, server, SECONDS)
        for server in servers:
            for recording in server.bench.recordings[:: server.bench.count // 50]:
                server.check(recording)

    def cells(name: str, bench: Bench) -> tuple[str, str, str]:
        if not (own := rates[name, bench.count][1:]):
            return "", "", ""
        shares = [rate / bare for rate, bare in zip(own, rates[BARE.name, bench.count][1:], strict=True)]
        cost = _spread(costs[name, bench.count][1:], ",.0f")
        return _spread(own, ",.0f"), "" if name == BARE.name else _spread(shares, ".0%"), cost

    for name in (*(each.name for each in fast), first_use):
        yield name, *cells(name, small), *cells(name, large)
    yield WIREMOCK.name, *(text for bench in benches for text in (f"{_wiremock_rate(bench):.1f}", "", ""))
    vcrpy = [sys.executable, str(contenders.HERE / "with_vcrpy.py")]
    slow = (float(subprocess.check_output([*vcrpy, str(bench.count), "10"])) for bench in benches)
    yield "vcrpy", *(text for rate in slow for text in (f"{rate:.1f}", "", ""))


def _spread(values: list[float], form: str) -> str:
    """The median, then the least and the most."""
    return f"{median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def _wiremock_rate(bench: Bench) -> float:
    with serving(WIREMOCK, bench) as server:
        server.load(10)
        return server.load(15)[1]


def loading(small: Bench, large: Bench) -> Rows:
    def cold(bench: Bench) -> float:
        shutil.rmtree(bench.folder / ".retape", ignore_errors=True)
        return ready(OURS, bench)

    def ready(contender: contenders.Contender, bench: Bench) -> float:
        with serving(contender, bench) as server:
            return server.ready

    def imported(bench: Bench) -> float:
        (bench.folder / "again.yaml").unlink(missing_ok=True)
        return bench.import_har("again.yaml")

    def saved(bench: Bench) -> float:
        return bench.run(RETAPE, "import", "-c", "again.yaml", "-u", f"openai={one.origin}/v1", str(har))

    one = Bench(small.folder.with_name("one-more"), 1)
    har = one.folder / "traffic.har"
    yield "Seconds", f"{small.count:,} recordings", f"{large.count:,} recordings"
    measures: dict[str, Callable[[Bench], float]] = {
        "mitmdump, from start to first answer": lambda bench: ready(MITMPROXY, bench),
        "retape, the same with no index": cold,
        "retape, the same with an index": lambda bench: ready(OURS, bench),
        "`retape import` of a HAR file": imported,
        "Adding one exchange: load and save": saved,
    }
    turns = [
        {(name, bench): measure(bench) for bench in (small, large) for name, measure in measures.items()}
        for _ in range(ROUNDS)
    ]
    for name in measures:
        yield name, *(f"{median(turn[name, bench] for turn in turns):.2f}" for bench in (small, large))


def growth(small: Bench, large: Bench) -> Rows:
    """It has projects of its own, and prints its own table."""
    subprocess.run([sys.executable, "-m", "benchmarks.growth"], cwd=contenders.HERE.parents[1], check=True)
    return iter(())


def start(small: Bench, large: Bench) -> Rows:
    bench = Bench(small.folder.with_name("ten"), 10)
    bench.import_har()
    (bench.folder / "body.json").write_text(bench.recordings[0].body)
    curl = 'exec curl -sf -H Content-Type:application/json -d @body.json "$OPENAI_BASE_URL/chat/completions"'
    ours, floor = (RETAPE, "replay", "--", "sh", "-c", curl), (sys.executable, "-c", "import aiohttp.web")
    times = zip(*[(bench.run(*ours), bench.run(*floor)) for _ in range(21)], strict=True)
    yield "Start to exit", "Seconds"
    for name, each in zip(("`retape replay -- curl …`", '`python -c "import aiohttp.web"`'), times, strict=True):
        yield name, f"{median(each):.3f}"


def delay(small: Bench, large: Bench) -> Rows:
    yield f"Milliseconds added to an event, with {streams.STREAMS} streams open", "Median", "p99"
    relays = {"bare aiohttp, only relaying": True, "retape, recording": False}
    turns = [
        {
            name: streams.added_delay(small.folder.with_name(f"{name} {turn}"), bare=bare)
            for name, bare in relays.items()
        }
        for turn in range(3)
    ]
    for name in relays:
        yield name, *(_spread([turn[name][column] for turn in turns], ".2f") for column in (0, 1))


def misses(small: Bench, large: Bench) -> Rows:
    def timed(server: Server, body: str, expected: int, path: str = "") -> float:
        started = time.perf_counter()
        status, reply = server.ask(body, path)
        if status != expected or (status == 400 and "$.messages[1].content" not in reply["error"]["message"]):
            sys.exit(f"unexpected answer: {status} {reply}")
        return (time.perf_counter() - started) * 1000

    with serving(OURS, large) as server, ThreadPoolExecutor() as pool:
        _, other = server.ask("{}", "/_retape/runs", {"Authorization": f"Bearer {contenders.TOKEN}"})
        path = f"/_run/{other['id']}/openai{workload.PATH}"
        changed = [json.dumps(each.request).replace('"Order 0', '"Purchase 0') for each in large.recordings[::100]]
        missing = pool.submit(lambda: [timed(server, body, 400) for body in changed])
        hits: list[float] = []
        while not missing.done():
            hits.append(timed(server, large.recordings[len(hits) % large.count].body, 200, path))
        yield f"Milliseconds, at {large.count:,} recordings", "Median", "Slowest"
        for name, times in (("A miss, explained", missing.result()), ("A hit in another run, meanwhile", hits)):
            yield name, f"{median(times):.1f}", f"{max(times):.1f}"


def memory(small: Bench, large: Bench) -> Rows:
    yield f"Memory at {large.count:,} recordings", "MB"
    contenders.OURS.command(large, 0)
    shutil.rmtree(large.folder / ".retape", ignore_errors=True)
    with serving(OURS, large) as server:
        done = 0
        for enough in (100_000, 1_000_000):
            while done < enough:
                done += server.load(5)[0]
            yield f"After {enough:,} requests", f"{server.process.memory_info().rss / 1e6:.0f}"
        peak = Path(f"/proc/{server.process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]
        yield "Peak, with building the index", f"{int(peak) * 1024 / 1e6:.0f}"


def warm(small: Bench, large: Bench) -> Rows:
    """The agent runs on the Python that AGENT_PYTHON names."""
    command = [sys.executable, "-m", "benchmarks.warm"]
    told = subprocess.check_output(command, cwd=contenders.HERE.parents[1], text=True)
    yield ("A LangChain agent's sweep",)
    yield from ((line,) for line in told.splitlines())


PARTS = {part.__name__: part for part in (throughput, loading, growth, start, delay, misses, memory, warm)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; by default all")
    chosen = parser.parse_args().parts or list(PARTS)
    if unknown := set(chosen) - set(PARTS):
        parser.error(f"no part is called {', '.join(unknown)}. There are {', '.join(PARTS)}.")
    if absent := [tool for tool in ("wrk", "curl", "node", "java", contenders.MITMDUMP) if not shutil.which(tool)]:
        parser.error(f"install these first: {', '.join(absent)}")
    with TemporaryDirectory() as folder:
        benches = [Bench(Path(folder, str(count)), count) for count in (1_000, 10_000)]
        for part in chosen:
            for number, row in enumerate(PARTS[part](*benches)):
                print(f"| {' | '.join(row)} |" + ("" if number else f"\n|---{'|--:' * (len(row) - 1)}|"), flush=True)
            print()


if __name__ == "__main__":
    main()
