"""Styles of API that the desk does not have. Each is learned, and then asked what no recording asks."""

import json
import re
import time
from copy import deepcopy
from secrets import token_hex
from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.support.cli import send

MISS = "a miss"


class Service:
    """A subclass has `start`, and `handle`, which gives a status and a body."""

    def reset(self):
        self.data = deepcopy(self.start)

    def __call__(self, handler):
        got, url = handler.got, urlsplit(handler.got.target)
        is_form = "form" in got.headers.get("content-type", "")
        body = dict(parse_qsl(got.body.decode(), True)) if is_form else json.loads(got.body or "{}")
        status, answer = self.handle(got.method, url.path.split("/")[1:], dict(parse_qsl(url.query)), body)
        handler.reply(answer, status)


def ask(base, call):
    method, target, body = (*call.split(), None) if isinstance(call, str) else (*call[0].split(), call[1])
    if target.startswith("/v1/") and body is not None:
        form = {"Content-Type": "application/x-www-form-urlencoded"}
        return send(base + target, method, body=urlencode(body).encode(), headers=form)
    return send(base + target, method, json=body)


def compare(retape, upstream, service, recorded, new):
    """In the `new` runs, each call gets what the service gives, but one that follows MISS must miss."""
    live = upstream(service).url
    with retape.serve("-u", f"api={live}") as server:
        for number, calls in enumerate(recorded):
            service.reset()
            run = server.open(cassette=f"recorded/{number}.yaml", mode="record")
            for call in calls:
                ask(run["url"] + "/api", call)
            server.close(run)
        retape.ok("world", "learn", "recorded", "-o", "world.yaml")
        for calls in new:
            service.reset()
            run = server.open(world="world.yaml")
            for before, call in zip([None, *calls], calls, strict=False):
                if call is not MISS:
                    said, real = ask(run["url"] + "/api", call), ask(live, call)
                    assert bool(said.miss) == (before is MISS), (call, said.json, server.close(run)["steps"][-1])
                    assert said.miss or (said.status, said.json) == (real.status, real.json), call


def article(id, title, status, author):
    attributes = {"title": title, "status": status, "words": id * 37 % 11}
    author = {"author": {"data": {"type": "people", "id": str(author)}}}
    return {"type": "articles", "id": str(id), "attributes": attributes, "relationships": author}


class Articles(Service):
    start = [
        article(n + 1, title, "held" if n == 6 else ("draft", "live")[n % 2], n % 3 + 1)
        for n, title in enumerate(["oak", "elm", "yew", "ash", "fir", "box", "bay"])
    ]

    def handle(self, method, path, query, body):
        if not path[1:]:
            found = [
                each
                for each in self.data
                if query.get("filter[author]") in (None, each["relationships"]["author"]["data"]["id"])
            ]
            return 200, {"data": sorted(found, key=lambda each: each["attributes"].get(query.get("sort"), 0))}
        record = self.data[int(path[1]) - 1]
        record["attributes"] |= {"status": "live"} if path[2:] else body.get("data", {}).get("attributes", {})
        return 200, {"data": record}


def test_fields_in_a_wrapper_are_filtered_sorted_changed_and_guarded(retape, upstream):
    def patch(id, said=None, **attributes):
        return f"PATCH /articles/{id}", {"data": {"id": str(said or id), "attributes": attributes}}

    recorded = [
        ["GET /articles", "GET /articles?sort=words", "GET /articles?sort=title", "GET /articles/2"],
        ["GET /articles?filter[author]=1", "GET /articles?filter[author]=2", "GET /articles/5"],
        [patch(1, words=12), patch(2, title="gum"), "GET /articles"],
        [patch(3, title="teak"), patch(4, words=20), "GET /articles"],
        ["POST /articles/1/publish", "POST /articles/3/publish", "GET /articles"],
    ]
    new = [
        [patch(5, words=15), "GET /articles?filter[author]=2&sort=words", "GET /articles?filter[author]=3"],
        ["POST /articles/5/publish", MISS, "POST /articles/7/publish"],
        [MISS, patch(5, said=4, words=15)],
    ]
    compare(retape, upstream, Articles(), recorded, new)


class Payments(Service):
    start = {f"ch_{n}x": {"id": f"ch_{n}x", "amount": n * 100, "returned": 0, "refunded": False} for n in range(3, 12)}

    def handle(self, method, path, query, body):
        if method == "GET":
            return 200, self.data[path[2]] if path[2:] else {"data": list(self.data.values()), "has_more": False}
        charge, amount = self.data[path[2]], int(body["amount"])
        if charge["returned"] + amount > charge["amount"]:
            return 400, {"error": "too much"}
        charge["returned"] += amount
        charge["refunded"] = charge["returned"] == charge["amount"]
        return 200, charge


