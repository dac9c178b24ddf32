"""A small service that is written here in the style of a well-known API, and served from this process."""

import json
import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from benchmarks.worlds.services.service import Json, Reset, Service
from tests.support.servers import Handler, Upstream
from tests.support.side_by_side.episodes import Client

Outcome = tuple[int, Json | None]


class RefusedError(Exception):
    """With the status and the body of the answer."""


class _OnPort(Upstream):
    def __init__(self, service: "Imitation") -> None:
        self._port = service.port
        super().__init__(service.serve)

    def server_bind(self) -> None:
        self.server_address = ("127.0.0.1", self._port)
        super().server_bind()


class Imitation(Service):
    media_type = "application/json"

    def __init__(self, folder: Path, port: int, seed: int = 0, clock: Callable[[], float] = time.time) -> None:
        super().__init__(folder, port)
        self.dice, self._clock, self._now = random.Random(f"{self.name} {seed}"), clock, 0.0
        self._start = self.filled()
        self.reset()

    def filled(self) -> Json:
        """The starting data."""
        raise NotImplementedError

    def handle(self, method: str, path: list[str], given: Json) -> Outcome:
        """`given` has both the query and the body."""
        raise NotImplementedError

    def reset(self) -> None:
        self.data = deepcopy(self._start)

    def now(self) -> float:
        self._now = max(self._clock(), self._now + 0.001)
        return self._now

    def code(self, letters: str, length: int) -> str:
        return "".join(self.dice.choices(letters, k=length))

    def serve(self, handler: Handler) -> None:
        got, target = handler.got, urlsplit(handler.got.target)
        is_form = "form" in got.headers.get("content-type", "")
        body = dict(parse_qsl(got.body.decode(), True)) if is_form else json.loads(got.body or "{}")
        try:
            status, answer = self.handle(got.method, target.path.split("/")[2:], dict(parse_qsl(target.query)) | body)
        except RefusedError as refusal:
            status, answer = refusal.args
        if answer is None:
            handler.reply(b"", status)
        else:
            handler.reply(json.dumps(answer), status, {"Content-Type": self.media_type})

    def starting_data(self, api: Client) -> Any:
        return self._start

    @contextmanager
    def running(self) -> Iterator[Reset]:
        server = _OnPort(self)
        try:
            yield self.reset
        finally:
            server.stop()
