"""`retape calibrate`, around small agents whose prompts are f-strings."""

import re
import shutil
import socket
import sys
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from tests.support.servers import chat_completion

AGENT = """
import datetime, json, os, random, secrets, socket, sys, time, urllib.request, uuid
env, messages = os.environ, []
def call(url, body=None):
    data = body and json.dumps(body).encode()
    return json.load(urllib.request.urlopen(urllib.request.Request(url, data, {"Content-Type": "application/json"})))
def say(role, text, **more):
    messages.append({"role": role, "content": text})
    answer = call(env["OPENAI_BASE_URL"] + "/chat/completions", {"model": "m", "messages": messages, **more})
    messages.append(answer["choices"][0]["message"])
    return messages[-1]["content"]
"""
COMMAND = ["--", sys.executable, "-S", "agent.py"]
ORDER, OTHER_ORDER = "3f9a0c1e-0000-4000-8000-00000000000a", "77777777-0000-4000-8000-00000000000b"


@pytest.fixture
def record(retape, upstream):
    """Record an agent against a model that repeats the last message, and a tool."""

    def parrot(handler):
        if handler.command == "GET":
            return handler.reply({"took": "12ms", "day": f"{datetime.now(UTC):%Y-%m-%d}"})
        return handler.reply(chat_completion(handler.got.json["messages"][-1]["content"]))

    def run(code, **options):
        retape.env |= {"TZ": "UTC", "HOME": "/nobody/home"}
        retape.write("agent.py", AGENT + code)
        service = upstream(parrot)
        retape.ok("record", "-u", f"openai={service.url}", "-u", f"api={service.url}", *COMMAND, **options)
        return service

    return run


def rules(result):
    return (yaml.safe_load(result.stdout) or {"match": {}})["match"]


def test_one_calibration_here_and_now_lets_the_agent_replay_on_another_day_in_another_folder(retape, record, tmp_path):
    retape.folder = tmp_path / "first"
    service = record(
        """
say("system", f"Today is {datetime.date.today()}. Host: {socket.gethostname()}", metadata={"run": secrets.token_hex()})
assert say("user", f"{sys.stdin.read()} {os.getcwd()}/a.py") == f"Fix {os.getcwd()}/a.py"
job = f"job-{secrets.token_hex(4)}"
assert job in say("tool", f"Ran 2 tests in {env.get('SECONDS', '0.001')}s\\nqueued {job}")
say("user", f"Our process {os.getpid()} is done.")
""",
        input="Fix",
    )
    config = retape.write("retape.yml", b"\xef\xbb\xbf# Ours\r\nmatch:\r\n  repeats: strict  # on purpose\r\n")
    cassette = (retape.folder / "cassettes" / "default.yaml").read_text()

    result = retape.ok("calibrate", "--write", *COMMAND, input="Fix")
    assert rules(result) == {
        "repeats": "strict",
        "ignore": ["$.metadata.run"],
        "mask": [r"Host: [\w.-]*\w", "Our process [0-9.]*[0-9]", "duration"],
        "volatile": [r"(?<=job-)[0-9a-f]{8}\b", "cwd", "now"],
    }
    assert config.read_bytes().startswith(
        b"\xef\xbb\xbf# Ours\r\nmatch:\r\n  repeats: strict  # on purpose\r\n  ignore"
    )
    assert (retape.folder / "cassettes" / "default.yaml").read_text() == cassette

    retape.folder = shutil.copytree(retape.folder, tmp_path / "second")
    today = datetime.now(UTC)
    for day in (today, today - timedelta(hours=1)):
        cassette = cassette.replace(f"{day:%Y-%m-%d}", f"{day - timedelta(40):%Y-%m-%d}")
    retape.write("cassettes/default.yaml", cassette.replace(f"Host: {socket.gethostname()}", "Host: laptop"))
    assert "4 replayed" in retape.ok("replay", *COMMAND, input="Fix", env={"SECONDS": "2.5"}).stderr
    assert len(service.received) == 4


def test_a_changed_question_gets_no_rule_but_what_comes_after_it_does(retape, record):
    record(f"""
say("user", f"Where is order {{env.get('ORDER', '{ORDER}')}}? Wait {{env.get('WAIT', '5s')}}.")
say("user", f"Add {{random.randrange(10**9)}} to the bill")
say("user", f"Session: {{uuid.uuid4()}}")
""")
    changed = {"ORDER": OTHER_ORDER, "WAIT": "9s"}
    result = retape.run("calibrate", "--write", "--config", "new/rules.yaml", *COMMAND, env=changed)
    assert result.returncode == 3
    assert rules(result) == {"volatile": ["(?<=Session: )[0-9a-f-]{36}"]}
    assert (retape.folder / "new" / "rules.yaml").read_text() == result.stdout
    question, bill = re.findall("unexplained: (.*)", result.stderr)
    assert f"[-{ORDER}-]{{+{OTHER_ORDER}+}}" in question and "[-5s-]{+9s+}" in question
    assert "to the bill" in bill


def test_what_a_recorded_tool_said_needs_no_rule_and_nothing_is_fetched_or_written(retape, record, upstream):
    passed = upstream(address="127.0.0.2")
    config = retape.write("retape.yaml", text := f"hosts: {{pass: ['{passed.host}']}}")
    record(f"""
call("{passed.url}")
say("tool", json.dumps(call(env["API_BASE_URL"])))
say("user", f"Book {{datetime.date.today() + datetime.timedelta(2)}} with /opt/lib/python3.11/book.py")
sys.exit("It went wrong" if env.get("FAIL") else 0)
""")
    result = retape.run("calibrate", "--write", *COMMAND, env={"FAIL": "1"})
    assert (result.returncode, result.stdout, config.read_text(), len(passed.received)) == (1, "", text, 1)
    assert "It went wrong" in result.stderr and "if the agent works it out from the clock" in result.stderr
    assert "/opt/lib/python3.11 may be elsewhere" in result.stderr


def test_what_in_process_already_covers_gets_no_rule_and_no_note(retape, upstream):
    model = upstream(lambda handler: handler.reply(chat_completion("Yes.")))
    prompt = "{datetime.datetime.now()} {datetime.date.today() + datetime.timedelta(2)} {uuid.uuid4()} {os.getcwd()}"
    retape.write("agent.py", f'{AGENT}say("system", f"{prompt}")')
    command = ["--", sys.executable, "agent.py"]
    retape.ok("record", "--in-process", "-u", f"openai={model.url}", *command)
    result = retape.ok("calibrate", *command)
    assert rules(result) == {"volatile": ["cwd"]}
    assert "another day" not in result.stderr


def test_an_agent_that_changes_its_own_start_is_told_so(retape, record):
    record("say('user', f\"Done: {os.path.exists('done')}\"); open('done', 'w')")
    (retape.folder / "done").unlink()
    result = retape.run("calibrate", *COMMAND)
    assert (result.returncode, "put them back" in result.stderr) == (3, True), result.stderr

    for arguments, status, told in [
        (["--", "true"], 3, "no request reached retape"),
        (["--", "no-such-program"], 2, "cannot run"),
        (["-c", "none.yaml", "--", "true"], 2, "no cassette at none.yaml"),
    ]:
        result = retape.run("calibrate", "--write", *arguments)
        assert (result.returncode, told in result.stderr) == (status, True), result.stderr
    assert not (retape.folder / "retape.yaml").exists()
