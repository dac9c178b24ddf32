"""Worlds of MCP tools and of plain functions, through an agent that knows nothing of retape's worlds."""

import sys

import pytest

TOOLS = """
NAMES = ["ann", "bob", "cy", "di"]
ACCOUNTS = {name: {"id": name, "balance": 10 * n, "frozen": False} for n, name in enumerate(NAMES, 5)}

def get_account(account_id: str) -> dict:
    open("ran", "a").close()
    if account_id not in ACCOUNTS:
        return {"error": f"account {account_id} not found"}
    return ACCOUNTS[account_id]

def deposit(account_id: str, amount: int) -> dict:
    open("ran", "a").close()
    ACCOUNTS[account_id]["balance"] += amount
    return ACCOUNTS[account_id]
"""
CALLS = """
import sys
def calls():
    for each in sys.argv[1:]:
        name, _, amount = each.partition("+")
        account = {"account_id": name}
        yield ("deposit", account | {"amount": int(amount)}) if amount else ("get_account", account)
"""
FUNCTIONS = f"""
import retape
{TOOLS}{CALLS}
tools = {{each.__name__: retape.tool(each) for each in (get_account, deposit)}}
for name, arguments in calls():
    print(tools[name](**arguments)["balance" if "nobody" not in arguments["account_id"] else "error"])
"""
SERVER = f"""
from mcp.server.mcpserver import MCPServer
{TOOLS}
server = MCPServer("bank", log_level="ERROR")
server.tool()(get_account), server.tool()(deposit)
server.run()
"""
CLIENT = f"""
import asyncio, json, os
from mcp import ClientSession, StdioServerParameters, stdio_client
{CALLS}
async def main():
    command = ["-m", "retape", "mcp", "bank", "--", sys.executable, "server.py"]
    server = StdioServerParameters(command=sys.executable, args=command, env=dict(os.environ))
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()
        for name, arguments in calls():
            answer = json.loads((await session.call_tool(name, arguments)).content[0].text)
            print(answer.get("balance") or answer["error"])
asyncio.run(main())
"""


@pytest.mark.parametrize(("agent", "options"), [(FUNCTIONS, ["--in-process"]), (CLIENT, [])], ids=["functions", "mcp"])
def test_a_read_after_a_new_write_is_right_and_no_tool_runs(retape, agent, options):
    retape.write("agent.py", agent)
    retape.write("server.py", SERVER)
    command = ["--", sys.executable, "agent.py"]
    calls = ["ann", "bob", "cy", "di", "nobody", "nobody2", "ann+3", "ann", "bob+25", "cy+7", "cy", "ann+11", "bob"]
    retape.ok("record", *options, *command, *calls)
    retape.ok("world", "learn", "cassettes", "-o", "world.yaml")
    assert "cannot be probed" in retape.ok("world", "probe", "world.yaml").stderr
    retape.cassette.unlink()
    (retape.folder / "ran").unlink()
    result = retape.ok("replay", "--world", "world.yaml", *command, "di+20", "di", "ann", "nobody")
    assert result.stdout.splitlines() == ["100", "100", "50", "account nobody not found"]
    assert not (retape.folder / "ran").exists()
