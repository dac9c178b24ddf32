"""An MCP server over stdio, with one tool."""

from harness import fresh
from mcp.server.mcpserver import MCPServer

server = MCPServer("phone")


@server.tool()
def ring(who: str) -> str:
    return fresh("mcp")


server.run()
