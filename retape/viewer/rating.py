"""The route by which a served suite report reads and saves people's ratings."""

import asyncio
import getpass
import re
import subprocess
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import msgspec
from aiohttp import web

from retape.base.documents import Strict
from retape.compare import sources
from retape.errors import RetapeError
from retape.suites.judging import ratings
from retape.suites.results import Report
from retape.viewer.model import suite


class _Given(Strict, frozen=True):
    """It names the answer and not the run's position, which an older page may count differently."""

    scenario: str
    answer_id: str
    rating: ratings.Verdict
    note: str = ""


def _usual_name() -> str:
    """The name under which this person would commit the ratings."""
    with suppress(OSError):
        asked = subprocess.run(["git", "config", "user.name"], capture_output=True, check=False)
        if name := asked.stdout.decode(errors="replace").strip():
            return name
    with suppress(OSError, KeyError):
        return getpass.getuser()
    return ""


def _is_from_own_page(request: web.BaseRequest) -> bool:
    """No page can choose its Origin. A browser also asks before it sends JSON for another site, and is refused."""
    return request.headers.get("Origin") == f"http://{request.host}" and request.content_type == "application/json"


class Rater:
    def __init__(self, front: str | None, file: Path | None, by: str | None, scrub: Callable[[str], str]) -> None:
        """`front` is the file or id that the viewer shows first."""
        self._file, self._by = file or ratings.DEFAULT_FILE, _usual_name() if by is None else by
        self._front, self._scrub, self._read = front, scrub, lru_cache(maxsize=4)(sources.read)

    async def handle(self, request: web.BaseRequest, page: str) -> web.Response:
        """GET and POST both answer with the ratings as they now are. The caller has checked the host and the secret."""
        if request.method != "GET" and not (request.method == "POST" and _is_from_own_page(request)):
            return web.Response(status=403, text="Only the viewer's own page may save a rating.")
        try:
            given = msgspec.json.decode(await request.read(), type=_Given) if request.method == "POST" else None
            state = await asyncio.to_thread(lambda: self._state(self._report(page), given))
        except (RetapeError, msgspec.DecodeError, UnicodeDecodeError) as error:
            return web.Response(status=400, text=str(error))
        return web.Response(body=state, content_type="application/json", headers={"Cache-Control": "no-store"})

    def _report(self, page: str) -> Report:
        name = page if re.fullmatch(r"[0-9a-f]{24}", page) else None if page else self._front
        if not (name and isinstance(found := self._read(name), Report)):
            raise RetapeError("only the runs of a suite can be rated")
        return found

    def _state(self, report: Report, given: _Given | None) -> bytes:
        rated = self._save(report, given) if given else ratings.read(self._file) if self._file.exists() else None
        return msgspec.json.encode(suite.judging(report, rated) | {"by": self._by, "file": str(self._file)})

    def _save(self, report: Report, given: _Given) -> ratings.Ratings:
        for result in report.results:
            if (result.id, result.answer_id) == (given.scenario, given.answer_id):
                return ratings.save(self._file, result, given.rating, note=given.note, by=self._by, scrub=self._scrub)
        raise RetapeError("these results no longer have that answer. Reload the page.")
