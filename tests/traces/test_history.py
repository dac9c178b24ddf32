"""The history's tables, through the `sqlite-utils` command."""

import gzip
import json
import re
import shlex
import subprocess
import sys
from contextlib import chdir
from hashlib import sha256

from retape.traces import history
from tests import ROOT
from tests.support.cli import python

GUIDE = (ROOT / "docs" / "history.md").read_text(encoding="utf-8")
FILE = ".retape/history/history.db"
MOCKS = """
mocks:
  - {when: {upstream: crm}, reply: {status: 500, text: down}}
  - {when: {upstream: api}, reply: {text: hi}}
"""
AGENT = python("get(env['CRM_BASE_URL'] + '/a'); get(env['CRM_BASE_URL'] + '/b'); print(get(env['API_BASE_URL']))")


def sqlite_utils(retape, *arguments):
    return json.loads(subprocess.check_output([sys.executable, "-m", "sqlite_utils", *arguments], cwd=retape.folder))


def rows(retape, query):
    return [tuple(row.values()) for row in sqlite_utils(retape, FILE, query)]


def test_the_documented_query_names_the_tool_that_failed_most_and_every_column_is_documented(retape):
    retape.write("retape.yaml", MOCKS)
    retape.ok("replay", *AGENT)
    _, *arguments = shlex.split(re.search(r"```sh\n(.*?)```", GUIDE, re.DOTALL)[1])
    assert sqlite_utils(retape, *arguments) == [{"tool": "crm", "failures": 2}]
    for table in ("runs", "steps", "findings"):
        section = GUIDE.partition(f"## {table}\n")[2].partition("## ")[0]
        documented = re.findall(r"`(\w+)`", " ".join(re.findall(r"^\|(.*?)\|", section, re.MULTILINE)))
        assert {name for (name,) in rows(retape, f"select name from pragma_table_info('{table}')")} == set(documented)


def test_a_run_has_its_scenario_its_outcome_and_the_seed_that_was_typed(retape):
    retape.write("retape.yaml", MOCKS)
    retape.write("s.yaml", "- {id: a, input: x, expected_answer: hi}\n- {id: b, input: x, expected_answer: ho}")
    retape.run("test", "s.yaml", "--seed", "4", *AGENT)
    retape.run("replay", "--seed", "5", *python("get(env['API_BASE_URL']); sys.exit(1)"))
    assert rows(retape, "select scenario, seed, outcome, label from runs order by scenario") == [
        (None, 5, "failed", None),
        ("a", 4, "passed", None),
        ("b", 4, "failed", "wrong_answer"),
    ]


def test_a_released_history_migrates_whole(retape):
    retape.write(FILE, gzip.decompress((ROOT / "tests" / "released" / "format-1" / "history.db.gz").read_bytes()))
    items = "select kind, id, hex(heading), cast(body as text) from items order by number"
    before = rows(retape, items)
    traces = {id: json.loads(body) for kind, id, _, body in before if kind == "run"}

    retape.ok("view", next(iter(traces)), "-o", "run.html")

    assert rows(retape, items) == before
    for table in ("steps", "findings"):
        stored = {id: len(trace[table]) for id, trace in traces.items() if trace[table]}
        assert dict(rows(retape, f"select run, count(*) from {table} group by run")) == stored != {}
    assert {id for (id,) in rows(retape, "select id from runs")} == set(traces)
    scored = rows(retape, "select scenario, seed, outcome from runs where suite is not null order by outcome, seed")
    assert scored[:2] == [("shop", 3, "failed"), ("shop", 4, "failed")]
    assert [outcome for _, _, outcome in scored[2:]] == ["passed"]


def test_a_long_conversation_takes_room_in_step_with_its_turns_and_stays_whole(retape):
    def added_by(turns):
        messages = []
        with retape.serve("--trace", "trace.json") as server:
            for turn in range(turns):
                messages.append({"role": "user", "content": [sha256(b"%d" % turn).hexdigest()] * 12})
                server.send("/api/chat/completions", json={"model": "m", "messages": messages})
        ((id, size),) = rows(retape, "select id, length(body) from items order by number desc limit 1")
        assert retape.trace()["steps"][-1]["request"]["body"]["messages"] == messages
        with chdir(retape.folder):
            assert [json.loads(body) for body in history.bodies([id])] == [retape.trace()]
        assert rows(retape, f"select count(*) from steps where run = '{id}'") == [(turns,)]
        return size

    retape.write("retape.yaml", MOCKS)
    assert added_by(200) <= 15 * added_by(20)
    assert FILE in retape.files_holding(sha256(b"199").hexdigest())  # so tests for secrets still see into it
