"""`cwd` and `home` let a cassette replay in another folder."""

import json
import re

import pytest

from tests.support.servers import chat_stream


@pytest.fixture
def move(retape, tmp_path):
    """Go on in another folder, with the same cassette. Returns the options that name it."""

    def to(name, volatile="cwd", home="ada"):
        retape.folder = tmp_path / name
        retape.env["HOME"] = str(tmp_path / home)
        retape.write("retape.yaml", f"match: {{volatile: [{volatile}]}}")
        return "-c", retape.cassette

    return to


def ask(server, text):
    return server.send("/openai/chat/completions", json={"model": "m", "messages": [{"role": "user", "content": text}]})


def said(reply):
    assert not reply.miss, reply.message
    chunks = map(json.loads, re.findall(r"data: (\{.*)", reply.body.decode()))
    return "".join(chunk["choices"][0]["delta"].get("content", "") for chunk in chunks)


def parrot(handler):
    handler.stream(chat_stream(*re.findall("(?s).{1,5}", handler.got.json["messages"][0]["content"])))


def prompts(folder, home):
    name = re.sub("[^A-Za-z0-9]", "-", str(folder))
    return [
        f'File "/usr/lib/x.py", then File "{folder}/calc.py"',
        f"Work in {folder}. Not in {folder.parent.parent}/elsewhere.",
        f"Memory: {home}/.claude/projects/{name}/memory/",
        json.dumps({"output": f"ok\n{folder}\n"}, ensure_ascii=False),
    ]


@pytest.mark.parametrize("recorded_with", ["", "cwd, home"])
@pytest.mark.parametrize("names", [("a/shop", "b/check out (é)"), ("a/My Shop", "ci/x"), ("ada/shop", "bob/src")])
def test_a_cassette_replays_elsewhere_with_todays_paths_in_its_replies(
    retape, upstream, move, tmp_path, names, recorded_with
):
    with retape.record(upstream(parrot), *move(names[0], recorded_with), name="openai") as server:
        for text in prompts(retape.folder, tmp_path / "ada"):
            ask(server, text)
    assert f"format: {2 if recorded_with else 1}" in retape.cassette.read_text()

    with retape.serve(*move(names[1], "cwd, home", "bob")) as server:
        for text in prompts(retape.folder, tmp_path / "bob"):
            assert said(ask(server, text)) == text
        changed = ask(server, prompts(retape.folder, "")[0].replace("calc.py", "main.py"))
    assert changed.miss == "changed"


def test_a_miss_suggests_cwd_and_with_it_shows_only_the_real_change(retape, upstream, move):
    with retape.record(upstream(parrot), *move("a", ""), name="openai") as server:
        ask(server, f"You are in {retape.folder} and must be brief.")
    with retape.serve(*move("b", "")) as server:
        assert ask(server, f"You are in {retape.folder} and must be brief.").message.endswith("volatile: [cwd]")
        assert "volatile" not in ask(server, f"You are in {retape.folder} and must be rude.").message
    with retape.serve(*move("b")) as server:
        told = ask(server, f"You are in {retape.folder} and must be rude.").message
    assert re.findall(r"\[-(?!was-)(.*?)-\]\{\+(.*?)\+\}", told) == [("brief", "rude")]


@pytest.mark.parametrize(
    ("recorded_with", "asked_about", "replayed_in"),
    [("cwd", "/data/reports", "b"), ("", "/etc/ssh", "b"), ("", "{}/docs", "a"), ("cwd", "{}/docs", "b")],
)
def test_a_question_about_another_folder_is_not_one_about_this(
    retape, upstream, move, recorded_with, asked_about, replayed_in
):
    with retape.record(upstream(parrot), *move("a", recorded_with), name="openai") as server:
        ask(server, f"Empty {asked_about.format(retape.folder)} now")
    with retape.serve(*move(replayed_in)) as server:
        assert ask(server, f"Empty {retape.folder} now").miss == "changed"


def test_todays_folder_stands_for_one_recorded_folder(retape, upstream, move):
    with retape.record(upstream(parrot), *move("a", ""), name="openai") as server:
        ask(server, f"Work in {retape.folder}"), ask(server, "Empty /data/reports")
    for name in "ab":
        with retape.serve(*move(name)) as server:
            assert not ask(server, f"Work in {retape.folder}").miss
            assert ask(server, f"Empty {retape.folder}").miss == "changed"


def test_a_cassette_that_grew_in_several_folders_replays_in_another(retape, upstream, move, tmp_path):
    model, asked = upstream(parrot), ["Nothing about it", "Read {}/a", "Fix {}/b please", "What does {}/c hold?"]
    for name, texts in (("a", asked[:2]), ("b", asked[1:3]), ("c", asked[3:])):
        with retape.serve(*move(name), "--mode", "auto", "-u", f"openai={model.url}") as server:
            for text in texts:
                assert said(ask(server, text.format(retape.folder))) == text.format(retape.folder)
    assert len(model.received) == 4
    assert f"{tmp_path}/b" not in retape.cassette.read_text()
    with retape.serve(*move("d")) as server:
        for text in asked:
            assert said(ask(server, text.format(retape.folder))) == text.format(retape.folder)


def test_no_file_gets_a_folder_that_no_request_holds(retape, upstream, move, tmp_path):
    with retape.record(upstream(parrot), *move("private-name", "cwd, home"), name="openai") as server:
        ask(server, "Hello")
    assert "private-name" not in retape.cassette.read_text()
    assert str(tmp_path) not in retape.cassette.read_text()


def test_a_seed_gives_the_same_faults_in_any_folder(retape, upstream, move):
    def statuses(name):
        move(name)
        retape.write("half.yaml", "rules: [{fault: error, status: 503, rate: 0.5}]")
        with retape.serve("--mode", "live", "-u", f"openai={model.url}", "--faults", "half.yaml") as server:
            return [ask(server, f"{number} in {retape.folder}").status for number in range(16)]

    model = upstream(parrot)
    first = statuses("a")
    assert first == statuses("b") and len(set(first)) > 1
