"""Drives the real `retape` command in a folder of its own."""

import http.client
import json as jsonlib
import os
import re
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from retape.traces import history_bodies
from tests.support.forked import Forked

TOKEN = "the-control-token"
_LAUNCHER = [sys.executable, "-m", "retape"]
_KEPT = ("PATH", "SYSTEMROOT", "TMPDIR", "LANG", "RETAPE_MITMDUMP", "SSL_CERT_FILE")


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return jsonlib.loads(self.body)

    @property
    def miss(self):
        return self.headers["x-retape-miss"]

    @property
    def message(self):
        return self.json["error"]["message"]


def connect(url):
    return http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)


def send(url, method=None, *, json=None, body=None, headers=None):
    """One request, with nothing added, followed or decoded."""
    headers = dict(headers or {})
    if json is not None:
        body, headers = jsonlib.dumps(json), {"Content-Type": "application/json", **headers}
    body = body.encode() if isinstance(body, str) else body
    connection = connect(url)
    try:
        target = "/" + url.split("/", 3)[3]
        connection.request(method or ("GET" if body is None else "POST"), target, body, headers)
        response = connection.getresponse()
        return Reply(response.status, response.headers, response.read())
    finally:
        connection.close()


class Server:
    """A running `retape serve`. After `stop`, it has `returncode` and all of `stderr`."""

    def __init__(self, process):
        self.process, self.stderr = process, ""
        for line in process.stderr:
            self.stderr += line
            if found := re.search(r"serving on (\S+)", line):
                self.url = found[1]
                break
        else:
            raise AssertionError(f"retape serve did not start:\n{self.stderr}")
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        for line in self.process.stderr:
            self.stderr += line

    def send(self, path, method=None, **options):
        return send(self.url + path, method, **options)

    def control(self, method, path="", json=None):
        return self.send(f"/_retape/runs{path}", method, json=json, headers={"Authorization": f"Bearer {TOKEN}"})

    def open(self, **options):
        """A new run's `id`, `url` and `env`."""
        reply = self.control("POST", json=options)
        assert reply.status == 201, reply.body
        return reply.json

    def close(self, run):
        """End the run, and return its trace."""
        return self.control("DELETE", f"/{run['id']}").json

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        self.returncode = self.process.wait(60)
        self._reader.join()
        self.process.stderr.close()
        assert "Traceback" not in self.stderr, self.stderr
        return self

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()


def _readable(file):
    """The file's bytes. For a history, also those of its compressed items."""
    data = file.read_bytes()
    if file.name == "history.db":
        with suppress(sqlite3.Error), closing(sqlite3.connect(file)) as db:
            data += b"".join(history_bodies.unpacked(body) for (body,) in db.execute("select body from items"))
    return data


class Retape:
    def __init__(self, folder):
        self.folder, self._started = folder, []
        self.launcher = list(_LAUNCHER)
        self.forks = sys.platform == "linux"  # for `serve` alone
        self.cassette = folder / "cassettes" / "default.yaml"
        # Nothing of this machine's keys, proxies or base URLs may reach a test.
        self.env = {name: os.environ[name] for name in _KEPT if name in os.environ}
        self.env |= {"HOME": str(folder), "AWS_EC2_METADATA_DISABLED": "true", "PYTHONUTF8": "1", "RETAPE_TOKEN": TOKEN}

    def start(self, *arguments, env=None, **options):
        command = [*self.launcher, *map(str, arguments)]
        options = {"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE, "cwd": self.folder, **options}
        process = subprocess.Popen(command, env=self.env | (env or {}), text=True, start_new_session=True, **options)
        self._started.append(process)
        return process

    def adopt(self, process):
        """Have `close` end this process and its group too."""
        self._started.append(process)

    def fork(self, *arguments, env=None, within=nullcontext):
        self._started.append(process := Forked(self.folder, self.env | (env or {}), arguments, within))
        return process

    def run(self, *arguments, env=None, input=""):
        process = self.start(*arguments, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        stdout, stderr = process.communicate(input, timeout=150)
        assert f'{os.sep}retape{os.sep}cli.py", line' not in stderr and "internal error" not in stderr, stderr
        return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)

    def ok(self, *arguments, **options):
        result = self.run(*arguments, **options)
        assert result.returncode == 0, result.stdout + result.stderr
        return result

    def serve(self, *arguments, env=None):
        arguments = ["serve", "--port", "0", *map(str, arguments)]
        if self.forks and self.launcher == _LAUNCHER:
            return Server(self.fork(*arguments, env=env))
        return Server(self.start(*arguments, env=env))

    def record(self, upstream, *arguments, name="api", env=None):
        """A server that records `upstream` under `name`."""
        return self.serve("--mode", "record", "-u", f"{name}={upstream.url}", *arguments, env=env)

    def write(self, name, content):
        file = self.folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return file

    def trace(self, name="trace.json"):
        return jsonlib.loads((self.folder / name).read_text())

    def files_holding(self, text):
        files = (file for file in self.folder.rglob("*") if file.is_file())
        return [str(file.relative_to(self.folder)) for file in files if text.encode() in _readable(file)]

    def close(self):
        for process in self._started:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()


def python(code):
    """The COMMAND that runs `code`, with `get(url)` and `env` at hand."""
    prelude = (
        "import gc; gc.disable()\n"  # an SDK imports a quarter faster
        "import os, sys, urllib.request, urllib.error\n"
        "env = os.environ\n"
        "def get(url, data=None):\n"
        "    try: return urllib.request.urlopen(url, data).read().decode()\n"
        "    except urllib.error.HTTPError as error: return error.read().decode()\n"
    )
    return ["--", sys.executable, "-c", prelude + code]
