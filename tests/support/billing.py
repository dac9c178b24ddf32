"""A small stateful service, which speaks REST, RPC and MCP. A call is `(operation, arguments)` in any style."""

import json
import re

READS = ("get_bill", "list_bills", "get_account")
_ROUTES = {
    "get_bill": ("GET", "/bills/{id}"),
    "list_bills": ("GET", "/bills"),
    "get_account": ("GET", "/accounts/{account_id}"),
    "create_bill": ("POST", "/bills"),
    "pay_bill": ("POST", "/bills/{id}/pay"),
    "update_bill": ("PATCH", "/bills/{id}"),
    "delete_bill": ("DELETE", "/bills/{id}"),
    "transfer": ("POST", "/transfers"),
}
STYLES = ("rest", "rpc", "mcp")


class Billing:
    def __init__(self):
        self.bills = {n: {"id": n, "status": "unpaid", "note": ""} for n in (1, 2)}
        self.accounts = {"ann": 100, "bob": 100, "cy": 100}
        self.created = 2

    def call(self, operation, arguments):
        """The status and the answer."""
        if "id" in arguments and arguments["id"] not in self.bills:
            return 404, {"error": "no such bill"}
        status, answer = getattr(self, operation)(**arguments)
        return status, json.loads(json.dumps(answer))

    def get_bill(self, id):
        return 200, self.bills[id]

    def list_bills(self, status=None):
        return 200, {"items": [bill for bill in self.bills.values() if status in (None, bill["status"])]}

    def get_account(self, account_id):
        return 200, {"id": account_id, "balance": self.accounts[account_id]}

    def create_bill(self, note):
        self.created += 1
        self.bills[self.created] = {"id": self.created, "status": "unpaid", "note": note}
        return 201, self.bills[self.created]

    def pay_bill(self, id):
        if self.bills[id]["status"] == "paid":
            return 409, {"error": "paid already"}
        self.bills[id]["status"] = "paid"
        return 200, self.bills[id]

    def update_bill(self, id, note):
        self.bills[id]["note"] = note
        return 200, self.bills[id]

    def delete_bill(self, id):
        del self.bills[id]
        return 200, {}

    def transfer(self, source, to, amount):
        if self.accounts[source] < amount:
            return 402, {"error": "too little money"}
        self.accounts[source] -= amount
        self.accounts[to] += amount
        return 200, {"left": self.accounts[source]}

    def __call__(self, handler):
        """Answer a request in any style."""
        got = handler.got
        body = got.json if got.body else {}
        if got.target.startswith("/rpc/"):
            status, answer = self.call(got.target[5:], body)
            return handler.reply(answer, status)
        if got.target == "/mcp":
            return handler.reply({"jsonrpc": "2.0", "id": body["id"], "result": self._mcp(body)})
        path, _, query = got.target.partition("?")
        for operation, (method, route) in _ROUTES.items():
            if method == got.method and (found := re.fullmatch(re.sub(r"\{(\w+)\}", r"(?P<\1>\\w+)", route), path)):
                named = {name: int(value) if name == "id" else value for name, value in found.groupdict().items()}
                status, answer = self.call(operation, named | body | ({"status": query[7:]} if query else {}))
                return handler.reply(answer, status)
        raise AssertionError(got)

    def _mcp(self, message):
        if message["method"] == "tools/list":
            return {"tools": [{"name": name, "annotations": {"readOnlyHint": name in READS}} for name in _ROUTES]}
        status, answer = self.call(message["params"]["name"], message["params"]["arguments"])
        return {"content": [{"type": "text", "text": json.dumps(answer)}], "isError": status >= 400}


def ask(send, style, operation, arguments):
    """The service's answer, or retape's reply if that is a miss. `send` takes a path below the upstream."""
    if style == "rest":
        method, route = _ROUTES[operation]
        rest = {name: value for name, value in arguments.items() if f"{{{name}}}" not in route}
        query = "".join(f"?{name}={value}" for name, value in rest.items() if method == "GET")
        reply = send(route.format(**arguments) + query, method, json=rest if rest and not query else None)
    elif style == "rpc":
        reply = send(f"/rpc/{operation}", "POST", json=arguments)
    else:
        reply = mcp(send, "tools/call", {"name": operation, "arguments": arguments})
    if reply.miss or "error" in reply.json:
        return reply if reply.miss else reply.json
    return json.loads(reply.json["result"]["content"][0]["text"]) if style == "mcp" else reply.json


def mcp(send, method, params=None, session=None):
    headers = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": "2025-06-18"}
    headers |= {"Mcp-Session-Id": session} if session else {}
    return send(
        "/mcp", "POST", json={"jsonrpc": "2.0", "id": 1, "method": method, "params": params or {}}, headers=headers
    )
