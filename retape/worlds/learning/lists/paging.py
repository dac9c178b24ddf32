"""Which parameters page a list, and what each recorded page says about the rest of it."""

import re
from collections import defaultdict
from typing import Any, NamedTuple

from msgspec import structs

from retape.base.json_paths import leaves
from retape.base.json_values import at, digest, with_value
from retape.worlds.answering import pages
from retape.worlds.episodes import Seen
from retape.worlds.file import Paging, Place, Route
from retape.worlds.learning import words
from retape.worlds.questions import last_name
from retape.worlds.values import UNKNOWN, number_of, text_of

_SIZE = re.compile(
    r"(page_)?(limit|size|count|length)|(\w+_)?per(_page)?|pagesize|max(_(results?|items?|count))?|top|first|take|n|rows|num(_results)?"
)
_PAGE = re.compile(r"page|p|pg|page_?(number|num|no|index)")
_OFFSET = re.compile(r"(page_)?offset|skip|start(_at|_index)?|from")
_CURSOR = re.compile(r".*(cursor|token|marker|after|continu\w*|next|since_id|bookmark)(_id)?")
_POSITION = re.compile("page|start|from|position|pos")
_TOTAL = re.compile(
    r"(x_)?(total(_(count|results|items|records|hits|entries|size|elements|objects))?|(num_)?found|hits|count|n_?total)"
)
_MORE = re.compile(r"(x_)?(has_?(more|next)\w*|more|is_truncated|truncated)")
_NEXT = re.compile(r"(\w+_)?next\w*|(\w+_)?cursor|continuation\w*|after|page_token")
_USUAL_LIMITS = (5, 10, 15, 20, 25, 30, 40, 50, 100, 200, 250, 500, 1000)


class Marks(NamedTuple):
    """Where an answer says how many records there are, and whether more follow."""

    total: Place | None
    more: Place | None

    def total_in(self, seen: Seen) -> Any:
        number = number_of(at(_whole(seen), *self.total)) if self.total else None
        return UNKNOWN if number is None else number

    def more_in(self, seen: Seen) -> Any:
        return at(_whole(seen), *self.more) not in (None, "", False, "false") if self.more else UNKNOWN


def _whole(seen: Seen) -> dict[str, Any]:
    return {"body": seen.reply.body, "headers": seen.reply.headers}


def items_in(route: Route, seen: Seen) -> list[Any]:
    found: list[Any] = at(seen.reply.body, *(route.shows or ()))
    return found


def marks_of(route: Route, calls: list[Seen]) -> Marks:
    places: dict[Place, None] = {}
    for each in calls:
        body = with_value(each.reply.body, route.shows or (), None)
        places |= dict.fromkeys(place for place, _ in leaves({"body": body, "headers": each.reply.headers}))

    def named(pattern: re.Pattern[str]) -> list[Place]:
        return [place for place in places if pattern.fullmatch(words.words(str(place[-1])))]

    totals = []
    for place in named(_TOTAL):
        pairs = [(number_of(at(_whole(each), *place)), len(items_in(route, each))) for each in calls]
        if all(isinstance(total, int) and total >= count for total, count in pairs):
            exceeds = any(total != count for total, count in pairs)
            totals += [(not exceeds, place)] if exceeds or "total" in str(place[-1]).lower() else []
    more = next(
        iter(named(_MORE) or sorted(named(_NEXT), key=lambda place: "next" not in str(place[-1]).lower())), None
    )
    if not more and any(place[:2] == ("headers", "link") for place in places):
        more = ("headers", "link", "next")
    return Marks(min(totals, key=lambda pair: pair[0])[1] if totals else None, more)


