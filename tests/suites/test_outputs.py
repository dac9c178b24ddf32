"""No command's report replaces a file that cannot be made again."""

from tests.support.cli import python
from tests.support.servers import chat_completion

AGENT = python("print('hello')")


def test_a_report_replaces_no_cassette_pack_or_config(retape, upstream):
    judge = upstream(lambda handler: handler.reply(chat_completion('{"good": 5}')))
    retape.write("retape.yaml", f"upstreams: {{judge: '{judge.url}'}}")
    retape.write("s.yaml", "{id: a, input: hi, judge_score_min: 4, rubric: {good: It is}}")
    retape.ok("test", "s.yaml", "--mode", "record", "--json", "r.json", *AGENT)
    retape.ok("pack", "s.yaml", "-o", "s.retape")
    cassette = "cassettes/a.judge.yaml"
    before = {name: (retape.folder / name).read_bytes() for name in (cassette, "retape.yaml", "s.yaml", "s.retape")}

    for command in (
        ["test", "s.yaml", "--json", cassette, *AGENT],
        ["test", "s.yaml", "--junit", "retape.yaml", *AGENT],
        ["merge", "r.json", "--json", cassette],
        ["merge", "r.json", "--html", "s.retape"],
        ["compare", "r.json", "r.json", "--json", cassette],
        ["shrink", "s.yaml", "-o", "s.yaml", *AGENT],
    ):
        result = retape.run(*command)
        assert (result.returncode, "would replace" in result.stderr) == (2, True), command

    assert before == {name: (retape.folder / name).read_bytes() for name in before}
    retape.ok("merge", "r.json", "--json", "r.json")
