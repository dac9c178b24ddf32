"""Handlers as people write them, mistakes included."""

import json
import re

import pytest

from retape import Run
from retape.errors import RetapeError
from tests.support.desk import ask

UUID = "0b5e2c1a-7f3d-4e8a-9c21-5d6f7a8b9c0d"
KEYS = {
    "numbers": [1, 7],
    "digits": ["9", "10"],
    "padded": ["bk-001", "bk-009"],
    "uuids": [UUID],
    "random": ["cus_a1b2c"],
}
TABLES = {f"/{name}": {"key": "id", "whole": True, "records": [{"id": key} for key in KEYS[name]]} for name in KEYS}
TABLES["/partial"] = {"key": "id", "records": [{"id": 1, "$unknown": ["name"]}]}


@pytest.fixture
def start(retape, monkeypatch):
    """A run in which `POST /do/NAME` runs the lines of that name."""
    monkeypatch.chdir(retape.folder)
    service = {"url": "https://staging.desk.example", "routes": {}, "tables": TABLES}
    retape.write("world.yaml", json.dumps({"format": 1, "upstreams": {"desk": service}}))

    def started(routes=None, **bodies):
        code = "".join(f"def {name}(request, tables):\n    {body}\n" for name, body in bodies.items())
        retape.write("handlers.py", code)
        routes = routes or {f"POST /do/{name}": f"handlers.py:{name}" for name in bodies}
        retape.write("retape.yaml", "handlers:\n  desk:\n" + "".join(f"    {k}: {v}\n" for k, v in routes.items()))
        return Run(world="world.yaml")

    return started


def do(run, name):
    return ask(run.env["DESK_BASE_URL"], f"POST /do/{name}")


@pytest.mark.filterwarnings("ignore:retape")
@pytest.mark.parametrize("asked", ["tables['/partial'][2]", "tables['/partial'][1]", "len(tables['/partial'])"])
@pytest.mark.parametrize("caught", ["return 404, {}", "raise ValueError"])
def test_what_the_world_lacks_is_a_miss_although_the_handler_catches_it(start, asked, caught):
    with start(guess=f"try: return {asked}\n    except Exception: {caught}") as run:
        got = do(run, "guess")
    assert got.miss == "unknown" and "/partial" in got.message
    assert "The handler of POST /do/guess was called" in got.message and "def " not in got.message


def test_a_new_record_gets_a_key_like_the_others(start):
    with start(**{name: f"return [tables['/{name}'].add({{}})['id'] for _ in 'ab']" for name in KEYS}) as run:
        made = {name: do(run, name).json for name in KEYS}
    assert (made["numbers"], made["digits"], made["padded"]) == ([8, 9], ["11", "12"], ["bk-010", "bk-011"])
    for name, form in (("uuids", r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"), ("random", r"cus_\w{5}")):
        assert all(re.fullmatch(form, key) for key in made[name])
        assert len({*made[name], *KEYS[name]}) == 3


MISTAKES = {
    "taken": (
        "return tables['/numbers'].add({'id': 7})",
        "handlers.py:2: ValueError: /numbers already has the record 7",
    ),
    "moved": ("tables['/numbers'][1]['id'] = 2; return {}", "`moved` left the record 1 of /numbers with another `id`"),
    "keyless": ("tables['/numbers'][2] = {}; return {}", "`keyless` left the record 2 of /numbers with another `id`"),
    "no_dict": ("tables['/numbers'][2] = 3", "a record is a dict"),
    "stored": ("tables['/numbers'][1]['x'] = b''; return {}", "`stored` left a record in /numbers that is not JSON"),
    "swapped": ("return {}, 201", "handlers.py: `swapped` must return a body, or a status"),
    "three": ("return 200, {}, {}", "`three` must return a body, or a status"),
    "binary": ("return b'ab'", "`binary` returned a body that is not JSON"),
    "nan": ("return [float('nan')]", "`nan` returned a body that is not JSON"),
    "view": ("return tables['/numbers'].values()", "`view` returned a body that is not JSON"),
}


@pytest.mark.filterwarnings("ignore:retape")
def test_a_mistake_is_named_and_changes_nothing(start):
    bodies = {name: body for name, (body, _) in MISTAKES.items()}
    with start(**bodies, listed="return __import__('http').HTTPStatus.CREATED, [*tables['/numbers'].values()]") as run:
        for name, (_, said) in MISTAKES.items():
            assert said in do(run, name).message
        got = do(run, "listed")
    assert (got.status, got.json) == (201, TABLES["/numbers"]["records"])


def test_a_handler_that_could_never_run_is_refused_at_the_start(start, retape):
    retape.write("other.py", "async def later(request, tables): ...\ndef short(request): ...")
    routes = ("post /a", "/a", "POST a/b", "POST /a/:id", "POST /a/<id>", "GET /a?b=1", "GET http://host/a")
    for route, handler, said in (
        *((route, "handlers.py:fine", "retape.yaml:3: .*write a route like") for route in routes),
        ("POST /a", "handlers:fine", "retape.yaml:3: .*FILE.py:FUNCTION"),
        ("POST /a", "other.py:later", r"write `def later\(request, tables\)"),
        ("POST /a", "other.py:short", r"write `def short\(request, tables\)"),
    ):
        with pytest.raises(RetapeError, match=said), start({route: handler}, fine="return {}"):
            pass


@pytest.mark.filterwarnings("ignore:retape")
def test_a_miss_names_the_handler_that_nearly_fits(start):
    with start({"POST /v1/do/something": "handlers.py:fine"}, fine="return {}") as run:
        assert "`POST /v1/do/something` does not fit `POST /do/something`" in do(run, "something").message


def test_a_handler_may_import_its_neighbours(start, retape):
    (retape.folder / "rules").mkdir()
    retape.write("rules/refund_policy.py", "DAYS = 30")
    retape.write("rules/own.py", "from refund_policy import DAYS\ndef days(request, tables): return [DAYS]")
    with start({"POST /do/days": "rules/own.py:days"}) as run:
        assert do(run, "days").json == [30]
