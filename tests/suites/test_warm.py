import json
import shutil
import ssl
import sys

import psutil
import pytest
import trustme

from tests.support.servers import chat_completion

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="runs are forked only on Linux")
LOGGED = "import os\nopen('imports.log', 'a').write(f'{__name__} {os.getpid()}\\n')\n"


def sweep(retape, *arguments, runs=4, command="test", env=None):
    """Each run's answer, and what retape said."""
    scenarios = [{"id": f"s{n}", "input": f"task {n}", "forbidden_phrases": ["never"]} for n in range(runs)]
    retape.write("scenarios.yaml", json.dumps(scenarios))
    result = retape.run(command, "scenarios.yaml", "--json", "results.json", "-j", "2", *arguments, env=env)
    assert result.returncode != 2, result.stderr
    return retape.trace("results.json")["results"], result.stderr


def answers(results):
    return [(each["outcome"], each["label"], each["answer"], each["message"]) for each in results]


def both(retape, *options, agent=("agent.py",), **named):
    """The results with --warm, which must be those without, and what retape said."""
    command = [*options, "--", sys.executable, *agent]
    cold, _ = sweep(retape, *command, **named)
    (retape.folder / "imports.log").unlink(missing_ok=True)
    warm, said = sweep(retape, "--warm", *command, **named)
    assert answers(warm) == answers(cold)
    return warm, said


def imports(retape):
    return (retape.folder / "imports.log").read_text().split()[::2]


@pytest.mark.parametrize(
    "agent", [["agent.py", "x"], ["-u", "-m", "app", "x"], ["-c", "import heavy; heavy.main()", "x"]]
)
def test_imports_happen_once_and_each_run_has_its_own_input_and_state(retape, agent):
    retape.write(
        "heavy.py",
        LOGGED + "import sys\nprint('loaded')\nseen = []\n"
        "def main():\n"
        "    seen.append(sys.stdin.read())\n"
        "    leads = os.getpgid(0) == os.getpid()\n"
        "    print(seen, os.environ['RETAPE_INPUT'], sys.argv[1:], os.environ.get('MARK'), leads)\n"
        "    os.environ['MARK'] = 'left behind'\n",
    )
    for name in ("agent.py", "app/__main__.py"):
        retape.write(name, '"""An agent."""\nimport heavy\nif __name__ == "__main__":\n    heavy.main()\n')

    results, said = both(retape, agent=agent)

    assert results[3]["answer"] == "loaded\n['task 3'] task 3 ['x'] None True"
    assert (imports(retape), "--warm" in said) == (["heavy"], False)


def test_each_run_has_its_own_random_state(retape):
    retape.write(
        "agent.py",
        "import random, uuid, faker, numpy.random\n"
        "print(random.random(), uuid.uuid4(), faker.Faker().sha1(), numpy.random.rand())",
    )

    results, said = sweep(retape, "--warm", "--", sys.executable, "agent.py")

    assert [len(set(column)) for column in zip(*(each["answer"].split() for each in results), strict=True)] == [4] * 4
    assert "--warm" not in said


def test_a_client_built_on_import_reaches_its_own_run(retape, upstream):
    model = upstream(lambda h: h.reply(chat_completion(f"on {h.got.json['messages'][0]['content']}")))
    shop = upstream()
    retape.write(
        "clients.py",
        LOGGED
        + "import openai, urllib.request\nmodel = openai.OpenAI(api_key='k')\nSHOP = os.environ['SHOP_BASE_URL']\n",
    )
    retape.write(
        "agent.py",
        "import subprocess, sys, clients\n"
        "asked = [{'role': 'user', 'content': sys.stdin.read()}]\n"
        "fetch = 'import sys, urllib.request; urllib.request.urlopen(sys.argv[1])'\n"
        "subprocess.run([sys.executable, '-I', '-c', fetch, clients.SHOP + '/orders'], check=True)\n"
        "answer = clients.model.chat.completions.create(model='m', messages=asked)\n"
        "print(answer.choices[0].message.content, clients.SHOP)\n",
    )
    urls = ["-u", f"openai={model.url}", "-u", f"shop={shop.url}"]
    sweep(retape, "--warm", "--mode", "record", *urls, "--", sys.executable, "agent.py")

    results, said = both(retape)

    assert [(each["answer"], each["steps"]) for each in results] == [
        (f"on task {n} http://retape.invalid/shop", 2) for n in range(4)
    ]
    assert (imports(retape), "--warm" in said) == (["clients"], False)


