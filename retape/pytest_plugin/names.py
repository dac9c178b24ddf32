"""Where a test's cassette is."""

import re
from hashlib import sha256
from pathlib import Path

_LONGEST = 100


def cassette_of(module: Path, classes: list[str], test: str) -> Path:
    """`cassettes/<module>/<test>.yaml` beside the module.

    A name that had to be changed, or that only case might tell from another, ends in a hash of itself.
    """
    name = ".".join([*classes, test])
    safe = re.sub(r"[^A-Za-z0-9_.,=+\[\]-]+", "_", name)[:_LONGEST]
    if safe != name or test != test.lower():
        safe += "-" + sha256(name.encode(errors="backslashreplace")).hexdigest()[:8]
    return module.parent / "cassettes" / module.stem / f"{safe}.yaml"
