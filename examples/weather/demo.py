"""`make demo`: record the agent, replay it with staging stopped and under faults, then explore another agent."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
CASSETTE = ".retape/demo/weather.yaml"
AGENT = ["--", "python", os.path.relpath(HERE / "agent.py")]
ENVIRON = os.environ | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "OPENAI_API_KEY": "staging-needs-no-key",
    "no_proxy": "127.0.0.1",
}


def retape(heading: str, command: str, *arguments: str) -> str:
    return show(heading, ["retape", command, "-c", CASSETTE, *arguments])


def show(heading: str, line: list[str], folder: Path | None = None, status: int = 0) -> str:
    """Show a command and run it. Return what it printed on stdout."""
    print(f"\n# {heading}\n$ {shlex.join(line)}", flush=True)
    output = ""
    with subprocess.Popen(line, cwd=folder, env=ENVIRON, stdout=subprocess.PIPE, text=True) as process:
        while process.stdout and (character := process.stdout.read(1)):
            print(character, end="", flush=True)
            output += character
    if process.returncode != status:
        sys.exit(f"That ended with status {process.returncode}, not {status}.")
    return output


def main() -> None:
    print("Staging is a local server, and its model is scripted. No key and no network are used.")
    Path(CASSETTE).unlink(missing_ok=True)
    with subprocess.Popen([sys.executable, HERE / "staging.py"], stdout=subprocess.PIPE, text=True) as staging:
        try:
            url = staging.stdout.readline().strip() if staging.stdout else ""
            upstreams = ["-u", f"openai={url}/v1", "-u", f"weather={url}/weather"]
            recorded = retape("Record the agent against staging.", "record", *upstreams, *AGENT)
        finally:
            staging.terminate()
    retape("See what was recorded.", "show")
    replayed = retape("Staging is stopped. Replay.", "replay", *AGENT)
    faults = ["--faults", "flaky", "--seed", "12", "--trace", ".retape/demo/trace.json"]
    faulted = retape("Replay on a bad day. This seed always brings these faults.", "replay", *faults, *AGENT)
    if not recorded == replayed == faulted:
        sys.exit("The answers differ.")
    print(f"\nAll three answers are identical. The cassette is {CASSETTE}, with trace.json beside it.")

    explore = ["retape", "explore", "scenarios", "--id", "refund-then-receipt", "--faults", "lost-writes.yaml"]
    heading = "In examples/suite, lose the answer to each of a shop assistant's writes in turn."
    show(heading, [*explore, "--", "python", "naive.py"], HERE.parent / "suite", status=1)
    print("\nThat is a bug: naive.py retries a write with no idempotency key, so the customer is refunded twice.")


if __name__ == "__main__":
    main()
