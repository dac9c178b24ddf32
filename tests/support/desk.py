"""A help desk to learn a world from, and a few runs against it."""

import re
from copy import deepcopy
from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.support.cli import send

TITLES = ["Printer jam", "VPN down", "New laptop", "Printer toner", "Password reset", "Slow VPN", "Desk lamp"]
TICKETS = {
    n: {"id": n, "title": title, "status": "closed" if n % 3 == 0 else "open"} for n, title in enumerate(TITLES, 1)
}
KEY = "sk-live-" + "a1B2c3D4" * 4


class Desk:
    """An upstream's `answer`."""

    def __init__(self):
        self.reset()

    def reset(self):
        self.tickets = deepcopy(TICKETS)

    def __call__(self, handler):
        got, url = handler.got, urlsplit(handler.got.target)
        if url.path == "/tickets":
            if got.method == "GET":
                return self._list(handler, dict(parse_qsl(url.query)))
            id = max(*self.tickets, len(TICKETS)) + 1
            self.tickets[id] = {"id": id, "title": got.json["title"], "status": "open"}
            return handler.reply(self.tickets[id], 201, {"Location": f"/tickets/{id}"})
        id, action = re.fullmatch(r"/tickets/(\d+)(/close)?", url.path).groups()
        if not (ticket := self.tickets.get(int(id))):
            return handler.reply({"error": f"no ticket {id}"}, 404)
        if action and ticket["status"] == "closed":
            return handler.reply({"error": "already closed"}, 409)
        if got.method == "DELETE":
            del self.tickets[int(id)]
            return handler.reply(status=204)
        ticket |= {"status": "closed"} if action else got.json if got.method == "PATCH" else {}
        return handler.reply(ticket)

    def _list(self, handler, query):
        found = [each for each in self.tickets.values() if query.get("status") in (None, each["status"])]
        page = int(query.get("page", 1))
        following = f"http://{handler.got.headers['host']}/tickets?{urlencode(query | {'page': page + 1})}"
        headers = {"Link": f'<{following}>; rel="next"'} if page * 3 < len(found) else {}
        handler.reply({"items": found[page * 3 - 3 : page * 3], "total": len(found)}, headers=headers)


RUNS = [
    ["GET /tickets", "GET /tickets?page=2", "GET /tickets?page=3", "GET /tickets/99", "GET /tickets/2"],
    ["GET /tickets?status=open", "GET /tickets?status=open&page=2", "GET /tickets?status=closed", "GET /tickets/55"],
    ["POST /tickets Mouse", "GET /tickets/8", "POST /tickets Second screen", "GET /tickets?page=3"],
    ["POST /tickets/1/close", "GET /tickets/1", "POST /tickets/3/close", "POST /tickets/1/close"],
    ["POST /tickets/4/close", "POST /tickets/2/close", "GET /tickets?status=closed", "POST /tickets/6/close"],
    ["PATCH /tickets/5 Locked out", "GET /tickets/5", "PATCH /tickets/3 Old laptop", "GET /tickets"],
    ["DELETE /tickets/2", "GET /tickets/2", "DELETE /tickets/6", "GET /tickets", "GET /tickets?page=2"],
]


def ask(base, call, **headers):
    """`call` is a method, a target and perhaps a title."""
    method, target, *title = call.split(" ", 2)
    return send(base + target, method, json={"title": title[0]} if title else None, headers=headers)


def record(retape, service, runs, folder):
    """One cassette for each run, each from the desk's starting state."""
    with retape.serve("-u", f"desk={service.url}") as server:
        for number, calls in enumerate(runs):
            service.answer.reset()
            run = server.open(cassette=f"{folder}/{number}.yaml", mode="record")
            for call in calls:
                ask(run["url"] + "/desk", call, Authorization=f"Bearer {KEY}")
            server.close(run)
    service.answer.reset()
