"""The door for MCP over stdio: `retape mcp`."""
