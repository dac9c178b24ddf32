"""`retape world learn` and `check`, and the file between them."""

import pytest

from retape.errors import RetapeError
from retape.worlds import loading
from tests import ROOT
from tests.support import desk
from tests.support.cli import python
from tests.support.desk import ask


def test_the_file_is_the_same_for_the_same_cassettes_and_holds_evidence_but_no_key(retape, staging):
    backwards = [f"recorded/{number}.yaml" for number in reversed(range(len(desk.RUNS)))]
    retape.ok("world", "learn", *backwards, "-o", "again.yaml", env={"PYTHONHASHSEED": "7"})
    assert (retape.folder / "again.yaml").read_text() == (retape.folder / "world.yaml").read_text()
    assert retape.files_holding(desk.KEY) == []
    routes = loading.read(retape.folder / "world.yaml").upstreams["desk"].routes
    assert len(routes) == 6 and all(".yaml #" in route.evidence for route in routes.values())
    assert "desk PATCH /tickets/{id}\n  answers: updates /tickets" in staging.learned.stdout
    assert "cannot:  a record that does not exist" in staging.learned.stdout


def test_check_passes_until_staging_moves_on(retape, staging, monkeypatch):
    held = [["POST /tickets/7/close", "GET /tickets/7", "GET /tickets/4", "GET /tickets?owner=me"]]
    desk.record(retape, staging, held, "held")
    assert retape.ok("world", "check", "world.yaml", "held").stdout.split("\nall")[1].split()[:3] == [
        "4",
        "75%",
        "100%",
    ]
    monkeypatch.setitem(desk.TICKETS, 4, desk.TICKETS[4] | {"title": "Out of toner"})
    desk.record(retape, staging, held, "later")
    result = retape.run("world", "check", "world.yaml", "later")
    assert result.returncode == 1
    assert "Printer toner" in result.stdout and "Out of toner" in result.stdout


def test_cassettes_that_contradict_each_other_are_named_and_what_is_in_doubt_misses(retape, staging, monkeypatch):
    monkeypatch.setitem(desk.TICKETS, 2, desk.TICKETS[2] | {"title": "VPN is back"})
    desk.record(retape, staging, [["GET /tickets/2"]], "later")
    said = retape.ok("world", "learn", "recorded", "later", "-o", "world.yaml").stderr
    assert all(part in said for part in ("contradict", "later/0.yaml #1", "VPN is back", "VPN down")), said
    with retape.serve("--world", "world.yaml") as server:
        assert ask(server.url + "/desk", "GET /tickets/2").miss
        assert ask(server.url + "/desk", "GET /tickets").miss
        assert ask(server.url + "/desk", "GET /tickets?status=open").miss
        assert ask(server.url + "/desk", "GET /tickets/4").json == desk.TICKETS[4]


def test_an_edit_counts_however_the_file_was_saved(retape, staging):
    get = python("print(get(env['DESK_BASE_URL'] + '/tickets/7'))")
    assert "Desk lamp" in retape.ok("replay", "--world", "world.yaml", *get).stdout
    text = (retape.folder / "world.yaml").read_text().replace("Desk lamp", "Crème lamp")
    retape.write("world.yaml", "\ufeff" + text.replace("\n", "\r\n") + "\r\n\r\n")
    assert "Crème lamp" in retape.ok("replay", "--world", "world.yaml", *get).stdout


@pytest.mark.parametrize(
    ("right", "wrong", "said"),
    [
        ("does: create", "does: make", "make"),
        ("    only_if:", "    only_iff:", "only_if"),
        ("table: /tickets", "table: /ticket", "there is no table `/ticket`"),
        ("equals status", "resembles status", "is no test"),
        ("= body.title", "= bdy.title", "`bdy` stands for nothing"),
        ("= body.title", "= __import__('os').getcwd()", "cannot hold"),
        ("= body.title", "= open('x')", "no function `open`"),
        ("{id: 2, title", "{id: 1, title", "has the key `1` too"),
        ("{id: 2, title", "{title", "needs its `id`"),
        ("format: 1", "format: 99", "Upgrade retape"),
    ],
)
def test_a_mistake_is_refused_by_line(retape, staging, right, wrong, said):
    text = (retape.folder / "world.yaml").read_text()
    line = text[: text.index(right)].count("\n") + 1
    with pytest.raises(RetapeError) as refusal:
        loading.read(retape.write("world.yaml", text.replace(right, wrong, 1)))
    assert f"world.yaml:{line}:" in str(refusal.value) and said in str(refusal.value)


def test_learn_never_overwrites_a_cassette(retape, staging):
    before = (retape.folder / "recorded/1.yaml").read_bytes()
    for source in ("recorded", "recorded/0.yaml"):
        result = retape.run("world", "learn", source, "-o", "recorded/1.yaml")
        assert result.returncode == 2 and "Choose another file" in result.stderr
    assert (retape.folder / "recorded/1.yaml").read_bytes() == before


def test_a_world_beside_cassettes_and_scenarios_is_taken_for_neither(retape, staging):
    (retape.folder / "world.yaml").rename(retape.folder / "recorded/world.yaml")
    retape.ok("check", "recorded")
    retape.ok("world", "learn", "recorded", "-o", "recorded/world.yaml")
    retape.write("recorded/scenarios.yaml", "{id: a, input: x, world: world.yaml, expected_answer_contains: lamp}")
    retape.ok("test", "recorded", *python("print(get(env['DESK_BASE_URL'] + '/tickets/7'))"))


def test_the_wrong_file_is_named_for_what_it_is(retape, staging):
    retape.write("other.yaml", (retape.folder / "world.yaml").read_text().replace("\n  desk:\n", "\n  shop:\n"))
    for arguments, said in (
        (["show", "world.yaml"], "it is a world"),
        (["world", "check", "recorded/0.yaml", "world.yaml"], "it is a cassette"),
        (["world", "check", "other.yaml", "recorded"], "no tool call to shop"),
    ):
        result = retape.run(*arguments)
        assert result.returncode == 2 and said in result.stderr


def test_calibrate_uses_the_world(retape, staging):
    get = python("assert 'Desk lamp' in str(get(env['DESK_BASE_URL'] + '/tickets/7'))")
    assert "no further rule" in retape.ok("calibrate", "-c", "recorded/0.yaml", "--world", "world.yaml", *get).stderr


def test_the_file_in_the_manual_works(retape):
    retape.write("world.yaml", (ROOT / "docs/world-file.md").read_text().split("```yaml")[1].split("```")[0])
    with retape.serve("--world", "world.yaml") as server:
        assert server.send("/shop/orders/1/cancel", "POST").json == {"id": 1, "status": "cancelled"}
        assert server.send("/shop/orders/2/cancel", "POST").json == {"error": "Order 2 has left"}
        assert server.send("/shop/orders/1/cancel", "POST").miss


def test_a_service_that_takes_empty_text_for_none_is_learned(retape, upstream):
    live = desk.Desk()

    def lenient(handler):
        if handler.got.method == "PATCH" and not handler.got.json["title"]:
            handler.got.body = b"{}"
        live(handler)

    lenient.reset = live.reset
    desk.record(retape, upstream(lenient), [*desk.RUNS, ["PATCH /tickets/4 ", "GET /tickets/4"]], "recorded")
    retape.ok("world", "learn", "recorded", "-o", "world.yaml")
    with retape.serve("--world", "world.yaml") as server:
        assert ask(server.url + "/desk", "PATCH /tickets/7 ").json == desk.TICKETS[7]
        assert ask(server.url + "/desk", "PATCH /tickets/7 Floor lamp").json["title"] == "Floor lamp"
