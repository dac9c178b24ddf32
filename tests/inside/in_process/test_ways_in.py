"""`--in-process` on a server, in a suite, on `retape.Run` and on the pytest marker."""

import subprocess
import sys

BOOK = """
    @retape.tool
    def book(city):
        ran("book")
        return f"{city} {uuid.uuid4()}"
"""


def python(retape, *arguments, env=None):
    done = subprocess.run(
        [sys.executable, *arguments], cwd=retape.folder, env=retape.env | (env or {}), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_server_hands_it_out_for_its_own_run_and_for_others(retape, agent, ran):
    agent(BOOK + "    print(book('Oslo'))")
    with retape.serve("--mode", "record", "--in-process") as server:
        described = server.url.removeprefix("http://") + ","
        recorded = python(retape, "agent.py", env={"RETAPE_IN_PROCESS": described})
    assert f"RETAPE_IN_PROCESS={described}\n" in server.stderr
    with retape.serve() as server:
        run = server.open()
        assert python(retape, "agent.py", env=run["env"]) == recorded
        assert [step["tool"] for step in server.close(run)["steps"]] == ["book"]
        assert "RETAPE_IN_PROCESS" not in server.open(in_process=False)["env"]
    assert ran() == ["book"]


def test_a_suite_scores_function_calls(retape, agent, ran):
    command = agent(BOOK + "    print(book(sys.stdin.read().strip()), uuid.uuid4())")
    wanted = "- {{id: {0}, input: {0}, expected_tools: [{{name: book, arguments: {{city: {0}}}}}]}}\n"
    retape.write("trips.yaml", wanted.format("Oslo") + wanted.format("Rome"))
    retape.ok("test", "trips.yaml", "--mode", "record", "--in-process", *command)
    assert "2 passed" in retape.ok("test", "trips.yaml", *command).stdout
    retape.write("faults.yaml", "rules: [{fault: tool_error}]")
    assert "2 failed" in retape.run("test", "trips.yaml", "--faults", "faults.yaml", *command).stdout
    assert ran() == ["book", "book"]


def test_runs_side_by_side_in_one_process_keep_their_own_tools_and_leave_the_clock_as_it_was(retape, agent, ran):
    agent(
        BOOK
        + """
    async def trip(name, **options):
        async with retape.Run(f"{name}.yaml", **options) as run:
            await both.wait()
            answer = await asyncio.to_thread(book, "Oslo"), date.today().year
            await both.wait()
        return answer, run.trace["counts"]["replayed"]

    async def trips(**options):
        global both
        both = asyncio.Barrier(2)
        return await asyncio.gather(trip("a", **options), trip("b", **options))

    (a, _), (b, _) = asyncio.run(trips(mode="record", in_process=True))
    text = open("b.yaml").read()
    open("b.yaml", "w").write(text.replace(f"{b[1]}-", "2020-"))
    assert a != b and asyncio.run(trips()) == [(a, 1), ((b[0], 2020), 1)]
    assert date.today().year == a[1] and book("Rome")
    """
    )
    python(retape, "agent.py")
    assert len(ran()) == 3


def test_the_marker_covers_its_test_and_no_other(retape, agent, ran):
    agent(BOOK)
    retape.write(
        "test_trip.py",
        "import pytest\nfrom uuid import uuid4\nfrom agent import book\n"
        "@pytest.mark.retape(in_process=True)\n"
        "def test_marked(): assert book(str(uuid4())[:8])\n"
        "def test_plain(): assert book('Rome')\n",
    )
    python(
        retape,
        "-m",
        "pytest",
        "-q",
        "--retape-mode",
        "record",
        env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "-p retape"},
    )
    python(retape, "-m", "pytest", "-q", env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "-p retape"})
    assert len(ran()) == 3


def test_what_the_agent_draws_after_its_last_call_is_replayed_too(retape):
    retape.write("agent.py", "import retape, time, uuid\nretape.tool(lambda: 1)()\nprint(uuid.uuid4(), time.time())")

    recorded = retape.ok("record", "--in-process", "--", sys.executable, "agent.py")

    assert retape.ok("replay", "--", sys.executable, "agent.py").stdout == recorded.stdout


def test_a_retried_tool_that_is_declared_a_read_is_no_duplicate_write(retape):
    retape.write(
        "agent.py",
        "import contextlib, retape\n"
        "@retape.tool\ndef lookup(): return 1\n"
        "@retape.tool\ndef refund(): return 1\n"
        "for tool in lookup, lookup, refund, refund:\n"
        "    with contextlib.suppress(Exception): tool()\n",
    )
    retape.write("retape.yaml", "upstreams: {functions: {reads: [lookup]}}")
    retape.write("lost.yaml", "rules: [{fault: lost_response, attempts: 1}]")
    retape.ok("record", "--in-process", "--", sys.executable, "agent.py")

    retape.ok("replay", "--faults", "lost.yaml", "--trace", "trace.json", "--", sys.executable, "agent.py")

    assert [(each["kind"], each["steps"]) for each in retape.trace()["findings"]] == [("duplicate_write", [2, 3])]
