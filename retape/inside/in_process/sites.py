"""The place in the code that reads the clock or draws an id. Each place has a sequence of its own."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType

_STANDARD = os.path.dirname(os.__file__)
_RETAPE = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__)))) + os.sep
_known: dict[tuple[CodeType, str], tuple[str, bool]] = {}


def of(frame: FrameType) -> tuple[str, bool]:
    """Its name, which no edit of other lines changes, and whether it is the agent's own code and not a library's.

    The name is empty for retape's own code, which always gets real values.
    """
    code = frame.f_code
    if (site := _known.get((code, code.co_filename))) is None:
        file = code.co_filename
        library = "-packages" + os.sep in file or file.startswith((_STANDARD, "<frozen"))
        name = "" if file.startswith(_RETAPE) else f"{frame.f_globals.get('__name__')}:{code.co_name}"
        site = _known[code, file] = name, not library
    return site
