"""`now` covers the time of the run, and no other."""

import re
from datetime import UTC, datetime, timedelta

import pytest

SPELLINGS = [
    "%Y-%m-%d",
    "%A, %B %d, %Y",
    "%d %b %Y",
    "%m/%d/%Y",
    "%Y-%m-%dT%H:%M:%S.%fZ",
    "%Y-%m-%d %H:%M:%S",
    "%a %b %d %H:%M:%S UTC %Y",
    "%Y-%m-%d at %H:%M",
    "%s",
]
THEN = datetime(2026, 2, 17, 9, 30, 15, tzinfo=UTC)


def ask(server, text):
    reply = server.send("/api/flights", json={"text": text})
    return reply.miss or reply.json["n"]


@pytest.fixture
def record_then(retape, upstream):
    def record(*texts):
        retape.env["TZ"] = "UTC"
        with retape.record(upstream(lambda h: h.reply({"n": h.number}))) as server:
            for text in texts:
                ask(server, text)
        seconds = iter(range(15, 60))
        text = re.sub(
            r"(?m)^at: '[^.]+", lambda _: f"at: '2026-02-17T09:30:{next(seconds)}", retape.cassette.read_text()
        )
        retape.cassette.write_text(text)

    return record


def spelt(moment, spelling):
    return moment.strftime(spelling.replace("%s", str(int(moment.timestamp()))))


def configure(retape, volatile):
    retape.write("retape.yaml", f"match: {{volatile: [{volatile}]}}\nupstreams: {{api: {{reads: [flights]}}}}")


def test_the_time_of_the_run_may_differ_and_any_other_counts(retape, record_then):
    configure(retape, "now")
    record_then(*(f"{chr(97 + n)}: {spelt(THEN, each)}. Fly on 2026-03-05." for n, each in enumerate(SPELLINGS)))
    with retape.serve() as server:
        for n, spelling in enumerate(SPELLINGS):
            now = datetime.now(UTC)
            assert ask(server, f"{chr(97 + n)}: {spelt(now, spelling)}. Fly on 2026-08-19.") == "changed"
            assert ask(server, f"{chr(97 + n)}: {spelt(now + timedelta(3), spelling)}. Fly on 2026-03-05.") == "changed"
            assert ask(server, f"{chr(97 + n)}: {spelt(now, spelling)}. Fly on 2026-03-05.") == n + 1, spelling
    assert "simulated" not in server.stderr


def test_a_miss_suggests_now_only_for_the_time_of_the_run(retape, record_then):
    record_then(f"Today is {THEN:%Y-%m-%d}.", "Which flights leave on the day of 2026-03-05?")
    with retape.serve() as server:
        today = server.send("/api/flights", json={"text": f"Today is {datetime.now(UTC):%Y-%m-%d}."})
        other = server.send("/api/flights", json={"text": "Which flights leave on the day of 2026-08-19?"})
    assert "volatile: [now]" in today.message
    assert other.miss == "changed" and "volatile" not in other.message


def test_date_still_answers_for_another_day_but_says_so(retape, record_then):
    configure(retape, "date")
    record_then(f"Today is {THEN:%Y-%m-%d}.", "Fly on 2026-03-05.")
    with retape.serve("--trace", "trace.json") as server:
        texts = [f"Today is {datetime.now(UTC):%Y-%m-%d}.", "Fly on 2026-08-19.", "Fly on 2026-03-05."]
        assert [ask(server, text) for text in texts] == [1, 2, 2]
    trace = retape.trace()
    assert [step["source"] for step in trace["steps"]] == ["replayed", "simulated", "replayed"]
    assert "another date" in trace["steps"][1]["basis"]
    assert (trace["counts"]["simulated"], trace["format"], server.returncode) == (1, 2, 0)
    assert "1 simulated" in server.stderr
