"""Upstreams on loopback, written on the standard library so that they share no code with retape."""

import json
import socket
import sys
import threading
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer


@dataclass
class Received:
    method: str
    target: str
    headers: Message
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Handler(BaseHTTPRequestHandler):
    """What an upstream's `answer` function is given: `.got`, and ways to respond."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __getattr__(self, name):
        if name.startswith("do_"):
            return self._answer
        raise AttributeError(name)

    def _answer(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.got = Received(self.command, self.path, self.headers, body)
        with self.server.lock:
            self.server.received.append(self.got)
            self.number = len(self.server.received)
        self.server.answer(self)

    def reply(self, body=b"", status=200, headers=()):
        headers = list(headers.items() if isinstance(headers, dict) else headers)
        if isinstance(body, dict | list):
            body, headers = json.dumps(body), [("Content-Type", "application/json"), *headers]
        body = body.encode() if isinstance(body, str) else body
        self.head(status, [*headers, *([] if status in (204, 304) else [("Content-Length", len(body))])])
        if self.command != "HEAD":
            self.wfile.write(body)

    def head(self, status, headers):
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()

    def start_stream(self, content_type="text/event-stream", headers=()):
        self.head(200, [("Content-Type", content_type), ("Transfer-Encoding", "chunked"), *headers])

    def chunk(self, data):
        data = data.encode() if isinstance(data, str) else data
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def stream(self, chunks, content_type="text/event-stream"):
        self.start_stream(content_type)
        for data in [*chunks, b""]:
            self.chunk(data)

    def hang_up(self):
        self.close_connection = True
        self.connection.shutdown(socket.SHUT_RDWR)

    def log_message(self, *_):
        pass


def echo(handler):
    got = handler.got
    handler.reply({"n": handler.number, "method": got.method, "target": got.target, "body": got.body.decode("latin-1")})


class Upstream(ThreadingHTTPServer):
    daemon_threads = True
    block_on_close = False
    request_queue_size = 256

    def __init__(self, answer=echo, tls=None, address="127.0.0.1"):
        super().__init__((address, 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.answer, self.received, self.connections, self.lock = answer, [], 0, threading.Lock()
        self.host = f"{address}:{self.server_port}"
        self.url = f"{'https' if tls else 'http'}://{self.host}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def server_bind(self):
        TCPServer.server_bind(self)  # without HTTPServer's reverse look-up
        self.server_port = self.server_address[1]

    def verify_request(self, *_):
        self.connections += 1
        return True

    def handle_error(self, request, address):
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, address)

    def stop(self):
        self.shutdown()
        self.server_close()


def sse(*payloads):
    return [f"data: {p if isinstance(p, str) else json.dumps(p)}\n\n" for p in payloads]


def chat_completion(text=None, tool_calls=None):
    message = {"role": "assistant", "content": text, **({"tool_calls": tool_calls} if tool_calls else {})}
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if tool_calls else "stop"}
    usage = {"prompt_tokens": 5, "completion_tokens": 3, "total_tokens": 8}
    return {
        "id": "c1",
        "object": "chat.completion",
        "created": 1,
        "model": "m",
        "choices": [choice],
        "usage": usage,
    }


def chat_stream(*deltas):
    def chunk(delta, finish=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return {
            "id": "c1",
            "object": "chat.completion.chunk",
            "created": 1,
            "model": "m",
            "choices": [choice],
        }

    parts = [chunk({"content": delta} if isinstance(delta, str) else delta) for delta in deltas]
    return sse(chunk({"role": "assistant", "content": ""}), *parts, chunk({}, "stop"), "[DONE]")
