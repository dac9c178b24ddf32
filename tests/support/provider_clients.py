"""Agents that build a URL from a variable, as one real client or another does."""

import json

from tests.support.cli import python

ASK = """
import json
def ask(url):
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": "hi"}], "contents": []}).encode()
    request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
    print(get(request))
def add(variable, route):
    url, mark, query = env[variable].partition("?")
    return url.rstrip("/") + route + mark + query
def ensure(variable, route):
    return add(variable, "" if env[variable].partition("?")[0].rstrip("/").endswith(route) else route)
"""


def asking(*urls):
    """The COMMAND that posts a chat to each of these URLs, which are Python expressions."""
    return python(ASK + "".join(f"ask({url})\n" for url in urls))


def variables(retape, *arguments, env=None):
    """All that an agent is given."""
    return json.loads(retape.run(*arguments, *python("import json; print(json.dumps(dict(env)))"), env=env).stdout)
