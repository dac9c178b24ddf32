"""Payments in the style of Stripe: form bodies, `starting_after`, updates by POST, and deleted records that answer."""

import string

from benchmarks.worlds.services.imitation import Imitation, Outcome, RefusedError
from benchmarks.worlds.services.service import Json
from tests.support.side_by_side.episodes import Agent, Client
from tests.support.side_by_side.renaming import TIME, Generated

NAMES = ["Ada Novak", "Bruno Silva", "Chen Wu", "Dara Okafor", "Emil Berg", "Farah Haddad", "Gus Tanaka", "Hana Roy"]
PURPOSES = ["Annual plan", "Seat upgrade", "Setup fee", "Support hours"]
CURRENCIES, PLANS = ["usd", "eur"], ["free", "team", "business"]
PREFIXES = {"customers": "cus", "payment_intents": "pi", "refunds": "re"}


class Clerk(Agent):
    moves = {"browse": 26, "read": 16, "sign_up": 7, "edit": 8, "charge": 10, "act": 12, "refund": 9, "remove": 3}

    def __init__(self, api: Client, seed: str) -> None:
        super().__init__(api, seed)
        self.seen: dict[str, dict[str, Json]] = {name: {} for name in PREFIXES}

    def target(self, name: str, status: str = "") -> str:
        if not self.seen[name]:
            self.browse(name)
        if not self.seen[name] or self.chance(0.07):
            return f"{PREFIXES[name]}_{self.dice.getrandbits(56):014x}"
        fitting = [id for id, each in self.seen[name].items() if each.get("status") == status]
        return self.pick(fitting if fitting and self.chance(0.8) else self.seen[name])

    def browse(self, name: str = "") -> None:
        name, query = name or self.pick(["customers", "payment_intents", "payment_intents", "refunds"]), {}
        if name == "customers" and self.chance(0.3):
            query["email"] = f"{self.pick(NAMES).split()[0].lower()}@example.com"
        parent = {"payment_intents": "customer", "refunds": "payment_intent"}.get(name)
        if parent and self.seen[f"{parent}s"] and self.chance(0.5):
            query[parent] = self.pick(self.seen[f"{parent}s"])
        if name == "payment_intents" and self.chance(0.2):
            query["created[gte]"] = 1_700_000_000 + self.dice.randint(1, 30) * 86400
        query |= {"limit": self.pick([3, 5, 20, 100])} if self.chance(0.5) else {}
        for _ in range(3):
            page = self.api(f"GET /v1/{name}", query=query).body
            self.seen[name] |= {each["id"]: each for each in page.get("data", [])}
            if not (page.get("has_more") and self.chance(0.55)):
                return
            query["starting_after"] = page["data"][-1]["id"]

    def read(self) -> None:
        name = self.pick(["customers", "payment_intents"])
        self.api(f"GET /v1/{name}/{{}}", self.target(name))

    def write(self, route: str, name: str, *id: str, body: Json | None = None) -> None:
        answer = self.api(route, *id, body=body, form=True)
        if answer.ok:
            self.seen[name][answer.body["id"]] = answer.body
            if name == "refunds" and self.chance(0.5):
                self.api("GET /v1/payment_intents/{}", answer.body["payment_intent"])
            elif self.chance(0.4):
                self.api(f"GET /v1/{name}/{{}}", answer.body["id"])
            elif self.chance(0.4):
                self.browse(name)

    def person(self) -> Json:
        name = self.pick(NAMES)
        email = f"{name.split()[1].lower()}{self.dice.randint(1, 99)}@example.com" if self.chance(0.9) else "nobody"
        return {"name": name, "email": email, "metadata[plan]": self.pick(PLANS), "description": self.pick(PURPOSES)}

    def sign_up(self) -> None:
        self.write("POST /v1/customers", "customers", body=self.some(self.person(), 2, 4))

    def edit(self) -> None:
        self.write("POST /v1/customers/{}", "customers", self.target("customers"), body=self.some(self.person(), 1))

    def charge(self) -> None:
        amount = self.dice.randint(5, 300) * 100 if self.chance(0.9) else self.pick([20, "12.50"])
        body = {"amount": amount, "currency": self.pick(CURRENCIES), "customer": self.target("customers")}
        body |= {"description": self.pick(PURPOSES)} if self.chance(0.5) else {}
        self.write("POST /v1/payment_intents", "payment_intents", body=body)

    def act(self) -> None:
        route = f"POST /v1/payment_intents/{{}}/{self.pick(['confirm', 'confirm', 'cancel'])}"
        self.write(route, "payment_intents", self.target("payment_intents", "requires_confirmation"))

    def refund(self) -> None:
        body: Json = {"payment_intent": self.target("payment_intents", "succeeded")}
        body |= {"amount": self.dice.randint(1, 90) * 100} if self.chance(0.6) else {}
        body |= {"reason": self.pick(["duplicate", "requested_by_customer"])} if self.chance(0.4) else {}
        self.write("POST /v1/refunds", "refunds", body=body)

    def remove(self) -> None:
        self.write("DELETE /v1/customers/{}", "customers", self.target("customers"))


