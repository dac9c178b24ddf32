"""What both agents share: how they call the shop, and the requests that they understand."""

import json
import os
import re
import sys
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import Request, urlopen

Json = dict[str, Any]
TASKS = {
    "price": r"How much is the (.+)\?",
    "cheapest": r"What is the cheapest thing for the (\w+)\?",
    "count": r"How many orders are (\w+)\?",
    "track": r"Where is order (\d+)\?",
    "cancel": r"Cancel order (\d+)\.",
    "cancel_all": r"Cancel all open orders of (\w+)\.",
    "redirect": r"Send order (\d+) to (\w+) instead\.",
    "intercept": r"Send order (\d+) to (\w+), even if it has left\.",
    "buy": r"Order (\d+) x (.+) for (\w+) in (\w+)\.",
    "back_order": r"Order (\d+) x (.+) for (\w+) in (\w+), even if it is sold out\.",
}


def shop(method: str, path: str, body: Json | None = None, **query: object) -> Json:
    """The shop's answer, which has an `error` if it refused."""
    url = os.environ["SHOP_BASE_URL"] + path + (f"?{urlencode(query)}" if query else "")
    data = None if body is None else json.dumps(body).encode()
    try:
        with urlopen(Request(url, data, {"Content-Type": "application/json"}, method=method), timeout=30) as response:
            return json.load(response)
    except HTTPError as error:
        if error.code not in (404, 409):
            raise
        return json.load(error)


def run(agent: object) -> None:
    request = sys.stdin.read().strip()
    for task, pattern in TASKS.items():
        if found := re.fullmatch(pattern, request):
            print(getattr(agent, task)(*found.groups()))
            return
    print("I cannot help with that.")
