"""A user's folder, in which a case prepares and runs its command."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
CASSETTE = "cassettes/default.yaml"
_recorded: dict[tuple[str, int, str], dict[str, str]] = {}


class Project:
    def __init__(self, folder: Path, size: int, staging: str) -> None:
        folder.mkdir(parents=True)
        self.folder, self.size, self.staging = folder, size, staging
        self.environ = {"PATH": os.environ["PATH"]}  # none of this machine's keys, proxies or base URLs
        self.configure()

    def configure(self, **settings: Any) -> None:
        upstreams = {name: {"url": self.staging} for name in ("shop", "openai")}
        self.write("retape.yaml", json.dumps({"upstreams": upstreams, **settings}))

    def write(self, name: str, text: str) -> str:
        (self.folder / name).write_text(text)
        return name

    def remove(self, name: str) -> None:
        (self.folder / name).unlink(missing_ok=True)

    def agent(self, job: str, count: int | None = None) -> tuple[str, ...]:
        return "--", sys.executable, "-S", str(HERE / "agent.py"), job, str(count or self.size)

    def record(self, job: str) -> None:
        """Give the project the job's cassette and `trace.json`. Cases that need the same recording share it."""
        key = job, self.size, (self.folder / "retape.yaml").read_text()
        if key not in _recorded:
            self.retape("record", "--trace", "trace.json", *self.agent(job))
            _recorded[key] = {name: (self.folder / name).read_text() for name in (CASSETTE, "trace.json")}
        (self.folder / CASSETTE).parent.mkdir(exist_ok=True)
        for name, text in _recorded[key].items():
            self.write(name, text)

    def command(self, *arguments: str) -> list[str]:
        return [sys.executable, str(HERE / "timed.py"), "seconds", *arguments]

    @property
    def seconds(self) -> float:
        """The CPU time of the last command."""
        return float((self.folder / "seconds").read_text())

    def retape(self, *arguments: str, status: int = 0, stdin: str = "") -> float:
        """Run a command, stop unless it ends with `status`, and return its CPU time."""
        command = self.command(*arguments)
        done = subprocess.run(command, cwd=self.folder, env=self.environ, input=stdin, capture_output=True, text=True)
        if done.returncode != status:
            said = (done.stdout + done.stderr)[-2000:]
            raise RuntimeError(f"retape {' '.join(arguments)} exited with {done.returncode}, not {status}:\n{said}")
        return self.seconds
