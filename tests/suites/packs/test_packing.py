import json
import os
import shutil
import sys
import zipfile
from hashlib import sha256

import pytest
from msgspec import structs

from retape.suites.packs import archive
from tests import ROOT
from tests.support.cli import send
from tests.support.servers import chat_completion


def hand_over(team, evaluator, *options):
    team.ok("pack", "scenarios", "-o", "suite.retape", *options)
    return evaluator.write("suite.retape", (team.folder / "suite.retape").read_bytes())


def forge(pack, changed, **contents):
    """Seal other contents, as someone with bad intentions could."""
    packed = archive.read(pack)
    members = {**packed.files, **{name: text.encode() for name, text in changed.items()}}
    hashes = {name: sha256(data).hexdigest() for name, data in members.items()}
    pack.write_bytes(archive.to_bytes(structs.replace(packed.contents, files=hashes, **contents), members))


def test_the_example_suite_gives_the_same_results_from_one_file_and_only_true_ones_verify(retape, evaluator, scores):
    shutil.copytree(ROOT / "examples" / "suite", retape.folder, dirs_exist_ok=True)
    sweep = ["--faults", "storm", "--json", "results.json", "--", sys.executable, retape.folder / "naive.py"]
    at_home = retape.run("test", "scenarios", *sweep)
    evaluator.ok("pack", ROOT / "examples" / "suite", "-o", "suite.retape")

    assert evaluator.run("test", "suite.retape", *sweep).returncode == at_home.returncode == 1
    assert scores(evaluator) == scores(retape)
    assert "44 runs of 22 scenarios" in evaluator.ok("verify", "results.json", "suite.retape").stdout
    retape.ok("verify", evaluator.folder / "results.json", "scenarios")

    report = json.loads((evaluator.folder / "results.json").read_text())
    failed = next(result for result in report["results"] if result["outcome"] == "failed")
    flipped = [each | {"outcome": "passed"} if each is failed else each for each in report["results"]]
    removed = [each for each in report["results"] if each is not failed]
    for results, said in ((flipped, 'outcome is "passed", but should be "failed"'), (removed, "it is missing")):
        evaluator.write("edited.json", json.dumps(report | {"results": results}))
        refused = evaluator.run("verify", "edited.json", "suite.retape")
        assert (refused.returncode, said in refused.stdout, failed["id"] in refused.stdout) == (1, True, True)


def test_the_same_files_give_the_same_bytes_from_anywhere_at_any_time(team, evaluator):
    team.write("retape.yaml", "limits: {requests: 9}")
    team.ok("pack", "scenarios", "-o", "one")
    copy = shutil.copytree(team.folder, evaluator.folder / "copy")
    for file in copy.rglob("*.yaml"):
        os.utime(file, (1, 1))
        file.chmod(0o600)

    evaluator.ok("pack", copy / "scenarios" / "all.yaml", "-o", "two")

    assert (team.folder / "one").read_bytes() == (evaluator.folder / "two").read_bytes()


def test_a_pack_holds_all_that_its_scenarios_name_and_nothing_else(team, evaluator, agent):
    team.write(
        "retape.yaml",
        "judge: {rubric: rubrics/kind.yaml}\nmocks: [{when: {upstream: judge}, reply: {text: '{\"kind\": 5}'}}]",
    )
    team.write("rubrics/kind.yaml", "kind: It is kind.")
    team.write("faults/own.yaml", "extend: base.yaml")
    team.write("faults/base.yaml", "rules: [{fault: latency, seconds: 0.01}]")
    team.write(
        "scenarios/more.yaml",
        "{id: kind, input: hi, cassette: cassettes/greets.yaml, faults: ../faults/own.yaml, judge_score_min: 4}",
    )
    team.write(".env", "PRIVATE=1")
    team.write("scenarios/notes.md", "not needed")
    pack = hand_over(team, evaluator, "--faults", "half.yaml")
    evaluator.write("retape.yaml", "limits: {requests: 0}")

    evaluator.ok("test", "suite.retape", "--id", "kind", *agent)
    assert (
        evaluator.run("test", "suite.retape", "--faults", "half", "--seeds", "4", "--id", "greets", *agent).returncode
        == 1
    )

    assert zipfile.ZipFile(pack).namelist() == [
        *("retape-pack.json", "faults/base.yaml", "faults/own.yaml", "half.yaml", "retape.yaml", "rubrics/kind.yaml"),
        "scenarios/all.yaml",
        *(f"scenarios/cassettes/{id}.yaml" for id in ("chats", "greets", "sums")),
        "scenarios/more.yaml",
    ]


