"""`uuid4`. It is random while recording, and gives the recorded values again in replay."""

from __future__ import annotations

import os
import sys

from . import link, sites, within

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class _Os:
    """Stands in for `os` inside the module `uuid`. That also reaches code that imported `uuid4` by name."""

    def __getattr__(self, name: str) -> Any:
        return getattr(os, name)

    @staticmethod
    def urandom(size: int) -> bytes:
        fresh, inner, run = os.urandom(size), sys._getframe(1), link.current()
        if run is None or inner.f_code.co_name != "uuid4" or inner.f_back is None or within.recorded_tool():
            return fresh
        site, own = sites.of(inner.f_back)
        told = run.draw(f"{site} id", id=fresh.hex(), own=own) if site else {}
        return bytes.fromhex(told["id"]) if "id" in told else fresh


def patch_uuid(uuid: Any) -> None:
    uuid.os = _Os()
