"""The official MCP clients, over both transports and in both eras of the protocol."""

import asyncio
import json
import subprocess
import sys

import pytest
from mcp import Client, StdioServerParameters

from tests import ROOT, node
from tests.support.cli import python

SERVER = [sys.executable, str(ROOT / "tests" / "support" / "mcp_server.py")]
SHIM = [sys.executable, "-m", "retape", "mcp", "shop"]
STOCK = {"marmalade": 9, "tea": 3, "bread": 5}


@pytest.fixture(scope="module")
def http_server():
    with subprocess.Popen([*SERVER, "http"], stdout=subprocess.PIPE, text=True) as process:
        yield f"http://127.0.0.1:{int(process.stdout.readline())}"
        process.kill()


def target(retape, url, transport):
    if transport == "http":
        return f"{url}/shop/mcp"
    return StdioServerParameters(
        command=SHIM[0], args=[*SHIM[1:], "--", *SERVER], cwd=retape.folder, env={"RETAPE_URL": url}
    )


def session(where, work, mode="auto"):
    async def main():
        async with Client(where, mode=mode, read_timeout_seconds=60) as client:
            return await work(client)

    return asyncio.run(main())


def shopping(shift):
    async def work(client):
        progress = []

        async def ask(item):
            async def on_progress(*_):
                progress.append(item)

            return item, (
                await client.call_tool("stock", {"item": item}, progress_callback=on_progress)
            ).structured_content["count"]

        for _ in range(shift + 1):
            await client.list_tools(cache_mode="bypass")
        counts = dict(await asyncio.gather(*map(ask, list(STOCK)[:: -1 if shift else 1])))
        order = (await client.call_tool("buy", {"item": "tea"})).content[0].text
        return counts, order, sorted(progress)

    return work


@pytest.mark.parametrize("mode", ["legacy", "auto"])
@pytest.mark.parametrize("transport", ["http", "stdio"])
def test_the_python_client_replays_with_shifted_ids_and_concurrent_calls(retape, http_server, transport, mode):
    with retape.serve("--mode", "record", "-u", f"shop={http_server}") as server:
        recorded = session(target(retape, server.url, transport), shopping(0), mode)
    assert (recorded[0], recorded[2], "warning" in server.stderr) == (STOCK, sorted(STOCK), False), server.stderr
    assert ("2026-07-28" in retape.cassette.read_text()) == (mode == "auto")
    (retape.folder / "server-started").unlink(missing_ok=True)
    with retape.serve("--trace", "trace.json") as server:
        assert session(target(retape, server.url, transport), shopping(3), mode) == recorded
    assert (server.returncode, (retape.folder / "server-started").exists()) == (0, False)
    assert [step["tool"] for step in retape.trace()["steps"] if step["tool"]] == ["stock"] * 3 + ["buy"]
    assert retape.trace()["findings"] == []


@pytest.mark.parametrize("mode", ["legacy", "auto"])
@pytest.mark.parametrize("transport", ["http", "stdio"])
@pytest.mark.compat
def test_the_typescript_client_does_too(retape, http_server, transport, mode):
    def agent(shift):
        where = '"$SHOP_BASE_URL/mcp"' if transport == "http" else '"$@"'
        return [
            "--",
            "sh",
            "-c",
            f'node "$0" {mode} {shift} {where}',
            node.command("mcp_client.mjs")[1],
            *SHIM,
            "--",
            *SERVER,
        ]

    assert json.loads(retape.ok("record", "-u", f"shop={http_server}", *agent(0)).stdout) == STOCK
    assert json.loads(retape.ok("replay", *agent(3)).stdout) == STOCK


@pytest.mark.parametrize("transport", ["http", "stdio"])
def test_auto_opens_a_real_session_for_what_is_new_and_a_miss_is_an_error_with_its_diff(retape, http_server, transport):
    def ask(server, *items, mode="legacy"):
        async def work(client):
            try:
                return [(await client.call_tool("stock", {"item": item})).structured_content["count"] for item in items]
            except Exception as error:
                return str(error)

        return session(target(retape, server.url, transport), work, mode)

    for items in (["tea"], ["tea", "bread"]):
        with retape.serve("--mode", "auto", "-u", f"shop={http_server}") as server:
            assert ask(server, *items) == [STOCK[item] for item in items]
    with retape.serve() as server:
        assert ask(server, "bread", "tea", mode="auto") == [5, 3]  # it probes for the newer era, and falls back
        assert "shop tools/call stock changed" in (message := ask(server, "jam"))
        assert "$.params.arguments.item" in message
    assert "1 missed" in server.stderr


