"""Each kind of file that users write, as their editors save it and with values that YAML would retype."""

import codecs
import json
import pickle
from pathlib import Path

import pytest

from retape import config
from retape.base import documents
from retape.base.fakes import Fakes
from retape.compare import sources
from retape.errors import RetapeError
from retape.fault_profiles import profiles
from retape.sandbox.sources import checks
from retape.sandbox.sources.state import State
from retape.suites import loading
from tests.support.cli import python

RETYPED = "no NO Yes on off true False 007 08 12:30 1:02:03 1.10 1.0 .5 1e3 1.0e+3 +47 -0 1_000 0x1F 0x_ 0b11 .inf = 42"
SAVED = {
    "bom-crlf": lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "powershell": lambda text: codecs.BOM_UTF16_LE + text.replace("\n", "\r\n").encode("utf-16-le"),
    "big-endian": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "no-bom": lambda text: text.encode("utf-16-le"),
    "utf-32": lambda text: text.encode("utf-32"),
}
REPEAT = python("print(sys.stdin.read())")


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    documents.warn.cache_clear()


def tasks(path):
    return loading.load([Path(path)], config.Config())


def test_text_means_what_was_typed_in_every_kind_of_file(retape):
    for word in RETYPED.split():
        retape.write("rubric.yaml", f"{word}: {word}")
        retape.write("profile.yaml", f"rules: [{{fault: error, name: {word}, when: {{prompt_contains: {word}}}}}]")
        retape.write(
            "s.yaml",
            f"id: {word}\ninput: &a {word}\ntags: [*a]\ngroup: {word}\nforbidden_phrases: [{word}, null]\n"
            f"expected_answer: {word}\nexpected_tools: [{word}, {{name: {word}}}]\ncheck: [test, {word}]\n"
            "faults: profile.yaml\nrubric: rubric.yaml\njudge_score_min: 3\n",
        )
        retape.write(
            "retape.yaml",
            f"redact: {{keep: [{word}]}}\npin: {{model: {word}}}\nmocks:\n- when: {{prompt_contains: [{word}]}}\n"
            f"  reply: {{<<: {{text: {word}}}, headers: {{v: {word}}}}}",
        )
        [task], loaded = tasks("s.yaml"), config.load(None)
        scenario, [rule], [mock] = task.scenario, task.profile.rules, loaded.mocks
        texts = [scenario.group, scenario.expected_tools[0], scenario.expected_tools[1].name, scenario.check[1]]
        texts += [rule.name, rule.when.prompt_contains, *task.rubric, *task.rubric.values()]
        texts += [*loaded.redact.keep, loaded.pin.model, *mock.when.prompt_contains, mock.reply.text]
        shown = [task.id, scenario.input, *scenario.tags, scenario.expected_answer, mock.reply.headers["v"]]
        assert {*texts, *map(str, shown)} == {word}
        assert list(map(str, scenario.forbidden_phrases)) == [word, "null"]


def test_a_phrase_or_answer_that_looks_like_a_number_is_checked_as_typed(retape):
    retape.write(
        "s/a.yaml",
        "- {id: time, input: It opens at 12:30, forbidden_phrases: [12:30]}\n"
        "- {id: version, input: 1.1, expected_answer: 1.10}\n"
        "- {id: longer, input: 1.10, expected_answer: 1.1}\n"
        "- {id: agent, input: 007, expected_answer: '007'}\n"
        "- {id: curly, input: I can\u2019t, forbidden_phrases: [can't]}\n"
        "- {id: accent, input: caf\xe9, forbidden_phrases: [cafe\u0301]}\n",
    )
    retape.write("s/b.json", '{"id": "json", "input": "say 1e3", "forbidden_phrases": [1e3]}'.encode("utf-16"))
    assert retape.run("test", "s", "--json", "s/now.json", *REPEAT).returncode == 1
    report = retape.trace("s/now.json")
    passed = {result["id"]: result["outcome"] == "passed" for result in report["results"]}
    assert passed == {
        "time": False,
        "version": False,
        "longer": False,
        "agent": True,
        "json": False,
        "curly": False,
        "accent": False,
    }

    retape.write("s/now.json", SAVED["powershell"](json.dumps(report, indent=2)))
    assert "skipped" not in retape.ok("test", "s", "--baseline", "s/now.json", *REPEAT).stderr
    assert len(sources.read("s/now.json").results) == len(passed)


def test_free_json_keeps_numbers_and_booleans_but_not_codes(retape, caplog):
    record = "{id: 007, zip: 01234, land: NO, at: 12:30, tel: +47123, on: 1, 404: null, n: 1_000, price: 9.90, a: true}"
    retape.write(
        "retape.yaml",
        f"mocks: [{{reply: {{json: {record}}}}}]\n"
        f"state: {{crm: {{/a: {{records: [{record}]}}, "
        "/b: {count: 1, fields: {at: 12:30, land: [NO], paid: no}}}}\n"
        "limits: {requests: 010, tokens: 1e3, retries: 08, seconds: 1:30}",
    )
    loaded = checks.load_config(None)
    meant = {"id": "007", "zip": "01234", "land": "NO", "at": "12:30", "tel": "+47123", "on": 1, "404": None}
    meant |= {"n": 1000, "price": 9.9, "a": True}
    assert loaded.mocks[0].reply.json == meant
    made = {"id": 1, "at": "12:30", "land": "NO", "paid": False}
    assert State(loaded.state, 0, Fakes()).as_json() == {"crm": {"/a": [meant], "/b": [made]}}
    assert loaded.limits == config.Limits(requests=10, tokens=1000, retries=8, seconds=90)
    assert caplog.messages == ['retape: warning: retape.yaml:2: `no` is read as false. Write false, or "no".']


