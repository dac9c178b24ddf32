"""`make demo`: record the agent, replay it with staging stopped, then replay it under faults."""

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
    """Show a command and run it. Return what it printed on stdout."""
    line = ["retape", command, "-c", CASSETTE, *arguments]
    print(f"\n# {heading}\n$ {shlex.join(line)}", flush=True)
    output = ""
    with subprocess.Popen(line, env=ENVIRON, stdout=subprocess.PIPE, text=True) as process:
        while process.stdout and (character := process.stdout.read(1)):
            print(character, end="", flush=True)
            output += character
    if process.returncode:
        sys.exit(f"That failed, with status {process.returncode}.")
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


if __name__ == "__main__":
    main()
