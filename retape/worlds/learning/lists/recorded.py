"""One recorded page, beside the records that were known when it was asked for."""

from typing import Any, NamedTuple

from retape.worlds.answering import effects, pages
from retape.worlds.file import Paging, Route
from retape.worlds.learning.lists.paging import Marks
from retape.worlds.learning.walk import Sample
from retape.worlds.rules.ordering import Keyed
from retape.worlds.values import UNKNOWN, UnknownError


class Page(NamedTuple):
    sample: Sample
    rows: list[Keyed]
    start: int  # -1 if it is not known
    size: int | None
    total: Any  # these two may be UNKNOWN
    more: Any

    @property
    def inputs(self) -> dict[str, Any]:
        return self.sample.seen.inputs

    @property
    def is_all(self) -> bool:
        """Whether it holds every record that the request asks for."""
        return self.start == 0 and self.more is False


def page_in(sample: Sample, route: Route, paging: Paging, marks: Marks) -> Page | None:
    seen, state = sample.seen, sample.state
    rows = [
        (key, state.held(route.table, key) or record)
        for key, record in effects.records_in(route, seen.reply, sample.scene)
    ]
    try:
        start, size = pages.start_of(paging, seen.inputs, state), pages.size_of(paging, seen.inputs)
    except UnknownError:
        return None
    total, more = marks.total_in(seen), marks.more_in(seen)
    if total is not UNKNOWN and start >= 0 and not (paging.cursor and start):
        more = start + len(rows) < total
    elif (size is not None and len(rows) < size) or (
        size is None and more is UNKNOWN and len(rows) != paging.longest_unasked
    ):
        more = False
    if total is UNKNOWN and more is False and start >= 0 and (rows or not start):
        total = start + len(rows)
    return Page(sample, rows, start, size, total, more)
