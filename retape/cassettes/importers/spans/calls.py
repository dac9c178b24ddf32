"""A call of a tool, as far as a trace shows it."""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from retape.cassettes.importers.spans.otlp import Span

CONTROL_FLOW = "it is a framework's own control flow, which still runs in replay"
_CONTROL_FLOW = re.compile(
    r"(transfer|handoff)[ _](back_)?to[ _].*|handoff|final_(result.*|answer)|exit_loop|set_model_response"
)


class _Null(str):
    """`None` as a result. Python's own `None` means that no result was captured."""


NULL = _Null("null")


class Failure(NamedTuple):
    message: str
    kind: str = ""  # the exception's class, with its module unless it is built in


@dataclass(eq=False)
class Call:
    span: Span  # the tool's own, or that of the model that shows it
    name: str
    start: int  # nanoseconds since 1970
    end: int = 0
    id: str = ""
    arguments: Any = None  # None if they were not captured. So too for the result.
    result: Any = None
    failure: Failure | None = None
    has_effects: bool = False  # it also gave its framework something that the model never sees
    left_out: str = ""  # why the call is none that replay would ask for


def is_control_flow(name: str) -> bool:
    return bool(_CONTROL_FLOW.fullmatch(name))