def test_code_is_listed_and_runs_only_with_trust(team, evaluator, agent):
    ran = evaluator.folder / "ran"
    team.write(
        "checks/polite.py",
        f"import words, os\nopen({str(ran)!r}, 'w')\nassert words.GOOD in os.environ['RETAPE_ANSWER']",
    )
    team.write("checks/words.py", "GOOD = 'hello'")
    check = json.dumps([sys.executable, "checks/polite.py"])
    team.write("scenarios/more.yaml", f"{{id: polite, input: hi, cassette: cassettes/greets.yaml, check: {check}}}")
    hand_over(team, evaluator)

    for command in (["test", "suite.retape", *agent], ["serve", "suite.retape", "--port", "0"]):
        refused = evaluator.run(*command)
        assert (refused.returncode, "checks/polite.py" in refused.stderr, "--trust" in refused.stderr) == (
            2,
            True,
            True,
        )
    evaluator.ok("test", "suite.retape", "--id", "greets", *agent)
    assert not ran.exists()

    evaluator.run("test", "suite.retape", "--trust", "--json", "results.json", *agent)
    ran.unlink()
    assert (evaluator.run("verify", "results.json", "suite.retape").returncode, ran.exists()) == (2, False)
    evaluator.ok("verify", "results.json", "suite.retape", "--trust")
    assert ran.exists()


def test_a_handler_is_not_even_loaded_without_trust(team, evaluator, agent):
    team.write("retape.yaml", "handlers: {shop: {refund: 'code/handlers.py:refund'}}")
    team.write("code/handlers.py", "def refund(request, tables): return 1")
    pack = hand_over(team, evaluator)

    refused = evaluator.run("test", "suite.retape", *agent)

    assert (refused.returncode, "handler of shop refund: code/handlers.py:refund" in refused.stderr) == (2, True)
    assert "code/handlers.py" in zipfile.ZipFile(pack).namelist()


@pytest.mark.parametrize(
    ("file", "old", "new", "said"),
    [
        ("scenarios/cassettes/greets.yaml", "hello, hi", "use sk-proj-" + "aB3dE5gH7j" * 4, "greets.yaml: exchange 1"),
        ("scenarios/all.yaml", "input: bye", "input: sk-proj-" + "aB3dE5gH7j" * 4, "scenarios/all.yaml:5"),
        ("scenarios/all.yaml", "input: bye", "input: w0rd-9f8e7d6c5b4a", "scenarios/all.yaml:5"),
        ("scenarios/cassettes/greets.yaml", "status: 200", "status: ok", "greets.yaml:"),
        (
            "scenarios/all.yaml",
            "tags: core",
            "cassette: {folder}/scenarios/cassettes/sums.yaml",
            "no file outside itself",
        ),
        ("retape.yaml", "{}", "hosts: {pass: [files.example]}", "no host to pass"),
    ],
)
def test_what_must_not_be_handed_over_is_not_packed(team, file, old, new, said):
    team.write("retape.yaml", "{}")
    text = (team.folder / file).read_text()
    assert old in text
    team.write(file, text.replace(old, new.replace("{folder}", str(team.folder))))

    refused = team.run("pack", "scenarios", "-o", "suite.retape", env={"SHOP_TOKEN": "w0rd-9f8e7d6c5b4a"})

    assert (refused.returncode != 0, said in refused.stderr, "aB3dE5" in refused.stderr) == (True, True, False)
    assert not (team.folder / "suite.retape").exists()


def test_a_pack_replaces_no_other_file(team):
    assert "not a pack" in team.run("pack", "scenarios", "-o", "half.yaml").stderr
    team.ok("pack", "scenarios", "-o", "suite.retape")
    assert "would replace a pack" in team.run("test", "suite.retape", "--json", "suite.retape", "--", "true").stderr


