"""An MCP server over stdio, with one tool."""

from harness import fresh

try:
    from mcp.server.mcpserver import MCPServer
except ImportError:  # CrewAI and AutoGen need mcp 1
    from mcp.server.fastmcp import FastMCP as MCPServer

server = MCPServer("phone")


@server.tool()
def ring(who: str) -> str:
    return fresh("mcp")


server.run()