def refund(number, amount):
    return f"POST /v1/charges/ch_{number}x/refund", {"amount": amount}


FIRST_REFUNDS = [
    ["GET /v1/charges", "GET /v1/charges/ch_3x", "GET /v1/charges/ch_4x"],
    [refund(3, 300), refund(4, 150), refund(5, 500), refund(6, 20), refund(7, 90)],
]


def test_an_amount_may_add_to_a_field_that_was_always_zero(retape, upstream):
    new = [[refund(8, 800), refund(9, 100), MISS, refund(9, 100)], [MISS, refund(8, 900)]]
    compare(retape, upstream, Payments(), FIRST_REFUNDS, new)


def test_amounts_add_up_only_as_far_as_a_limit_that_always_held(retape, upstream):
    recorded = [*FIRST_REFUNDS, [refund(4, 100), refund(4, 70), refund(6, 250), refund(6, 350)]]
    new = [[refund(8, 500), refund(8, 300), refund(9, 600), MISS, refund(9, 400)]]
    compare(retape, upstream, Payments(), recorded, new)


class Chat(Service):
    start = {
        room: [{"ts": f"17000{n}0{k}00.000{n}00", "text": f"note {n}{k}"} for k in range(3)]
        for n, room in enumerate(["C0A1", "C0B2", "C0C3"])
    }

    def handle(self, method, path, query, body):
        if path[-1] == "rooms.list":
            return 200, {"ok": True, "rooms": [{"id": each, "name": each.lower()} for each in self.data]}
        messages = self.data[body["room"]]
        if path[-1] == "rooms.history":
            return 200, {"ok": True, "messages": messages}
        if path[-1] == "pins.clear":
            return 200, {"ok": True} if body["pin_id"] < "P5" else {"ok": False, "error": "no_pin"}
        if not (message := next((each for each in messages if each["ts"] == body["ts"]), None)):
            return 200, {"ok": False, "error": "message_not_found"}
        message.update(text=body["text"]) if path[-1] == "chat.update" else messages.remove(message)
        return 200, {"ok": True, **body}


def test_procedures_name_a_record_by_its_parent_and_its_time(retape, upstream):
    def on(room, number, verb, **more):
        return f"POST /api/chat.{verb}", {"room": room, "ts": Chat.start[room][number]["ts"], **more}

    def pin(id):
        return "POST /api/pins.clear", {"room": "C0A1", "pin_id": id}

    a, b, c = (("POST /api/rooms.history", {"room": room}) for room in Chat.start)
    recorded = [
        [("POST /api/rooms.list", {}), a, b, c],
        [on("C0A1", 0, "update", text="red"), a, on("C0B2", 1, "update", text="blue"), b],
        [on("C0A1", 1, "delete"), a, on("C0B2", 2, "delete"), b],
        [pin("P1"), pin("P2")],
    ]
    new = [
        [on("C0C3", 0, "update", text="green"), on("C0C3", 1, "delete"), c, a, MISS, on("C0C3", 1, "delete")],
        [MISS, pin("P9")],
    ]
    compare(retape, upstream, Chat(), recorded, new)


class Keys(Service):
    start = []

    def handle(self, method, path, query, body):
        secret = f"s3cret{token_hex(16)}"
        if path == ["oauth", "token"]:
            return 200, {"access_token": secret, "expires_at": time.time() + 3600}
        self.data.append({"id": len(self.data) + 1, "label": body["label"], "secret": secret})
        return 201, self.data[-1]


def test_a_login_and_a_new_secret_are_answered_with_placeholders(retape, upstream):
    login = "POST /oauth/token", {"grant_type": "password", "username": "ann", "password": "s3cret-of-ann"}
    recorded = [[login, ("POST /hooks", {"label": label})] for label in ("red", "green", "blue")]
    compare(retape, upstream, Keys(), recorded, [])
    with retape.serve("--world", "world.yaml") as server:
        made, again = (ask(server.url + "/api", call).json for call in (("POST /hooks", {"label": "pink"}), login))
    assert made["label"] == "pink" and made["secret"][:9] == again["access_token"][:9] == "REDACTED-"
    assert retape.files_holding("s3cret") == [] and "contradict" not in (retape.folder / "world.yaml").read_text()
    retape.ok("world", "check", "world.yaml", "recorded")


class Catalogue(Service):
    start = {n: {"Id": n, "Kind": ("Tool", "Toy")[n % 2], "Price": n * 7 % 10 + 1} for n in range(1, 9)}

    def handle(self, method, path, query, body):
        if key := re.search(r"\((\d+)\)", path[0]):
            self.data[int(key[1])] |= body
            return 200, {"@context": "one", **self.data[int(key[1])]}
        found = list(self.data.values())
        for field, sign, value in re.findall(r"(\w+) (eq|gt) '?(\w+)", query.get("$filter", "")):
            found = [each for each in found if (each[field] == value if sign == "eq" else each[field] > int(value))]
        return 200, {"value": found, **({"@count": len(found)} if "$count" in query else {})}


