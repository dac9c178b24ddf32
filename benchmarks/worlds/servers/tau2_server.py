"""One of tau2's domains, as `POST /tools/NAME` with JSON arguments. As in tau2, an error is an ordinary result."""

import json
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hosting import host
from inspect_ai.tool import ToolError
from inspect_evals.tau2.airline.AirlineAgentTools import AirlineAgentTools
from inspect_evals.tau2.retail.RetailAgentTools import RetailAgentTools
from inspect_evals.tau2.utils import TAU2_DATA_DIR

DOMAIN = sys.argv[2]
Toolkit = {"airline": AirlineAgentTools, "retail": RetailAgentTools}[DOMAIN]
# The same methods on a plain object: Inspect's store would validate the whole database at each use.
METHODS = {
    name: each for name, each in vars(Toolkit).items() if callable(each) and not name.startswith(("__", "model_"))
}
TOOLS = {name for name in METHODS if not name.startswith("_") and name != "initialize"}
tools = type("Tools", (), {**METHODS, "initialized": False})()
tools.initialize()
START = pickle.dumps(tools.db)


def app(request: dict[str, Any], respond: Callable[..., Any]) -> list[bytes]:
    name, status = request["PATH_INFO"].removeprefix("/tools/"), "200 OK"
    if request["REQUEST_METHOD"] != "POST" or name not in TOOLS:
        status, result = "404 Not Found", "No such tool"
    else:
        try:
            result = getattr(tools, name)(**json.loads(request["wsgi.input"].read() or "{}"))
        except (ToolError, TypeError, ValueError, KeyError) as error:
            result = f"Error: {error}"
    text = result if isinstance(result, str) else json.dumps(result)
    respond(status, [("Content-Type", "application/json" if text.startswith(("{", "[")) else "text/plain")])
    return [text.encode()]


def reset() -> None:
    tools.db = pickle.loads(START)


# For the benchmark: who the customers are, and which ids are not new
Path("database.json").write_text(tools.db.model_dump_json())
Path("tasks.json").write_bytes((TAU2_DATA_DIR / "domains" / DOMAIN / "tasks.json").read_bytes())
host(app, reset)
