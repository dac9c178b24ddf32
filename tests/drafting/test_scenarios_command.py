import csv
import json
import sys

import pytest
import yaml

from retape.drafting import grouping, logs
from retape.drafting.drafts import shares
from retape.errors import RetapeError
from tests import ROOT
from tests.support import otlp
from tests.support.cli import python
from tests.support.servers import chat_completion

REFUNDS = ["I want a refund", "Refund my order, please", "Can I get a refund?", "My name is Ngozi Okafor, refund me"]
PASSWORDS = ["I forgot my password", "How do I reset my password?", "password reset"]
WEATHER = ["北京今天天气怎么样", "明天上海的天气", "查一下天气"]
TEXTS = [*REFUNDS, *PASSWORDS, *WEATHER, "Do ducks sleep?"]
AGENT = """
import json
messages = [{"role": "user", "content": env["RETAPE_INPUT"]}]
print(get(env["RETAPE_URL"] + "/llm/chat/completions", json.dumps({"model": "m", "messages": messages}).encode()))
"""


@pytest.fixture
def log(tmp_path):
    (tmp_path / "log.jsonl").write_text("".join(json.dumps({"text": each}) + "\n" for each in TEXTS))
    return "log.jsonl"


def drafted(retape):
    return yaml.safe_load((retape.folder / "d.yaml").read_text("utf-8"))


def test_each_intent_gets_a_draft_that_runs_but_cannot_pass_until_it_is_finished(retape, log):
    said = retape.ok("scenarios", log, "-o", "d.yaml", "--members", "m.csv").stderr
    assert "11 requests: 10 in 3 groups, and 1 one-off (9.09%)" in said
    assert [each["share"] for each in drafted(retape)] == [0.3637, 0.2727, 0.2727]
    assert [each["id"] for each in drafted(retape)][::2] == ["refund", "天气"]
    assert "okafor" not in (retape.folder / "d.yaml").read_text("utf-8").lower()
    members = list(csv.reader((retape.folder / "m.csv").read_text("utf-8").splitlines()))
    assert (len(members), members[-1]) == (12, ["log.jsonl:11", "(one-off)"])
    result = retape.run("test", "d.yaml", "--id", "refund", *python("print('done')"))
    assert result.returncode == 3 and "is a draft until its `todo` is removed" in result.stdout


def test_an_edited_file_is_replaced_only_by_force(retape, log):
    file = retape.folder / "d.yaml"
    retape.ok("scenarios", log, "-o", file)
    first = file.read_bytes()
    retape.ok("scenarios", log, "-o", file)
    assert file.read_bytes() == first
    file.write_bytes(first + b"  max_steps: 3\n")
    assert "--force" in retape.run("scenarios", log, "-o", file).stderr
    assert file.read_bytes().endswith(b"max_steps: 3\n")
    retape.ok("scenarios", log, "-o", file, "--force")
    assert file.read_bytes() == first
    assert "is also a log" in retape.run("scenarios", log, "-o", file, "--members", log, "--force").stderr


def test_a_missing_extra_is_named(retape, log):
    code = "import sys; sys.modules['wordllama'] = None; from retape.cli import main; main()"
    retape.launcher = [sys.executable, "-c", code]
    assert "retape[scenarios]" in retape.run("scenarios", log, "-o", "d.yaml").stderr


def test_tools_come_from_a_cassette_or_a_trace_and_the_draft_tells_agents_apart(retape, upstream):
    def model(tool):
        call = {"id": "c1", "type": "function", "function": {"name": tool, "arguments": "{}"}}
        choice = {"index": 0, "message": {"role": "assistant", "tool_calls": [call]}, "finish_reason": "tool_calls"}
        return "-u", "llm=" + upstream(lambda h: h.reply({"object": "chat.completion", "choices": [choice]})).url

    env = {"RETAPE_INPUT": "I want a refund"}
    retape.ok("record", "-c", "c.yaml", "--trace", "t.json", *model("refund"), *python(AGENT), env=env)
    retape.ok("scenarios", "c.yaml", "t.json", "-o", "d.yaml")
    assert drafted(retape) == [{"id": "want-refund", "input": REFUNDS[0], "share": 1, "expected_tools": ["refund"]}]
    for tool, status in (("refund", 0), ("cancel", 1)):
        assert retape.run("test", "d.yaml", "--mode", "record", *model(tool), *python(AGENT)).returncode == status


