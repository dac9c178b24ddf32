"""With no config, an agent replays on another day although its prompts hold times and fresh ids."""

import re
from datetime import UTC, datetime, timedelta

import pytest

PROMPTS = """
    import pydantic, pickle, threading
    from uuid import uuid4

    class Note(pydantic.BaseModel):
        at: datetime = pydantic.Field(default_factory=datetime.now)
        id: uuid.UUID = pydantic.Field(default_factory=uuid4)

    @retape.tool
    def stamp():
        return f"{datetime.now()} {uuid4()}"

    now = datetime.now(timezone.utc)
    assert type(now) is datetime and pickle.loads(pickle.dumps(time.time)) is time.time
    prompts = [
        f"Today is {date.today():%A %Y-%m-%d}, then {date.today() + timedelta(1)}. {time.strftime('%Y-%m-%d %Z')}",
        f"It is {now.isoformat()}, and the offer ends at {(now + timedelta(30)).isoformat()}",
        f"{stamp()} {uuid4()} {uuid4().hex[:8]} {uuid4().int % 10**9}",
    ]
    print(*prompts, [ask(prompt) for prompt in [*prompts, Note().model_dump_json()]], sep="\\n")
    deadline = time.time() + 0.2
    while time.time() < deadline:
        pass
"""


def moved(text, days):
    """The text as it would be had it been made that many days earlier."""
    return re.sub(r"\d{4}-\d\d-\d\d", lambda day: str((datetime.fromisoformat(day[0]) - timedelta(days)).date()), text)


def test_prompts_with_times_and_ids_replay_on_another_day_in_another_zone(retape, agent, record):
    command = agent(PROMPTS)
    first, recorded = (record(*command, env={"TZ": "AAA12"}).stdout for _ in range(2))
    assert not set(re.findall(r"[0-9a-f-]{36}", first)) & set(re.findall(r"[0-9a-f-]{36}", recorded))
    retape.cassette.write_text(moved(retape.cassette.read_text(), 70))
    replayed = retape.ok("replay", *command, env={"TZ": "BBB-14"})
    assert replayed.stdout == moved(recorded, 70)
    assert "simulated" not in replayed.stderr


def test_a_real_clock_is_left_alone_and_the_time_of_the_run_still_hits(retape, agent, record):
    command = agent("print(now := datetime.now(timezone.utc).isoformat()); ask(f'It is {now}')")
    record(*command)
    retape.cassette.write_text(moved(retape.cassette.read_text(), 70))
    retape.write("retape.yaml", "in_process: {clock: real}")
    before = datetime.now(UTC)
    assert before < datetime.fromisoformat(retape.ok("replay", *command).stdout.strip()) < datetime.now(UTC)


def test_an_agent_can_tell_that_a_fault_made_it_wait(retape, agent, record):
    command = agent("began = time.time(); ask('hi'); print(time.time() - began > 0.9); ask('bye')")
    record(*command)
    retape.write("faults.yaml", "rules: [{fault: latency, seconds: 1, calls: [1]}]")
    assert retape.ok("replay", "--faults", "faults.yaml", *command).stdout == "True\n"


def test_ids_may_be_drawn_in_another_order_but_one_that_was_not_drawn_counts(retape, agent, record):
    command = agent("""
        ids = {name: uuid.uuid4() for name in sys.argv[1]}
        print([ask(f"{name} has {ids[name]}") for name in "ab"], ask(f"cancel {sys.argv[2]}"))
    """)
    order, other = "6f1c7e0a-3b52-4d7e-9a55-0c2f4e8b1d36", "0b9d2c44-7e1f-4a83-b6d0-5e3a9f7c2b18"
    assert record(*command, "ab", order).stdout == retape.ok("replay", *command, "ba", order).stdout
    missed = retape.run("replay", *command, "ab", other)
    assert missed.returncode == 3 and f"it has {other} for the recorded {order}" in missed.stderr


def test_auto_sends_no_recorded_id_as_a_new_one_and_adds_nothing_twice(retape, agent, record, service):
    command = agent("print(id := uuid.uuid4()); ask(f'{sys.argv[1]} {id} {uuid.uuid4().hex[:8]}')")
    ids = [
        record(*command, "tea").stdout,
        *(retape.ok("replay", "--mode=auto", *command, item).stdout for item in ("tea", "jam")),
    ]
    for item in ("jam", "tea"):
        retape.ok("replay", *command, item)
    assert (len(set(ids)), len(service.received)) == (3, 2)


@pytest.mark.parametrize("note", ["clock: soon", "clock: '2026-01-01T00:00:00'\ndrawn: {x id 1: nonsense}"])
def test_a_damaged_note_is_an_error_that_names_it(retape, agent, record, note):
    record(*agent("ask('hi')"))
    retape.cassette.write_text(re.sub(r"(?m)^clock: .*", note, retape.cassette.read_text()))
    failed = retape.run("replay", *agent("ask('hi')"))
    assert failed.returncode == 2 and "`clock` and `drawn` hold only times and UUIDs" in failed.stderr
