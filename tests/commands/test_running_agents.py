"""`record`, `replay` and `serve` as a user runs them."""

import json
import signal
import subprocess

import pytest

from tests.support.cli import python

FETCH = python("print(get(env['API_BASE_URL'] + '/a'))")


def test_replay_prints_what_was_recorded_and_opens_no_connection(retape, upstream):
    service = upstream()
    recorded = retape.ok("record", "-u", f"api={service.url}", *FETCH)
    replayed = retape.ok("replay", *FETCH)
    assert replayed.stdout == recorded.stdout != ""
    assert service.connections == 1
    assert "0 replayed, 1 recorded, 0 live, 0 missed, 0 faults, 0 unused" in recorded.stderr
    assert "1 replayed, 0 recorded, 0 live, 0 missed, 0 faults, 0 unused" in replayed.stderr


def test_each_upstream_can_have_its_own_mode(retape, upstream):
    service = upstream()
    names = ("frozen", "cached", "fresh", "passed")
    urls = [f"-u{name}={service.url}/{name}" for name in names]
    agent = python(f"import json; print([json.loads(get(env['RETAPE_URL'] + f'/{{n}}/x'))['n'] for n in {names}])")
    retape.ok("record", *urls, *agent)
    modes = ["--mode=cached=auto", "--mode=fresh=record", "--mode=passed=live"]
    assert retape.ok("replay", *modes, *agent).stdout == "[1, 2, 5, 6]\n"
    assert retape.ok("replay", *agent).stdout == "[1, 2, 5, 4]\n"


def test_a_swallowed_miss_still_fails_the_run(retape, upstream):
    retape.ok("record", "-u", f"api={upstream().url}", *FETCH)
    result = retape.run("replay", *python("get(env['API_BASE_URL'] + '/b')"))
    assert result.returncode == 3
    assert "GET api /b is unknown" in result.stderr
    assert "1 missed, 0 faults, 1 unused" in result.stderr


def test_a_replay_that_saw_no_traffic_fails(retape, upstream):
    retape.ok("record", "-u", f"api={upstream().url}", *FETCH)
    result = retape.run("replay", *python("pass"))
    assert (result.returncode, "no request reached retape" in result.stderr) == (3, True)


def test_a_missing_cassette_is_an_error_before_the_command_starts(retape):
    result = retape.run("replay", *python("print('started')"))
    assert (result.returncode, result.stdout) == (2, "")
    assert "there is no cassette at cassettes/default.yaml" in result.stderr
    assert retape.run("serve", "--port", "0", "-c", "named.yaml").returncode == 2
    with retape.serve() as server:
        assert server.send("/_retape/health").status == 200


def test_streams_and_status_pass_through(retape):
    result = retape.run("record", *python("print(input()); print('err', file=sys.stderr); sys.exit(7)"), input="hi\n")
    assert (result.returncode, result.stdout, result.stderr[:4]) == (7, "hi\n", "err\n")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_signals_pass_through(retape, number):
    code = "import signal, time; signal.signal(2, signal.SIG_DFL); print(flush=True); time.sleep(60)"
    process = retape.start("record", *python(code), stdout=subprocess.PIPE)
    process.stdout.readline()
    process.send_signal(number)
    process.communicate()
    assert process.returncode == 128 + number


def test_the_command_gets_addresses_and_dummy_keys_but_never_the_token(retape, upstream):
    retape.write("retape.yaml", f"upstreams:\n  api: {{url: '{upstream().url}', env: MY_API}}\n")
    agent = python("import json; get(env['MY_API']); print(json.dumps(dict(env)))")
    assert "OPENAI_API_KEY" not in json.loads(retape.ok("record", *agent).stdout)
    (retape.folder / "retape.yaml").unlink()
    given = {"RETAPE_TOKEN": "t", "ANTHROPIC_API_KEY": "mine", "NO_PROXY": "corp.example"}
    env = json.loads(retape.ok("replay", "--seed", "7", *agent, env=given).stdout)
    url = env["RETAPE_URL"]
    assert env["OPENAI_BASE_URL"] == env["OPENAI_API_BASE"] == f"{url}/openai"
    assert env["ANTHROPIC_BASE_URL"] == env["ANTHROPIC_API_URL"] == f"{url}/anthropic"
    assert (env["GEMINI_API_BASE"], env["OLLAMA_HOST"]) == (f"{url}/gemini/v1beta", f"{url}/ollama")
    assert (env["OPENAI_API_KEY"], env["ANTHROPIC_API_KEY"], env["RETAPE_SEED"]) == ("retape-dummy-key", "mine", "7")
    assert env["NO_PROXY"] == env["no_proxy"] == "corp.example,127.0.0.1,localhost,::1"
    assert "RETAPE_TOKEN" not in env