def paging_of(route: Route, calls: list[Seen], key: str) -> Paging:
    given: dict[str, list[tuple[Any, Seen]]] = defaultdict(list)
    for each in calls:
        for source, value in each.inputs.items():
            if value not in (None, "") and not source.startswith(("path", "header")):
                given[source].append((value, each))
    whole = {
        source: [(number_of(value), seen) for value, seen in each]
        for source, each in given.items()
        if all(isinstance(number_of(value), int) for value, _ in each)
    }

    def first(pattern: re.Pattern[str], among: Any) -> str:
        return next((source for source in among if pattern.fullmatch(words.words(last_name(source)))), "")

    limiting = {source: [(n, len(items_in(route, seen))) for n, seen in each] for source, each in whole.items()}
    limiting = {source: each for source, each in limiting.items() if all(count <= (n or 0) for n, count in each)}
    size = first(_SIZE, limiting) or next(
        (source for source, each in limiting.items() if len({n for n, count in each if n == count}) > 2), ""
    )
    page, offset = first(_PAGE, whole), first(_OFFSET, whole)
    leading = {
        source: {text_of(value) for value, _ in each}
        for source, each in given.items()
        if source not in (size, page, offset) and (first(_CURSOR, [source]) or first(_POSITION, [source]))
    }
    leading_on = calls if leading else []
    tokens = {token for each in leading_on for token, _ in pages.tokens_in(route, each.reply)}
    keys = {text_of(item.get(key)) for each in leading_on for item in items_in(route, each)}
    cursor = first(_CURSOR, [source for source, values in leading.items() if values & (tokens | keys)])
    cursor = cursor or first(_POSITION, [source for source, values in leading.items() if values <= tokens])
    paging = Paging(size, page, offset, cursor, 0 if page and any(n == 0 for n, _ in whole[page]) else 1)
    follows_last = (
        bool(cursor)
        and leading[cursor] <= keys
        and (not leading[cursor] <= tokens or not all(map(str.isdigit, leading[cursor])))
    )
    return _with_sizes(structs.replace(paging, cursor_is_key=follows_last), route, calls)


def _with_sizes(paging: Paging, route: Route, calls: list[Seen]) -> Paging:
    marks, roles = marks_of(route, calls[:500]), (paging.size, paging.page, paging.offset, paging.cursor)
    counts = [(each, len(items_in(route, each)), number_of(each.inputs.get(paging.size))) for each in calls]
    longest_by_query: dict[str, int] = defaultdict(int)

    def query(seen: Seen) -> str:
        return digest({source: value for source, value in seen.inputs.items() if source not in roles})

    def is_first(seen: Seen) -> bool:
        return text_of(seen.inputs.get(paging.page, paging.first_page)) == str(paging.first_page) and not any(
            seen.inputs.get(each) not in (None, "", 0, "0") for each in roles[2:]
        )

    def is_cut(seen: Seen, count: int) -> bool:
        return marks.more_in(seen) is True or (is_first(seen) and marks.total_in(seen) not in (UNKNOWN, count))

    for each, count, _ in counts:
        longest_by_query[query(each)] = max(longest_by_query[query(each)], count)
    unasked = max((count for _, count, size in counts if size is None), default=0)
    cut = any(
        size is None
        and (
            (
                count == unasked
                and (is_cut(each, count) or (count in _USUAL_LIMITS and longest_by_query[query(each)] > count + 3))
            )
            or (count and paging.page in each.inputs and not is_first(each))
        )
        for each, count, size in counts
    )
    most = max(
        (count for each, count, size in counts if size and 0 < count < size and is_cut(each, count)), default=None
    )
    echoes = (
        (number_of(leaf), size)
        for each, _, size in counts
        if size
        for place, leaf in leaves(with_value(each.reply.body, route.shows or (), None))
        if place[-1:] == (last_name(paging.size),)
    )
    most = most or max((echo for echo, size in echoes if isinstance(echo, int) and 0 < echo < size), default=None)
    longest = max(count for _, count, _ in counts)
    is_paged = any(roles) or marks.more is not None
    return structs.replace(
        paging,
        usual_size=unasked if cut and unasked else None,
        most=most,
        longest=_usual_limit(longest) if paging.size and not most else None,
        longest_unasked=_usual_limit(unasked) if is_paged and not cut else None,
    )


def _usual_limit(count: int) -> int:
    """No service cuts its pages at 37."""
    return next((each for each in _USUAL_LIMITS if each >= count), count)
