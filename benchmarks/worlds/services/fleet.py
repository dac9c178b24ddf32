"""A fleet of vehicles in the style of JSON:API: attributes, relationships, `include`, and links to other pages."""

from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlencode

from benchmarks.worlds.services.imitation import Imitation, Outcome, RefusedError
from benchmarks.worlds.services.service import Json
from tests.support.side_by_side.episodes import Agent, Client
from tests.support.side_by_side.renaming import TIME, Generated

MODELS, FUELS = ["Transit", "Sprinter", "Kangoo", "Ducato", "Vivaro"], ["diesel", "electric", "petrol"]
STATUSES, CITIES = ["available", "rented", "repair"], ["Lyon", "Osaka", "Porto", "Lagos"]
DEFAULTS = {"fuel": "diesel", "status": "available", "mileage": 0}


def kind(record: Json, key: str) -> str | None:
    return record.get("type") if key == "id" else TIME if key.endswith("-at") else None


class Dispatcher(Agent):
    moves = {"browse": 28, "read": 16, "look_at_depots": 10, "create": 11, "update": 16, "delete": 6}

    def __init__(self, api: Client, seed: str) -> None:
        super().__init__(api, seed)
        self.vehicles: list[str] = []

    def depot(self) -> str:
        return str(self.dice.randint(1, len(CITIES)) if self.chance(0.94) else self.dice.randint(200, 999))

    def vehicle(self) -> str:
        if not self.vehicles:
            self.browse()
        return self.pick(self.vehicles) if self.vehicles and self.chance(0.93) else str(self.dice.randint(200, 999))

    def browse(self) -> None:
        filters = {"status": self.pick(STATUSES), "fuel": self.pick([*FUELS, "diesel,petrol"]), "depot": self.depot()}
        query: Json = {f"filter[{name}]": value for name, value in self.some(filters).items()}
        query |= {"sort": self.pick(["", "-"]) + self.pick(["mileage", "plate"])} if self.chance(0.35) else {}
        query |= {"page[size]": self.pick([3, 5, 20])} if self.chance(0.4) else {}
        answer = self.api("GET /api/vehicles", query=query | ({"include": "depot"} if self.chance(0.1) else {}))
        for left in (2, 1, 0):
            self.vehicles += [each["id"] for each in answer.body["data"]]
            if not (left and answer.body["links"]["next"] and self.chance(0.5)):
                return
            answer = self.api.follow(answer.body["links"]["next"])

    def read(self) -> None:
        self.api("GET /api/vehicles/{}", self.vehicle(), query={"include": "depot"} if self.chance(0.2) else {})

    def look_at_depots(self) -> None:
        if route := self.pick(["", "/{}", "/{}/vehicles"]):
            self.api(f"GET /api/depots{route}", self.depot())
        else:
            self.api("GET /api/depots")

    def attributes(self) -> Json:
        return {"model": self.pick(MODELS), "fuel": self.pick(FUELS), "mileage": self.dice.randint(1, 900) * 100}

    def write(self, route: str, id: str, attributes: Json, *, placed: bool) -> None:
        mistake = self.pick([{"mileage": -1}, {"fuel": "coal"}, {"model": ""}]) if self.chance(0.1) else {}
        data = {"type": "vehicles", **({"id": id} if id else {}), "attributes": attributes | mistake}
        data |= {"relationships": {"depot": {"data": {"type": "depots", "id": self.depot()}}}} if placed else {}
        answer = self.api(route, *filter(None, [id]), body={"data": data})
        if answer.ok:
            self.vehicles.append(answer.body["data"]["id"])
            self.look_again(answer.body["data"]["id"])

    def look_again(self, id: str) -> None:
        if self.chance(0.35):
            self.api("GET /api/vehicles/{}", id)
        elif self.chance(0.5):
            self.pick([self.browse, self.look_at_depots])()

    def create(self) -> None:
        needed = {"plate": f"ZX-{self.dice.randint(1000, 9999)}", "model": self.pick(MODELS)}
        self.write("POST /api/vehicles", "", needed | self.some(self.attributes(), 0, 3), placed=True)

    def update(self) -> None:
        attributes = self.some(self.attributes() | {"status": self.pick(STATUSES)}, 1)
        self.write("PATCH /api/vehicles/{}", self.vehicle(), attributes, placed=self.chance(0.2))

    def delete(self) -> None:
        if self.api("DELETE /api/vehicles/{}", id := self.vehicle()).ok:
            self.look_again(id)


def refused(status: int, title: str, detail: str, pointer: str = "") -> RefusedError:
    error = {"status": str(status), "title": title, "detail": detail}
    return RefusedError(status, {"errors": [error | ({"source": {"pointer": f"/data/{pointer}"}} if pointer else {})]})


def depot_of(vehicle: Json) -> str:
    return vehicle.get("relationships", {}).get("depot", {}).get("data", {}).get("id", "")


