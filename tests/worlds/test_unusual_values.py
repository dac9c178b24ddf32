"""One call with an unusual value, such as a probe sends, takes no rule away from the usual calls."""

import pytest

from tests.worlds.test_styles import MISS, Service, compare

TITLES = ["tall lamp", "red desk", "small rug", "blue lamp", "oak desk", "wall map", "red rug", "old clock"]


class Bills(Service):
    """Lists the open ones unless `status` says otherwise. Only `all` must be in lower case."""

    start = [
        {"id": n, "title": title, "status": "open" if n % 3 else "paid", "amount": n * 5 % 11, "urgent": n % 2 == 0}
        for n, title in enumerate(TITLES, 1)
    ]

    def __init__(self, default="open"):
        self.default = default

    def handle(self, method, path, query, body):
        if method == "POST":
            new = {"id": len(self.data) + 1, "title": body["title"], "status": "open", "amount": 0}
            self.data.append(new | {"urgent": body.get("urgent") == "true"})
            return 201, self.data[-1]
        status, order = query.get("status", self.default), query.get("sort", "")
        found = [each for each in self.data if status == "all" or each["status"] == status.lower()]
        found = [each for each in found if query.get("q", "") in each["title"]]
        if order and order.lstrip("-") not in ("amount", "title"):
            return 400, {"error": f"cannot order by {order.lstrip('-')}"}
        found.sort(key=lambda each: each[order.lstrip("-") or "id"], reverse=order.startswith("-"))
        return 200, {"bills": found, "total": len(found)}


def lists(*queries):
    return [f"GET /v1/bills?{each}".rstrip("?") for each in queries]


USUAL = lists("", "status=paid", "status=open", "q=lamp", "q=esk&status=paid", "q=rug", "sort=amount", "sort=-amount")


@pytest.mark.parametrize("unusual", ["status=PAID", "status=ALL", "q=all", "sort=-id"])
def test_a_list_keeps_its_rules(retape, upstream, unusual):
    recorded = [[*USUAL, *lists("status=all", unusual)]]
    compare(retape, upstream, Bills(), recorded, [lists("q=red", "q=red&status=all", "status=paid&sort=amount")])


def test_a_default_is_learned_where_only_all_was_passed(retape, upstream):
    recorded = [lists("", "status=all", "q=lamp&status=all", "q=esk&status=all")]
    compare(retape, upstream, Bills(), recorded, [lists("q=red", "q=red&status=all")])


def test_an_unrecorded_all_is_not_taken_for_a_status_that_no_record_has(retape, upstream):
    recorded = [[*USUAL, *lists("status=PAID", "status=lost", "status=void")]]
    compare(retape, upstream, Bills("all"), recorded, [[*lists("status=gone"), MISS, *lists("status=all")]])


def test_an_empty_flag_leaves_the_rule_for_the_other_values(retape, upstream):
    def create(title, urgent):
        return "POST /v1/bills", {"title": title, "urgent": urgent}

    recorded = [[*USUAL, *lists("status=all"), *map(create, TITLES, ["true", "false", "true", "false", ""])]]
    compare(retape, upstream, Bills(), recorded, [[create("new map", "true"), create("big map", "false")]])
