"""The scripts in this folder run in the services' own environment, as `python SCRIPT PORT [ARGUMENT]`."""

import sys
import threading
from collections.abc import Callable
from typing import Any

import waitress


def host(app: Any, reset: Callable[[], None]) -> None:
    """Serve until stdin closes. Each line on stdin asks for the starting state, and is answered when that is back."""
    server = waitress.create_server(app, host="127.0.0.1", port=int(sys.argv[1]), threads=1)
    threading.Thread(target=server.run, daemon=True).start()
    for _ in sys.stdin:
        reset()
        print("ready", flush=True)
