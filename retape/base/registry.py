"""The lists that built-ins and plug-ins both join: faults, providers, findings and expectations.

Plug-ins are loaded the first time that any list is read. So no module may read one while it is being imported.
"""

import logging
import threading
from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any, Generic, TypeVar

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

T = TypeVar("T")
GROUP = "retape.plugins"


class Registry(Generic[T]):
    """Things of one kind by name, in the order in which they were added."""

    def __init__(self, noun: str) -> None:
        self._noun = noun
        self.added: dict[str, T] = {}
        _plugins.registries.append(self)

    def add(self, name: str, item: T) -> None:
        if self.added.setdefault(name, item) is not item:
            raise ValueError(f"there is already {self._noun} called `{name}`")

    def all(self) -> Mapping[str, T]:
        if not _plugins.loaded:
            _plugins.load()
        return self.added


class _Plugins:
    def __init__(self) -> None:
        self.registries: list[Registry[Any]] = []
        self.failed: list[str] = []
        self.loaded = self._loading = False
        self._lock = threading.RLock()

    def load(self) -> None:
        from importlib.metadata import entry_points

        with self._lock:
            if self._loading:  # a plug-in is reading a list, or another thread has loaded them meanwhile
                return
            self._loading = True
            for entry in sorted(entry_points(group=GROUP), key=lambda entry: entry.name):
                self._load(entry)
            self.loaded = True

    def _load(self, entry: "EntryPoint") -> None:
        import_module(GROUP)  # this adds every built-in, so that no plug-in can take a built-in's name
        before = [(registry, dict(registry.added)) for registry in self.registries]
        try:
            if callable(target := entry.load()):
                target()
        except (Exception, SystemExit) as error:
            for registry, added in before:  # half of a plug-in could give wrong results
                registry.added = added
            self.failed.append(entry.name)
            cause = " ".join(f"{type(error).__name__}: {error}".split())[:300]
            logging.getLogger("retape").warning(
                "retape: warning: the plug-in `%s` failed to load, and is left out: %s", entry.name, cause
            )


_plugins = _Plugins()


def missing_plugins() -> str:
    """A sentence to follow the complaint about an unknown name, if a plug-in failed to load. Otherwise ""."""
    names = " or ".join(f"`{name}`" for name in _plugins.failed)
    return names and f" It may belong to the plug-in {names}, which failed to load."
