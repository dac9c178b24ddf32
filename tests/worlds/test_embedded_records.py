"""Records that hold copies of others, counts of others, and times that no write sets."""

from tests.worlds.test_styles import MISS, Service, compare

AUTHOR = {"login": "ada", "created": "2020-03-01T09:30:00Z"}


class Tracker(Service):
    start = {
        "sprints": {id: {"id": id, "name": name} for id, name in ((11, "spring"), (12, "autumn"))},
        "cards": {
            id: {"id": id, "title": title, "state": "open", "sprint": 11 + id % 2, "author": AUTHOR}
            for id, title in enumerate(["oak", "elm", "yew", "ash", "fir", "box", "bay"], 1)
        },
        "notes": {
            id: {"id": id, "text": f"note {id}", "card": card} for id, card in ((21, 1), (22, 1), (23, 2), (24, 5))
        },
    }

    def sprint(self, id):
        cards = [each for each in self.data["cards"].values() if each["sprint"] == id and each["state"] == "open"]
        return self.data["sprints"][id] | {"open_cards": len(cards)}

    def notes(self, id):
        return [{"id": each["id"], "text": each["text"]} for each in self.data["notes"].values() if each["card"] == id]

    def card(self, id):
        card = self.data["cards"][id]
        return card | {"sprint": self.sprint(card["sprint"]), "notes": len(self.notes(id))}

    def handle(self, method, path, query, body):
        match method, path:
            case "GET", ["sprints"]:
                return 200, list(map(self.sprint, self.data["sprints"]))
            case "GET", ["cards"]:
                return 200, list(map(self.card, self.data["cards"]))
            case "GET", ["cards", id, "notes"]:
                return 200, self.notes(int(id))
            case "POST", ["cards"]:
                self.data["cards"][8] = {"id": 8, **body, "state": "open", "sprint": 11, "author": AUTHOR}
                return 201, self.card(8)
            case "PATCH", ["cards", id]:
                self.data["cards"][int(id)] |= body
        return 200, self.card(int(path[1]))


def close(id):
    return f"PATCH /cards/{id}", {"state": "closed"}


def test_an_embedded_record_follows_a_write_to_another_that_holds_it(retape, upstream):
    recorded = [["GET /sprints", "GET /cards", "GET /cards/4"], [close(1), close(3), "GET /cards/2"], [close(2)]]
    compare(
        retape, upstream, Tracker(), recorded, [[close(5), "GET /cards/7", close(4), "GET /sprints", "GET /cards/6"]]
    )


def test_a_count_shows_that_a_list_which_was_never_recorded_is_empty(retape, upstream):
    recorded = [["GET /cards", "GET /cards/4"], [f"GET /cards/{id}/notes" for id in (1, 2, 3)]]
    compare(retape, upstream, Tracker(), recorded, [["GET /cards/6/notes", MISS, "GET /cards/5/notes"]])


def test_a_time_that_was_there_before_is_not_the_time_of_the_write(retape, upstream):
    class Unplanned(Tracker):
        def card(self, id):
            return {name: value for name, value in self.data["cards"][id].items() if name != "sprint"}

    recorded = [["GET /cards", ("POST /cards", {"title": title})] for title in ("lime", "pine")]
    compare(retape, upstream, Unplanned(), recorded, [[("POST /cards", {"title": "teak"}), "GET /cards"]])


class Counted(Service):
    start = [{"id": n, "title": f"bug {'abcdef'[n - 1]}", "state": "closed" if n > 4 else "open"} for n in range(1, 7)]

    def handle(self, method, path, query, body):
        if path == ["project"]:
            return 200, {"name": "shop", "open_issues": sum(each["state"] == "open" for each in self.data)}
        if not path[1:]:
            return 200, self.data
        (issue,) = (each for each in self.data if each["id"] == int(path[1]))
        self.data.remove(issue)
        return 200, {"ok": True}


def test_an_effect_is_known_only_for_the_statuses_that_it_was_seen_with(retape, upstream):
    recorded = [["GET /issues", "GET /project"], ["DELETE /issues/5", "GET /issues"]]
    recorded += [[f"DELETE /issues/{n}", "GET /project"] for n in (1, 2, 3)]
    new = [["DELETE /issues/4", "GET /project"], ["DELETE /issues/6", MISS, "GET /project"]]
    compare(retape, upstream, Counted(), recorded, new)


class Invoices(Service):
    start = {
        "accounts": [{"id": 1, "name": "Ada", "balance": 700}, {"id": 2, "name": "Bo", "balance": 300}],
        "invoices": [{"id": n, "account_id": n % 2 + 1, "total": 5 * (n // 3), "state": "open"} for n in range(1, 7)],
    }

    def handle(self, method, path, query, body):
        rows = self.data[path[0]]
        if method == "POST":
            invoice = rows[int(path[1]) - 1]
            invoice["state"] = "paid"
            self.data["accounts"][invoice["account_id"] - 1]["balance"] -= invoice["total"]
        return 200, rows[int(path[1]) - 1] if path[1:] else rows


def test_a_write_seen_only_with_an_amount_of_zero_may_change_a_balance(retape, upstream):
    recorded = [["GET /invoices", "GET /accounts", "GET /accounts/1", "GET /accounts/2"]]
    recorded += [["POST /invoices/1/pay", "GET /accounts/2"], *([f"POST /invoices/{n}/pay"] for n in (3, 4, 6))]
    new = [["POST /invoices/2/pay", "GET /accounts/1"], ["POST /invoices/5/pay", MISS, "GET /accounts/2"]]
    compare(retape, upstream, Invoices(), recorded, new)