def test_keys_in_brackets_and_filters_that_are_formulas(retape, upstream):
    def where(formula):
        return f"GET /Items?{urlencode({'$filter': formula, '$count': 'true'})}"

    recorded = [
        ["GET /Items", "GET /Items?$count=true", "GET /Items(1)", "GET /Items(2)", "GET /Items(3)"],
        [where("Kind eq 'Toy'"), where("Price gt 6"), "GET /Items"],
        [("PATCH /Items(2)", {"Price": 12}), ("PATCH /Items(3)", {"Price": 14}), "GET /Items"],
    ]
    new = [
        ["GET /Items(7)", ("PATCH /Items(6)", {"Price": 9}), where("Kind eq 'Tool' and Price gt 4"), "GET /Items"],
        [MISS, where("Kind eq 'Toy' or Price gt 4"), MISS, where("Kind eq 'toy'"), MISS, where("Id gt 2")],
    ]
    compare(retape, upstream, Catalogue(), recorded, new)


class Forge(Service):
    start = {
        name: [{"number": n + 1, "title": f"{name} {'abcd'[n]}", "open": True} for n in range(count)]
        for name, count in (("r1", 1), ("r2", 2), ("r3", 3), ("r4", 4))
    }

    def handle(self, method, path, query, body):
        issues = self.data[path[1]]
        if method == "GET":
            return 200, issues[int(path[3]) - 1] if path[3:] else issues
        if path[2] == "close_oldest":
            oldest = next(each for each in issues if each["open"])
            oldest["open"] = False
            return 200, oldest
        issues.append({"number": len(issues) + 1, "title": body["title"], "open": True})
        return 201, issues[-1]


FORGE_READS = [
    *(f"GET /repos/{name}/issues" for name in Forge.start),
    "GET /repos/r3/issues/2",
    "GET /repos/r4/issues/3",
]


def test_each_parent_numbers_its_own_records(retape, upstream):
    def create(name, title):
        return f"POST /repos/{name}/issues", {"title": title}

    recorded = [FORGE_READS, [create("r1", "red"), create("r2", "blue"), create("r4", "green"), *FORGE_READS]]
    new = [[create("r3", "pink"), create("r1", "grey"), create("r1", "teal"), *FORGE_READS]]
    compare(retape, upstream, Forge(), recorded, new)


def test_a_write_that_picks_its_own_record_puts_the_table_in_doubt(retape, upstream):
    recorded = [FORGE_READS, ["POST /repos/r2/close_oldest", "POST /repos/r4/close_oldest"]]
    new = [[MISS, "POST /repos/r3/close_oldest", MISS, "GET /repos/r3/issues"]]
    compare(retape, upstream, Forge(), recorded, new)


class Projects(Forge):
    start = {"api": Forge.start["r3"], "web": Forge.start["r4"]}

    def handle(self, method, path, query, body):
        if path[2:]:
            return super().handle(method, path, query, body)
        shown = {name: {"id": n + 7, "name": name, "issues": len(self.data[name])} for n, name in enumerate(self.data)}
        return 200, shown[path[1]] if path[1:] else list(shown.values())


def test_a_write_below_a_fixed_name_may_change_that_record_in_a_list(retape, upstream):
    reads = [f"GET /repos/{name}{rest}" for name in Projects.start for rest in ("", *(f"/issues/{n}" for n in "123"))]
    recorded = [["GET /repos", *reads], [("POST /repos/api/issues", {"title": each}) for each in ("red", "blue")]]
    new = [["GET /repos", ("POST /repos/api/issues", {"title": "pink"}), MISS, "GET /repos"]]
    compare(retape, upstream, Projects(), recorded, new)


class Parcels(Service):
    start = [{"id": n, "status": "shipped" if n == 4 else "packed"} for n in range(1, 5)]

    def handle(self, method, path, query, body):
        if method == "GET":
            return 200, self.data[int(path[1]) - 1] if path[1:] else self.data
        if (parcel := self.data[body["number"] - 1])["status"] == "packed":
            return 409, {"error": "not shipped yet"}
        parcel["status"] = "packed"
        return 200, {"recalled": True}


def test_a_write_that_was_only_ever_refused_may_succeed_and_change_what_it_names(retape, upstream):
    def recall(number):
        return "POST /recall", {"number": number}

    recorded = [["GET /parcels", "GET /parcels/1", "GET /parcels/2"], [recall(1), recall(2), recall(3)]]
    compare(
        retape, upstream, Parcels(), recorded, [[recall(2), "GET /parcels/4", MISS, recall(4), MISS, "GET /parcels/4"]]
    )