@pytest.mark.parametrize("where", ["environment", "alias", "utf-8", "utf-16-le"])
def test_a_private_gateway_stays_the_upstream(retape, upstream, where):
    gateway = upstream()
    env = {"environment": {"OPENAI_BASE_URL": f"{gateway.url}/v1"}, "alias": {"OPENAI_API_BASE": f"{gateway.url}/v1"}}
    if where not in env:
        retape.write(".env", f'\ufeffOPENAI_BASE_URL="{gateway.url}/v1"\r\n\r\n'.encode(where))
    # Were the variable ignored, the call would end at this proxy and not at the provider.
    dead_end = {"HTTPS_PROXY": upstream(lambda h: h.reply("", 403)).url}
    retape.ok("record", *python("get(env['OPENAI_BASE_URL'] + '/models')"), env=env.get(where, {}) | dead_end)
    assert [got.target for got in gateway.received] == ["/v1/models"]


@pytest.mark.parametrize(
    ("arguments", "file", "expected"),
    [
        ([], "upstream: {}", "retape.yaml:1: upstream: unknown key. Did you mean `upstreams`?"),
        ([], "upstreams:\n  a:\n    ulr: x", "retape.yaml:3: upstreams.a.ulr: unknown key. Did you mean `url`?"),
        ([], "match:\n  repeats: resue", "retape.yaml:2: match.repeats: unknown value `resue`. Did you mean `reuse`?"),
        ([], "\nupstreams:\n  a: ftp://x", "retape.yaml:3: upstreams.a: the URL of `a` must look like"),
        ([], "upstreams: [a]", "retape.yaml:1: upstreams: expected `mapping`, got `list`"),
        ([], "in_process: true", "retape.yaml:1: in_process: expected `mapping`. The option `--in-process` turns it"),
        ([], "in_process: {run: 3}", "retape.yaml:1: in_process.run: expected `list`, got `integer`"),
        ([], "match: {}\nmatch: {}", "retape.yaml:2: not valid YAML: `match` appears twice"),
        ([], "a: [\n", "retape.yaml:2: not valid YAML"),
        ([], "mocks: &a [{reply: {json: *a}}]", "its aliases expand to more than"),
        ([], b"a: \xff", "Save the file as UTF-8"),
        (["--config", "nope.yaml"], "", "cannot read nope.yaml: No such file"),
        (["--mode", "repaly"], "", "Did you mean `replay`?"),
        (["--mode", "opnai=auto"], "", "Did you mean `openai`?"),
        (["--faults", "flakey"], "", "Did you mean `flaky`?"),
        (["--pace", "nan"], "", "--pace takes a number"),
        (["-u", "https://a.example"], "", "-u takes NAME=URL"),
        (["--", "no-such-program"], "", "cannot run no-such-program"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(retape, arguments, file, expected):
    retape.write("retape.yaml", file)
    result = retape.run("record", *arguments, *python("print('started')"))
    assert (result.returncode, result.stdout, result.stderr.count("retape: ")) == (2, "", 1)
    assert expected in result.stderr


def test_show_lists_exchanges_and_prints_one(retape, upstream):
    with retape.record(upstream(lambda h: h.reply("red \x1b[31m"))) as server:
        server.send("/api/z")
        server.send("/api/a", json={"prompt": "one\ntwo"})
    rows = [line.split()[2:6] for line in retape.ok("show").stdout.splitlines()[1:]]
    assert rows == [["200", "api", "GET", "/z"], ["200", "api", "POST", "/a"]]
    one = retape.ok("show", "cassettes/default.yaml", "2").stdout
    assert "prompt: |-\n      one\n      two" in one
    assert "\x1b" not in one
    assert retape.run("show", "3").returncode == 2


def test_a_bug_in_retape_fails_the_run_though_the_agent_shrugs_it_off(retape):
    retape.write("retape.yaml", "mocks: [{when: {upstream: api}, reply: {text: hi}}]")
    bug = "from retape.sandbox.run import Run; Run.answer = lambda *_: 1 / 0"
    retape.launcher[1:] = ["-c", f"{bug}; import retape.__main__"]
    process = retape.start("replay", *python("try: get(env['API_BASE_URL'] + '/a')\nexcept Exception: pass"))
    said = process.communicate(timeout=60)[1]
    assert (process.returncode, "GET api /a failed inside retape" in said) == (3, True), said


def test_a_path_that_cannot_even_be_looked_at_is_no_traceback(retape):
    closed = "/" + "x" * 300  # refused even to root, as another user's home is to others
    retape.write("retape.yaml", "mocks: [{when: {upstream: api}, reply: {text: hi}}]")
    assert "hi" in retape.ok("replay", *FETCH, env={"HOME": closed}).stdout
    result = retape.run("replay", "--faults", closed, *FETCH)
    assert (result.returncode, f"cannot use {closed}: File name too long" in result.stderr) == (2, True)


@pytest.mark.parametrize("options", ["record --trace", "test a.yaml --trace", "test a.yaml --junit"])
def test_an_output_that_cannot_be_written_is_refused_before_the_agent_starts(retape, options):
    retape.write("a.yaml", "{id: a, input: hello, expected_answer: hi}")
    result = retape.run(*options.split(), "a.yaml/out", *python("open('started', 'w')"))
    assert (result.returncode, "cannot write a.yaml/out" in result.stderr) == (2, True)
    assert not (retape.folder / "started").exists()
