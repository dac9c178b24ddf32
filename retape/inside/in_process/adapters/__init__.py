"""One file for each framework. It is loaded, and its `patch` called, only when the agent imports that framework.

If `patch` raises, the framework is not what the adapter expects. The run then fails, and so does the import.
"""

from __future__ import annotations

from contextlib import suppress
from functools import partial

from ...imports import when_imported
from .. import link

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The module after whose import the seams are in place, the adapter's file, and the distribution.
# A new framework is registered here.
ADAPTERS: tuple[tuple[str, str, str], ...] = (
    ("langchain_core.tools", "langchain", "langchain-core"),
    ("langgraph.prebuilt", "langgraph", "langgraph-prebuilt"),
    ("agents", "openai_agents", "openai-agents"),
    ("pydantic_ai", "pydantic_ai", "pydantic-ai-slim"),
    ("smolagents", "smolagents", "smolagents"),
    ("llama_index.core.tools", "llama_index", "llama-index-core"),
    ("agno.tools.function", "agno", "agno"),
    ("autogen_core.tools", "autogen", "autogen-core"),
    ("crewai.tools.base_tool", "crewai", "crewai"),
    ("google.adk.tools.function_tool", "google_adk", "google-adk"),
    ("strands", "strands", "strands-agents"),
    ("autogen_core.code_executor", "code_executors", "autogen-core"),
    ("google.adk.code_executors.base_code_executor", "code_executors", "google-adk"),
    ("smolagents.local_python_executor", "code_executors", "smolagents"),
)
_broken: list[str] = []


def install() -> None:
    for module, file, distribution in ADAPTERS:
        with suppress(ImportError):  # of one that is loaded already: `check` reports it
            when_imported(module, partial(_patch, file, distribution))


def _patch(file: str, distribution: str, module: Any) -> None:
    try:
        __import__(file, globals(), level=1).patch(module)
    except Exception as error:
        _broken.append(f"{distribution} {_version(distribution)} ({type(error).__name__}: {error})")
        check()


def check() -> None:
    """Fail the present run, if a framework in this process could not be patched."""
    if _broken and (run := link.current()):
        raise ImportError(run.ask({"broken": _broken[0]})["refused"])


def _version(distribution: str) -> str:
    from importlib import metadata

    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return "of unknown version"
