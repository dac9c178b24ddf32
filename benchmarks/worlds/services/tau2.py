"""tau2's airline and retail tools, and agents that serve the customers who appear in tau2's tasks."""

import json
import re
from functools import cached_property
from typing import Any

from benchmarks.worlds.services.service import Json, Service
from tests.support.side_by_side.episodes import Agent, Client
from tests.support.side_by_side.renaming import TIME, Generated

READS = ("get_", "find_", "list_", "search_")
KINDS = {"reservation_id": "reservation", "reservations": "reservation", "created_at": TIME}


class Support(Agent):
    def __init__(self, api: Client, seed: str, customers: list[Json]) -> None:
        super().__init__(api, seed)
        self.customer = self.pick(customers)  # for what they can say about themselves
        self.user: Json = {}
        self.seen: dict[str, Json] = {}

    def tool(self, name: str, **arguments: Any) -> Any:
        """The result, or None after an error."""
        result = self.api(f"POST /tools/{name}", body=arguments, write=not name.startswith(READS)).body
        return None if isinstance(result, str) and result.startswith("Error") else result

    def read_user(self) -> None:
        self.user = self.tool("get_user_details", user_id=self.customer["user_id"])

    def payment(self) -> str:
        return self.pick(self.user["payment_methods"]) if self.chance(0.93) else "credit_card_0000000"


class AirlineAgent(Support):
    moves = {"read": 22, "search": 16, "status": 8, "airports": 3, "book": 9, "cancel": 9}
    moves |= {"baggage": 9, "change_flights": 9, "passengers": 6, "compensate": 4}

    def run(self) -> Any:
        if self.chance(0.1):
            self.tool("get_user_details", user_id=self.customer["user_id"][:-1])
        self.read_user()
        return super().run()

    def read(self, id: str = "") -> None:
        known = self.user["reservations"]
        id = id or (self.pick(known) if known and self.chance(0.92) else f"ZZ{self.dice.randint(1000, 9999)}")
        if found := self.tool("get_reservation_details", reservation_id=id):
            self.seen[id] = found

    def reservation(self) -> Json:
        while not self.seen:
            self.read()
        return self.pick(self.seen.values())

    def search(self, tool: str = "") -> list[Json]:
        leg = self.pick(self.reservation()["flights"])
        date = leg["date"] if self.chance(0.4) else f"2024-05-{self.dice.randint(16, 28)}"
        tool = tool or self.pick(["search_direct_flight", "search_direct_flight", "search_onestop_flight"])
        found = self.tool(tool, origin=leg["origin"], destination=leg["destination"], date=date)
        return [flight | {"date": date} for flight in found if isinstance(flight, dict)]

    def status(self) -> None:
        leg = self.pick(self.reservation()["flights"])
        self.tool("get_flight_status", flight_number=leg["flight_number"], date=leg["date"])

    def airports(self) -> None:
        self.tool("list_all_airports")

    def write(self, name: str, **arguments: Any) -> None:
        result = self.tool(name, **arguments)
        if isinstance(result, dict):
            self.seen[result["reservation_id"]] = result
        if isinstance(result, dict) and self.chance(0.35):
            self.read(result["reservation_id"])
        elif result and self.chance(0.3):
            self.read_user()

    def book(self) -> None:
        if not (flights := self.search("search_direct_flight")):
            return
        flight, cabin, insured = (
            self.pick(flights),
            self.pick(["basic_economy", "economy", "business"]),
            self.chance(0.3),
        )
        bags = self.dice.randint(0, 1)
        price = flight["prices"][cabin] + 30 * insured + 50 * bags + 10 * self.chance(0.15)
        self.write(
            "book_reservation",
            user_id=self.user["user_id"],
            origin=flight["origin"],
            destination=flight["destination"],
            flight_type="one_way",
            cabin=cabin,
            flights=[{"flight_number": flight["flight_number"], "date": flight["date"]}],
            passengers=[self.user["name"] | {"dob": self.user["dob"]}],
            payment_methods=[{"payment_id": self.payment(), "amount": price}],
            total_baggages=bags + self.dice.randint(0, 1),
            nonfree_baggages=bags,
            insurance="yes" if insured else "no",
        )

    def cancel(self) -> None:
        self.write("cancel_reservation", reservation_id=self.reservation()["reservation_id"])

    def baggage(self) -> None:
        booked, more = self.reservation(), self.dice.randint(1, 2)
        self.write(
            "update_reservation_baggages",
            reservation_id=booked["reservation_id"],
            total_baggages=booked["total_baggages"] + more,
            nonfree_baggages=booked["nonfree_baggages"] + self.dice.randint(0, more),
            payment_id=self.payment(),
        )

    def change_flights(self) -> None:
        booked = self.reservation()
        legs, cabin = booked["flights"], self.pick(["economy", "business"])
        if self.chance(0.5) and (found := self.search("search_direct_flight")):
            new, cabin = self.pick(found), booked["cabin"]
            legs = [new if leg["origin"] == new["origin"] else leg for leg in legs]
        self.write(
            "update_reservation_flights",
            reservation_id=booked["reservation_id"],
            cabin=cabin,
            flights=[{"flight_number": leg["flight_number"], "date": leg["date"]} for leg in legs],
            payment_id=self.payment(),
        )

    def passengers(self) -> None:
        booked = self.reservation()
        new = {"first_name": self.pick(["Ines", "Jon", "Kai"]), "last_name": "Novak", "dob": "1988-03-14"}
        people = [new, *booked["passengers"][self.chance(0.85) :]]
        self.write("update_reservation_passengers", reservation_id=booked["reservation_id"], passengers=people)

    def compensate(self) -> None:
        self.write("send_certificate", user_id=self.user["user_id"], amount=self.pick([50, 100, 150, 200]))


