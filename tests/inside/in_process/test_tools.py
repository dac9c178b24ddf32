"""Function tools, through the decorator: each call is an exchange, and in replay its body does not run."""

import json
import sys

import pytest

VALUES = """
    import collections, dataclasses, decimal, enum, pathlib, typing, pydantic, zoneinfo

    class Colour(enum.Enum):
        RED = "red"

    class Point(typing.NamedTuple):
        x: int
        y: float

    @dataclasses.dataclass(frozen=True, slots=True)
    class Line:
        ends: tuple
        colour: Colour

    class Order(pydantic.BaseModel):
        id: uuid.UUID = pydantic.Field(alias="orderId")
        at: datetime
        link: pydantic.HttpUrl
        lines: list[typing.Any]
        note: str = "none"

    class Declined(Exception):
        def __init__(self, code):
            super().__init__(f"declined with {code}")
            self.code = code

    def lazily():
        import late
        return late

    def made():
        @dataclasses.dataclass
        class Local:
            n: int
        return Local(1)

    line = Line((Point(1, 2.5), Point(3, float("inf"))), Colour.RED)
    RESULTS = {
        "text": lambda: "caf\\u00e9 \\n\\n",
        "json text": lambda: '{"b":  1, "a": 2}',
        "scalars": lambda: [None, True, 10**30, 1.0, "", b"\\xff", decimal.Decimal("1.10"), pathlib.Path("a/b")],
        "nothing": lambda: None,
        "times": lambda: (date.today(), datetime.now(zoneinfo.ZoneInfo("UTC")), timedelta(1, 2, 3), time.time()),
        "keys": lambda: {2: "b", (1, "a"): {"x": {3, 1}}, "z": collections.Counter("aab")},
        "set": lambda: {f"word{n}" for n in range(20)},
        "model": lambda: Order(orderId=uuid.uuid4(), at=datetime.now(), link="https://a.example/b", lines=[line, 1]),
        "unloaded": lambda: [lazily().Late(1), made()],
        "value error": lambda: int("x"),
        "key error": lambda: {}["k"],
        "os error": lambda: open("/no/such/file"),
        "own error": lambda: (_ for _ in ()).throw(Declined(51)),
        "unloaded error": lambda: (_ for _ in ()).throw(lazily().LateError("late")),
        "validation error": lambda: Order(),
    }

    @retape.tool
    def get(what):
        ran("get")
        return RESULTS[what]()

    for what in RESULTS:
        try:
            value = get(what)
        except Exception as error:
            kinds = [kind.__name__ for kind in (ValueError, LookupError, OSError, Declined) if isinstance(error, kind)]
            print(type(error).__name__, kinds, error, repr(error), getattr(error, "code", getattr(error, "errno", 0)))
        else:
            print(type(value).__name__, repr(value), str(value))
    order = get("model")
    print(order.model_dump_json(by_alias=True, exclude_unset=True, exclude={"lines"}))
    print(type(order) is Order and order.lines[0] == line)
"""
LATE = "import dataclasses\n@dataclasses.dataclass\nclass Late:\n    n: int\nclass LateError(KeyError): ...\n"
SHOP = """
    @retape.tool
    def price(item, currency="EUR"):
        ran("price")
        return {"item": item, "price": 12}

    @retape.tool(name="send")
    async def send_email(to):
        ran("send")
        return f"sent to {to}"

    for call in (lambda: price(os.environ.get("ITEM", "tea")), lambda: asyncio.run(send_email("ann"))):
        try:
            print(json.dumps(call()))
        except Exception as error:
            print(type(error).__name__, error)
"""


def test_results_and_exceptions_replay_as_they_were_without_the_body(retape, agent, record, ran):
    retape.write("late.py", LATE)
    recorded, times = record(*agent(VALUES)), len(ran())
    replayed = retape.ok("replay", *agent(VALUES))
    assert replayed.stdout.splitlines() == recorded.stdout.splitlines()
    assert (len(ran()), times, replayed.stdout.endswith("True\n")) == (16, 16, True)
    assert "format: 2\n" in (stored := retape.cassette.read_text()) and "in_process: true" in stored
    retape.ok("check")


def test_the_decorator_takes_any_callable_and_changes_nothing_that_the_agent_sees(retape, agent, record, ran):
    command = agent("""
        import functools

        def add(a, b):
            ran("add")
            return a + b

        def with_ten(function):
            return functools.wraps(function)(lambda b: function(10, b))

        class Sums:
            base = 20
            static = retape.tool(name="static")(staticmethod(add))

            @retape.tool
            @classmethod
            def of_class(cls, b):
                return add(cls.base, b)

            async def __call__(self, b):
                return add(30, b)

        print(Sums().static(1, 2), Sums.of_class(1), asyncio.run(retape.tool(Sums())(1)), retape.tool(max)(1, 2))
        print(retape.tool(functools.partial(add, 40))(1), retape.tool(with_ten(add))(2))
        try:
            retape.tool(add)(1)
        except TypeError as error:
            print(error)
    """)
    expected = "3 21 31 2\n41 12\nadd() missing 1 required positional argument: 'b'\n"
    assert record(*command).stdout == retape.ok("replay", "--trace", "trace.json", *command).stdout == expected
    assert [step["tool"] for step in retape.trace()["steps"]] == ["static", "of_class", "Sums", "max", *["add"] * 3]
    assert len(ran()) == 5


