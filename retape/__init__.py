"""Record/replay proxy and deterministic sandbox for AI agents."""

__version__ = "0.1.0"
