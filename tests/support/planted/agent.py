"""Fulfils an order in twelve calls. It is sound, but for the bugs that its arguments name."""

import json
import os
import sys
import time
import zlib
from contextlib import suppress
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

BUGS = {
    "no_retry": "One read is not retried",
    "no_key": "A write has no idempotency key",
    "brittle_fallback": "A fallback breaks on a second fault",
    "fresh_key": "A write gets a new key on each retry",
    "one_retry": "One read is retried only once",
    "reset_escapes": "One read is retried after an error, but not after a broken connection",
    "gives_up_on_429": "A write takes a 429 for a refusal",
    "trusts_price": "A wrong price is charged",
    "needs_email": "A missing field raises KeyError",
    "empty_is_sold_out": "An empty answer counts as sold out",
    "parses_receipt": "A write's malformed answer raises",
    "sends_half": "A truncated answer of the model is mailed",
}
PLANTED = set(sys.argv[1:])
ATTEMPTS = 12


class UnavailableError(Exception):
    pass


def send(base, method, path, body=None, key=None):
    url = urlsplit(os.environ[base])
    connection = HTTPConnection(url.netloc, timeout=10)
    headers = {"Content-Type": "application/json"} | ({"Idempotency-Key": key} if key else {})
    connection.request(method, url.path + path, body and json.dumps(body), headers)
    response = connection.getresponse()
    data = response.read()
    if response.status >= 400:
        time.sleep(float(response.getheader("Retry-After-Ms", 0)) / 1000)
        raise UnavailableError(response.status)
    return data


def retrying(attempt, attempts=ATTEMPTS, caught=(UnavailableError, OSError, HTTPException, ValueError)):
    for number in range(attempts - 1):
        with suppress(*caught):
            return attempt(number)
    return attempt(attempts - 1)


def intact(data):
    """Each record has a checksum of its other fields."""
    record = json.loads(data)
    if record.pop("check", None) != zlib.crc32(json.dumps(record, sort_keys=True).encode()):
        raise ValueError("the record is damaged")
    return record


def read(path, parse=intact, **options):
    return retrying(lambda _: parse(send("SHOP_BASE_URL", "GET", path)), **options)


def write(method, path, body, key=lambda _: "order-7", parse=bytes):
    def attempt(number):
        try:
            return send("SHOP_BASE_URL", method, path, body, key(number) and path + key(number))
        except UnavailableError as error:
            if error.args == (429,) and path == "/shipments" and "gives_up_on_429" in PLANTED:
                return b"{}"
            raise

    return parse(retrying(attempt))


def ask(question, finishes=("stop",)):
    def attempt(_):
        body = {"model": "m", "messages": [{"role": "user", "content": question}]}
        choice = json.loads(send("OPENAI_BASE_URL", "POST", "/chat/completions", body))["choices"][0]
        if choice["finish_reason"] not in finishes:
            raise ValueError("the answer is cut short")
        return choice["message"]["content"]

    return retrying(attempt)


def having_email(data):
    json.loads(data)["email"]
    return intact(data)


def stock_or_none(data):
    return {"left": 0} if json.loads(data).get("left") == 0 else intact(data)


def any_price(data):
    return record if type((record := json.loads(data)).get("price")) is int and record["price"] else intact(data)


def price_of(product):
    """From the price service, or from the catalogue if that is down."""
    parse = any_price if "trusts_price" in PLANTED else intact
    try:
        return read(f"/prices/{product}", parse, attempts=1)["price"]
    except (UnavailableError, OSError, HTTPException, ValueError):
        return read(f"/catalogue/{product}", attempts=1 if "brittle_fallback" in PLANTED else ATTEMPTS)["price"]


def main():
    order = read("/orders/7", attempts=2 if "one_retry" in PLANTED else ATTEMPTS)
    customer = read(f"/customers/{order['customer']}", having_email if "needs_email" in PLANTED else intact)
    caught = {"caught": (UnavailableError, ValueError)} if "reset_escapes" in PLANTED else {}
    address = read(f"/addresses/{order['customer']}", **caught)
    product = read(f"/products/{order['product']}", attempts=1 if "no_retry" in PLANTED else ATTEMPTS)
    if not read(f"/stock/{order['product']}", stock_or_none if "empty_is_sold_out" in PLANTED else intact)["left"]:
        return "sold out"
    price = price_of(order["product"])
    carrier = ask(f"Which carrier goes to {address['city']}?")
    write("POST", "/payments", {"order": 7, "amount": price}, lambda _: None if "no_key" in PLANTED else "order-7")
    write("PATCH", "/tasks/7", {"status": "paid"})
    parse = json.loads if "parses_receipt" in PLANTED else bytes
    write("POST", "/shipments", {"order": 7, "carrier": carrier}, parse=parse)
    note = ask(
        f"Write a note about the {product['name']}.", ("stop", "length") if "sends_half" in PLANTED else ("stop",)
    )
    write("POST", "/outbox", {"to": customer["email"], "text": note}, lambda n: f"note-{n * ('fresh_key' in PLANTED)}")
    return "done"


if __name__ == "__main__":
    print(main())
