"""Record/replay proxy and deterministic sandbox for AI agents."""

from typing import TYPE_CHECKING

from retape.errors import RetapeError, RunFailedError

if TYPE_CHECKING:
    from retape.api import Run
    from retape.inside.decorator import tool

__all__ = ["RetapeError", "Run", "RunFailedError", "__version__", "tool"]
__version__ = "0.1.0"

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Importing retape stays cheap: pytest does it for every project that has it installed."""
        if name == "tool":
            from retape.inside.decorator import tool

            return tool
        if name != "Run":
            raise AttributeError(f"module 'retape' has no attribute {name!r}")
        from retape.api import Run

        return Run
