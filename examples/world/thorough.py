"""Reads every page, looks before it writes, and checks afterwards. The world is learned from its runs."""

from assistant import Json, run, shop


def everything(path: str, **query: object) -> list[Json]:
    first = shop("GET", path, **query)
    found, page = first["items"], 1
    while len(found) < first["total"]:
        page += 1
        found += shop("GET", path, **query, page=page)["items"]
    return found


def product(name: str) -> Json | None:
    """Search by the last word. If that does not find the exact name, go through the catalogue."""
    for query in ({"q": name.split()[-1]}, {}):
        for each in everything("/products", **query):
            if each["name"].lower() == name.lower():
                return each
    return None


class Thorough:
    def price(self, name: str) -> str:
        found = product(name)
        return f"It costs ${found['price']}." if found else "We do not sell that."

    def cheapest(self, category: str) -> str:
        return min(everything("/products", category=category), key=lambda each: each["price"])["name"]

    def count(self, status: str) -> str:
        return f"{sum(order['status'] == status for order in everything('/orders'))} orders"

    def track(self, id: str) -> str:
        order = shop("GET", f"/orders/{id}")
        return "I found no such order." if "error" in order else f"It is {order['status']}."

    def cancel(self, id: str) -> str:
        if "error" in shop("GET", f"/orders/{id}"):
            return "I found no such order."
        refused = "error" in shop("POST", f"/orders/{id}/cancel")
        order = shop("GET", f"/orders/{id}")
        shop("GET", f"/products/{order['product_id']}")
        return f"Too late: it is {order['status']}." if refused else "It is cancelled."

    def cancel_all(self, customer: str) -> str:
        waiting = [order for order in everything("/orders", customer=customer) if order["status"] == "placed"]
        for order in waiting:
            shop("POST", f"/orders/{order['id']}/cancel")
        left = everything("/orders", customer=customer, status="placed")
        return f"I cancelled {len(waiting) - len(left)}."

    def redirect(self, id: str, city: str) -> str:
        if (status := shop("GET", f"/orders/{id}")["status"]) != "placed":
            return f"Too late: it is {status}."
        return self.intercept(id, city)

    def intercept(self, id: str, city: str) -> str:
        shop("PATCH", f"/orders/{id}", {"city": city})
        order = shop("GET", f"/orders/{id}")
        return f"It will go to {order['city']}."

    def buy(self, quantity: str, name: str, customer: str, city: str) -> str:
        found = product(name)
        if not found or found["stock"] < int(quantity):
            return "That is out of stock."
        return self.back_order(quantity, name, customer, city)

    def back_order(self, quantity: str, name: str, customer: str, city: str) -> str:
        if not (found := product(name)):
            return "We do not sell that."
        wanted = {"customer": customer, "product_id": found["id"], "quantity": int(quantity), "city": city}
        order = shop("GET", f"/orders/{shop('POST', '/orders', wanted)['id']}")
        left = shop("GET", f"/products/{found['id']}")["stock"]
        return f"It is {order['status']}, and {left} are left."


run(Thorough())
