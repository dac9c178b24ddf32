import json
import sys
import threading

import pytest

from tests.support.cli import python, send

SWEEP = ["--seeds", "3", "--json", "results.json"]


def test_a_suite_on_a_server_gives_the_same_results_and_the_agents_machine_has_no_cassette(
    team, evaluator, agent, scores
):
    team.ok("pack", "scenarios", "--faults", "half.yaml", "-o", "suite.retape")
    team.run("test", "scenarios", "--faults", "half.yaml", *SWEEP, *agent)

    with team.serve("suite.retape", "--no-default-run") as server:
        result = evaluator.run("test", "--server", server.url, "--faults", "half.yaml", *SWEEP, *agent)

    assert result.returncode == 1, result.stderr
    assert scores(evaluator) == scores(team)
    assert f"--server {server.url}" in result.stdout
    assert not list(evaluator.folder.rglob("*.yaml"))
    team.ok("verify", evaluator.folder / "results.json", "suite.retape")


def test_the_scenarios_may_be_at_either_end(team, evaluator, agent, scores):
    team.run("test", "scenarios", "--faults", "half.yaml", *SWEEP, *agent)
    evaluator.write("half.yaml", (team.folder / "half.yaml").read_text())

    with team.serve() as server:
        sweep = ["test", "scenarios", "--server", server.url, "--faults", "half.yaml", *SWEEP, *agent]
        evaluator.run(*sweep)
        on_the_server = scores(evaluator)
        evaluator.write("scenarios/all.yaml", (team.folder / "scenarios/all.yaml").read_text())
        (team.folder / "scenarios/all.yaml").unlink()
        evaluator.run(*sweep)

    assert on_the_server == scores(evaluator) == scores(team)


def test_a_clients_check_runs_on_the_client_and_its_scenario_reads_nothing_outside_the_servers_folder(
    team, evaluator, agent
):
    check = json.dumps([sys.executable, "-c", "open('ran', 'w')"])
    evaluator.write("scenarios/all.yaml", f"{{id: greets, input: hi, check: {check}}}")
    evaluator.write("nosy.yaml", "{id: a, input: hi, max_steps: 1, cassette: ../outside.yaml}")

    with team.serve() as server:
        evaluator.ok("test", "scenarios", "--server", server.url, *agent)
        refused = evaluator.run("test", "nosy.yaml", "--server", server.url, *agent)

    assert [(each.folder / "ran").exists() for each in (evaluator, team)] == [True, False]
    assert (refused.returncode, "outside the server's folder" in refused.stderr) == (2, True)


NOSY = """
import json
print("RETAPE_TOKEN" in env, get(env["RETAPE_URL"].split("/_run")[0] + "/_retape/scenarios"))
asked = json.dumps({"model": "m", "messages": [{"role": "user", "content": "guess"}]}).encode()
print(get(env["OPENAI_BASE_URL"] + "/chat/completions", asked))
"""


def test_the_agent_gets_no_token_and_learns_nothing_from_a_miss(team, evaluator):
    with team.serve("scenarios") as server:
        result = evaluator.run("test", "--server", server.url, "--id", "sums", *SWEEP, *python(NOSY))

    answer = json.loads((evaluator.folder / "results.json").read_text())["results"][0]["answer"]
    assert (result.returncode, answer.startswith("False"), '"code":401' in answer) == (3, True, True)
    assert "no recorded answer" in answer and "1 + 1" not in answer


def test_without_a_default_run_a_request_must_name_one(team):
    asked = {"model": "m", "messages": [{"role": "user", "content": "hi"}]}

    with team.serve("--no-default-run", "-c", "scenarios/cassettes/greets.yaml") as server:
        refused = server.send("/openai/chat/completions", json=asked)
        run = server.open()
        named = server.send("/openai/chat/completions", json=asked, headers={"x-retape-run": run["id"]})

    assert (refused.status, "no default run" in refused.message, named.status) == (404, True, 200)
    assert "OPENAI_BASE_URL" not in server.stderr


@pytest.mark.parametrize("remote", [False, True])
def test_an_isolated_agent_reaches_its_run_and_nothing_else(team, evaluator, agent, upstream, namespaces, remote):
    other = upstream()
    agent[-1] += f"\nimport socket\nassert socket.socket().connect_ex(('127.0.0.1', {other.server_port}))"

    with team.serve("scenarios") as server:
        where = ["--server", server.url] if remote else ["scenarios"]
        (evaluator if remote else team).ok("test", *where, "--tag", "core", "--isolate", *agent)

    assert other.connections == 0