def test_a_call_is_a_step_and_other_arguments_miss(retape, agent, record, ran):
    record(*agent(SHOP))
    retape.ok("replay", "--trace", "trace.json", *agent(SHOP))
    steps = retape.trace()["steps"]
    assert [(s["kind"], s["upstream"], s["tool"], s["request"]["body"], s["response"]["body"]) for s in steps] == [
        ("tool", "functions", "price", {"item": "tea", "currency": "EUR"}, {"item": "tea", "price": 12}),
        ("tool", "functions", "send", {"to": "ann"}, "sent to ann"),
    ]
    missed = retape.run("replay", *agent(SHOP), env={"ITEM": "jam"})
    assert (missed.returncode, ran()) == (3, ["price", "send"])
    assert "$.item: [-tea-]{+jam+}" in missed.stdout and "--mode functions=auto" in missed.stderr
    retape.ok("replay", "--mode", "functions=auto", *agent(SHOP), env={"ITEM": "jam"})
    assert "jam" in retape.ok("replay", *agent(SHOP), env={"ITEM": "jam"}).stdout
    assert ran().count("price") == 2


def test_outside_a_run_and_without_the_flag_the_decorator_does_nothing(retape, agent, ran):
    command = agent(SHOP)
    retape.launcher, launcher = [], retape.launcher
    assert retape.ok(*command[1:]).stdout == '{"item": "tea", "price": 12}\n"sent to ann"\n'
    retape.launcher = launcher
    assert "0 recorded" in retape.ok("record", *command).stderr
    assert len(ran()) == 4


@pytest.mark.parametrize(
    ("rule", "first", "second"),
    [
        ("tool_error, text: down, when: {tool: price}", "ToolError down", '"sent to ann"'),
        ("drop_field, field: $.price", '{"item": "tea"}', '"sent to ann"'),
        ("error, status: 503, when: {tool: send}", '{"item": "tea", "price": 12}', "ToolError Service Unavailable"),
        ("lost_response, when: {kind: tool}", *["ConnectionError the connection was reset"] * 2),
        ("empty, when: {upstream: functions}", '{"item": "", "price": 0}', '""'),
    ],
)
def test_faults_strike_functions(retape, agent, record, ran, rule, first, second):
    record(*agent(SHOP))
    retape.write("faults.yaml", f"rules: [{{fault: {rule}}}]")
    assert retape.ok("replay", "--faults", "faults.yaml", *agent(SHOP)).stdout.splitlines() == [first, second]
    assert ran() == ["price", "send"]


def test_a_mock_answers_in_place_of_the_body_and_a_listed_tool_still_runs(retape, agent, record, ran):
    retape.write("retape.yaml", "mocks: [{when: {tool: send}, reply: {text: queued}}]\nin_process: {run: ['pr*']}")
    record(*agent(SHOP + "    ask('done')"))
    replayed = retape.ok("replay", *agent(SHOP + "    ask('done')"))
    assert (replayed.stdout.splitlines()[1], ran()) == ('"queued"', ["price", "price"])
    assert "these tools ran for real: price." in replayed.stderr


def test_parallel_calls_replay_and_a_cancelled_one_waits_to_be_cancelled_again(retape, agent, record, ran):
    command = agent("""
        from concurrent.futures import ThreadPoolExecutor
        import threading
        together = threading.Barrier(3)

        @retape.tool
        def square(n):
            ran("square")
            together.wait(30)
            return n * n

        @retape.tool
        async def wait(seconds):
            ran("wait")
            await asyncio.sleep(seconds)
            return seconds

        async def main():
            print(await asyncio.gather(wait(0.02), wait(0.01)))
            try:
                await asyncio.wait_for(wait(100), 0.5)
            except asyncio.TimeoutError:
                print("gave up")

        print(list(ThreadPoolExecutor(3).map(square, [1, 2, 3])))
        asyncio.run(main())
    """)
    assert record(*command).stdout == retape.ok("replay", *command).stdout == "[1, 4, 9]\n[0.02, 0.01]\ngave up\n"
    assert len(ran()) == 6


