"""The Inspect AI extension. Inspect imports it for every task, so it patches and prints nothing until it is used."""

from retape.harnesses.inspect_ai.samples import current_run
from retape.harnesses.inspect_ai.tasks import retaped

__all__ = ["current_run", "retaped"]
