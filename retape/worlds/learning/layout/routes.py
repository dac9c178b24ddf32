"""Which calls are of one route: `/orders/7` and `/orders/9` become `/orders/{id}`."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from urllib.parse import unquote

from retape.base.json_paths import leaves
from retape.worlds.episodes import Seen
from retape.worlds.learning import words
from retape.worlds.questions import DISPATCHERS, Routes, inputs_of, route_name
from retape.worlds.values import text_of

_VERSION = re.compile(r"v\d+[\w.]*|\d+\.\d+", re.IGNORECASE)
_ENDING = re.compile(r"(.+?)(\.(?:json|xml|csv)|:[a-z][A-Za-z]+)?")
_ONE_PATH = re.compile(r"rpc|api|calls?|invoke|tools?|execute|exec|endpoint|service|dispatch|gateway|json|v\d+|")
_IN_BRACKETS = re.compile(r"/([A-Za-z]\w*)\(('?)([^/()='{}]+)\2\)")
Member = tuple[Seen, list[str]]


def assign(calls: list[Seen], declared: Iterable[str] = ()) -> dict[str, list[Seen]]:
    """Give each call its route and inputs. `declared` are the routes of an OpenAPI file, which come first."""
    declared = [*declared, *_with_keys_in_brackets(calls)]
    known = Routes(declared)
    rest = [(each, each.question.path.split("/")) for each in calls if not (declared and known.find(each.question))]
    names = {*declared, *(name for template, group in _templates(rest, 0, []) for name in _names(template, group))}
    routes = Routes(sorted(names))
    by_route: dict[str, list[Seen]] = defaultdict(list)
    questions = {id(each.question): each.question for each in calls}  # calls that repeat share theirs
    found = {n: (*one, inputs_of(one[1].parts)) for n, each in questions.items() if (one := routes.find(each))}
    for each in calls:
        if id(each.question) in found:
            each.route, each.question, each.inputs = found[id(each.question)]
            by_route[each.route].append(each)
    return dict(sorted(by_route.items(), key=lambda pair: (pair[0].partition(" ")[2], pair[0])))


def _with_keys_in_brackets(calls: list[Seen]) -> set[str]:
    """The routes of paths such as `/Orders(7)/Items('a')`."""
    found = set()
    for question in (each.question for each in calls if "(" in each.question.path):
        path = question.path
        for n, key in enumerate(reversed(list(_IN_BRACKETS.finditer(path)))):
            name = f"{words.thing(key[1])}_id" if n else "id"
            path = f"{path[: key.start(3)]}{{{name}}}{path[key.end(3) :]}"
        if path != question.path:
            found.add(route_name(question.method, path, question.procedure))
    return found


def _names(template: list[str], group: list[Seen]) -> Iterator[str]:
    variables = [n for n, segment in enumerate(template) if segment.startswith("{")]
    named = list(template)
    for n in variables:
        noun = re.sub(r"\W", "", words.thing(template[n - 1])) if not template[n - 1].startswith("{") else ""
        name = "id" if n == variables[-1] else f"{noun}_id" if noun.isidentifier() else f"id{n}"
        named[n] = "{" + (name if f"{{{name}}}" not in named else f"id{n}") + template[n][1:]
    path, by_method = "/".join(named).replace(" ", "%20"), defaultdict(list)
    for each in group:
        by_method[each.question.method].append(each.question)
    for method, questions in by_method.items():
        for field in (
            DISPATCHERS
            if _ONE_PATH.fullmatch(template[-1].partition(".")[0]) or template[-1].endswith(".php")
            else DISPATCHERS[:4]
        ):
            if not all(each.procedure or each.dispatched(field) for each in questions):
                continue
            dispatched = [each.dispatched(field) for each in questions if not each.procedure]
            plain = words.is_plural(template[-1]) and not _ONE_PATH.fullmatch(template[-1])
            if (
                not plain
                and not variables
                and dispatched
                and (len({each.procedure for each in dispatched if each}) > 1 or _ONE_PATH.fullmatch(template[-1]))
            ):
                questions = [each for each in dispatched if each] + [each for each in questions if each.procedure]
                break
        yield from (route_name(method, path, each.procedure) for each in questions)


def _templates(members: list[Member], depth: int, prefix: list[str]) -> Iterator[tuple[list[str], list[Seen]]]:
    ended = [each for each, segments in members if len(segments) == depth]
    if ended:
        yield prefix, ended
    by_segment: dict[str, list[Member]] = defaultdict(list)
    for member in members:
        if len(member[1]) > depth:
            by_segment[member[1][depth]].append(member)
    variable = _variable(by_segment, depth, prefix, ended) if depth else set()
    groups: dict[str, list[Member]] = defaultdict(list)
    for segment, group in by_segment.items():
        groups["{}" + _split(segment)[1] if segment in variable else segment.replace("{", "%7B")] += group
    for segment, group in groups.items():
        yield from _templates(group, depth + 1, [*prefix, segment])


def _split(segment: str) -> tuple[str, str]:
    found = _ENDING.fullmatch(segment)
    return (unquote(found[1]), found[2] or "") if found else ("", "")


def _variable(by_segment: dict[str, list[Member]], depth: int, prefix: list[str], listings: list[Seen]) -> set[str]:
    """The segments that name a record."""
    candidates = {each: _split(each)[0] for each in by_segment if each and not _VERSION.fullmatch(each)}
    chosen = {each for each, value in candidates.items() if re.search(r"[\d@]", value)}
    chosen = (
        chosen
        if len(chosen) > 1
        else {each for each in chosen if not re.fullmatch(r"[a-z]+\d[a-z]*", each) or words.is_plural(prefix[-1])}
    )
    if not (others := candidates.keys() - chosen):
        return chosen
    listed = set(identifiers(listings[:50]))
    for each in others:
        own = [seen for seen, segments in by_segment[each][:20] if len(segments) == depth + 1 and not seen.failed]
        is_echoed = candidates[each] in listed or candidates[each] in set(identifiers(own))
        if (
            is_echoed
            and not prefix[-1].startswith("{")
            and (len(candidates) > 1 or len(listed) > 1 or len(own) == len(by_segment[each][:20]))
        ):
            chosen.add(each)

    # A few names with records of their own below them, such as projects, may each have other fields and other rules.
    containers = {
        each
        for each in chosen & others
        if sum(bool(re.search(r"\d", "".join(parts[depth + 2 :]))) for _, parts in by_segment[each]) >= 3
    }
    if containers and len(chosen) <= 3:
        return set()

    def shapes(segment: str) -> set[tuple[object, ...]]:
        return {(seen.question.method, *segments[depth + 1 :]) for seen, segments in by_segment[segment]}

    usual = {shape for each in chosen for shape in shapes(each)}
    for each in others - chosen if chosen else ():
        only_refused = all(
            seen.reply.status == 404 or (seen.failed and seen.reply.status == 200) for seen, _ in by_segment[each]
        )
        if only_refused or (shapes(each) <= usual and all(len(shape) > 1 for shape in shapes(each))):
            chosen.add(each)
    return chosen or _alike(by_segment, others, depth, prefix)


def identifiers(calls: list[Seen]) -> Iterator[str]:
    for each in calls:
        for place, leaf in islice(leaves(each.reply.body), 5000):
            if 0 < len(place) <= 3 and isinstance(place[-1], str) and isinstance(leaf, str):
                name = words.words(place[-1])
                if words.ID.fullmatch(name) or words.NAME.fullmatch(name):
                    yield text_of(leaf)


def _alike(by_segment: dict[str, list[Member]], segments: set[str], depth: int, prefix: list[str]) -> set[str]:
    """Three or more words that are read, and give answers with the same fields, as /weather/oslo does."""
    by_fields = defaultdict(set)
    for each in segments if not prefix[-1].startswith("{") and prefix[-1] else ():
        seen, parts = by_segment[each][0]
        body = seen.reply.body
        flat = isinstance(body, dict) and not any(isinstance(value, list | dict) for value in body.values())
        if flat and seen.question.method == "GET" and len(parts) == depth + 1 and not seen.failed:
            by_fields[frozenset(body)].add(each)
    return max((each for each in by_fields.values() if len(each) >= 3), key=len, default=set())