def test_what_a_tool_asks_over_http_is_recorded_once_as_the_function(retape, agent, record, service):
    command = agent("""
        import aiohttp, http.client, subprocess, threading
        from concurrent.futures import ThreadPoolExecutor
        from urllib.parse import urlsplit
        url = urlsplit(os.environ["API_BASE_URL"])
        shared, pool = http.client.HTTPConnection(url.netloc), ThreadPoolExecutor(1)
        started, asked = threading.Semaphore(0), threading.Semaphore(0)

        def on_shared(path):
            shared.request("GET", url.path + path)
            return json.load(shared.getresponse())["n"]

        @retape.tool
        def inner():
            return api("/within/nested")

        @retape.tool
        def look_up():
            started.release(), asked.acquire()
            child = f"import urllib.request as u; u.urlopen('{url.geturl()}/within/child')"
            subprocess.run([sys.executable, "-c", child], check=True)
            return [on_shared("/within/shared"), pool.submit(api, "/within/pool").result(), inner()]

        @retape.tool
        async def fetch():
            async with aiohttp.request("GET", os.environ["FIXED"] + "/within/fixed") as response:
                return await response.json()

        def meanwhile():
            started.acquire(timeout=0.5)
            api("/outside/meanwhile")
            asked.release()

        on_shared("/outside/before")
        (other := threading.Thread(target=meanwhile)).start()
        print(look_up(), asyncio.run(fetch()))
        other.join()
        on_shared("/outside/after"), pool.submit(api, "/outside/pool").result()
    """)
    env = {"FIXED": service.url}
    retape.write("faults.yaml", "rules: [{fault: error, when: {path: /within/*}}]")
    recorded = record("--faults", "faults.yaml", *command, env=env)
    assert (len(service.received), "6 recorded, 0 live" in recorded.stderr) == (9, True), recorded.stderr
    assert "within" not in retape.cassette.read_text()
    replayed = retape.ok("replay", *command, env=env)
    assert (replayed.stdout, len(service.received)) == (recorded.stdout, 9)
    assert "6 replayed, 0 recorded, 0 live, 0 missed, 0 faults, 0 unused" in replayed.stderr


def test_secrets_in_arguments_results_and_fresh_ids_stay_off_the_disk(retape, agent, record):
    command = agent("""
        @retape.tool
        def log_in(user, password):
            return {"access_token": "tok_" + os.urandom(16).hex()}

        @retape.tool
        def reset(password):
            return "ok"

        ask("hello")
        fresh = uuid.uuid4().hex
        ask("again")
        token = log_in("ann", "Winter" + "!abcde26")["access_token"]
        print(token, fresh, ask(f"use {token}"))
        if "reset" in sys.argv:
            reset(fresh)
    """)
    token, fresh, _ = record(*command, "reset").stdout.split()
    assert not any(map(retape.files_holding, (token, "Winter!abcde26", fresh[:8] + "-", fresh)))
    assert retape.ok("replay", *command).stdout.startswith("REDACTED-")


@pytest.mark.parametrize("result", ["open('agent.py')", "(n for n in [1])", "{'rows': [object()]}"])
def test_a_result_that_cannot_be_stored_fails_the_recording(retape, agent, result):
    failed = retape.run("record", "--in-process", *agent(f"print(bool(retape.tool(name='read')(lambda: {result})()))"))
    assert (failed.returncode, failed.stdout, retape.cassette.exists()) == (3, "True\n", False)
    assert "the function read returned a value of the type" in failed.stderr and "in_process.run" in failed.stderr


def test_a_cassette_cannot_make_replay_run_code(retape, agent, record):
    command = agent("print(repr(retape.tool(name='t')(lambda: (1,))()))")
    record(*command)
    stored = retape.cassette.read_text()
    for kind in ("dataclass", "tuple", "enum", "url", ""):
        shape = json.dumps({"type": "os:system", "is": kind, "fields": ["a"], "member": "a"})
        body = json.dumps("touch owned" if kind != "tuple" else ["touch owned"])
        retape.cassette.write_text(stored.replace('{"type": "tuple"}', shape).replace("[1]", body))
        assert "touch owned" in retape.ok("replay", *command).stdout
    assert not (retape.folder / "owned").exists()


@pytest.mark.parametrize("command", [["true"], [sys.executable, "-I", "-c", "1"], [sys.executable, "-S", "-c", "1"]])
def test_a_command_without_hooks_says_that_nothing_was_patched(retape, command):
    assert "nothing was patched" in retape.ok("record", "--in-process", "--", *command).stderr


def test_children_are_followed_and_the_users_sitecustomize_still_runs(retape, agent, record, ran):
    retape.write("site/sitecustomize.py", "import builtins; builtins.GREETING = 'hello'")
    command = agent("""
        import multiprocessing, subprocess

        @retape.tool
        def work(n):
            ran("work")
            return os.getpid()

        if __name__ == "__main__" and sys.argv[1:]:
            print(work(0))
        elif __name__ == "__main__":
            print(GREETING, work(1), flush=True)
            subprocess.run([sys.executable, "agent.py", "child"], env={})
            for n, method in enumerate(("fork", "spawn"), 2):
                with multiprocessing.get_context(method).Pool(1) as pool:
                    print(pool.apply(work, [n]))
    """)
    env = {"PYTHONPATH": "site"}
    assert record(*command, env=env).stdout == retape.ok("replay", *command, env=env).stdout
    assert len(ran()) == 4
