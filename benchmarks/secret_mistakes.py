"""How often scrubbing misses a secret, and how often it replaces what is none.

    python -m benchmarks.secret_mistakes [CORPUS]

CORPUS is a folder of vcrpy cassettes and HAR files whose bodies hold no secret.
"""

import json
import random
import sys
from contextlib import suppress
from pathlib import Path

from retape.cassettes.scrubbing.scrubber import Scrubber
from retape.config import Config
from retape.protocols.exchange import Response
from tests.support import corpus
from tests.support.secret_samples import HARMLESS, planted

SEEDS = 20


def scrubbed(body: bytes) -> bytes:
    return Scrubber(Config(), {}).scrub(Response(status=200, body=body)).body


def forms(text: str) -> list[bytes]:
    """As a tool returns it, inside JSON, and inside JSON in JSON."""
    once = json.dumps({"content": text})
    return [text.encode(), once.encode(), json.dumps({"output": once}).encode()]


def leaks(body: bytes, secrets: list[str]) -> bool:
    clean = scrubbed(body)
    return any(secret.encode() in clean for secret in secrets)


def report(what: str, wrong: list[bytes], total: int) -> None:
    print(f"{what}: {len(wrong)} of {total} ({len(wrong) / max(1, total):.1%})")
    for body in wrong[:10]:
        print(f"    {body[:110]!r}")


def bodies(folder: Path) -> list[bytes]:
    corpus.FOLDER, found = folder, []
    for name in corpus.names():
        for each in corpus.read(name):
            found += [each.sent, each.body if each.parsed is None else json.dumps(each.parsed).encode()]
    return [body for body in found if body]


def main() -> None:
    cases = [(body, each.secrets) for seed in range(SEEDS) for each in planted(seed) for body in forms(each.text)]
    report("samples, secrets missed", [body for body, secrets in cases if leaks(body, secrets)], len(cases))
    harmless = [body for text in HARMLESS for body in forms(text)]
    report("samples, harmless texts changed", [body for body in harmless if scrubbed(body) != body], len(harmless))
    code = [forms(file.read_text())[1] for file in sorted(Path(random.__file__).parent.glob("*.py"))]
    report("standard library, modules changed", [body for body in code if scrubbed(body) != body], len(code))
    if len(sys.argv) < 2:
        return
    if not (real := bodies(Path(sys.argv[1]))):
        sys.exit(f"{sys.argv[1]} has no recordings in vcr/ or har/")
    report("corpus, bodies changed", [body for body in real if scrubbed(body) != body], len(real))
    objects = []
    for body in real:
        with suppress(ValueError):
            objects += [value] if isinstance(value := json.loads(body), dict) else []
    dice = random.Random(0)
    amid = [(json.dumps({"planted": text, **dice.choice(objects)}).encode(), secrets) for text, secrets in planted()]
    report("corpus, planted secrets missed", [body for body, secrets in amid if leaks(body, secrets)], len(amid))


if __name__ == "__main__":
    main()
