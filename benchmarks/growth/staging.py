"""A scripted model and a shop on loopback, which answer at once."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import urlsplit


def _token(path: str) -> str:
    return sha256(path.encode()).hexdigest()[:40]


class _Staging(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1  # one write for each answer

    def do_GET(self) -> None:
        match urlsplit(self.path).path.split("/")[1:]:
            case ["tokens", _]:
                self._send({"access_token": _token(self.path), "token_type": "Bearer"})
            case ["cookies", _]:
                self._send({"ok": True}, cookie=f"session={_token(self.path)}; Path=/")
            case ["tickets", _]:  # nothing here says that it is a secret
                self._send({"ticket": _token(self.path)})
            case ["orders", number] if number.isdigit():
                self._send({"id": int(number), "status": "shipped", "total": int(number) * 7 % 100})
            case _:
                self._send({"status": "pending"})

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "messages" not in body:
            self._send(body)
            return
        last = str(body["messages"][-1]["content"])
        text = f"About {last[:40]}: " + " ".join(_token(f"{last}{n}")[:6] for n in range(60))
        if "to compare" in body["messages"][0]["content"]:  # the judge's instructions
            text = json.dumps({"better": "tie"})
        choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        usage = {"prompt_tokens": 60, "completion_tokens": 12, "total_tokens": 72}
        self._send({"object": "chat.completion", "model": "gpt-4o-mini", "choices": [choice], "usage": usage})

    def _send(self, value: Any, cookie: str = "") -> None:
        body = json.dumps(value).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        if cookie:
            self.send_header("Set-Cookie", cookie)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Keep the benchmark's output to its figures."""


@contextmanager
def serving() -> Iterator[str]:
    """Yield its URL."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Staging) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