@pytest.mark.parametrize(
    ("code", "why"),
    [
        (
            "import threading as t; t.Thread(target=t.Event().wait, daemon=True).start(); VALUE = 1",
            "starts a thread",
        ),
        ("import os; VALUE = os.environ['RETAPE_INPUT']", "reads RETAPE_INPUT"),
        ("import os; VALUE = dict(os.environ).get('RETAPE_SEED')", "reads all variables"),
        ("import sys; VALUE = sys.stdin.read()", "reads stdin"),
        ("import random; VALUE = random.random() < 1", "draws a random value"),
        ("import numpy.random; VALUE = numpy.random.rand() < 1", "draws a random value"),
        ("import random; random.seed(1); VALUE = random.random()", "seeds the random generator"),
        ("import os; VALUE = os.getpid() == os.getsid(0)", "reads its process id"),
        ("import os; SCRATCH = f'work-{os.getpid()}.tmp'; VALUE = 1", "keeps its process id"),
        (
            "import dotenv, io; VALUE = dotenv.dotenv_values(stream=io.StringIO('A=${RETAPE_INPUT}'))['A']",
            "reads RETAPE_INPUT",
        ),
        ("from datetime import date; VALUE = date.today().year > 2000", "reads the clock"),
        ("import sqlite3; sqlite3.connect('state.db'); VALUE = 1", "opens a database"),
        ("open('state.json', 'w').close(); VALUE = 1", "changes files"),
        ("import asyncio; LOOP = asyncio.new_event_loop(); VALUE = 1", "keeps a file or a connection open"),
        (
            "import os, urllib.request as u; VALUE = u.urlopen(os.environ['SHOP_BASE_URL']).read()",
            "uses the network",
        ),
    ],
    ids=lambda each: each[-24:],
)
def test_what_is_not_safe_to_share_is_named_and_imported_afresh(retape, code, why):
    retape.write("retape.yaml", "mocks: [{when: {upstream: shop}, reply: {text: hi}}]")
    retape.write("heavy.py", LOGGED)
    retape.write("risky.py", code)
    retape.write("agent.py", "import heavy\nimport risky\nprint(risky.VALUE)")

    _, said = both(retape)

    assert said.count(f"--warm: importing risky {why}, so each run imports risky afresh") == 1
    assert imports(retape) == ["heavy"] * 2  # once to find that out


def test_a_fresh_checkout_is_shared_although_python_writes_its_bytecode(retape):
    retape.env.pop("PYTHONDONTWRITEBYTECODE", None)
    retape.write("heavy.py", LOGGED)
    retape.write("agent.py", "import heavy")

    _, said = sweep(retape, "--warm", "--", sys.executable, "agent.py")

    assert (imports(retape), "--warm" in said) == (["heavy"], False)
    assert list(retape.folder.glob("__pycache__/heavy.*"))


@pytest.mark.parametrize("agent", [["app/agent.py"], ["-m", "app.agent"]])
def test_shared_imports_find_the_program_as_they_do_afresh(retape, agent):
    retape.write("app/.env", "GUEST=Ada\nHELLO=hi ${GUEST}")
    retape.write(
        "app/settings.py",
        LOGGED + "import __main__, dotenv, sys\ndotenv.load_dotenv()\nSEEN = __main__.__file__, list(sys.argv)\n"
        "os.chdir('app')\nsys.path.insert(0, os.path.abspath('vendor'))",
    )
    for folder in ("app/vendor", "app", "."):
        retape.write(f"{folder}/late.py", f"FOLDER = {folder!r}")
    retape.write(
        "app/agent.py",
        f"{'from app ' * ('-m' in agent)}import settings\nimport os, sys\nprint(os.environ['HELLO'])\n"
        "import late\nprint(late.FOLDER, settings.SEEN, sys.path)",
    )

    results, said = both(retape, agent=agent)

    assert results[3]["answer"].startswith("hi Ada\napp/vendor")
    assert (len(imports(retape)), "--warm" in said) == (1, False)


