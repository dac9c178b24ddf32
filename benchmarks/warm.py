"""How much faster `--warm` makes a LangChain agent's sweep. docs/benchmarks.md has the method."""

import argparse
import json
import os
import subprocess
import sys
import threading
import time
from http.server import ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.suite_overhead import RETAPE, Staging, scenario

AGENT = [os.environ.get("AGENT_PYTHON", sys.executable), str(Path(__file__).resolve().with_name("langchain_agent.py"))]
COMPARED = ("id", "seed", "outcome", "answer", "steps", "tokens", "faults_met")


def sweep(folder: Path, *options: str) -> tuple[float, list[Any]]:
    command, started = (
        [RETAPE, "test", "suite.jsonl", "--json", "results.json", *options, "--", *AGENT],
        time.monotonic(),
    )
    subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=True, env=os.environ | {"OPENAI_API_KEY": "k"})
    seconds, results = time.monotonic() - started, json.loads((folder / "results.json").read_text())["results"]
    return seconds, [[result[field] for field in COMPARED] for result in results]


def main(scenarios: int, seeds: int, jobs: int) -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "suite.jsonl").write_text("\n".join(json.dumps(scenario(n + 1)) for n in range(scenarios)))
        with ThreadingHTTPServer(("127.0.0.1", 0), Staging) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            url = f"http://127.0.0.1:{server.server_port}"
            sweep(folder, "--warm", "--mode", "record", "-u", f"openai={url}", "-u", f"shop={url}")
            server.shutdown()
        options = ["--seeds", str(seeds), "--jobs", str(jobs)]
        (before, warm), (afresh, cold), (after, _) = (
            sweep(folder, *options, *flag) for flag in (["--warm"], [], ["--warm"])
        )
    if warm != cold:
        sys.exit("--warm changed the results")
    print(f"{len(cold)} runs, {jobs} at a time: {afresh:.1f} s afresh, {before:.1f} s and {after:.1f} s with --warm")
    print(f"--warm is {afresh / ((before + after) / 2):.1f} times as fast (target: 10)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenarios", type=int, default=20)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--jobs", type=int, default=2)
    given = parser.parse_args()
    main(given.scenarios, given.seeds, given.jobs)
