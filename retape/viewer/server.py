"""Serves the pages on loopback, under a secret path, so that no other page or user can read them."""

import asyncio
import hmac
import re
from collections.abc import Callable

from aiohttp import web

from retape.compare import comparison
from retape.config import Config
from retape.errors import RetapeError
from retape.viewer import pages
from retape.viewer.rating import Rater

_HEADERS = {"X-Frame-Options": "DENY", "Cross-Origin-Resource-Policy": "same-origin", "Cache-Control": "no-store"}


class Viewer:
    def __init__(self, front: Callable[[], bytes], config: Config, rater: Rater) -> None:
        self.path = ""  # it refuses everything until this is set
        self._front, self._config, self._rater = front, config, rater

    async def handle(self, request: web.BaseRequest) -> web.Response:
        local = re.fullmatch(r"(127\.0\.0\.1|localhost)(:\d+)?", request.host)
        if not (local and self.path) or not hmac.compare_digest(
            request.raw_path[: len(self.path)].encode(errors="replace"), self.path.encode()
        ):
            return web.Response(status=403, text="Open the address that `retape view` printed.")
        if request.query_string == "ratings":
            return await self._rater.handle(request, request.path[len(self.path) :])
        try:
            page = await asyncio.to_thread(self._page, request.path[len(self.path) :])
        except RetapeError as error:
            return web.Response(status=404, text=str(error))
        return web.Response(body=pages.as_served(page), content_type="text/html", headers=_HEADERS)

    def _page(self, name: str) -> bytes:
        if not name:
            return self._front()
        if name == "history":
            return pages.of_history()
        if not (ids := re.fullmatch(r"([0-9a-f]{24})(?:-([0-9a-f]{24}))?", name)):
            raise RetapeError("There is no such page.")
        return (
            pages.of_comparison(comparison.of((ids[1], ids[2]), self._config))
            if ids[2]
            else pages.of(name, served=True)
        )
