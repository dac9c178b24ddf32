"""`match.mask` lets what programs report differ, and never what is asked."""

import pytest

from retape.base.json_values import compact, to_json
from retape.cassettes.matching import masks
from retape.cassettes.matching.keys import Keys
from retape.config import MASK_NAMES, Config, Match
from retape.protocols.addresses import Upstreams
from retape.protocols.exchange import Request


def user(text):
    return "openai", "/chat/completions", {"model": "m", "messages": [{"role": "user", "content": text}]}


def system(text):
    return "anthropic", "/v1/messages", {"model": "m", "system": text, "messages": []}


def result(text, command="make"):
    call = {"id": "c", "type": "function", "function": {"name": "sh", "arguments": compact({"command": command})}}
    turns = [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "c", "content": text}]
    return "openai", "/chat/completions", {"model": "m", "messages": turns}


def git(text):
    return result(text, "git log --oneline")


def escaped(text):
    return git(compact({"output": text}))


def claude(text):
    parts = [{"type": "tool_result", "tool_use_id": "c", "content": text}]
    return "anthropic", "/v1/messages", {"model": "m", "messages": [{"role": "user", "content": parts}]}


def codex(text):
    item = {"type": "function_call_output", "call_id": "c", "output": text}
    return "openai", "/responses", {"model": "m", "input": [item]}


def gemini(number):
    parts = [{"functionResponse": {"name": "sh", "response": {"elapsed": float(number)}}}]
    return "gemini", "/v1beta/models/m:generateContent", {"contents": [{"role": "user", "parts": parts}]}


def tool(text):
    return "api", "/jobs", {"note": text}


def key(rules, upstream, path, body):
    headers = (("Content-Type", "application/json"),)
    request = Request(upstream=upstream, method="POST", path=path, query="", headers=headers, body=to_json(body))
    return Keys(Config(match=Match(mask=tuple(rules))), Upstreams({}), {}).of(request).key


NOISE = [
    ("duration", user, "F\nRan 1 test in {}\n\nFAILED", "0.001s", "0.120s"),
    ("duration", user, "{}", "====== 3 passed in 0.12s ======", "===== 3 passed in 10.12s ====="),
    ("duration", user, "Build took {}.", "980ms", "1.2s"),
    ("duration", user, "Observation: the query took {} and found 3", "9ms", "12ms"),
    ("duration", codex, "Wall time: {} seconds\nOutput:", "0.0000", "1.2040"),
    ("duration", claude, "✓ adds ({} ms)", "3", "14"),
    ("duration", result, '{{"rows": 3, "elapsed_ms": {}}}', "3", "14.5"),
    ("duration", gemini, "{}", "0.25", "2"),
    ("pid", result, "Process Group PGID: {}", "22970", "7"),
    ("pid", system, "You run as pid {}.", "22970", "7"),
    ("git_hash", git, "/src\n{} Add calc\n", "7a3585a", "1234567"),
    ("git_hash", escaped, "{0} Add calc\n{0} Start\n", "7a3585a", "3b912dc"),
    ("git_hash", user, "Status: clean\nRecent commits:\n{} Add calc\n", "7a3585a", "3b912dc"),
    ("git_hash", result, "[main {}] Add calc", "7a3585a", "3b912dc"),
    ("git_hash", system, "Current commit: {}", "7a3585a", "3b912dc"),
    ("file_time", escaped, "total 1\n-rw-r--r-- 1 ada ada 32 {} calc.py", "Dec 26 01:16", "Jan  2  2025"),
    ("file_time", result, "Modify: {} +0000", "2026-12-26 01:16:00.123", "2027-01-02 11:00:00.456"),
    ("file_owner", result, "-rw-r--r-- 1 {} 32 Dec 26 01:16 calc.py", "ada ada", "runner docker  "),
    ("os_version", user, "<os>\nLinux {} x86_64\n</os>", "6.1.0-a #1 SMP Tue", "7.3.0 #22 SMP PREEMPT Mon"),
    ("os_version", user, " - OS Version: Linux {}\n", "6.1.0-a", "7.3.0"),
    ("token_count", codex, "Original token count: {}\nOutput:", "141", "145"),
    ("Attempt [0-9]+", tool, "Attempt {} of the job", "1", "22"),
]
QUESTIONS = [
    (user, "Set a timer for {}", "5s", "10s"),
    (user, "The query took {}. Explain why.", "5ms", "900ms"),
    (user, "Why has it finished in {}?", "0.5s", "90.5s"),
    (user, "Make sure it is done in {}", "5s", "50s"),
    (user, "Kill this process\nPID: {}", "123", "124"),
    (user, "Revert commit {}", "7a3585a", "3b912dc"),
    (user, "{} broke the build", "7a3585a", "3b912dc"),
    (user, "Is Linux {} affected?", "6.1.0", "7.3.0"),
    (user, "List the files changed since {}", "Dec 26 01:16", "Dec 27 01:16"),
    (system, "Answer in {}.", "2.5s", "30.5s"),
    (system, "The work must be done in {}.", "5s", "50s"),
    (system, "Never kill pid {}.", "1", "2"),
    (system, "Review commit {}.", "7a3585a", "3b912dc"),
    (system, "Write code for Linux {}.", "6.1.0", "7.3.0"),
    (result, "timeout = {}", "30s", "60s"),
    (result, '{{"flight": "SK1", "duration": {}}}', "95", "240"),
    (result, "{} Ada Lovelace", "1234567", "7654321"),
    (result, "Ran {} tests in 0.1s", "3", "4"),
    (result, "-rw-r--r-- 1 ada ada {} Dec 26 01:16 calc.py", "32", "0"),
    (git, "7a3585a {} calc", "Add", "Remove"),
    (git, "+limit = {}", "1000000", "2000000"),
    (tool, "pid {}", "123", "124"),
]