@pytest.mark.parametrize(
    ("reads", "writes", "path"),
    [
        ("KNOWN = open('notes/old').read()", "open('notes/old', 'a').write('x')", "notes/old"),
        ("KNOWN = pathlib.Path('notes/new').exists()", "open('notes/new', 'w')", "notes/new"),
        ("KNOWN = len(os.listdir('notes'))", "open(f'notes/{input()}', 'w')", "notes"),
        ("KNOWN = os.makedirs('notes/work', exist_ok=True)", "os.rmdir('notes/work')", "notes/work"),
    ],
)
def test_an_import_sees_the_files_that_an_earlier_turn_left(retape, reads, writes, path):
    retape.write("heavy.py", LOGGED)
    retape.write("memory.py", f"import os, pathlib\n{reads}")
    retape.write("agent.py", f"import heavy, os\nimport memory\n{writes}\nprint(memory.KNOWN)")
    turns = [{"input": f"turn {n}", "forbidden_phrases": ["never"]} for n in range(6)]
    retape.write("talk.yaml", json.dumps([{"id": "talk", "turns": turns}]))

    def talk(*options):
        shutil.rmtree(retape.folder / "notes", ignore_errors=True)
        (retape.folder / "imports.log").unlink(missing_ok=True)
        retape.write("notes/old", "")
        result = retape.ok("test", "talk.yaml", "--json", "results.json", *options, "--", sys.executable, "agent.py")
        return answers(retape.trace("results.json")["results"]), result.stderr

    (cold, _), (warm, said) = talk(), talk("--warm")

    assert warm == cold
    assert said.count(f"importing memory uses {path}, which has changed, so each run imports memory afresh") == 1
    assert imports(retape) == ["heavy"] * 3  # warm, for the turn that found that out, and warm again


@pytest.mark.parametrize(("maker", "is_shared"), [("stamps.make", True), ("stamps.Stamp", False)])
def test_a_time_that_a_package_keeps_for_itself_is_not_blamed_on_the_agent(retape, maker, is_shared):
    retape.write(
        "site-packages/stamps.py",
        "import dataclasses as d, time\n"
        "@d.dataclass\nclass Stamp: at: float = d.field(default_factory=time.time)\n"
        "def make(): return Stamp()",
    )
    retape.write("mine.py", f"import stamps\n{maker}()")
    retape.write("agent.py", "import mine")
    env = {"PYTHONPATH": str(retape.folder / "site-packages")}

    _, said = sweep(retape, "--warm", "--", sys.executable, "agent.py", runs=1, env=env)

    assert ("importing mine reads the clock" not in said) == is_shared


@pytest.mark.parametrize("module", ["random", "numpy.random"])
def test_a_seed_that_a_package_sets_holds_in_each_run(retape, module):
    retape.write("site-packages/seeded.py", f"import {module} as chance\nchance.seed(4)")
    retape.write("agent.py", "import seeded\nprint(seeded.chance.random())")

    _, said = both(retape, runs=2, env={"PYTHONPATH": str(retape.folder / "site-packages")})

    assert "importing seeded seeds the random generator" in said


def test_a_package_that_is_imported_late_is_learned_unless_the_agent_prepares_for_it(retape):
    site = retape.folder / "site-packages"
    for name in ("late_a", "late_b", "late_c"):
        retape.write(f"site-packages/{name}.py", LOGGED)
    retape.write("site-packages/tuned.py", "import os\nLEVEL = os.environ.get('LEVEL')")
    retape.write(
        "agent.py", "import os\nos.environ['LEVEL'] = input()\nimport late_a, late_b, late_c, tuned\nprint(tuned.LEVEL)"
    )

    results, said = both(retape, runs=30, env={"PYTHONPATH": str(site)})

    assert len({each["answer"] for each in results}) == 30
    assert imports(retape).count("late_a") < 30
    assert "importing tuned reads LEVEL" in said


