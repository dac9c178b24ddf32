"""Kinto on its memory backend, with a team's tasks and contacts."""

import base64
import json
import pickle
import random
import uuid
from pathlib import Path
from typing import Any

import kinto
from hosting import host
from pyramid.request import Request

SNAPSHOT = Path("start.pickle")  # kept, because Kinto stamps the starting data with the time
TASK = {
    "type": "object",
    "required": ["title"],
    "properties": {
        "title": {"type": "string", "minLength": 1},
        "status": {"enum": ["todo", "doing", "done"]},
        "priority": {"type": "integer", "minimum": 1, "maximum": 5},
    },
}
SETTINGS = {
    "includes": "kinto.plugins.accounts",
    "multiauth.policies": "account",
    "multiauth.policy.account.use": "kinto.plugins.accounts.AccountsPolicy",
    "account_create_principals": "system.Everyone",
    "userid_hmac_secret": "only-for-this-benchmark",
    "experimental_collection_schema_validation": "true",
    "paginate_by": "20",
}
app = kinto.main(
    {}, **{key if key.startswith("multiauth") else f"kinto.{key}": value for key, value in SETTINGS.items()}
)
storage, permission = app.registry.storage, app.registry.permission


def put(path: str, **data: Any) -> None:
    body = json.dumps({"data": data}).encode()
    request = Request.blank(f"/v1{path}", method="PUT", content_type="application/json", body=body)
    if not path.startswith("/accounts"):
        request.authorization = "Basic " + base64.b64encode(b"agent:benchmark-password").decode()
    response = request.get_response(app)
    assert response.status_code == 201, response.text


def seed() -> None:
    dice = random.Random(1)
    people = ["ada", "bruno", "chen", "dara", "emil"]
    put("/accounts/agent", password="benchmark-password")
    put("/buckets/team")
    put("/buckets/team/collections/tasks", schema=TASK)
    put("/buckets/team/collections/contacts")

    def add(collection: str, **data: Any) -> None:
        put(f"/buckets/team/collections/{collection}/records/{uuid.UUID(int=dice.getrandbits(128), version=4)}", **data)

    for _ in range(45):
        verb = dice.choice(["Review", "Update", "Draft", "Cancel", "Send", "Archive"])
        add(
            "tasks",
            title=f"{verb} {dice.choice(['March', 'vendor', 'yearly', 'team'])} "
            + dice.choice(["invoice", "report", "contract", "roadmap", "budget"]),
            status=dice.choice(["todo", "todo", "doing", "done"]),
            priority=dice.randint(1, 5),
            owner=dice.choice(people),
            **({"estimate": dice.randint(1, 16)} if dice.random() < 0.6 else {}),
        )
    for _ in range(24):
        add(
            "contacts",
            name=f"{dice.choice(people).title()} {dice.choice(['Okafor', 'Lindqvist', 'Moreau', 'Tanaka', 'Silva'])}",
            city=dice.choice(["Lyon", "Osaka", "Porto", "Lagos"]),
            vip=dice.random() < 0.3,
            orders=dice.randint(0, 40),
        )


def reset() -> None:
    storage._store, storage._cemetery, storage._timestamps, permission._store = pickle.loads(SNAPSHOT.read_bytes())


if not SNAPSHOT.exists():
    seed()
    SNAPSHOT.write_bytes(pickle.dumps((storage._store, storage._cemetery, storage._timestamps, permission._store)))
host(app, reset)
