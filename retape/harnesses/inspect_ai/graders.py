"""Inspect's model graders fence the submission with a random code, so their prompts would never replay.

In a sample with a run, the code is a hash of what is graded. A submission cannot hold its own hash by chance.
"""

import secrets
from functools import cache
from hashlib import shake_128
from importlib import import_module
from types import SimpleNamespace

from inspect_ai.solver._task_state import sample_state

from retape.harnesses.inspect_ai import samples


@cache
def patch() -> None:
    vars(import_module("inspect_ai.scorer._model"))["secrets"] = SimpleNamespace(**vars(secrets) | {"token_hex": _code})


def _code(size: int) -> str:
    if samples.current.get() is None or (state := sample_state()) is None:
        return secrets.token_hex(size)
    graded = [state.output.completion, *(message.text for message in state.messages)]
    return shake_128(ascii(graded).encode()).hexdigest(size)