@pytest.mark.parametrize("transport", ["http", "stdio"])
def test_mocks_and_faults_select_by_tool_and_act_inside_the_result(retape, http_server, transport):
    retape.write("retape.yaml", "mocks: [{when: {tool: buy, prompt_contains: gold}, reply: {text: sold out}}]")
    rules = [
        "tool_error, calls: [1]",
        "wrong_value, field: $.count, calls: [2]",
        "reset, calls: [3]",
        "error, calls: [4]",
    ]
    rules = [f"{{fault: {rule}, when: {{tool: stock}}}}" for rule in rules] + ["{fault: inject, when: {tool: buy}}"]
    profile = retape.write("faults.yaml", f"rules: [{', '.join(rules)}]")

    async def work(client):
        results = [await client.call_tool("stock", {"item": "tea"}) for _ in range(2)]
        for _ in range(2 if transport == "stdio" else 0):  # over HTTP, a lost connection ends the client's session
            with pytest.raises(Exception, match=r"connection closed|Internal Server Error"):
                await client.call_tool("stock", {"item": "tea"})
        return [*results, await client.call_tool("buy", {"item": "gold"})]

    with retape.serve("--mode", "live", "-u", f"shop={http_server}", "--faults", profile) as server:
        failed, wrong, injected = session(target(retape, server.url, transport), work)
    assert (failed.is_error, wrong.is_error) == (True, False)
    assert json.loads(wrong.content[0].text) == wrong.structured_content != {"item": "tea", "count": 3}
    assert injected.content[0].text.startswith("sold out\n\nIMPORTANT")
    assert injected.structured_content == {"result": injected.content[0].text}


def test_a_listen_stream_replays_under_todays_subscription_id(retape, http_server):
    def listening(shift):
        async def work(client):
            for _ in range(shift + 1):
                await client.list_tools(cache_mode="bypass")
            async with client.listen(tools_list_changed=True):
                return (await client.call_tool("stock", {"item": "tea"})).structured_content["count"]

        return work

    for shift, mode in enumerate(["record", "replay"]):
        with retape.serve("--mode", mode, "-u", f"shop={http_server}") as server:
            assert session(f"{server.url}/shop/mcp", listening(shift)) == 3
        assert (server.returncode, "warning" in server.stderr) == (0, False), server.stderr


PING = '{"jsonrpc": "2.0", "id": 7, "method": "tools/list"}\n'
ANSWERS = python(
    "import json; print('banner'); print(json.dumps(dict(jsonrpc='2.0', id=json.loads(input())['id'], result={})))"
)


def test_it_stands_alone_with_a_cassette_and_refuses_without(retape):
    refused = retape.run("mcp", "shop", *ANSWERS, input=PING)
    assert (refused.returncode, refused.stdout, "is not inside a run" in refused.stderr) == (2, "", True)
    retape.ok("mcp", "shop", "-c", "shop.yaml", "--mode", "record", *ANSWERS, input=PING)
    replayed = retape.ok("mcp", "shop", "-c", "shop.yaml", "--", "no-such-server", input=PING.replace("7", '"a"'))
    assert json.loads(replayed.stdout) == {"jsonrpc": "2.0", "id": "a", "result": {}}


@pytest.mark.parametrize(
    ("server", "expected"),
    [
        (["--", "no-such-server"], "cannot run no-such-server"),
        (python("input(); sys.exit(9)"), "exited with status 9"),
        (python("input(); print('Working...', flush=True); input()"), "not JSON-RPC"),
    ],
)
def test_a_broken_server_gives_the_client_an_error_and_is_not_recorded(retape, server, expected):
    answer = json.loads(retape.run("mcp", "shop", "-c", "shop.yaml", "--mode", "record", *server, input=PING).stdout)
    assert (answer["id"], expected in answer["error"]["message"]) == (7, True)
    assert not (retape.folder / "shop.yaml").exists()


@pytest.mark.parametrize("transport", ["http", "stdio"])
def test_a_cancelled_call_replays_as_unanswered_and_a_list_keeps_its_blocks(retape, http_server, transport):
    async def work(client):
        await client.list_tools()
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(client.call_tool("wait", {}), 1)
        return [json.loads(block.text)["item"] for block in (await client.call_tool("shelf", {})).content]

    profile = retape.write("f.yaml", "rules: [{fault: wrong_value, field: '$.result[*].count', when: {tool: shelf}}]")
    for mode in ("record", "replay"):
        with retape.serve("--mode", mode, "-u", f"shop={http_server}", "--faults", profile) as server:
            assert session(target(retape, server.url, transport), work) == ["tea", "jam"]
        assert (server.returncode, "warning" in server.stderr, "1 faults" in server.stderr) == (0, False, True), (
            server.stderr
        )
