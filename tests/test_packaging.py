"""The installed product, not the source tree."""

import subprocess
import sys
import zipfile
from email import message_from_bytes
from pathlib import Path

from tests.support.cli import python

ROOT = Path(__file__).parent.parent


def test_the_wheel_is_complete_and_needs_no_provider_sdk(retape, upstream, tmp_path_factory):
    built = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", built], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(built.glob("*.whl"))) as wheel:
        wheel.extractall(built)
    metadata = message_from_bytes(next(built.glob("*.dist-info/METADATA")).read_bytes())
    required = " ".join(metadata.get_all("Requires-Dist"))
    assert not [sdk for sdk in ("openai", "anthropic", "genai", "boto", "ollama") if sdk in required]
    assert (built / "retape" / "py.typed").exists()

    retape.env["PYTHONPATH"] = str(built)
    agent = python("import retape; print(retape.__file__, get(env['API_BASE_URL']))")
    recorded = retape.ok("record", "-u", f"api={upstream().url}", *agent).stdout
    assert recorded.startswith(str(built))
    assert retape.ok("replay", *agent).stdout == recorded
    assert retape.run("serve", "--port", "0", "--faults", "flakey").stderr.endswith("Did you mean `flaky`?\n")
