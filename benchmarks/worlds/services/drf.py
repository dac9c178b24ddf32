"""Django REST framework, and an agent that runs a library."""

from typing import Any

from benchmarks.worlds.services.service import Json, Service
from tests.support.side_by_side.episodes import Agent, Client
from tests.support.side_by_side.renaming import CURSOR, TIME, Generated

KINDS = {"author": "authors", "book": "books", "created": TIME, "updated": TIME, "cursor": CURSOR}
GENRES = ["fiction", "history", "science", "poetry"]
COUNTRIES = ["FR", "JP", "NG", "SE"]
OPTIONAL = {"summary", "genre", "year", "country", "text"}


def kind(record: Json, key: str) -> str | None:
    if key == "id":
        return "books" if "isbn" in record else "reviews" if "rating" in record else "authors"
    return KINDS.get(key)


class Librarian(Agent):
    moves = {"browse": 26, "read": 14, "create": 14, "update": 11, "replace": 3, "lend": 9, "delete": 6}

    def __init__(self, api: Client, seed: str) -> None:
        super().__init__(api, seed)
        self.seen: dict[str, dict[int, Json]] = {"books": {}, "authors": {}, "reviews": {}}

    def collection(self) -> str:
        return self.pick(["books", "books", "books", "authors", "reviews"])

    def known(self, name: str) -> list[int]:
        records = [record for each in self.seen.values() for record in each.values()]
        return [*self.seen[name], *(record[name[:-1]] for record in records if name[:-1] in record)]

    def target(self, name: str) -> int:
        if not self.known(name):
            self.browse(name)
        return self.pick(self.known(name)) if self.known(name) and self.chance(0.92) else self.dice.randint(200, 999)

    def fields(self, name: str) -> Json:
        number = self.dice.randint
        if name == "authors":
            return {
                "name": f"{self.pick(['Ines', 'Jon', 'Kai'])} {self.pick(['Novak', 'Silva'])}",
                "country": self.pick(COUNTRIES),
            }
        if name == "reviews":
            return {
                "book": self.target("books"),
                "rating": number(1, 5),
                "text": self.pick(["Superb", "Not for me", "Fine"]),
            }
        return {
            "title": f"{self.pick(['Hidden', 'Winter', 'Paper'])} {self.pick(['River', 'Cities', 'Orchard'])}",
            "summary": self.pick(["A first novel", "About a voyage", "Collected essays"]),
            "isbn": f"979{number(0, 10**10 - 1):010}",
            "author": self.target("authors"),
            "genre": self.pick(GENRES),
            "price": self.pick([f"{number(5, 40)}.99", f"{number(5, 40)}.00", number(5, 40) + 0.5]),
            "year": number(1990, 2024),
        }

    def query(self, name: str) -> Json:
        number, records = self.dice.randint, self.seen[name].values()
        if name == "reviews":
            filters = {self.pick(["rating", "rating__gte"]): number(1, 5)}
            filters |= {"book": self.pick(self.known("books"))} if self.known("books") else {}
            return self.some(filters, 0, 1) | ({"ordering": "created"} if self.chance(0.2) else {})
        if name == "authors":
            word = self.search_word([each["name"] for each in records], ["Silva", "Tanaka", "Novak"])
            query, orders = self.some({"country": self.pick(COUNTRIES), "search": word}, 0, 1), ["name"]
            paging = {"limit": self.pick([3, 5, 20]), **({"offset": self.pick([5, 10])} if self.chance(0.25) else {})}
        else:
            filters = {
                "genre": self.pick(GENRES),
                "status": self.pick(["available", "lent"]),
                "search": self.search_word(
                    [each["title"] for each in records], ["river", "winter", "machine", "dragon"]
                ),
                self.pick(["price__gte", "price__lte"]): self.pick([10, 15, 20, 30]),
                self.pick(["year__gte", "year__lte"]): self.pick([1980, 1990, 2000, 2015]),
            }
            filters |= {"author": self.pick(self.known("authors"))} if self.known("authors") else {}
            query, orders = self.some(filters), ["title", "price", "year", "created"]
            paging = self.pick([{"page_size": self.pick([5, 20, 50])}] * 3 + [{"page": number(1, 3)}])
        if self.chance(0.4):
            query["ordering"] = self.pick(["", "-"]) + self.pick(orders)
        return query | (paging if self.chance(0.4) else {})

    def browse(self, name: str = "") -> None:
        name = name or self.collection()
        answer = self.api(f"GET /api/{name}/", query=self.query(name))
        for left in (2, 1, 0):
            self.seen[name] |= {record["id"]: record for record in answer.body.get("results", [])}
            if not (left and answer.body.get("next") and self.chance(0.5)):
                return
            answer = self.api.follow(answer.body["next"])

    def read(self) -> None:
        name = self.collection()
        self.api(f"GET /api/{name}/{{}}/", self.target(name))

    def spoil(self, name: str, body: Json) -> Json:
        if not self.chance(0.14):
            return body
        mistakes = {
            "authors": [{"name": ""}, {"country": "France"}],
            "reviews": [{"rating": 10}, {"rating": "good"}],
            "books": [{"genre": "thriller"}, {"price": "-1"}, {"price": "cheap"}, {"title": ""}],
        }[name]
        if name == "books" and self.seen[name]:
            mistakes.append({"isbn": self.pick(self.seen[name].values())["isbn"]})
        return body | self.pick(mistakes) if self.chance(0.7) else dict(list(body.items())[1:])

    def write(self, route: str, name: str, id: int | None = None, body: Json | None = None) -> None:
        answer = self.api(route, *filter(None, [id]), body=body and self.spoil(name, body))
        if not answer.ok:
            return
        if answer.body:
            self.seen[name][id := answer.body["id"]] = answer.body
        else:
            self.seen[name].pop(id, None)
        if self.chance(0.4):
            self.api(f"GET /api/{name}/{{}}/", id)
        elif self.chance(0.4):
            self.browse(name if self.chance(0.7) else "")

    def create(self) -> None:
        name = self.pick(["books", "books", "reviews", "reviews", "authors"])
        body = {key: value for key, value in self.fields(name).items() if key not in OPTIONAL or self.chance(0.6)}
        self.write(f"POST /api/{name}/", name, body=body)

    def update(self) -> None:
        name = self.collection()
        self.write(f"PATCH /api/{name}/{{}}/", name, self.target(name), self.some(self.fields(name), 1))

    def replace(self) -> None:
        self.write("PUT /api/books/{}/", "books", self.target("books"), self.fields("books"))

    def lend(self) -> None:
        self.write("POST /api/books/{}/lend/", "books", self.target("books"))

    def delete(self) -> None:
        name = self.pick(["books", "reviews"])
        self.write(f"DELETE /api/{name}/{{}}/", name, self.target(name))


class Drf(Service):
    name, script, agent = "drf", ("drf_server.py",), Librarian
    generated = Generated(
        kind, ((r"/api/(?P<name>books|authors|reviews)/(?P<id>\d+)/", "{name}"), (r"Book (?P<id>\d+) is", "books"))
    )

    def starting_data(self, api: Client) -> Any:
        for name in ("books", "authors", "reviews"):
            answer = api(f"GET /api/{name}/")
            while answer.body["next"]:
                answer = api.follow(answer.body["next"])
        return [step.answer.body for step in api.steps]
