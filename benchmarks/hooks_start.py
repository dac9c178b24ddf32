"""What the hooks in retape/inside add to an agent's start: CPU time without them and with them, in turns."""

import os
import sys
from statistics import median

from retape import Run

STARTS = 60
HOOKS = ("PYTHONPATH", "NODE_OPTIONS", "RETAPE_SOCKETS")
AGENTS = {
    "Python, importing nothing": [sys.executable, "-c", "pass"],
    "Python, importing ssl and subprocess": [sys.executable, "-c", "import ssl, subprocess"],
    "Node, loading nothing": ["node", "-e", "0"],
    "Node, loading https and child_process": ["node", "-e", "require('https'); require('child_process')"],
}


def milliseconds(command: list[str], environ: dict[str, str]) -> float:
    _, status, used = os.wait4(os.posix_spawnp(command[0], command, environ), 0)
    if status:
        sys.exit(f"{command} failed")
    return (used.ru_utime + used.ru_stime) * 1000


def main() -> None:
    with Run(mode="live") as run:
        hooked = {"PATH": os.environ["PATH"]} | run.env
        plain = {name: value for name, value in hooked.items() if name not in HOOKS}
        for name, command in AGENTS.items():
            pairs = [(milliseconds(command, plain), milliseconds(command, hooked)) for _ in range(STARTS)]
            print(f"| {name} | {median(a for a, _ in pairs):.0f} ms | {median(b - a for a, b in pairs):+.1f} ms |")


if __name__ == "__main__":
    main()
