"""With no arguments, a stdio MCP server. `mcp_peers.py COUNT COMMAND...` is a client that calls COMMAND's tool."""

import json
import subprocess
import sys

_HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}}
_PEER = {"name": "growth", "version": "1"}


def serve() -> None:
    for request in map(json.loads, sys.stdin):
        found = {"content": [{"type": "text", "text": json.dumps(request["params"].get("arguments"))}]}
        result = _HELLO | {"serverInfo": _PEER} if request["method"] == "initialize" else found
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)


def call(count: int, command: list[str]) -> None:
    calls = [("tools/call", {"name": "get_order", "arguments": {"order": n}}) for n in range(count)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdin and server.stdout
        for id, (method, params) in enumerate([("initialize", _HELLO | {"clientInfo": _PEER}), *calls]):
            request = {"jsonrpc": "2.0", "id": id, "method": method, "params": params}
            print(json.dumps(request), file=server.stdin, flush=True)
            if "result" not in (reply := json.loads(server.stdout.readline())):
                sys.exit(f"unexpected answer: {reply}")


if __name__ == "__main__":
    if sys.argv[1:]:
        call(int(sys.argv[1]), sys.argv[2:])
    else:
        serve()
