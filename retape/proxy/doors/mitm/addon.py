"""The mitmproxy addon behind --intercept. It only re-addresses each decrypted request to the gateway.

Any mitmdump must be able to run this file, so it imports nothing from retape. It tells retape its
port, and of each client that rejects the certificate, in lines on stdout.
"""

import os
import sys
import threading
from base64 import b64decode
from typing import Any
from urllib.parse import urlsplit
from weakref import WeakKeyDictionary

GATEWAY = urlsplit(os.environ.get("RETAPE_GATEWAY", ""))
_runs: WeakKeyDictionary[Any, str] = WeakKeyDictionary()  # by client connection


def _tell(*words: object) -> None:
    os.write(1, " ".join(map(str, ["retape", *words])).encode() + b"\n")


def running() -> None:
    from mitmproxy import ctx

    def die_with_retape() -> None:
        sys.stdin.buffer.read()  # ends when retape does, even by kill -9
        os._exit(0)

    threading.Thread(target=die_with_retape, daemon=True).start()
    _tell("port", ctx.master.addons.get("proxyserver").listen_addrs()[0][1])


def http_connect(flow: Any) -> None:
    credentials = flow.request.headers.get("proxy-authorization", "").partition(" ")[2]
    _runs[flow.client_conn] = b64decode(credentials).decode().partition(":")[0]


def tls_clienthello(data: Any) -> None:
    if b"h2" in data.client_hello.alpn_protocols:  # as most real servers would choose
        data.context.client.alpn = b"h2"


def requestheaders(flow: Any) -> None:
    request = flow.request
    host = f"[{request.host}]" if ":" in request.host else request.host
    request.headers["x-retape-origin"] = f"{request.scheme}://{host}:{request.port}"
    request.headers["x-retape-run"] = _runs.get(flow.client_conn, "none")
    request.scheme, request.host, request.port = "http", GATEWAY.hostname, GATEWAY.port


def responseheaders(flow: Any) -> None:
    flow.response.stream = True  # or each stream would arrive in one piece


def error(flow: Any) -> None:
    if flow.killable:
        flow.kill()  # or the gateway's resets would turn into mitmproxy's 502 page


def server_connect(data: Any) -> None:
    if data.server.address != (GATEWAY.hostname, GATEWAY.port):
        data.server.error = "only retape may be reached"


def tls_failed_client(data: Any) -> None:
    if "disconnected" not in (data.conn.error or ""):
        _tell("distrusted", _runs.get(data.context.client, "none"), "{}:{}".format(*data.context.server.address))