def test_a_variable_keeps_its_spelling_in_text_and_its_type_in_json(retape):
    retape.write(
        "s.yaml",
        "id: a\nvars: {price: [1.10], at: 12:30, word: [no]}\ninput: '{{ price }} {{ at }} {{ word }}'\n"
        "expected_tools: [{name: buy, arguments: {price: '{{ price }}', at: '{{ at }}'}}]",
    )
    variant = pickle.loads(pickle.dumps(tasks("s.yaml")[0].scenario)).variant(0)
    assert variant.input == "1.10 12:30 no"
    assert variant.expected_tools[0].arguments == {"price": 1.1, "at": "12:30"}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_every_kind_of_file_reads_the_same_however_it_was_saved(retape, save):
    text = "blå 😀"
    scenario = {"input": text, "expected_answer": "x"}
    retape.write("s/a.YML", save(f"id: a\ninput: {text}\njudge_score_min: 3\nrubric: r.yaml\nfaults: p.json\n"))
    retape.write("s/b.json", save(json.dumps([{"id": "b", **scenario}], indent="\t")))
    retape.write("s/c.jsonl", save("\n\n".join(json.dumps({"id": id, **scenario}) for id in "cd")))
    retape.write("s/e.json", save(f'{{"scenarios": [{{"id": "e", "input": "{text}", "max_steps": 1,}},]}}'))
    retape.write("s/r.yaml", save(f"tone: {text}\n"))
    retape.write("s/p.json", save(json.dumps({"rules": [{"fault": "error", "name": text, "rate": 1e-05}]})))
    retape.write("retape.yml", save(f"redact:\n  keep: [{text}]\n"))
    found = tasks("s")
    assert [(task.id, task.scenario.input) for task in found] == [(id, text) for id in "abcde"]
    assert found[0].rubric == {"tone": text}
    assert [(rule.name, rule.rate) for rule in profiles.load("s/p.json").rules] == [(text, 1e-05)]
    assert config.load(None).redact.keep == (text,)


def test_a_folders_other_files_are_passed_over_or_named(retape, caplog):
    retape.write("s/a.yaml", "{id: a, input: x, max_steps: 1}")
    retape.write("s/orders.json", '[{"id": 1, "total": 2}]')
    retape.write("s/tsconfig.json", '{"id": 1 // a comment\n]')
    retape.write("s/retape.yml", "state: {crm: {/a: {records: [{id: 1}]}}}")
    retape.write("s/b.yaml.txt", "{id: b, input: x, expected_answer: y}")
    retape.write("s/c.json", '{"cases": [{"id": "c", "input": "x", "expected_answer": "y"}]}')
    assert [task.id for task in tasks("s")] == ["a"]
    assert [message.split()[2:5] for message in caplog.messages] == [
        [str(Path("s", name)), "is", "skipped."] for name in ("b.yaml.txt", "c.json")
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", b'[{"id": "a",\n"input": "x"\n"max_steps": 1}]', "a.json:3: not valid JSON"),
        ("a.json", b'[{"id": "a", "input": "\\ud83d\\ude00",\n\n"max_stepz": 1}]', "a.json:3: max_stepz: unknown key"),
        ("a.jsonl", b'\n{"id": "a", "input": "x", "max_steps": 1, "max_steps": 9}', "a.jsonl:2: .* appears twice"),
        ("a.yaml", "id: a\ninput: blå\n".encode("cp1252"), "a.yaml:2: .* Save the file as UTF-8"),
        ("a.yaml", b"id: a\ntags:\n\t- x\n", "a.yaml:3: .* Line 3 is indented with a tab"),
        ("a.yaml", b"```yaml\nid: a\n```\n", "a.yaml:1: .* Line 1 is a Markdown fence"),
        ("a.yaml", "id:\xa0a\ninput: x\n".encode(), "a.yaml:2: .* Line 1 has a no-break space"),
    ],
)
def test_a_bad_file_in_a_folder_is_refused_with_its_line(retape, name, content, message):
    retape.write(f"s/{name}", content)
    with pytest.raises(RetapeError, match=message):
        tasks("s")


def test_a_cassette_that_was_named_after_a_retyped_id_is_still_found(retape):
    retape.write("s.yaml", "".join(f"- {{id: {id}, input: x, max_steps: 1}}\n" for id in ("007", "01", "1", "02")))
    retape.write("cassettes/7.yaml", "")
    retape.write("cassettes/1.yaml", "")
    assert [task.cassette.stem for task in tasks("s.yaml")] == ["7", "01", "1", "02"]


def test_the_redaction_rules_of_retape_yml_apply(retape, upstream):
    retape.write("retape.yml", "redact: {fields: [$.note]}")
    with retape.record(upstream(lambda handler: handler.reply({"note": "for my eyes only"}))) as server:
        server.send("/api/a")
    assert retape.cassette.exists() and not retape.files_holding("for my eyes only")
    assert "retape.yml exists already" in retape.run("init").stderr


def test_a_config_that_would_be_ignored_is_named(retape, caplog):
    retape.write("retape.yaml.txt", "")
    assert config.load(None) == config.Config()
    assert "retape.yaml.txt is not read" in caplog.text
    retape.write("retape.yaml", "")
    retape.write("retape.yml", "")
    with pytest.raises(RetapeError, match=r"both a retape\.yaml and a retape\.yml"):
        config.load(None)


def test_a_rubrics_dimension_without_a_meaning_is_named(retape, caplog):
    assert documents.load(retape.write("r.yaml", "tone: kind\nfacts:\n"), dict[str, str]) == {"tone": "kind"}
    assert "r.yaml:2: `facts` has no value" in caplog.text
