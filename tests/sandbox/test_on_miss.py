"""`--on-miss`, in one run. tests/suites/test_caveats.py has what a suite makes of it."""

import json

import psutil
import pytest

from retape import RetapeError, Run, RunFailedError
from tests.support.cli import python, send
from tests.support.sdks import SDKS

GIVEAWAYS = ("retape", "record", "cassette", "miss", "teapot")


@pytest.fixture
def shop(retape, upstream):
    with retape.record(service := upstream(), name="shop") as server:
        server.send("/shop/item?name=teapot")
        server.send("/shop/basket")
    return service


def test_stop_ends_the_agent_and_its_children_before_it_sees_the_error_and_keeps_what_was_fetched(
    retape, shop, upstream
):
    agent = python(
        "import subprocess\n"
        "print(subprocess.Popen(['sleep', '600']).pid, flush=True)\n"
        "get(env['CRM_BASE_URL'] + '/new'); get(env['SHOP_BASE_URL'] + '/other'); print('went on')"
    )
    options = ["--on-miss", "stop", "-u", f"crm={upstream().url}", "--mode", "crm=auto", "--trace", "trace.json"]
    run = retape.run("replay", *options, *agent)
    assert run.returncode == 3
    assert not psutil.pid_exists(int(run.stdout))
    assert "the run was stopped at its first miss" in run.stderr
    assert [step["source"] for step in retape.trace()["steps"]] == ["recorded", "missed"]
    assert "/new" in retape.cassette.read_text()


def test_each_run_of_a_server_has_its_own_way_with_a_miss(retape, shop):
    seen = {}
    with retape.serve("--on-miss", "fail") as server:
        for on_miss in ("omitted", None, "stop", "answer"):
            run = server.open(**({} if on_miss == "omitted" else {"on_miss": on_miss}))
            statuses = [send(f"{run['url']}/shop/{path}").status for path in ("item?name=cup", "basket")]
            trace = server.close(run)
            assert "teapot" in trace["steps"][0]["refusal"]
            assert "teapot" in trace["outcome"]["summary"][0]
            assert trace["counts"]["missed"] == 1
            seen[on_miss] = (*statuses, trace["outcome"]["status"], trace["format"], trace["manifest"].get("on_miss"))
        assert server.control("POST", json={"on_miss": "ignore"}).json["error"]["field"] == "on_miss"
    assert seen == {
        "omitted": (400, 200, 1, 2, "fail"),
        None: (400, 200, 3, 1, None),
        "stop": (400, 400, 3, 2, "stop"),
        "answer": (503, 200, 0, 2, "answer"),
    }


def test_answer_gives_each_protocols_own_error_and_nothing_away(retape, shop):
    def mcp(method, **params):
        return server.send("/shop/mcp", json={"jsonrpc": "2.0", "id": 7, "method": method, "params": params})

    with retape.serve("--on-miss", "answer", "--trace", "trace.json") as server:
        replies = [server.send("/shop/item?name=cup"), server.send("/nobody/x")]
        replies += [mcp("tools/call", name="buy"), mcp("resources/read", uri="a")]
        for sdk in SDKS:
            with pytest.raises(Exception, match=r"400|ValidationException") as raised:
                sdk(server.url, retries=2).ask("hi")
            assert not any(word in str(raised.value).lower() for word in GIVEAWAYS)
    for reply in replies:
        assert not any(word in f"{reply.headers}{reply.body}".lower() for word in GIVEAWAYS)
    assert replies[0].json == {"error": {"code": 503, "message": "Service Unavailable"}}
    assert (replies[2].json["id"], replies[2].json["result"]["isError"]) == (7, True)
    assert (replies[3].status, replies[3].json["error"]["code"]) == (200, -32603)
    assert (server.returncode, retape.trace()["counts"]["missed"]) == (0, 4 + len(SDKS))
    assert "10 requests missed and got an ordinary error" in server.stderr


def test_answer_raises_an_ordinary_error_from_a_function_without_running_it(retape):
    agent = python(
        "import retape\n"
        "@retape.tool\n"
        "def price(item): print('ran'); return 3\n"
        "try: price(env['ITEM'])\n"
        "except Exception as error: print(repr(error))"
    )
    retape.ok("record", "--in-process", *agent, env={"ITEM": "teapot"})
    run = retape.ok("replay", "--on-miss", "answer", *agent, env={"ITEM": "cup"})
    assert run.stdout == "ToolError('Error executing tool: the service is temporarily unavailable')\n"


def test_answer_excuses_no_blocked_request_and_prunes_nothing(retape, shop):
    before = retape.cassette.read_text()
    with retape.serve("--on-miss", "answer", "--prune") as server:
        server.send("/shop/basket")
        server.send("/shop/other")
    assert (server.returncode, retape.cassette.read_text()) == (0, before)

    retape.write("retape.yaml", json.dumps({"upstreams": {"shop": {"url": shop.url, "writes": "block"}}}))
    with retape.serve("--on-miss", "answer", "--mode", "auto") as server:
        assert "writes: block" in server.send("/shop/basket", "DELETE").message
    assert server.returncode == 3


def test_a_python_run_takes_it_too(retape, shop, monkeypatch):
    monkeypatch.chdir(retape.folder)
    with Run(on_miss="answer") as run:
        assert send(run.url + "/shop/other").status == 503
    run.check()
    with pytest.warns(UserWarning, match="--on-miss fail"), Run(on_miss="fail") as run:
        send(run.url + "/shop/other")
    with pytest.raises(RunFailedError):
        run.check()
    with pytest.raises(RetapeError, match="on_miss"):
        Run(on_miss="ignore")