class Fleet(Imitation):
    name, agent, media_type = "fleet", Dispatcher, "application/vnd.api+json"
    generated = Generated(kind, ((r"\b(?P<name>vehicles|depots)[/ ](?P<id>\d+)", "{name}"),))

    def filled(self) -> Json:
        self.data, pick = {"vehicles": {}, "depots": {}, "last": 0}, self.dice.choice
        for id, city in enumerate(CITIES, 1):
            attributes = {"city": city, "capacity": self.dice.randint(2, 6) * 10}
            self.data["depots"][str(id)] = {"type": "depots", "id": str(id), "attributes": attributes}
        for number, plate in enumerate(self.dice.sample(range(1000, 9999), 27)):
            attributes = {"plate": f"AB-{plate}", "model": pick(MODELS), "fuel": pick(FUELS), "status": pick(STATUSES)}
            attributes["mileage"] = self.dice.randint(1, 900) * 100
            depot = {"depot": {"data": {"id": pick(list(self.data["depots"]))}}}
            self._save(None, {"attributes": attributes, "relationships": depot}, 1.7e9 + number * 91234.567)
        return self.data

    def _find(self, name: str, id: str) -> Json:
        if id not in self.data[name]:
            raise refused(404, "Record not found", f"The record {name} {id} could not be found.")
        return self.data[name][id]

    def _shown(self, record: Json) -> Json:
        count = sum(depot_of(each) == record["id"] for each in self.data["vehicles"].values())
        meta = {"meta": {"vehicle-count": count}} if record["type"] == "depots" else {}
        return record | meta | {"links": {"self": f"/api/{record['type']}/{record['id']}"}}

    def _check(self, attributes: Json, old: Json | None) -> None:
        plates = [each["attributes"]["plate"] for each in self.data["vehicles"].values() if each is not old]
        for name, is_valid, detail in [
            ("plate", attributes.get("plate"), "can't be blank"),
            ("plate", attributes.get("plate") not in plates, "has already been taken"),
            ("model", attributes.get("model"), "can't be blank"),
            ("fuel", attributes["fuel"] in FUELS, "is not included in the list"),
            ("status", attributes["status"] in STATUSES, "is not included in the list"),
            ("mileage", type(attributes["mileage"]) is int and attributes["mileage"] >= 0, "must be 0 or more"),
        ]:
            if not is_valid:
                raise refused(422, "Invalid attribute", f"{name} {detail}", f"attributes/{name}")

    def _save(self, old: Json | None, data: Json, moment: float) -> Json:
        now = datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        attributes = (old["attributes"] if old else DEFAULTS | {"created-at": now}) | data.get("attributes", {})
        self._check(attributes, old)
        if not (depot := depot_of(data) or depot_of(old or {})):
            raise refused(422, "Invalid relationship", "depot must exist", "relationships/depot")
        relationships = {"depot": {"data": {"type": "depots", "id": self._find("depots", depot)["id"]}}}
        self.data["last"] += not old
        id = old["id"] if old else str(self.data["last"])
        fields = {"attributes": attributes | {"updated-at": now}, "relationships": relationships}
        self.data["vehicles"][id] = {"type": "vehicles", "id": id, **fields}
        return self.data["vehicles"][id]

    def _included(self, vehicles: list[Json], given: Json) -> Json:
        if given.get("include", "depot") != "depot":
            raise refused(400, "Invalid field", f"{given['include']} is not a valid relationship.")
        depots = [self._shown(self.data["depots"][id]) for id in dict.fromkeys(map(depot_of, vehicles))]
        return {"included": depots} if "include" in given else {}

    def _list(self, records: list[Json], path: list[str], given: Json) -> Json:
        def value(record: Json, name: str) -> Any:
            return depot_of(record) if name == "depot" else record["attributes"].get(name)

        for key in (key for key in given if key.startswith("filter[")):
            records = [each for each in records if value(each, key[7:-1]) in given[key].split(",")]
        if order := given.get("sort"):
            if (field := order.removeprefix("-")) not in ("mileage", "plate", "model"):
                raise refused(400, "Invalid sort criteria", f"{field} is not a valid sort criteria.")
            records = sorted(records, key=lambda each: value(each, field), reverse=field != order)
        asked = given.get("page[number]", "1"), given.get("page[size]", "10")
        if not all(each.isdigit() and int(each) for each in asked) or int(asked[1]) > 50:
            raise refused(400, "Invalid page value", "The page's number and size must be in range.")
        number, size = map(int, asked)
        shown, last = records[(number - 1) * size : number * size], max(1, -(-len(records) // size))
        pages = {"first": 1, "prev": number - 1, "next": (number + 1) * (number < last), "last": last}
        links = {
            name: f"/api/{'/'.join(path)}?{urlencode(given | {'page[number]': n, 'page[size]': size})}" if n else None
            for name, n in pages.items()
        }
        envelope = {"meta": {"record-count": len(records)}, "links": links}
        return {
            "data": list(map(self._shown, shown)),
            **self._included(shown * (path != ["depots"]), given),
            **envelope,
        }

    def handle(self, method: str, path: list[str], given: Json) -> Outcome:
        vehicles = self.data["vehicles"]
        match method, *path:
            case "GET", "vehicles" | "depots" as name:
                return 200, self._list(list(self.data[name].values()), path, given)
            case "GET", "depots", id:
                return 200, {"data": self._shown(self._find("depots", id))}
            case "GET", "depots", id, "vehicles":
                self._find("depots", id)
                return 200, self._list([each for each in vehicles.values() if depot_of(each) == id], path, given)
            case "GET", "vehicles", id:
                return 200, {"data": self._shown(found := self._find("vehicles", id)), **self._included([found], given)}
            case "POST", "vehicles":
                return 201, {"data": self._shown(self._save(None, given.get("data", {}), self.now()))}
            case "PATCH", "vehicles", id:
                old = self._find("vehicles", id)
                return 200, {"data": self._shown(self._save(old, given.get("data", {}), self.now()))}
            case "DELETE", "vehicles", id:
                if self._find("vehicles", id)["attributes"]["status"] == "rented":
                    raise refused(409, "Conflict", "A rented vehicle cannot be deleted.")
                del vehicles[id]
                return 204, None
        raise refused(404, "Not found", "There is no such route.")
