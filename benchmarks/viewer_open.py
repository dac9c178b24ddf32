"""How long the viewer takes to open a run of 1,000 steps, and a report of 1,000 runs. Needs Chromium on PATH."""

import json
import os
import shutil
import statistics
import tempfile
import time
import urllib.request
from pathlib import Path

import msgspec
from playwright.sync_api import sync_playwright

import retape
from retape.suites.results import FORMAT, Report, Result
from retape.traces.trace import Trace
from retape.viewer import pages


def traced(steps: int) -> dict[str, object]:
    """Conversations of up to 20 turns, each turn a model call and a tool call."""
    with retape.Run() as run:
        for turn in range(steps // 2):
            messages = [
                {"role": "user", "content": f"Turn {turn - back}. " + "Some words. " * 30}
                for back in range(turn % 20, -1, -1)
            ]
            for path, body in (("openai/chat/completions", {"messages": messages}), ("shop/orders", {"turn": turn})):
                urllib.request.urlopen(f"{run.url}/{path}", json.dumps(body).encode()).close()
    return run.trace


def main() -> None:
    Path("retape.yaml").write_text(f"mocks: [{{reply: {{text: {'An answer. ' * 30}}}}}]")
    Path("run.json").write_text(json.dumps(traced(1000)))
    short = msgspec.convert(traced(10), Trace)
    results = [
        Result(id=f"scenario-{n // 5}", seed=n % 5, faults="storm", clean=False, run=str(n)) for n in range(1000)
    ]
    report = Report(format=FORMAT, started="2026-01-01T00:00:00", results=results)
    makers = {
        "1,000-step run": (lambda: pages.of("run.json"), "#step-999"),
        "1,000-run report": (
            lambda: pages.of_suite(report, {result.run: short for result in results}),
            ".cell >> nth=999",
        ),
    }
    with sync_playwright() as playwright:
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=offline)
        for name, (make, last) in makers.items():
            started = time.perf_counter()
            size = Path("page.html").write_bytes(make())
            made, opened = time.perf_counter() - started, []
            for _ in range(5):
                page, started = browser.new_page(), time.perf_counter()
                page.goto(Path("page.html").absolute().as_uri())
                page.locator(last).wait_for()
                opened.append(time.perf_counter() - started)
                page.close()
            print(f"{name}: {size / 1e6:.1f} MB, made in {made:.2f} s, opens in {statistics.median(opened):.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
