"""What `retape test` adds to the time of its agent's processes. docs/benchmarks.md has the method. Linux only."""

import argparse
import json
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

AGENT = [sys.executable, str(Path(__file__).resolve().with_name("suite_agent.py"))]
RETAPE = str(Path(sys.executable).with_name("retape"))


class Staging(BaseHTTPRequestHandler):
    """A scripted model and a shop, which answer at once."""

    def do_GET(self) -> None:
        self._send({"id": int(self.path.rpartition("/")[2]), "status": "shipped"})

    def do_POST(self) -> None:
        last = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][-1]
        message: dict[str, Any] = {"role": "assistant", "content": None}
        if last["role"] == "tool":
            message["content"] = "Order {id} is {status}.".format_map(json.loads(last["content"]))
        else:
            function = {"name": "find_order", "arguments": json.dumps({"order": int(last["content"].split()[-1])})}
            message["tool_calls"] = [{"id": "call_1", "type": "function", "function": function}]
        choice = {"index": 0, "message": message, "finish_reason": "stop" if message["content"] else "tool_calls"}
        usage = {"prompt_tokens": 60, "completion_tokens": 12, "total_tokens": 72}
        self._send({"object": "chat.completion", "model": "gpt-4o-mini", "choices": [choice], "usage": usage})

    def _send(self, value: Any) -> None:
        body = json.dumps(value).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Keep the benchmark's output to its figures."""


class Timed(NamedTuple):
    wall: float
    own_cpu: float
    children_cpu: float


def scenario(order: int) -> dict[str, Any]:
    return {
        "id": f"order-{order}",
        "input": f"Track order {order}",
        "expected_tools": [{"name": "find_order", "arguments": {"order": order}}],
        "expected_answer": f"Order {order} is shipped.",
    }


def retape_test(folder: Path, *options: str) -> Timed:
    command, started = [RETAPE, "test", "suite.jsonl", *options, "--", *AGENT], time.monotonic()
    with (folder / "output").open("w") as output, subprocess.Popen(command, cwd=folder, stdout=output) as process:
        # Until a process is reaped, /proc tells its own CPU time from its children's.
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        wall = time.monotonic() - started
        fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    if process.returncode:
        sys.exit(f"retape exited with {process.returncode}:\n{(folder / 'output').read_text()}")
    user, system, children_user, children_system = (int(ticks) / os.sysconf("SC_CLK_TCK") for ticks in fields[11:15])
    return Timed(wall, user + system, children_user + children_system)


def without_retape(url: str, questions: list[str], jobs: int) -> float:
    """The wall time of the same agent on each question, straight against the staging server."""
    environ = os.environ | {"OPENAI_BASE_URL": url, "SHOP_BASE_URL": url}

    def ask(question: str) -> None:
        subprocess.run(AGENT, input=question.encode(), env=environ, stdout=subprocess.DEVNULL, check=True)

    started = time.monotonic()
    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(ask, questions))
    return time.monotonic() - started


def main(count: int, seeds: int, jobs: int) -> None:
    scenarios = [scenario(order) for order in range(1, count + 1)]
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "suite.jsonl").write_text("\n".join(map(json.dumps, scenarios)))
        with ThreadingHTTPServer(("127.0.0.1", 0), Staging) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            url = f"http://127.0.0.1:{server.server_port}"
            retape_test(folder, "--mode", "record", "-u", f"openai={url}", "-u", f"shop={url}", "-j", str(jobs))
            questions = [each["input"] for each in scenarios]
            before = without_retape(url, questions, jobs)
            timed = retape_test(folder, "--seeds", str(seeds), "-j", str(jobs), "--json", "results.json")
            bare = (before + without_retape(url, questions, jobs)) / 2 * seeds
            server.shutdown()
        results = json.loads((folder / "results.json").read_text())["results"]
    runs, agents = len(results), sum(result["seconds"] for result in results)
    print(f"{runs} runs passed in {timed.wall:.1f} s, {jobs} at a time")
    for title, base, added in (
        ("wall time x jobs, over the agents' own", agents, timed.wall * jobs - agents),
        ("retape's CPU time, over the agents' CPU time", timed.children_cpu, timed.own_cpu),
        ("wall time x jobs, over that without retape", bare * jobs, (timed.wall - bare) * jobs),
    ):
        print(f"{title}: {added / base:+.1%} ({added / runs * 1000:+.1f} ms on {base / runs * 1000:.1f} ms a run)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenarios", type=int, default=200)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--jobs", type=int, default=2)
    given = parser.parse_args()
    main(given.scenarios, given.seeds, given.jobs)
