"""The warnings of a sweep's runs, each said once."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from retape.base.wording import plural
from retape.traces.events import IdleRules, Listing, Notice

_MOST_SHOWN = 10


class Warned(NamedTuple):
    """What one run warns of."""

    notices: list[Notice]
    busy_rules: set[str]  # the fault rules that matched something in it


def scrubbed(notices: Iterable[Notice], scrub: Callable[[str], str]) -> list[Notice]:
    def clean(value: object) -> object:
        if isinstance(value, tuple):
            return tuple(map(clean, value))
        return scrub(value) if isinstance(value, str) else value

    return [type(each)(*(clean(getattr(each, name)) for name in each.__struct_fields__)) for each in notices]


class Warnings:
    def __init__(self) -> None:
        self._runs = 0
        self._counts: Counter[Notice | type[Listing]] = Counter()
        self._names: defaultdict[type[Listing], set[str]] = defaultdict(set)
        self._idle: set[str] = set()
        self._busy: set[str] = set()

    def add(self, warned: Warned) -> None:
        self._runs += 1
        self._busy |= warned.busy_rules
        for notice in warned.notices:
            if isinstance(notice, IdleRules):
                self._idle.update(notice.rules)
            elif isinstance(notice, Listing):
                self._names[type(notice)].update(notice.names)
                self._counts[type(notice)] += 1
            else:
                self._counts[notice] += 1

    def lines(self) -> list[str]:
        """The commonest first. A fault rule is idle only if it was so in every run."""
        counted = sorted(
            (-count, str(each if isinstance(each, Notice) else each(tuple(sorted(self._names[each])))))
            for each, count in self._counts.items()
        )
        runs = plural(self._runs, "run")
        lines = [f"warning, in {-count} of {runs}: {text}" for count, text in counted[:_MOST_SHOWN]]
        if (more := len(counted) - _MOST_SHOWN) > 0:
            lines.append(f"and {plural(more, 'more warning')}; --trace FOLDER has each run's")
        if idle := self._idle - self._busy:
            lines.append(f"warning: {IdleRules(tuple(sorted(idle)))}")
        return lines
