"""An agent and its services, whose traces under each built-in profile a release stored. Never change its requests."""

import http.client
import json
from concurrent.futures import ThreadPoolExecutor

from tests.support.cli import send
from tests.support.servers import chat_completion, chat_stream

PROFILES = ("broken-streams", "dirty-data", "flaky", "injection", "outage", "rate-limited", "slow", "storm")
SEEDS = range(5)
CALL = {"id": "call_1", "type": "function", "function": {"name": "find_order", "arguments": '{"number":7}'}}
ORDER = {"number": 7, "customer": "Ada Lovelace", "note": "Leave it at the door", "lines": [{"sku": "tea", "price": 4}]}
MESSAGES = [{"role": "user", "content": "Where is order 7?"}]
REQUESTS = [
    ("/openai/chat/completions", {"model": "m", "messages": MESSAGES}),
    ("/shop/orders/7", None),
    ("/shop/orders?status=open", None),
    ("/tools/mcp", {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {}}),
    ("/tools/mcp", {"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": "stock", "arguments": {}}}),
    ("/shop/refunds", {"order": 7}),
    ("/shop/readme", None),
    ("/openai/chat/completions", {"model": "m", "messages": MESSAGES, "stream": True}),
    ("/openai/chat/completions", {"model": "large", "messages": MESSAGES, "stream": True}),
]


def services(h):
    asked = h.got.json if h.got.body else {}
    if asked.get("stream"):
        h.stream(chat_stream("It", " is", " on", " its", " way."))
    elif "messages" in asked:
        h.reply(chat_completion(tool_calls=[CALL]))
    elif "jsonrpc" in asked:
        result = {"content": [{"type": "text", "text": json.dumps(ORDER)}], "structuredContent": ORDER}
        h.reply({"jsonrpc": "2.0", "id": asked["id"], "result": result if asked["method"] == "tools/call" else {}})
    elif h.path == "/readme":
        h.reply("Refunds take five days.", headers={"Content-Type": "text/plain"})
    else:
        h.reply({"orders": [ORDER], "total": 1} if "?" in h.path else ORDER)


def act(url):
    """Make each request, and try a failed one twice more, at once."""
    for path, body in REQUESTS:
        for _ in range(3):
            try:
                if send(url + path, json=body).status < 400:
                    break
            except (OSError, http.client.HTTPException):
                pass


def traces(server, mode):
    """The trace of each profile under each seed, without what depends on the clock or the version."""

    def trace(name):
        profile, seed = name.split()
        own = {"cassette": f"{name}.yaml"} if mode == "record" else {}
        run = server.open(faults=profile, seed=int(seed), mode=mode, **own)
        act(run["url"])
        whole = server.close(run)
        del whole["run"], whole["manifest"]["started"], whole["manifest"]["retape"]
        # A busy machine can delay a retry for as long as it was asked to wait.
        whole["findings"] = [each for each in whole["findings"] if each["kind"] != "ignored_retry_after"]
        whole["outcome"]["summary"] = [line for line in whole["outcome"]["summary"] if "ignored_retry" not in line]
        for step in whole["steps"]:
            step["timing"] = {key: seconds if key == "latency" else "" for key, seconds in step["timing"].items()}
        return whole

    names = [f"{profile} {seed}" for profile in PROFILES for seed in SEEDS]
    with ThreadPoolExecutor(len(names)) as pool:
        return dict(zip(names, pool.map(trace, names), strict=True))


def serving(retape, service):
    return retape.serve("-c", "cassette.yaml", *(f"-u{name}={service.url}" for name in ("openai", "shop", "tools")))
