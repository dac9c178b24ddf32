"""What the benchmark needs of a real service."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tests.support.side_by_side.episodes import Agent, Client
from tests.support.side_by_side.renaming import Generated

SERVERS = Path(__file__).parents[1] / "servers"
Json = dict[str, Any]
Reset = Callable[[], None]


class Service:
    name: str
    generated: Generated
    script: tuple[str, ...]  # in servers/, with its arguments
    reads: tuple[str, ...] = ()  # for retape.yaml
    headers: dict[str, str] = {}  # the agent's credentials
    token = ""  # the same, as `retape world probe` takes them

    def __init__(self, folder: Path, port: int) -> None:
        self.folder, self.port, self.origin = folder, port, f"http://127.0.0.1:{port}"

    def agent(self, api: Client, seed: str) -> Agent:
        raise NotImplementedError

    def starting_data(self, api: Client) -> Any:
        """JSON that holds every id and time of the starting state."""
        raise NotImplementedError

    @contextmanager
    def running(self) -> Iterator[Reset]:
        """Start the service in its starting state, and give a function that brings that state back."""
        python, (script, *arguments) = os.environ.get("WORLDS_PYTHON", sys.executable), self.script
        command = [python, str(SERVERS / script), str(self.port), *arguments]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        with (
            (self.folder / "log").open("w") as log,
            subprocess.Popen(command, cwd=self.folder, stderr=log, **pipes) as server,
        ):

            def reset() -> None:
                server.stdin.write(b"\n")
                if server.stdout.readline() != b"ready\n":
                    sys.exit(f"{self.name} stopped; see {log.name}. WORLDS_PYTHON must name a Python that has it.")

            reset()
            yield reset
