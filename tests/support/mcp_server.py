"""A real MCP server: over stdio, or with `http` on a port that it prints."""

import itertools
import socket
import sys
from pathlib import Path

import anyio
import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from pydantic import BaseModel

server = MCPServer("shop", log_level="ERROR")
numbers = itertools.count(1)


class Stock(BaseModel):
    item: str
    count: int


@server.tool()
async def stock(item: str, ctx: Context) -> Stock:
    await ctx.report_progress(1, 2)
    await anyio.sleep(0.01 * len(item))
    return Stock(item=item, count=len(item))


@server.tool()
def buy(item: str) -> str:
    return f"order {next(numbers)} is for {item}"


@server.tool()
async def wait() -> str:
    await anyio.sleep_forever()


@server.tool()
def shelf() -> list[Stock]:
    return [Stock(item="tea", count=1), Stock(item="jam", count=2)]


if sys.argv[1:] == ["http"]:
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="critical")).run([listener])
else:
    with Path("server-started").open("a") as marker:
        marker.write("x")
    server.run()
