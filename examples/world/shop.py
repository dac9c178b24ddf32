"""A small live shop that stands for your staging service. It knows nothing of retape."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

Json = dict[str, Any]
PAGE = 5
PRODUCTS = [  # name, category, price, stock
    ("Kettle", "kitchen", 30, 6),
    ("Glass teapot", "kitchen", 24, 5),
    ("Teapot", "kitchen", 18, 7),
    ("Toaster", "kitchen", 42, 0),
    ("Bread knife", "kitchen", 21, 9),
    ("Mug", "kitchen", 6, 30),
    ("Desk lamp", "office", 35, 4),
    ("Notebook", "office", 4, 50),
    ("Stapler", "office", 9, 12),
    ("Watering can", "garden", 14, 8),
    ("Spade", "garden", 27, 3),
    ("Gloves", "garden", 7, 20),
]
ORDERS = [  # customer, product, quantity, status, city
    ("ada", 1, 1, "shipped", "Lyon"),
    ("ada", 6, 4, "placed", "Lyon"),
    ("bruno", 7, 1, "delivered", "Porto"),
    ("bruno", 8, 3, "placed", "Porto"),
    ("chen", 10, 1, "shipped", "Osaka"),
    ("ada", 9, 2, "placed", "Lyon"),
    ("dara", 11, 1, "placed", "Cork"),
    ("chen", 3, 1, "delivered", "Osaka"),
    ("dara", 12, 2, "shipped", "Cork"),
    ("emil", 5, 1, "placed", "Malmo"),
    ("emil", 2, 1, "cancelled", "Malmo"),
    ("chen", 8, 5, "placed", "Osaka"),
]


class Shop(HTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.reset()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def reset(self) -> None:
        def table(rows: list[Any], *fields: str) -> list[Json]:
            return [{"id": id, **dict(zip(fields, row, strict=True))} for id, row in enumerate(rows, 1)]

        self.tables = {
            "/products": table(PRODUCTS, "name", "category", "price", "stock"),
            "/orders": table(ORDERS, "customer", "product_id", "quantity", "status", "city"),
        }

    def find(self, table: str, id: object) -> Json:
        for record in self.tables[table]:
            if str(record["id"]) == str(id):
                return record
        raise LookupError(f"No {table[1:-1]} has the id {id}")

    def page(self, table: str, query: dict[str, str]) -> Json:
        found = [
            record
            for record in self.tables[table]
            if query.get("q", "").lower() in record.get("name", "").lower()
            and all(str(record[field]) == query[field] for field in query.keys() & record.keys())
        ]
        start = (int(query.get("page", 1)) - 1) * PAGE
        return {"items": found[start : start + PAGE], "total": len(found)}

    def answer(self, method: str, path: str, query: dict[str, str], body: Json) -> tuple[int, Json]:
        match method, path.split("/")[1:]:
            case "GET", ["products" | "orders"]:
                return 200, self.page(path, query)
            case "GET", ["products" | "orders" as table, id]:
                return 200, self.find(f"/{table}", id)
            case "POST", ["orders"]:
                self.find("/products", body["product_id"])["stock"] -= body["quantity"]  # below 0 is a back order
                self.tables[path].append(order := {"id": len(self.tables[path]) + 1, **body, "status": "placed"})
                return 201, order
            case "PATCH", ["orders", id]:
                (order := self.find("/orders", id)).update(body)
                return 200, order
            case "POST", ["orders", id, "cancel"]:
                if (order := self.find("/orders", id))["status"] != "placed":
                    return 409, {"error": f"Order {id} is {order['status']}"}
                order["status"] = "cancelled"
                return 200, order
        raise LookupError("No such route")


class Handler(BaseHTTPRequestHandler):
    server: Shop

    def respond(self) -> None:
        target, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            query = dict(parse_qsl(target.query))
            status, answer = self.server.answer(self.command, target.path, query, json.loads(body or "{}"))
        except LookupError as error:
            status, answer = 404, {"error": str(error)}
        data = json.dumps(answer).encode()
        self.send_response_only(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PATCH = respond
