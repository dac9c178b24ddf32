"""Kinto, and an agent that keeps a team's tasks and contacts."""

import base64
import uuid
from typing import Any

from benchmarks.worlds.services.service import Json, Service
from tests.support.side_by_side.episodes import Agent, Client
from tests.support.side_by_side.renaming import CURSOR, TIME, Generated

COLLECTIONS = "/v1/buckets/team/collections"
KINDS = {"id": "id", "_token": CURSOR, **dict.fromkeys(["last_modified", "schema", "etag", "_since"], TIME)}
PEOPLE = ["ada", "bruno", "chen", "dara", "emil"]
CITIES = ["Lyon", "Osaka", "Porto", "Lagos"]
STATUSES = ["todo", "doing", "done"]


class Assistant(Agent):
    moves = {"browse": 30, "read": 16, "look_around": 3, "create": 13, "update": 13, "replace": 4, "delete": 6}

    def __init__(self, api: Client, seed: str) -> None:
        super().__init__(api, seed)
        self.seen: dict[str, dict[str, Json]] = {"tasks": {}, "contacts": {}}

    def collection(self) -> str:
        return "tasks" if self.chance(0.7) else "contacts"

    def new_id(self) -> str:
        return str(uuid.UUID(int=self.dice.getrandbits(128), version=4))

    def target(self, name: str) -> str:
        if not self.seen[name]:
            self.browse(name)
        return self.pick(self.seen[name]) if self.seen[name] and self.chance(0.92) else self.new_id()

    def fields(self, name: str) -> Json:
        if name == "contacts":
            person = f"{self.pick(PEOPLE).title()} {self.pick(['Novak', 'Silva', 'Haddad'])}"
            return {
                "name": person,
                "city": self.pick(CITIES),
                "vip": self.chance(0.3),
                "orders": self.dice.randint(0, 9),
            }
        title = f"{self.pick(['Check', 'Send', 'Plan'])} {self.pick(['invoice', 'offsite', 'report', 'audit'])}"
        return {
            "title": title,
            "status": self.pick(STATUSES),
            "priority": self.dice.randint(1, 5),
            "owner": self.pick(PEOPLE),
        }

    def filters(self, name: str) -> Json:
        records, number = self.seen[name].values(), self.dice.randint
        if name == "contacts":
            word = self.search_word([each.get("name", "") for each in records], ["Silva", "Tanaka", "Novak"])
            return {"city": self.pick(CITIES), "vip": self.chance(0.7), "min_orders": number(1, 30), "like_name": word}
        word = self.search_word([each["title"] for each in records], ["invoice", "report", "budget", "audit"])
        return {
            "status": self.pick(STATUSES),
            "owner": self.pick(PEOPLE),
            "like_title": word,
            self.pick(["min_priority", "max_priority", "priority"]): number(1, 5),
            **self.pick([{"not_status": "done"}, {"in_status": "todo,doing"}, {}]),
        }

    def browse(self, name: str = "") -> None:
        name = name or self.collection()
        query = self.some(self.filters(name))
        if self.chance(0.4):
            fields = ["priority", "title", "last_modified"] if name == "tasks" else ["name", "orders"]
            query["_sort"] = self.pick(["", "-"]) + self.pick(fields)
        if self.chance(0.5):
            query["_limit"] = self.pick([3, 5, 10, 10, 50])
        answer = self.api(f"GET {COLLECTIONS}/{name}/records", query=query)
        for left in (2, 1, 0):
            self.seen[name] |= {record["id"]: record for record in answer.body["data"]}
            if not (left and "next-page" in answer.headers and self.chance(0.5)):
                return
            answer = self.api.follow(answer.headers["next-page"])

    def look_around(self) -> None:
        if self.chance(0.5):
            self.api(f"GET {COLLECTIONS}")
        else:
            self.api(f"GET {COLLECTIONS}/{{}}", self.collection())

    def read(self) -> None:
        name = self.collection()
        self.api(f"GET {COLLECTIONS}/{name}/records/{{}}", self.target(name))

    def write(self, method: str, name: str, id: str | None, data: Json | None) -> None:
        if data and name == "tasks" and self.chance(0.12):
            data |= self.pick([{"priority": "high"}, {"status": "blocked"}, {"priority": 9}, {"title": ""}])
        route = f"{method} {COLLECTIONS}/{name}/records" + ("/{}" if id else "")
        answer = self.api(route, *filter(None, [id]), body=data and {"data": data})
        if not answer.ok:
            return
        record = answer.body["data"]
        self.seen[name][record["id"]] = record
        if method == "DELETE":
            del self.seen[name][record["id"]]
        if self.chance(0.4):
            self.api(f"GET {COLLECTIONS}/{name}/records/{{}}", record["id"])
        elif self.chance(0.4):
            self.browse(name)

    def create(self) -> None:
        name = self.collection()
        self.write("POST", name, None, self.fields(name))

    def update(self) -> None:
        name = self.collection()
        self.write("PATCH", name, self.target(name), self.some(self.fields(name), 1))

    def replace(self) -> None:
        name = self.collection()
        self.write("PUT", name, self.target(name), self.fields(name))

    def delete(self) -> None:
        name = self.collection()
        self.write("DELETE", name, self.target(name), None)


class Kinto(Service):
    name, script, agent = "kinto", ("kinto_server.py",), Assistant
    token = "agent:benchmark-password"
    headers = {"Authorization": f"Basic {base64.b64encode(token.encode()).decode()}"}
    generated = Generated(
        lambda _, key: KINDS.get(key), ((r"(?P<id>[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})", "id"),)
    )

    def starting_data(self, api: Client) -> Any:
        for path in ("", "/tasks/records", "/contacts/records"):
            answer = api(f"GET {COLLECTIONS}{path}")
            while "next-page" in answer.headers:
                answer = api.follow(answer.headers["next-page"])
        return [[step.answer.body, {"etag": step.answer.headers["etag"].strip('"')}] for step in api.steps]
