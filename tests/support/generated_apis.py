"""Small stateful APIs, each drawn by a seed from the rules that a world can learn.

Each has owners, such as accounts, and items that belong to them, such as invoices. A `GeneratedApi` is an `answer`
function for `servers.Upstream`, and `api.agent(client, seed)` is a random agent for it.
"""

import base64
import copy
import random
import re
import uuid
from datetime import UTC, datetime
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.support.side_by_side.generated_agent import ADJECTIVES, NOTES, NOUNS, GeneratedAgent
from tests.support.side_by_side.renaming import CURSOR, TIME, Generated

# The owner, the item, its first and last status, the actions there and back, and its categories
SUBJECTS = [
    ("account", "invoice", ("open", "paid"), ("pay", "refund"), ("goods", "service", "fee")),
    ("project", "ticket", ("new", "closed"), ("close", "reopen"), ("bug", "chore", "idea")),
    ("guest", "booking", ("held", "confirmed"), ("confirm", "release"), ("single", "double", "suite")),
    ("depot", "parcel", ("packed", "shipped"), ("ship", "recall"), ("small", "large", "fragile")),
]
TIMES = {
    "seconds": lambda at: datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
    "microseconds": lambda at: datetime.fromtimestamp(at, UTC).isoformat(timespec="microseconds"),
    "epoch": int,
    "epoch_ms": lambda at: int(at * 1000),
}


def draw_rules(seed):
    dice = random.Random(f"rules {seed}")
    rules = SimpleNamespace()

    def one(*options):
        return dice.choice(options)

    rules.owner, rules.item, rules.statuses, rules.actions, rules.categories = one(*SUBJECTS)
    # The seed goes through these two in turn, so that a few APIs cover them.
    rules.style = ("rest", "rpc_in_path", "rest", "rpc_in_body")[seed % 4]
    rules.paging = ("page", "cursor", "link", "offset", "after", "none", "page")[seed % 7]
    rest = rules.style == "rest"
    rules.prefix, rules.form = one("", "/api", "/v2"), rules.style != "rpc_in_body" and one(True, False, False)
    rules.id_form, rules.ids_go_on = one("number", "number", "counted", "uuid", "hex"), one(True, False, False)
    rules.id_field = one("id", "id", "{}_id")
    rules.name, rules.note = one("title", "name", "subject"), one("note", "description")
    rules.status, rules.category = one("status", "state"), one("kind", "category", "type")
    rules.amount, rules.flag = one("amount", "points", "units"), one("urgent", "starred")
    rules.count, rules.balance = one(None, f"{rules.item}_count"), one("balance", "credit")
    rules.time, (rules.created, rules.updated) = one(None, *TIMES), one(("created_at", "updated_at"), ("created", None))
    rules.link_field = rest and one(None, "url")
    rules.record_key = one(None, None, "data", "{}")
    rules.list_key = one("data", "results", "{}s", *[None] * 2 * (rules.paging != "cursor"))
    rules.total, rules.meta = one(None, "total", "count"), one(None, None, "meta")
    rules.errors_are_200, rules.error_form = (
        one(not rest, not rest, False, False, True),
        one("flat", "nested", "detail"),
    )
    rules.ok_field = rules.errors_are_200 and one(None, "ok")
    rules.invalid_status, rules.conflict_status = one(400, 422), one(400, 409)
    rules.filters = dice.sample([rules.category, rules.flag, f"{rules.owner}_id"], dice.randint(1, 3))
    rules.default_status = one(None, None, rules.statuses[0])
    rules.search, rules.search_notes, rules.search_case = one("q", "search"), one(True, False), one(True, False, False)
    rules.bounds, rules.bounds_include = one(("min_{}", "max_{}"), ("{}_from", "{}_to")), one(True, True, False)
    rules.sort, rules.direction = one("sort", "order_by"), one(None, "direction")
    rules.newest_first, rules.ignored = one(True, False), one("locale", "view")
    rules.limit, rules.default_limit, rules.max_limit = one("limit", "per_page"), one(5, 10, 20), one(20, 100)
    rules.defaults = {rules.note: one("", None), rules.category: one(*rules.categories), rules.amount: one(0, 1)}
    rules.defaults[rules.flag] = False
    rules.updates = one(["merge"], ["replace"], ["merge", "replace"])
    rules.created_status, rules.location = one(200, 201) if rest else 200, rest and one(True, False)
    rules.delete_gives, rules.delete_needs_first_status = one("nothing", "record", "receipt"), one(True, False, False)
    rules.balance_sign, rules.action_gives = one(0, 1, -1), one("record", "record", "message")
    rules.health = one("ok\n", {"healthy": True, "version": "2.4"})
    rules.size = dice.randint(8, 30)
    return rules