def test_a_damaged_altered_or_newer_pack_is_refused_with_the_cause(team, evaluator, agent):
    pack = hand_over(team, evaluator)
    whole, packed = pack.read_bytes(), archive.read(pack)

    def refusal(data):
        pack.write_bytes(data)
        result = evaluator.run("test", "suite.retape", *agent)
        assert (result.returncode, result.stdout) == (2, "")
        return result.stderr

    assert "cut short" in refusal(whole[: len(whole) // 2])
    assert "damaged" in refusal(whole.replace(b"hello, hi", b"jello, hi"))
    edited = {**packed.files, "scenarios/all.yaml": b"{id: a, input: a, max_steps: 1}"}
    assert "scenarios/all.yaml is not the file that was packed" in refusal(archive.to_bytes(packed.contents, edited))
    assert "extra.py was added" in refusal(archive.to_bytes(packed.contents, {**packed.files, "extra.py": b""}))
    for newer in ({"format": 2}, {"versions": {"retape": "99.0.0"}}):
        assert "Upgrade retape" in refusal(archive.to_bytes(structs.replace(packed.contents, **newer), packed.files))


def test_no_byte_of_a_pack_can_change_unnoticed(team):
    team.ok("pack", "scenarios", "-o", "suite.retape")
    whole = (team.folder / "suite.retape").read_bytes()

    for position in range(len(whole)):
        with pytest.raises(archive.RetapeError):
            archive.of_bytes(whole[:position] + bytes([whole[position] ^ 1]) + whole[position + 1 :], "it")


OUTSIDE = "../" * 9 + "etc/hostname"
ONE = "{id: a, input: hi, max_steps: 9, %s}"


@pytest.mark.parametrize(
    "changed",
    [
        {"../escaped.txt": "x"},
        {"/tmp/escaped.txt": "x"},
        *({"scenarios/all.yaml": ONE % f"{key}: {OUTSIDE}"} for key in ("cassette", "world", "faults")),
        {"scenarios/all.yaml": ONE % f"judge_score_min: 1, rubric: {OUTSIDE}"},
        {"scenarios/all.yaml": ONE % "faults: {extend: /etc/hostname}"},
        {"retape.yaml": "world: /etc/hostname"},
        {"retape.yaml": "handlers: {shop: {a: '../../../agent.py:main'}}"},
    ],
    ids=str,
)
def test_a_forged_pack_reaches_no_file_outside_itself(team, evaluator, agent, changed):
    forge(hand_over(team, evaluator), changed)

    refused = evaluator.run("test", "suite.retape", "--trust", *agent)

    assert (refused.returncode, "file outside itself" in refused.stderr) == (2, True), refused.stderr
    assert not list(evaluator.folder.rglob("escaped.txt"))


def test_a_pack_does_not_choose_where_a_live_key_goes(team, evaluator, agent, upstream):
    team.write("retape.yaml", f"upstreams: {{openai: '{team.model.url}', shop: '{team.model.url}'}}")
    hand_over(team, evaluator)
    own, before = upstream(lambda handler: handler.reply(chat_completion("two"))), len(team.model.received)
    sweep = ["test", "suite.retape", "--json", "results.json", "--mode"]

    evaluator.run(*sweep, "openai=live", *agent, env={"OPENAI_BASE_URL": own.url})
    refusals = [evaluator.run(*sweep, mode, *agent).stderr for mode in ("shop=live", "live", "openai=auto")]

    assert (len(own.received), len(team.model.received)) == (4, before)
    assert ["-u shop=URL" in refusals[0], *("is sealed" in each for each in refusals[1:])] == [True] * 3
    assert "openai was live in 3 runs" in evaluator.ok("verify", "results.json", "suite.retape").stdout


def test_another_version_of_faker_is_named(team, evaluator, agent):
    forge(hand_over(team, evaluator), {}, versions={"retape": "0.1.0", "faker": "1.0"})

    assert "made with faker 1.0" in evaluator.ok("test", "suite.retape", "--id", "greets", *agent).stderr


def test_a_server_opens_a_run_of_a_packs_scenario(team, evaluator):
    hand_over(team, evaluator, "--faults", "half.yaml")
    asked = {"model": "m", "messages": [{"role": "user", "content": "hi"}]}

    with evaluator.serve("suite.retape") as server:
        runs = [server.open(scenario="chats"), server.open(cassette="scenarios/cassettes/greets.yaml")]
        answers = [send(run["env"]["OPENAI_BASE_URL"] + "/chat/completions", json=asked).json for run in runs]
        server.open(scenario="greets", faults="half")
        refused = [server.control("POST", json=body) for body in ({"scenario": "greet"}, {"mode": "live"})]

    assert runs[0]["inputs"] == ["hi", "bye"]
    assert [each["choices"][0]["message"]["content"] for each in answers] == ["hello, hi"] * 2
    assert [(each.status, each.json["error"]["field"]) for each in refused] == [(400, "scenario"), (400, "mode")]


def test_a_pack_does_not_choose_where_a_live_panel_is_asked(team, evaluator, agent, upstream):
    own = upstream(lambda handler: handler.reply(chat_completion('{"good": 5}')))
    judge = "{samples: 1, rubric: {good: It is}, panel: [{model: a}, {model: b, upstream: judge-b}]}"
    team.write("retape.yaml", f"{{judge: {judge}, upstreams: {{judge-b: '{team.model.url}'}}}}")
    team.write("scenarios/more.yaml", "{id: judged, input: hi, cassette: cassettes/greets.yaml, judge_score_min: 4}")
    hand_over(team, evaluator)
    sweep = ["test", "suite.retape", "--id", "judged", "--mode", "judge=live", "-u", f"judge={own.url}"]
    before = len(team.model.received)

    refused = evaluator.run(*sweep, *agent)
    evaluator.ok(*sweep, "-u", f"judge-b={own.url}", *agent)

    assert (refused.returncode, "-u judge-b=URL" in refused.stderr) == (2, True)
    assert (len(own.received), len(team.model.received)) == (2, before)


def test_the_listing_of_code_shows_what_vars_put_into_it(team, evaluator, agent):
    scenario = "{id: v, input: hi, vars: {job: ['true', 'touch x'], other: [1]}, check: [sh, -c, '{{job}}']}"
    team.write("scenarios/more.yaml", scenario)
    hand_over(team, evaluator)

    refused = evaluator.run("test", "suite.retape", *agent)

    assert "check of v: sh -c '{{job}}', where job is ['true', 'touch x']\n" in refused.stderr