class RetailAgent(Support):
    moves = {"read": 18, "product": 12, "catalogue": 3, "cancel": 10, "send_back": 10}
    moves |= {"swap_items": 14, "order_address": 7, "order_payment": 5, "user_address": 6}

    def run(self) -> Any:
        customer = self.customer
        if self.chance(0.12):
            self.tool("find_user_id_by_email", email=customer["email"].replace("@", "1@"))
        if self.chance(0.4):
            self.tool("find_user_id_by_email", email=customer["email"])
        else:
            self.tool("find_user_id_by_name_zip", **customer["name"], zip=customer["address"]["zip"])
        self.read_user()
        return super().run()

    def read(self, id: str = "") -> None:
        id = id or self.pick(self.user["orders"])
        if found := self.tool("get_order_details", order_id=id if self.chance(0.93) else id.lstrip("#")):
            self.seen[id] = found

    def order(self, status: str = "") -> Json:
        """Mostly one in this status, if there is one."""
        while not self.seen:
            self.read()
        fitting = [order for order in self.seen.values() if order["status"] == status]
        if status and not fitting and (unread := [id for id in self.user["orders"] if id not in self.seen]):
            self.read(self.pick(unread))
            fitting = [order for order in self.seen.values() if order["status"] == status]
        return self.pick(fitting if fitting and self.chance(0.9) else self.seen.values())

    def product(self) -> None:
        item = self.pick(self.order()["items"])
        self.tool("get_product_details", product_id=item["product_id" if self.chance(0.92) else "item_id"])

    def catalogue(self) -> None:
        self.tool("get_product_details", product_id=self.pick(self.tool("list_all_product_types").values()))

    def write(self, name: str, order: Json, **arguments: Any) -> None:
        if result := self.tool(name, order_id=order["order_id"], **arguments):
            self.seen[order["order_id"]] = result
            if self.chance(0.4):
                self.read(order["order_id"])
            elif self.chance(0.3):
                self.read_user()

    def address(self) -> Json:
        city, state, code = self.pick([("Austin", "TX", "78701"), ("Denver", "CO", "80202"), ("Boston", "MA", "02108")])
        street = f"{self.dice.randint(1, 999)} {self.pick(['Elm', 'Oak', 'Main'])} Street"
        return {"address1": street, "address2": "", "city": city, "state": state, "country": "USA", "zip": code}

    def cancel(self) -> None:
        reason = self.pick(["no longer needed", "ordered by mistake"]) if self.chance(0.88) else "too expensive"
        self.write("cancel_pending_order", self.order("pending"), reason=reason)

    def send_back(self) -> None:
        order = self.order("delivered")
        items = [item["item_id"] for item in self.some(dict(enumerate(order["items"])), 1).values()]
        method = order["payment_history"][0]["payment_method_id"] if self.chance(0.7) else self.payment()
        self.write("return_delivered_order_items", order, item_ids=items, payment_method_id=method)

    def swap_items(self) -> None:
        order = self.order(self.pick(["pending", "delivered"]))
        item = self.pick(order["items"])
        variants = self.tool("get_product_details", product_id=item["product_id"])["variants"]
        new = self.pick([id for id, each in variants.items() if each["available"] or self.chance(0.15)] or variants)
        name = "exchange_delivered_order_items" if order["status"] == "delivered" else "modify_pending_order_items"
        self.write(name, order, item_ids=[item["item_id"]], new_item_ids=[new], payment_method_id=self.payment())

    def order_address(self) -> None:
        self.write("modify_pending_order_address", self.order("pending"), **self.address())

    def order_payment(self) -> None:
        self.write("modify_pending_order_payment", self.order("pending"), payment_method_id=self.payment())

    def user_address(self) -> None:
        self.tool("modify_user_address", user_id=self.user["user_id"], **self.address())
        if self.chance(0.5):
            self.read_user()


class Domain(Service):
    reads = tuple(f"{prefix}*" for prefix in READS)
    generated = Generated(lambda _, key: KINDS.get(key), ((r"certificate_(?P<id>\d+)", "certificate"),))
    support: type[Support]

    @cached_property
    def database(self) -> Json:
        return json.loads((self.folder / "database.json").read_text())

    @cached_property
    def customers(self) -> list[Json]:
        named = set(re.findall(r"#?\w+", (self.folder / "tasks.json").read_text()))
        users = self.database["users"].values()
        named_users = [user for user in users if named & {user["user_id"], *user.get("orders", [])}]
        return [user for user in named_users if user.get("orders") or user.get("reservations")]

    def agent(self, api: Client, seed: str) -> Agent:
        return self.support(api, seed, self.customers)

    def starting_data(self, api: Client) -> Any:
        return self.database


class Airline(Domain):
    name, script, support = "airline", ("tau2_server.py", "airline"), AirlineAgent


class Retail(Domain):
    name, script, support = "retail", ("tau2_server.py", "retail"), RetailAgent