def refused(status: int, code: str, message: str, param: str | None = None) -> RefusedError:
    error = {"type": "invalid_request_error", "code": code, "message": message}
    return RefusedError(status, {"error": error | ({"param": param} if param else {})})


class Payments(Imitation):
    name, agent = "payments", Clerk
    generated = Generated(
        lambda _, key: TIME if key in ("created", "canceled_at") else None,
        ((r"\b(?P<id>(cus|pi|re)_[A-Za-z0-9]{14})\b", "id"),),
    )

    def filled(self) -> Json:
        self.data, pick = {name: {} for name in PREFIXES}, self.dice.choice
        for name in NAMES:
            email = f"{name.split()[0].lower()}@example.com"
            self._create_customer({"name": name, "email": email, "metadata[plan]": pick(PLANS)})
        for _ in range(26):
            given = {"amount": str(self.dice.randint(5, 300) * 100), "currency": pick(CURRENCIES)}
            given |= {"customer": pick(list(self.data["customers"])), "description": pick(PURPOSES)}
            intent = self._create_intent(given)
            if action := pick(["confirm", "confirm", "cancel", "", ""]):
                self._act(intent, action)
            if action == "confirm" and self.dice.random() < 0.4:
                self._create_refund({"payment_intent": intent["id"], "amount": str(intent["amount"] // 4)})
        for table in self.data.values():
            for number, record in enumerate(table.values()):
                record["created"] = 1_700_000_000 + number * 100_000 + self.dice.randrange(5000)
                record |= {"canceled_at": record["created"] + 900} if record.get("canceled_at") else {}
        return self.data

    def _add(self, name: str, fields: Json) -> Json:
        id = f"{PREFIXES[name]}_{self.code(string.ascii_letters + string.digits, 14)}"
        record = {"id": id, "object": name[:-1], "created": int(self.now()), "livemode": False, **fields}
        self.data[name][id] = record
        return record

    def _find(self, name: str, id: str, param: str = "id") -> Json:
        if id not in self.data[name] or self.data[name][id].get("deleted"):
            raise refused(404 if param == "id" else 400, "resource_missing", f"No such {name[:-1]}: '{id}'", param)
        return self.data[name][id]

    @staticmethod
    def _required(given: Json, name: str) -> str:
        if not given.get(name):
            raise refused(400, "parameter_missing", f"Missing required param: {name}.", name)
        return given[name]

    def _integer(self, given: Json, name: str, least: int) -> int:
        if not (text := self._required(given, name)).lstrip("-").isdigit():
            raise refused(400, "parameter_invalid_integer", f"Invalid integer: {text}", name)
        if int(text) < least:
            raise refused(400, f"{name}_too_small", f"The {name} must be at least {least}.", name)
        return int(text)

    @staticmethod
    def _edited(customer: Json, given: Json) -> Json:
        if given.get("email") and "@" not in given["email"]:
            raise refused(400, "email_invalid", f"Invalid email address: {given['email']}", "email")
        metadata = customer["metadata"] | {key[9:-1]: given[key] for key in given if key.startswith("metadata[")}
        fields = {key: given[key] or None for key in ("name", "email", "description") if key in given}
        return customer | fields | {"metadata": {key: value for key, value in metadata.items() if value}}

    def _create_customer(self, given: Json) -> Json:
        blank = {"name": None, "email": None, "description": None, "balance": 0, "metadata": {}}
        return self._add("customers", self._edited(blank, given))

    def _create_intent(self, given: Json) -> Json:
        fields: Json = {"amount": self._integer(given, "amount", 50), "currency": self._required(given, "currency")}
        if fields["currency"] not in CURRENCIES:
            raise refused(400, "currency_invalid", f"Invalid currency: {fields['currency']}.", "currency")
        customer = self._find("customers", given["customer"], "customer")["id"] if given.get("customer") else None
        fields |= {"customer": customer, "description": given.get("description") or None}
        fields |= {"status": "requires_confirmation", "amount_received": 0, "amount_refunded": 0, "canceled_at": None}
        return self._add("payment_intents", fields)

    def _act(self, intent: Json, action: str) -> Json:
        if intent["status"] != "requires_confirmation":
            message = f"You cannot {action} this PaymentIntent because it has a status of {intent['status']}."
            raise refused(400, "payment_intent_unexpected_state", message)
        if action == "confirm":
            intent |= {"status": "succeeded", "amount_received": intent["amount"]}
        else:
            intent |= {"status": "canceled", "canceled_at": int(self.now())}
        return intent

    def _create_refund(self, given: Json) -> Json:
        intent = self._find("payment_intents", self._required(given, "payment_intent"), "payment_intent")
        if intent["status"] != "succeeded":
            raise refused(400, "charge_missing", f"PaymentIntent {intent['id']} has no successful charge to refund.")
        if not (left := intent["amount"] - intent["amount_refunded"]):
            raise refused(400, "charge_already_refunded", f"{intent['id']} has already been refunded.")
        if (amount := self._integer(given, "amount", 1) if "amount" in given else left) > left:
            raise refused(400, "amount_too_large", f"Refund amount ({amount}) is greater than {left}.", "amount")
        intent["amount_refunded"] += amount
        fields = {"amount": amount, "currency": intent["currency"], "payment_intent": intent["id"]}
        return self._add("refunds", fields | {"reason": given.get("reason") or None, "status": "succeeded"})

    def _list(self, name: str, given: Json) -> Json:
        records = [each for each in reversed(self.data[name].values()) if not each.get("deleted")]
        if "starting_after" in given:
            records = records[records.index(self._find(name, given["starting_after"], "starting_after")) + 1 :]
        for key in given.keys() & {"email", "customer", "payment_intent"}:
            records = [each for each in records if each.get(key) == given[key]]
        if "created[gte]" in given:
            records = [each for each in records if each["created"] >= self._integer(given, "created[gte]", 0)]
        limit = min(self._integer(given, "limit", 1), 100) if "limit" in given else 10
        return {"object": "list", "data": records[:limit], "has_more": len(records) > limit, "url": f"/v1/{name}"}

    def handle(self, method: str, path: list[str], given: Json) -> Outcome:
        match method, *path:
            case "GET", name if name in PREFIXES:
                return 200, self._list(name, given)
            case "GET", name, id if name in PREFIXES:
                return 200, self.data[name].get(id) or self._find(name, id)
            case "POST", name if name in PREFIXES:
                creators = self._create_customer, self._create_intent, self._create_refund
                return 200, dict(zip(PREFIXES, creators, strict=True))[name](given)
            case "POST", "customers", id:
                self.data["customers"][id] = self._edited(self._find("customers", id), given)
                return 200, self.data["customers"][id]
            case "DELETE", "customers", id:
                self._find("customers", id)
                self.data["customers"][id] = {"id": id, "object": "customer", "deleted": True}
                return 200, self.data["customers"][id]
            case "POST", "payment_intents", id, "confirm" | "cancel" as action:
                return 200, self._act(self._find("payment_intents", id), action)
        raise refused(404, "url_invalid", "Unrecognized request URL.")