def test_every_name_that_the_config_takes_is_built_in():
    assert masks.BUILT_IN == MASK_NAMES


@pytest.mark.parametrize(("rule", "voice", "text", "was", "now"), NOISE)
def test_a_mask_lets_its_values_differ_and_no_other_mask_does(rule, voice, text, was, now):
    requests = voice(text.format(was)), voice(text.format(now))
    assert key([rule], *requests[0]) == key([rule], *requests[1])
    assert key([*MASK_NAMES, rule], *requests[0]) == key([*MASK_NAMES, rule], *requests[1])
    others = [name for name in MASK_NAMES if name != rule]
    assert key(others, *requests[0]) != key(others, *requests[1])


@pytest.mark.parametrize(("voice", "text", "was", "now"), QUESTIONS)
def test_no_built_in_mask_hides_a_question_an_instruction_or_data(voice, text, was, now):
    assert key(MASK_NAMES, *voice(text.format(was))) != key(MASK_NAMES, *voice(text.format(now)))


def test_no_mask_hides_the_model():
    assert key([r"\d"], "openai", "/responses", {"model": "gpt-4"}) != key(
        [r"\d"], "openai", "/responses", {"model": "gpt-5"}
    )


def test_a_miss_suggests_masks_which_then_hit_in_the_recorded_order_without_binding(retape, upstream):
    def ask(server, seconds, pid, verdict="OK"):
        _, path, body = result(f"Started as pid {pid}\nRan 1 test in {seconds}s\n{verdict}")
        return server.send(f"/openai{path}", json=body)

    with retape.record(upstream(lambda h: h.reply({"n": h.number, "text": "It took 0.100s"})), name="openai") as server:
        ask(server, "0.100", 11), ask(server, "0.200", 11)
    with retape.serve() as server:
        suggested = ask(server, "0.300", 12).message.partition("retape.yaml:\n")[2]
        assert "retape.yaml:" not in ask(server, "0.300", 12, "FAILED").message
    assert suggested == "match:\n  mask: [duration, pid]"

    retape.write("retape.yaml", suggested)
    with retape.serve() as server:
        assert ask(server, "0.200", 12).json == {"n": 1, "text": "It took 0.100s"}
        assert ask(server, "0.200", 13).json["n"] == 2
        assert "[-OK-]{+FAILED+}" in ask(server, "0.200", 13, "FAILED").message
    assert retape.cassette.read_text().count("format: 1") == 1


@pytest.mark.parametrize(
    ("rules", "told"),
    [("mask: [durations]", "duration"), ("mask: [cwd]", "under `match.volatile`"), ("mask: ['.*']", "nothing at all")],
)
def test_a_bad_mask_is_named(retape, rules, told):
    retape.write("retape.yaml", f"match: {{{rules}}}")
    result = retape.run("replay", "--", "true")
    assert (result.returncode, told in result.stderr) == (2, True), result.stderr