def test_each_otlp_trace_is_a_request_and_later_turns_are_counted_apart(tmp_path):
    def chat(trace, *texts):
        sent = json.dumps([{"role": "user", "parts": [{"type": "text", "content": each}]} for each in texts])
        return otlp.span({"gen_ai.operation.name": "chat", "gen_ai.input.messages": sent}, trace=trace)

    inference = {"llm.input_messages.0.message.role": "user", "llm.input_messages.0.message.content": "hello"}
    spans = [chat(1, "refund"), otlp.tool("pay", {}, "ok", trace=1), chat(2, "refund", "yes")]
    spans += [otlp.span({"openinference.span.kind": "LLM", **inference}, trace=3)]
    (tmp_path / "s.json").write_text(otlp.lines(otlp.batch(*spans)))
    log = logs.read([tmp_path])
    assert [(each.text, each.tools) for each in log.requests] == [("refund", ("pay",)), ("hello", None)]
    assert [len(each) for each in log.skipped.values()] == [1]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", '\ufeffQuery\r\n\r\nid;User Message\r\n1;a, b\r\n;\r\n\r\n2;"c"\r\n'),
        ("a.tsv", "Export, May\n角色\t内容\n用户\ta, b\n客服\tno\n用户\tc\n"),
        ("a.csv", "text\na, b\nc"),
        ("a.csv", "```csv\ntext\n\x1b[32ma, b\x1b[0m\nc\x00\n```\n"),
        ("a.jsonl", '\ufeffExport\r\n{"query": "a, b"}\r\n\r\n{"messages": [{"role": "user", "content": "c"}]}'),
        ("a.json", '[\n {"text": "a, b"},\n {"text": "c"}\n]'),
    ],
)
def test_a_log_as_people_save_it_reads_like_a_clean_one(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    assert [each.text for each in logs.read([tmp_path / name]).requests] == ["a, b", "c"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "id,words\n1,a\n", "--field"),
        ("a.csv", "id,text\n1,a, b\n", "a.csv:2: this row has 3 cells"),
        ("a.csv", 'id,text\n1,"a\n2,b\n', "a.csv:2: a quoted cell"),
        ("a.jsonl", '{"text": "a"}\n{"text": ', "a.jsonl:2: this record is not valid JSON"),
        ("a.jsonl", '{"body": {"words": "a"}}', "body.words"),
        ("a.csv", "", "the file is empty"),
    ],
)
def test_a_bad_log_is_refused_with_the_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)
    with pytest.raises(RetapeError, match=cause):
        logs.read([tmp_path / name])


def grouped(texts, *arguments):
    return [[texts[place] for place in group] for group in grouping.group(texts, *arguments)]


def test_groups_do_not_depend_on_the_order_of_the_log():
    assert [set(each) for each in grouped(TEXTS, 2)] == [set(REFUNDS), set(PASSWORDS), set(WEATHER)]
    assert grouped(TEXTS[::-1], 2) == grouped(TEXTS, 2)


def test_texts_beyond_the_sample_are_grouped_too(monkeypatch):
    monkeypatch.setattr(grouping, "SAMPLE", 6)
    assert [set(each) for each in grouped(TEXTS, 2)] == [set(REFUNDS), set(PASSWORDS), set(WEATHER)]


def test_the_number_of_groups_can_be_given():
    assert [len(grouped(TEXTS, 1, count)) for count in (1, 2, 5, 11)] == [1, 2, 5, 11]
    with pytest.raises(RetapeError, match="at most 11"):
        grouped(TEXTS, 1, 12)


def test_shares_add_up_and_none_is_rounded_away():
    assert shares([1, 1, 1, 0]) == [0.3334, 0.3333, 0.3333, 0]
    assert shares([99_999, 1]) == [0.99999, 0.00001]


@pytest.mark.parametrize("title", ["# exported on Monday\n", "// staging\r\n\r\n", "Support traces\n"])
@pytest.mark.parametrize("name", ["log.json", "log.txt"])
def test_a_title_above_a_trace_or_spans_makes_no_difference(tmp_path, title, name):
    sent = {"llm.input_messages.0.message.role": "user", "llm.input_messages.0.message.content": "hello"}
    spans = otlp.lines(otlp.batch(otlp.span({"openinference.span.kind": "LLM", **sent})))
    for text in (spans, (ROOT / "tests/released/format-1/trace.json").read_text()):
        (tmp_path / name).write_text(text)
        clean = [(each.text, each.tools) for each in logs.read([tmp_path / name]).requests]
        (tmp_path / name).write_text(title + text)
        assert [(each.text, each.tools) for each in logs.read([tmp_path / name]).requests] == clean


def test_the_report_does_not_tell_to_record_a_draft(retape):
    retape.write("d.yaml", "{id: a, input: hi, todo: write it}")
    said = retape.run("test", "d.yaml", "--", sys.executable, "-c", "print('hello')").stdout
    assert "Each one's message says why it has no score." in said
    assert "Record them" not in said


def test_a_judges_calls_are_no_users_requests(retape, upstream):
    model = upstream(lambda handler: handler.reply(chat_completion('{"good": 5}')))
    retape.write("s.yaml", "{id: a, input: I want a refund, judge_score_min: 4, rubric: {good: It is}}")
    urls = "-u", f"llm={model.url}", "-u", f"judge={model.url}"
    retape.ok("test", "s.yaml", "--mode", "record", *urls, *python(AGENT))

    log = logs.read([retape.folder / "cassettes"])

    assert [each.text for each in log.requests] == ["I want a refund"]
    assert list(log.skipped) == ["it holds a judge's calls"]