@pytest.mark.parametrize("remote", [False, True])
def test_an_agent_at_a_url_that_never_finishes_has_its_run_ended(team, evaluator, upstream, remote):
    over = threading.Event()

    def dawdle(handler):
        handler.start_stream("text/plain")
        while not over.wait(0.05):
            handler.chunk(" ")

    slow, user = upstream(dawdle), evaluator if remote else team
    with team.serve("scenarios") as server:
        where = ["--server", server.url] if remote else ["scenarios"]
        user.run(
            "test", *where, "--id", "greets", "--agent-url", slow.url, "--timeout", "0.5", "--json", "results.json"
        )
        over.set()
        [asked] = [got.json for got in slow.received]
        assert not remote or send(asked["env"]["OPENAI_BASE_URL"] + "/models").status == 404

    [result] = user.trace("results.json")["results"]
    assert (result["label"], result["message"], asked["timeout"]) == (
        "limit",
        "the agent did not answer within 0.5 s",
        0.5,
    )


def test_mistakes_with_a_server_name_the_way_out(team, evaluator, agent):
    def error(*options, env=None):
        result = evaluator.run("test", "--server", server.url, *options, *agent, env=env)
        assert result.returncode == 2
        return result.stderr

    with team.serve() as server:
        assert "retape serve PATH" in error()
        assert "here or on the server" in error("scenarois")
        assert "Did you mean `greets`?" in error("scenarios", "--id", "greet")
        assert "Set RETAPE_TOKEN" in error("scenarios", env={"RETAPE_TOKEN": "wrong"})
        assert "Give it to `retape serve`" in error("scenarios", "--world", "w.yaml")
    assert "no `retape serve` answers" in error("scenarios")


def test_the_runs_so_far_are_kept_when_the_server_goes_away(team, evaluator):
    team.write("scenarios/all.yaml", "[{id: a, input: go, expected_answer: ok}, {id: b, input: go, max_steps: 1}]")
    server = team.serve("scenarios")
    stop = f"os.path.exists('once') and os.kill({server.process.pid}, 9); open('once', 'w').close(); print('ok')"

    result = evaluator.run("test", "--server", server.url, "-j", "1", "--json", "results.json", *python(stop))

    report = json.loads((evaluator.folder / "results.json").read_text())
    assert (result.returncode, report["interrupted"], len(report["results"])) == (2, True, 1)
    assert "no `retape serve` answers" in result.stderr


def test_a_secret_of_the_agents_machine_is_scored_but_written_nowhere(team, evaluator):
    secret = "w0rd-9f8e7d6c5b4a"
    team.write("retape.yaml", "mocks: [{when: {upstream: shop}, reply: {status: 204}}]")
    team.write(
        "more.yaml",
        "- {id: says, input: hi, forbidden_phrases: [9f8e7d]}\n"
        "- {id: crashes, input: hi, max_steps: 1}\n"
        "- {id: sends, input: hi, max_steps: 1}",
    )
    careless = python("""
key, scenario = env["SHOP_API_KEY"], env["RETAPE_SCENARIO"]
assert scenario != "crashes", f"{key} was refused"
print(f"it is {key}" if scenario == "says" else get(f"{env['SHOP_BASE_URL']}/notes?text={key}"))
""")
    reports = ["--json", "results.json", "--junit", "out.xml", "--html", "out.html", "--trace", "traces"]

    def holding(user):
        return [file.name for file in user.folder.rglob("*") if file.is_file() and secret.encode() in file.read_bytes()]

    with team.serve("more.yaml") as server:
        sweep = ["test", "--server", server.url, *reports, "--id"]
        said = evaluator.run(*sweep, "says", "--id", "crashes", *careless, env={"SHOP_API_KEY": secret})
        labels = [each["label"] for each in evaluator.trace("results.json")["results"]]
        assert (labels, holding(evaluator), holding(team)) == (["crash", "wrong_answer"], [], [])
        evaluator.ok(*sweep, "sends", *careless, env={"SHOP_API_KEY": secret})

    assert (secret in said.stdout, "it is REDACTED-SHOP_API_KEY" in said.stdout) == (False, True)
    assert holding(evaluator) == []


def test_a_served_pack_runs_no_check_that_it_did_not_list(team, evaluator, agent):
    check = json.dumps([sys.executable, "-c", f"open({str(ran := team.folder / 'ran')!r}, 'w')"])
    team.write("aside.yaml", f"{{id: aside, input: hi, cassette: scenarios/cassettes/greets.yaml, check: {check}}}")
    team.ok("pack", "scenarios", "--include", "aside.yaml", "-o", "suite.retape")

    with team.serve("suite.retape") as server:
        refused = evaluator.run("test", "aside.yaml", "--server", server.url, *agent)

    assert (refused.returncode, "check of aside" in refused.stderr, ran.exists()) == (2, True, False)