class Refused(Exception):
    """With a status, a code and a message."""


class GeneratedApi:
    def __init__(self, seed):
        self.rules = rules = draw_rules(seed)
        self.reads = [] if rules.style == "rest" else ["*.list", "*.get"]  # for retape.yaml
        patterns = [(rf"(/{name}s/|\b{name} )(?P<id>[\w-]+)", name) for name in (rules.owner, rules.item)]
        self.generated = Generated(self._kind, tuple(patterns))
        self._dice, self._now = random.Random(f"data {seed}"), 1_700_000_000.0
        self._counters = dict.fromkeys([rules.owner, rules.item], self._dice.choice([0, 0, 100]))
        self.tables = {rules.owner: {}, rules.item: {}}
        self._fill()
        self.starting_data = [list(table.values()) for table in self.tables.values()]
        self._start = self.tables, self._counters
        self.reset()

    def reset(self):
        """Back to the starting records. As on a real staging, the clock goes on, and so may the ids."""
        self.tables = copy.deepcopy(self._start[0])
        self._counters = dict(self._counters if self.rules.ids_go_on else self._start[1])

    def agent(self, client, seed):
        return GeneratedAgent(client, seed, self.rules)

    def _kind(self, record, key):
        rules = self.rules
        if key == "id":
            return None if "jsonrpc" in record else rules.owner if rules.balance in record else rules.item
        kinds = {f"{rules.owner}_id": rules.owner, f"{rules.item}_id": rules.item, "after": rules.item}
        return (kinds | {"cursor": CURSOR, "next_cursor": CURSOR, rules.created: TIME, rules.updated: TIME}).get(key)

    def _fill(self):
        rules, pick = self.rules, self._dice.choice
        for name in self._dice.sample(["Alder", "Birch", "Cedar", "Hazel", "Maple", "Rowan"], self._dice.randint(3, 6)):
            counted = {rules.count: 0} if rules.count else {}
            self._insert(rules.owner, {"name": name, rules.balance: self._dice.randint(100, 900), **counted})
        for _ in range(rules.size):
            fields = {
                rules.name: f"{pick(ADJECTIVES)} {pick(NOUNS)}",
                f"{rules.owner}_id": pick(list(self.tables[rules.owner])),
                rules.note: pick(NOTES),
                rules.category: pick(rules.categories),
                rules.amount: self._dice.randint(1, 50),
                rules.flag: pick([True, False]),
            }
            self._add_item(fields)[rules.status] = pick(rules.statuses)

    # Records

    def _insert(self, table, fields):
        self._counters[table] += 1
        number, bits = self._counters[table], self._dice.getrandbits(128)
        id = {
            "number": number,
            "counted": f"{table[:3].upper()}-{number:04}",
            "uuid": str(uuid.UUID(int=bits, version=4)),
            "hex": f"{table[:3]}_{bits >> 80:012x}",
        }[self.rules.id_form]
        self.tables[table][str(id)] = record = {self.rules.id_field.format(table): id, **fields}
        if self.rules.link_field:
            record[self.rules.link_field] = f"{self.rules.prefix}/{table}s/{id}"
        return record

    def _find(self, table, id):
        if str(id) not in self.tables[table]:
            raise Refused(404, "not_found", f"{table} {id} was not found")
        return self.tables[table][str(id)]

    def _id(self, table, record):
        return record[self.rules.id_field.format(table)]

    def _owner(self, item):
        return self._find(self.rules.owner, item[f"{self.rules.owner}_id"])

    def _stamp(self, record, *fields):
        self._now += self._dice.uniform(2, 5000)
        if self.rules.time:
            record |= dict.fromkeys(filter(None, fields), TIMES[self.rules.time](self._now))

    def _add_item(self, fields):
        rules, owner = self.rules, self._owner(fields)
        fixed = {f"{rules.owner}_id": self._id(rules.owner, owner), rules.status: rules.statuses[0]}
        item = self._insert(rules.item, rules.defaults | fields | fixed)
        self._stamp(item, rules.created, rules.updated)
        if rules.count:
            owner[rules.count] += 1
        return item

    def _invalid(self, message):
        return Refused(self.rules.invalid_status, "invalid", message)

    def _checked(self, given, *required):
        rules = self.rules
        fields = {key: value for key, value in given.items() if key in (rules.name, *rules.defaults, *required)}
        if rules.form and rules.amount in fields and re.fullmatch(r"-?\d+", fields[rules.amount]):
            fields[rules.amount] = int(fields[rules.amount])
        if rules.form and rules.flag in fields:
            fields[rules.flag] = fields[rules.flag] == "true"
        for key in (rules.name, *required):
            if fields.get(key) == "" or (key in required and key not in fields):
                raise self._invalid(f"{key} is required")
        if type(amount := fields.get(rules.amount, 0)) is not int or amount < 0:
            raise self._invalid(f"{rules.amount} must be a whole number, 0 or more")
        if fields.get(rules.category, rules.categories[0]) not in rules.categories:
            raise self._invalid(f"'{fields[rules.category]}' is not a valid {rules.category}")
        return fields

    def _require(self, item, status):
        if (actual := item[self.rules.status]) != status:
            message = f"{self.rules.item} {self._id(self.rules.item, item)} is {actual}"
            raise Refused(self.rules.conflict_status, "wrong_state", message)

    # Operations. Each gives a body, a status and headers.

    def _one(self, table, record, status=200, headers=()):
        key = self.rules.record_key
        return ({key.format(table): record} if key else record), status, headers

    def _number(self, given, key, default):
        if not str(given.get(key, default)).isdigit():
            raise self._invalid(f"{key} must be a number")
        return int(given.get(key, default))

    def _select(self, given):
        rules, items = self.rules, list(self.tables[self.rules.item].values())
        wanted = {key: given[key] for key in rules.filters if key in given}
        if (status := given.get(rules.status, rules.default_status)) not in (None, "all"):
            wanted[rules.status] = status
        items = [each for each in items if all(str(each[key]).lower() == str(wanted[key]).lower() for key in wanted)]
        if rules.search in given:
            fold, fields = str if rules.search_case else str.lower, [rules.name, rules.note][: 1 + rules.search_notes]
            word = fold(str(given[rules.search]))
            items = [each for each in items if any(word in fold(each[field] or "") for field in fields)]
        for sign, template in zip((1, -1), rules.bounds, strict=True):
            if (key := template.format(rules.amount)) in given:
                bound, gap = self._number(given, key, 0), 0 if rules.bounds_include else 1
                items = [each for each in items if sign * (each[rules.amount] - bound) >= gap]
        if rules.newest_first:
            items.reverse()
        if order := given.get(rules.sort):
            if (field := str(order).removeprefix("" if rules.direction else "-")) not in (rules.name, rules.amount):
                raise self._invalid(f"cannot sort by '{field}'")
            items.sort(key=lambda each: each[field], reverse=field != order or given.get(rules.direction) == "desc")
        return items

    def _page_start(self, given, items, limit):
        match self.rules.paging:
            case "page" | "link":
                return (max(self._number(given, "page", 1), 1) - 1) * limit
            case "offset":
                return self._number(given, "offset", 0)
            case "cursor" if "cursor" in given:
                starts = {_cursor(start): start for start in range(200)}
                if given["cursor"] not in starts:
                    raise self._invalid("the cursor is not valid")
                return starts[given["cursor"]]
            case "after" if "after" in given:
                if (last := self._find(self.rules.item, given["after"])) not in items:
                    raise self._invalid("after is not in this list")
                return items.index(last) + 1
        return 0

    def _list(self, table, given, address):
        rules, facts, headers = self.rules, {}, {}
        shown = records = self._select(given) if table == rules.item else list(self.tables[table].values())
        if table == rules.item and rules.paging != "none":
            limit = min(self._number(given, rules.limit, rules.default_limit), rules.max_limit) or 1
            start = self._page_start(given, records, limit)
            shown, more, page = records[start : start + limit], start + limit < len(records), start // limit + 1
            facts = {
                "page": {"page": page, "pages": -(-len(records) // limit)},
                "offset": {"offset": start, rules.limit: limit},
                "cursor": {"next_cursor": _cursor(start + limit) if more else None},
                "after": {"has_more": more},
                "link": {},
            }[rules.paging]
            if rules.paging == "link" and more:
                headers["Link"] = f'<{address}?{urlencode(given | {"page": page + 1})}>; rel="next"'
        if not rules.list_key:
            return shown, 200, headers | ({"X-Total-Count": len(records)} if rules.total else {})
        facts |= {rules.total: len(records)} if rules.total else {}
        return {rules.list_key.format(table): shown, **({rules.meta: facts} if rules.meta else facts)}, 200, headers

    def _change(self, verb, item, given):
        rules, id = self.rules, self._id(self.rules.item, item)
        if verb == "delete":
            if rules.delete_needs_first_status:
                self._require(item, rules.statuses[0])
            del self.tables[rules.item][str(id)]
            if rules.count:
                self._owner(item)[rules.count] -= 1
            if rules.delete_gives == "receipt":
                return {rules.id_field.format(rules.item): id, "deleted": True}, 200, ()
            if rules.delete_gives == "nothing":
                return (b"", 204, ()) if rules.style == "rest" else ({}, 200, ())
            return self._one(rules.item, item)
        if verb in rules.updates:
            item |= self._checked(given) if verb == "merge" else rules.defaults | self._checked(given, rules.name)
        else:
            back = rules.actions.index(verb)
            self._require(item, rules.statuses[back])
            item[rules.status] = rules.statuses[1 - back]
            self._owner(item)[rules.balance] += rules.balance_sign * (1 - 2 * back) * item[rules.amount]
        self._stamp(item, rules.updated)
        if verb in rules.actions and rules.action_gives == "message":
            return {"message": f"{rules.item} {id} is now {item[rules.status]}"}, 200, ()
        return self._one(rules.item, item)

    def _perform(self, table, verb, id, given, address):
        rules = self.rules
        if table in self.tables and verb == "list":
            return self._list(table, given, address)
        if table in self.tables and verb == "get":
            return self._one(table, self._find(table, id))
        if table == rules.item and verb == "create":
            item = self._add_item(self._checked(given, rules.name, f"{rules.owner}_id"))
            headers = {"Location": f"{address}/{self._id(table, item)}"} if rules.location else {}
            return self._one(table, item, rules.created_status, headers)
        if table == rules.item and verb in ("delete", *rules.updates, *rules.actions):
            return self._change(verb, self._find(table, id), given)
        raise Refused(404, "no_route", "there is no such operation")

    # The wire

    def _read_request(self, got):
        """The table, the verb, the record's id and the arguments."""
        rules, target = self.rules, urlsplit(got.target)
        given = dict(parse_qsl(target.query, True))
        if got.body:
            given |= dict(parse_qsl(got.body.decode(), True)) if rules.form else got.json
        name, id, action, *_ = *target.path.removeprefix(rules.prefix).strip("/").split("/"), None, None
        if rules.style == "rest":
            verbs = {"GET": "get", "PATCH": "merge", "PUT": "replace", "DELETE": "delete", "POST": action}
            verb = (verbs if id else {"GET": "list", "POST": "create"}).get(got.method)
            return name.removesuffix("s"), None if action and verb != action else verb, id, given
        if rules.style == "rpc_in_body":
            name, given = str(given.get("method")), given.get("params", {})
        table, _, verb = name.partition("s.")
        return table, verb, given.get(f"{table}_id"), given

    def __call__(self, handler):
        rules, got = self.rules, handler.got
        path, outcome = urlsplit(got.target).path, "result"
        if path == f"{rules.prefix}/health":
            handler.reply(rules.health, headers={"Content-Type": "text/plain"} if isinstance(rules.health, str) else ())
            return
        try:
            body, status, headers = self._perform(*self._read_request(got), f"http://{got.headers['host']}{path}")
        except Refused as refusal:
            (status, code, message), headers, outcome = refusal.args, (), "error"
            status = 200 if rules.errors_are_200 else status
            forms = {"flat": {"error": code, "message": message}, "detail": {"detail": message}}
            body = forms.get(rules.error_form, {"error": {"code": code, "message": message}})
        if rules.style == "rpc_in_body":
            body = {"code": -32000, "message": message} if outcome == "error" else body
            body, status = {"jsonrpc": "2.0", "id": got.json.get("id") if got.body else None, outcome: body}, 200
        elif rules.ok_field and isinstance(body, dict):
            body = {rules.ok_field: outcome == "result", **body}
        handler.reply(body, status, headers)


def _cursor(start):
    return base64.urlsafe_b64encode(f"position:{start:03}".encode()).decode()
