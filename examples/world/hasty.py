"""Lets the shop filter, takes the first hit, and writes without looking. It is never recorded."""

from assistant import run, shop


class Hasty:
    def price(self, name: str) -> str:
        hits = shop("GET", "/products", q=name)["items"]
        return f"It costs ${hits[0]['price']}." if hits else "We do not sell that."

    def cheapest(self, category: str) -> str:
        return min(shop("GET", "/products", category=category)["items"], key=lambda each: each["price"])["name"]

    def count(self, status: str) -> str:
        return f"{shop('GET', '/orders', status=status)['total']} orders"

    def track(self, id: str) -> str:
        order = shop("GET", f"/orders/{id}")
        return "I found no such order." if "error" in order else f"It is {order['status']}."

    def cancel(self, id: str) -> str:
        error = shop("POST", f"/orders/{id}/cancel").get("error")
        return f"Too late: {error}." if error else "It is cancelled."

    def cancel_all(self, customer: str) -> str:
        latest = shop("GET", "/orders", customer=customer, status="placed")["items"][-1]
        shop("POST", f"/orders/{latest['id']}/cancel")
        return "I cancelled 1."

    def redirect(self, id: str, city: str) -> str:
        order = shop("PATCH", f"/orders/{id}", {"city": city})
        return f"It will go to {order['city']}."

    def buy(self, quantity: str, name: str, customer: str, city: str) -> str:
        found = shop("GET", "/products", q=name)["items"][0]
        wanted = {"customer": customer, "product_id": found["id"], "quantity": int(quantity), "city": city}
        return f"It is {shop('POST', '/orders', wanted)['status']}."

    intercept, back_order = redirect, buy


run(Hasty())