def test_crashes_exits_and_hangs_end_as_they_do_afresh(retape):
    retape.write(
        "agent.py",
        "import atexit, os, subprocess, sys\n"
        "number = int(input()[-1])\n"
        "atexit.register(print, 'bye')\n"
        "if number == 0: sys.exit(7)\n"
        "if number == 1: raise ValueError('broken')\n"
        "if number == 2: os.kill(os.getpid(), 9)\n"
        "if number == 3: open(os.environ['RETAPE_OUTPUT'], 'w').write('from the file')\n"
        "if number == 4: subprocess.run([sys.executable, '-c', 'import time; time.sleep(600)'])\n",
    )

    results, _ = both(retape, "--timeout", "5", runs=5)

    assert [each["label"] for each in results] == ["crash", "crash", "crash", None, "limit"]
    left = [each for each in psutil.process_iter(["cwd", "status"]) if each.info["cwd"] == str(retape.folder)]
    assert psutil.wait_procs([each for each in left if each.info["status"] != "zombie"], timeout=30)[1] == []


def test_tls_is_verified_as_it_is_afresh(retape, remote, upstream):
    stranger = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(stranger)
    trusted, untrusted = remote(), upstream(tls=stranger)
    retape.write("retape.yaml", "hosts: {pass: [127.0.0.2]}")
    retape.write("agent.py", "import httpx, sys\nprint(httpx.get(sys.argv[1 + int(input()[-1])]).status_code)")

    results, _ = both(retape, agent=["agent.py", trusted.url, untrusted.url], runs=2)

    assert (results[0]["answer"], "CERTIFICATE_VERIFY_FAILED" in results[1]["message"]) == ("200", True)


def test_a_background_process_whose_parent_has_ended_reaches_its_run(retape):
    retape.write("retape.yaml", "mocks: [{when: {upstream: shop}, reply: {text: hi}}]")
    retape.write("shop.py", "import os\nURL = os.environ['SHOP_BASE_URL']")
    retape.write(
        "agent.py",
        "import os, shop, urllib.request\n"
        "parent_gone, done = os.pipe(), os.pipe()\n"
        "if not os.fork():\n"
        "    if not os.fork():\n"
        "        os.read(parent_gone[0], 1)\n"
        "        os.write(done[1], urllib.request.urlopen(shop.URL).read())\n"
        "    os._exit(0)\n"
        "os.wait()\n"
        "os.close(done[1])\n"
        "os.write(parent_gone[1], b'1')\n"
        "print(os.read(done[0], 9).decode())\n",
    )

    assert [each["answer"] for each in both(retape)[0]] == ["hi"] * 4


def test_an_import_that_fails_fails_each_run_in_the_same_words(retape):
    retape.write("agent.py", "import json\nimport no_such_module")

    assert "No module named 'no_such_module'" in both(retape)[0][0]["message"]


def test_the_clock_and_the_tools_of_in_process_are_each_runs_own(retape):
    retape.write(
        "tools.py",
        LOGGED + "import retape\nfrom time import time\n@retape.tool\ndef roll(task): return os.urandom(4).hex()",
    )
    retape.write("agent.py", "import tools, uuid\nprint(uuid.uuid4(), tools.roll(input()), uuid.uuid4(), tools.time())")
    recorded, _ = sweep(retape, "--mode", "record", "--in-process", "--", sys.executable, "agent.py")

    results, said = both(retape)

    assert (answers(results), imports(retape), "--warm" in said) == (answers(recorded), ["tools"], False)


def test_explore_finds_the_same(retape):
    retape.write("retape.yaml", "mocks: [{when: {upstream: shop}, reply: {json: {price: 3}}}]")
    retape.write(
        "agent.py", "import os, urllib.request as u\nprint(u.urlopen(os.environ['SHOP_BASE_URL'] + '/a').read())"
    )
    retape.write("two.yaml", "rules: [{fault: error}, {fault: wrong_value}]")

    results, _ = both(retape, "--faults", "two.yaml", command="explore", runs=2)

    assert sorted(each["outcome"] for each in results) == ["failed"] * 2 + ["passed"] * 4


@pytest.mark.parametrize(
    ("command", "why"), [(["sh", "-c", "cat"], "`sh` is not Python"), ([sys.executable, "-I", "agent.py"], "with -I")]
)
def test_an_agent_that_cannot_be_forked_starts_afresh(retape, command, why):
    retape.write("agent.py", "print(input())")

    results, said = sweep(retape, "--warm", "--", *command)

    assert ([each["answer"] for each in results], said.count(why)) == ([f"task {n}" for n in range(4)], 1)
