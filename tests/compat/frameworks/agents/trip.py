"""The tools that every Python agent has, and the loop that keeps it warm: frameworks take seconds to import.

Each line in is a task: `url` (retape's), `instructions`, `question`, and `first`, the tool that is to finish first.
Each line out reports on it: `answer` or `error`, the `reservation` that it made up, and the order of `finished` tools.
"""

import asyncio
import json
import sys
from uuid import uuid4

import aiohttp


class Trip:
    def __init__(self, url, instructions, question, first):
        self.model_url, self.instructions, self.question = f"{url}/openai", instructions, question
        self.report = {"finished": [], "reservation": None}
        self._api_url, self._first = f"{url}/travel", first
        self._second_started, self._first_finished = asyncio.Event(), asyncio.Event()

    async def forecast(self, day: str):
        """The weather on a day."""
        return json.dumps(await self._call_api("forecast", "GET", f"/forecast?day={day}"))

    async def reserve(self, city: str):
        """Reserve a room."""
        self.report["reservation"] = str(uuid4())
        room = await self._call_api("reserve", "POST", f"/rooms/{city}")
        return json.dumps({**room, "reservation": self.report["reservation"]})

    async def _call_api(self, tool, method, path):
        # Each tool waits for the other, which fixes their order without a clock and only works if they run in parallel.
        if tool == self._first:
            await self._second_started.wait()
        else:
            self._second_started.set()
            await self._first_finished.wait()
        try:
            async with aiohttp.request(method, self._api_url + path) as response:
                return await response.json()
        finally:
            self.report["finished"].append(tool)
            self._first_finished.set()


def serve(plan):
    with asyncio.Runner() as runner:
        for line in sys.stdin:
            trip = Trip(**json.loads(line))
            try:
                trip.report["answer"] = runner.run(plan(trip))
            except Exception as error:
                trip.report["error"] = str(error)
            print(json.dumps(trip.report), flush=True)
