"""A model that plays the script in the user's question, and an API for tools to call."""

import json
import re
from collections import Counter

from tests.compat.frameworks.scripted import reply, response


def api(handler):
    handler.reply({"stock": 4000 + handler.number})


def texts(data):
    """Every string in a JSON value."""
    if isinstance(data, str):
        return [data]
    inner = data.values() if isinstance(data, dict) else data if isinstance(data, list) else ()
    return [text for each in inner for text in texts(each)]


class Model:
    """`script` in agents/harness.py writes the questions. Any other, such as a sub-agent's, gets `All done.`"""

    def __init__(self):
        self._turns, self._heard = Counter(), []

    def take_requests(self):
        """The requests since the last time. Every script then starts again."""
        heard = self._heard
        self.__init__()
        return heard

    def __call__(self, handler):
        self._heard.append(handler.got.json)
        found = re.search(r"<script (\w+)>(.*?)</script>", "\n".join(texts(handler.got.json)))
        name, turns = (found[1], json.loads(found[2])) if found else ("", [])
        number = self._turns[name]
        self._turns[name] += 1
        turn = turns[number] if number < len(turns) else "All done."
        if isinstance(turn, str):
            reply(handler, turn, [])
        elif isinstance(turn, dict):
            handler.reply({**response(None, []), "output": [turn]})
        else:
            calls = [(f"{name}_{number}_{n}", tool, json.dumps(given)) for n, (tool, given) in enumerate(turn)]
            reply(handler, None, calls)
