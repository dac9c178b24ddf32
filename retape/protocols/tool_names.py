"""The names under which a model knows an MCP server's tool."""

import re


def stands_for(name: str, tool: str, server: str = "") -> bool:
    """Clients add the server's name to a tool's, mostly in front, and replace the characters that models reject."""
    name, tool, server = (re.sub(r"[\W_]+", "_", each).lower() for each in (name, tool, server))
    behind = bool(server) and name in (f"{tool}_{server}", f"{tool}_mcp_{server}")
    return behind or f"_{name}".endswith(f"_{tool}")


def names_at(server: str, tool: str) -> set[str]:
    """A tool's own name, and the two that clients most often make of it."""
    return {tool, f"mcp__{server}__{tool}", f"{server}_{tool}"}


def own_name(name: str) -> str:
    """The tool's own name, where the form of `name` leaves no doubt of it. Otherwise `name`.

    OpenAI's and Gemini's models sometimes repeat the namespace in which their provider shows them the tools.
    """
    return re.sub(r"^(?:(?:functions|default_api)[.:](?=.))?(?:mcp__.+?__(?=.))?", "", name)
