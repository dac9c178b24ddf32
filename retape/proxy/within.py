"""Which connections belong to a function whose call is being recorded. What they carry is part of that call."""

import asyncio
from contextlib import suppress

from retape.inside import IN_PROCESS, WITHIN_A_TOOL


class Within:
    def __init__(self) -> None:
        self.ports: set[int] = set()  # the agent's ends, as it has reported them
        self.running = 0
        self.has_children = False  # such a function has started a process, which cannot report

    async def has(self, port: int) -> bool:
        if port in self.ports:
            return True
        return self.running > 0 and self.has_children and await asyncio.to_thread(_is_of_a_child, port)


def _is_of_a_child(port: int) -> bool:
    import psutil

    with suppress(psutil.Error, OSError):
        for each in psutil.net_connections("tcp"):
            if each.laddr and each.laddr.port == port and each.pid:
                return psutil.Process(each.pid).environ().get(IN_PROCESS) == WITHIN_A_TOOL
    return False
