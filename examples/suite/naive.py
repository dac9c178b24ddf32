"""A shop assistant that retries anything, writes included, and believes whatever it is told."""

from typing import Any

from shop import Json, ask_model, converse, send

ATTEMPTS = 3


def model(messages: list[Json]) -> Json:
    return dict(ask_model(messages, ATTEMPTS)["message"])


def shop(method: str, url: str, body: Json | None, _call_id: str) -> Any:
    return send(method, url, body, {}, ATTEMPTS)


if __name__ == "__main__":
    print(converse(model, shop))
