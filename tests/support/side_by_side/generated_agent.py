"""A random agent for a generated API. It knows the API's manual, and of the records only what it has read."""

import uuid
from urllib.parse import parse_qsl, urlsplit

from tests.support.side_by_side.episodes import Agent, links

ADJECTIVES = ["Blue", "Early", "Spare", "Winter", "Shared"]
NOUNS = ["lamp", "Order", "desk", "winter coat", "cable"]
NOTES = ["call first", "spare key inside", "Blue door", "no rush"]
REST = {
    "list": "GET {}",
    "create": "POST {}",
    "get": "GET {}/{{}}",
    "merge": "PATCH {}/{{}}",
    "replace": "PUT {}/{{}}",
    "delete": "DELETE {}/{{}}",
}


def _dicts(data):
    if isinstance(data, dict):
        yield data
    if isinstance(data, dict | list):
        for value in data.values() if isinstance(data, dict) else data:
            yield from _dicts(value)


class GeneratedAgent(Agent):
    moves = {
        "browse": 26,
        "read": 12,
        "read_owners": 8,
        "health": 1,
        "create": 12,
        "update": 10,
        "act": 13,
        "delete": 6,
    }

    def __init__(self, api, seed, rules):
        super().__init__(api, seed)
        self.rules, self.items, self.owners, self.shown = rules, {}, [], []

    def call(self, table, verb, id=None, given=()):
        rules, given, write = self.rules, dict(given), verb not in ("list", "get")
        if rules.style == "rest":
            route = REST.get(verb, f"POST {{}}/{{{{}}}}/{verb}").format(f"{rules.prefix}/{table}s")
            arguments = {"body": given or None, "form": rules.form} if write else {"query": given}
            return self.note(self.api(route, id, **arguments))
        name, given = f"{table}s.{verb}", ({} if id is None else {f"{table}_id": id}) | given
        if rules.style == "rpc_in_path":
            return self.note(self.api(f"POST {rules.prefix}/{name}", body=given, form=rules.form, write=write))
        body = {"jsonrpc": "2.0", "id": len(self.api.steps) + 1, "method": name, "params": given}
        return self.note(self.api(f"POST {rules.prefix}/rpc {name}", body=body, write=write))

    def note(self, answer):
        rules, self.shown = self.rules, []
        for record in _dicts(answer.body):
            if rules.balance in record:
                self.owners.append(record[rules.id_field.format(rules.owner)])
            elif rules.status in record:
                self.shown.append(id := record[rules.id_field.format(rules.item)])
                self.items[id] = record
                self.owners.append(record[f"{rules.owner}_id"])
        return answer

    def unknown_id(self, table):
        number, bits = self.dice.randint(5000, 9999), self.dice.getrandbits(128)
        forms = {"counted": f"{table[:3].upper()}-{number}", "hex": f"{table[:3]}_{bits >> 80:012x}"}
        return (forms | {"number": number, "uuid": str(uuid.UUID(int=bits, version=4))})[self.rules.id_form]

    def item(self):
        if not self.items:
            self.browse()
        return self.pick(self.items) if self.items and self.chance(0.92) else self.unknown_id(self.rules.item)

    def owner(self):
        if not self.owners:
            self.call(self.rules.owner, "list")
        return self.pick(self.owners) if self.chance(0.94) else self.unknown_id(self.rules.owner)

    def query(self):
        rules = self.rules
        values = {rules.category: self.pick(rules.categories), rules.flag: self.chance(0.6)}
        values |= {f"{rules.owner}_id": self.pick(self.owners)} if self.owners else {}
        filters = {
            **{key: values[key] for key in rules.filters if key in values},
            rules.status: self.pick([*rules.statuses, "all"]),
            rules.search: self.search_word(
                [each[rules.name] for each in self.items.values()], ["lamp", "blue", "sofa"]
            ),
            self.pick(rules.bounds).format(rules.amount): self.dice.randint(1, 9) * 5,
            rules.ignored: self.pick(["en", "full"]),
        }
        query = self.some(filters)
        if self.chance(0.35):
            field, down = self.pick([rules.name, rules.amount]), self.chance(0.5)
            query[rules.sort] = "-" * (down and not rules.direction) + field
            query |= {rules.direction: "desc" if down else "asc"} if rules.direction else {}
        return query | ({rules.limit: self.pick([3, 5, 10, 50])} if rules.paging != "none" and self.chance(0.4) else {})

    def next_page(self, query, answer):
        facts = {key: value for each in _dicts(answer.body) for key, value in each.items()}
        full = len(self.shown) == int(query.get(self.rules.limit, self.rules.default_limit))
        match self.rules.paging:
            case "page" if full:
                return {"page": query.get("page", 1) + 1}
            case "offset" if full:
                return {"offset": query.get("offset", 0) + len(self.shown)}
            case "after" if facts.get("has_more", full):
                return {"after": self.shown[-1]}
            case "cursor" if facts.get("next_cursor"):
                return {"cursor": facts["next_cursor"]}
            case "link" if "link" in answer.headers:
                return dict(parse_qsl(urlsplit(links(answer.headers["link"])["next"]).query))
        return None

    def browse(self):
        query = self.query()
        for _ in range(3):
            following = self.next_page(query, self.call(self.rules.item, "list", given=query))
            if not (following and self.chance(0.55)):
                return
            query = query | following

    def read(self):
        self.call(self.rules.item, "get", self.item())

    def read_owners(self):
        if self.chance(0.4):
            self.call(self.rules.owner, "list")
        else:
            self.call(self.rules.owner, "get", self.owner())

    def health(self):
        self.api(f"GET {self.rules.prefix}/health")

    def fields(self, whole):
        rules = self.rules
        name = {rules.name: f"{self.pick([*ADJECTIVES, 'New'])} {self.pick([*NOUNS, 'chair'])}"}
        rest = {rules.note: self.pick(NOTES), rules.category: self.pick(rules.categories)}
        rest |= {rules.amount: self.dice.randint(1, 60), rules.flag: self.chance(0.5)}
        fields = name | self.some(rest, 0, 4) if whole else self.some(name | rest, 1)
        mistakes = [{rules.name: ""}, {rules.amount: -5}, {rules.amount: "lots"}, {rules.category: "other"}]
        return fields | self.pick(mistakes) if self.chance(0.12) else fields

    def write(self, verb, id=None, given=()):
        rules = self.rules
        self.call(rules.item, verb, id, given)
        if (id := id or next(iter(self.shown), None)) in self.items and self.chance(0.55):
            owner = self.items[id][f"{rules.owner}_id"]
            self.call(*self.pick([(rules.item, "get", id), (rules.item, "get", id), (rules.owner, "get", owner)]))
        elif self.chance(0.3):
            self.browse()

    def create(self):
        self.write("create", None, self.fields(True) | {f"{self.rules.owner}_id": self.owner()})

    def update(self):
        verb = self.pick(self.rules.updates)
        self.write(verb, self.item(), self.fields(verb == "replace"))

    def act(self):
        id, rules = self.item(), self.rules
        done = self.items.get(id, {}).get(rules.status) == rules.statuses[1]
        self.write(rules.actions[done if self.chance(0.8) else not done], id)

    def delete(self):
        self.write("delete", id := self.item())
        self.items.pop(id, None)
