"""Which routes show the same records, and what each route does to them."""

import re
from collections import Counter
from functools import cached_property
from itertools import islice
from os.path import commonprefix

from msgspec import structs

from retape.base.json_paths import leaves
from retape.base.json_values import at
from retape.worlds.episodes import Episode, Seen
from retape.worlds.file import Action, Route, Table
from retape.worlds.learning import words
from retape.worlds.learning.layout.drafts import NAMESPACED, Draft, collection_of, is_rest, plain_path
from retape.worlds.learning.layout.reading import may_only_read, only_reads
from retape.worlds.learning.layout.scopes import hidden_name, scope_of
from retape.worlds.learning.layout.sites import Site, names_a_record, site_of
from retape.worlds.questions import last_name, outline_of
from retape.worlds.values import ABSENT, same, text_of


class Layout:
    def __init__(self, by_route: dict[str, list[Seen]], episodes: list[Episode]) -> None:
        self._episodes = episodes
        self.succeeded = {
            name: [each for each in calls if not (each.failed or each.lost)] for name, calls in by_route.items()
        }
        self.reads = {name for name, calls in by_route.items() if only_reads(name, calls)}
        self.logins = {name for name, calls in by_route.items() if all(each.is_login for each in calls)}
        self.drafts: list[Draft] = []
        self.homes: dict[str, tuple[Draft, Site]] = {}
        sites = {
            name: site_of(name, calls, reads=name in self.reads)
            for name, calls in self.succeeded.items()
            if calls and not name.startswith("mcp:") and name not in self.logins
        }
        for site in sorted(filter(None, sites.values()), key=self._precedence):
            self._place(site)
        self.reads |= {
            name
            for name, calls in self.succeeded.items()
            if calls and name not in self.homes and may_only_read(name, calls, self.drafts)
        }
        for draft, site in self.homes.values():
            site.parents = self._parents(site, draft)
        for draft in self.drafts:
            self._settle(draft)
        for name, (_, site) in self.homes.items():  # an answer without its record, such as null, is no success
            for each in set(self.succeeded[name]) - set(site.calls):
                each.failed = True
            self.succeeded[name] = site.calls

    def _parents(self, site: Site, draft: Draft) -> set[str]:
        """Small numbers are keys of every table, so they do not count."""
        return {
            source
            for source, value in site.calls[0].inputs.items()
            for other in self.drafts
            if other is not draft
            and isinstance(value, str)
            and not value.isdigit()
            and sum(text_of(each.inputs.get(source)) in other.records for each in site.calls) * 2 > len(site.calls)
        }

    def _precedence(self, site: Site) -> tuple[bool, ...]:
        """A read that is asked for one record by its key knows best what the key is."""
        return site.route not in self.reads, not site.key, site.is_list, not (site.key and site.source_of(site.key))

    def _place(self, site: Site) -> None:
        reads = site.route in self.reads
        draft = max(self.drafts, key=lambda each: self._likeness(site, each, reads), default=None)
        if draft is None or not self._likeness(site, draft, reads):
            if (
                not reads
                and may_only_read(site.route, site.calls, self.drafts)
                and (not site.key or site.source_of(site.key))
            ):
                self.reads.add(site.route)
                reads = True
            if (draft := self._new_table(site, reads)) is None:
                return
            self.drafts.append(draft)
        draft.add(site, reads=reads)
        self.homes[site.route] = draft, site

    def _new_table(self, site: Site, reads: bool) -> Draft | None:
        inputs = {source for each in site.calls for source in each.inputs}
        named = site.key and (site.is_list or not reads or site.source_of(site.key))
        passed = [source for source in inputs if not source.startswith("path")]
        if not named and (not reads or passed[1:] or not all(each.inputs.keys() == inputs for each in site.calls)):
            return None
        if not reads and len(site.fields) < 2 + bool(self.drafts):
            return None
        if not reads and self._only_echoes(site):
            return None
        if not named and any(
            draft.key and site.fields <= draft.fields and self._names_one_of(site, draft) for draft in self.drafts
        ):
            return None  # it shows a part of another table's record
        template, noun = outline_of(site.route)[1], words.verb_and_noun(site.route)[1] or "record"
        if is_rest(site.route):
            name = re.sub(r"/\{\w+\}(\.\w+)?$", "", template.rstrip("/")) if named else template.rstrip("/")
        else:
            name = f"/{words.plural(noun) if named or inputs else noun}"
        taken = {each.name for each in self.drafts}
        if name in taken and site.is_list and site.place and words.is_plural(str(site.place[-1])):
            name = f"/{site.place[-1]}"
        name = next(each for n in range(1, 1000) if (each := (name or "/") + f"_{n}" * (n > 1)) not in taken)
        return Draft(name, site.key if named else "")

    def _only_echoes(self, site: Site) -> bool:
        """Whether the answer only confirms the request, which names a record of a known table."""
        flags = {name for name in site.fields if all(record.get(name) is True for _, record in site.shown)}
        return all(site.source_of(name) for name in site.fields - flags) and any(
            each.key == site.key and any(text_of(record[site.key]) in each.records for _, record in site.shown)
            for each in self.drafts
        )

    @staticmethod
    def _names_one_of(site: Site, draft: Draft) -> bool:
        return any(text_of(value) in draft.records for value in site.calls[0].inputs.values())

    @staticmethod
    def _likeness(site: Site, draft: Draft, reads: bool) -> float:
        """0 if the site cannot be showing this table's records."""
        here = collection_of(site.route)
        same_path = bool(here) and any(collection_of(each.route) == here for each in draft.readers or draft.sites)
        overlap = len(site.fields & draft.fields) / len(site.fields | draft.fields)
        if not draft.key:
            wanted = {last_name(each) for each in draft.sites[0].calls[0].inputs}
            addressed = wanted <= {last_name(each) for each in site.calls[0].inputs}
            return 0 if reads or site.is_list else same_path * overlap + overlap * (overlap > 0.7 and addressed)
        if draft.key not in site.always:
            return 0
        shared = [
            (record, known)
            for _, record in site.shown[:300]
            if (known := draft.records.get(text_of(record[draft.key])))
        ]
        pairs = [
            (value, known[name])
            for record, known in shared
            for name, value in record.items()
            if name in known and name not in (draft.key, "ok", "success")
        ]
        if any(isinstance(a, dict) != isinstance(b, dict) and None not in (a, b) for a, b in pairs):
            return 0  # one shows in full what the other only names
        agreement = sum(same(a, b) for a, b in pairs) / len(pairs) if pairs else 0
        same_noun = draft.noun in map(words.noun_of, words.verb_and_noun(site.route)[0])
        inside = len(site.fields & draft.fields) / len(site.fields)
        is_named_alike = same_noun and not is_rest(site.route) and overlap > 0.75 and agreement > 0.3
        if same_path or is_named_alike or (agreement > 0.7 and inside > 0.5 and (overlap > 0.3 or same_noun)):
            return 1 + same_path + agreement + overlap
        below = is_rest(site.route) and any(
            plain_path(outline_of(site.route)[1]).startswith(collection_of(each.route) + "/{}")
            for each in draft.readers
            if is_rest(each.route)
        )
        is_own = not reads and (same_noun or below) and len(site.fields) > 1 and inside > 0.5
        near = len(commonprefix([site.route.partition(" ")[2], draft.name])) / 1000
        if is_own and (site.source_of(draft.key) or overlap > 0.5 or inside == 1):
            return overlap + 0.5 + near
        # Two projects may each have their issues. Those are not one table, though they look alike.
        apart = bool(here) and all(
            is_rest(each.route) and collection_of(each.route).count("/") == here.count("/") for each in draft.sites
        )
        return (
            overlap + same_noun / 2 + near
            if overlap > 0.75 and (not reads or (same_noun and not shared and not apart))
            else 0
        )

    def _settle(self, draft: Draft) -> None:
        """Where every route reaches the table below the same records, those are part of a record's name."""
        scopes = [[name for name in scope_of(site, draft) if name[:1] == "$"] for site in draft.sites]
        if not draft.key or all(each == scopes[0] for each in scopes):
            draft.within = tuple(scopes[0])
        if (
            draft.key
            and (plain := [collection_of(each.route) for each in draft.readers if each.is_list and is_rest(each.route)])
            and (
                "{" in draft.name
                and "{" not in (shortest := min(plain, key=len))
                and all(each.name != shortest for each in self.drafts)
            )
        ):
            draft.name = shortest

    def tables(self) -> dict[str, Table]:
        return {each.name: Table(key=each.key, within=each.within) for each in self.drafts}

    def route(self, name: str) -> Route:
        """All but its relations and its rules."""
        if name not in self.homes:
            return Route("read") if name in self.reads else self._creating(name) or Route("write")
        draft, site = self.homes[name]
        scope = scope_of(site, draft)
        source = site.source_of(draft.key) if draft.key and not site.is_list else ""
        at = (*(scope.get(each, "unknown") for each in draft.within), *filter(None, [source]))
        omits, may_omit = self._omissions(site, draft)
        route = Route("read", table=draft.name, at=at, scope=scope, shows=site.place, omits=omits, may_omit=may_omit)
        if site.is_list:
            return structs.replace(route, does="list", at=())
        if name in self.reads:
            return route if source or not draft.key else self._found_otherwise(route, site, draft)
        does = self._action(name, site, draft, source)
        if does == "delete":
            return structs.replace(route, does=does, shows=None, omits=(), may_omit=())
        return structs.replace(route, does=does, at=at if source or not draft.key else ())

    def _found_otherwise(self, route: Route, site: Site, draft: Draft) -> Route:
        """A read of one record that does not pass its key."""
        keys = {text_of(record[draft.key]) for _, record in site.shown}
        inputs = {source for each in site.calls for source in each.inputs}
        if len(keys) == 1 and not inputs and not draft.within:
            return structs.replace(route, at=(repr(keys.pop()),))
        for name in sorted(site.always):
            values = [text_of(record.get(name)) for record in draft.records.values()]
            if (
                {source := site.source_of(name)} == inputs
                and len(set(values)) == len(values)
                and not name.lower().endswith("id")
            ):
                return structs.replace(route, at=(), scope={name: source})
        return structs.replace(route, at=("unknown",))

    def _action(self, name: str, site: Site, draft: Draft, source: str) -> Action:
        method, (parts, noun) = outline_of(name)[0], words.verb_and_noun(name)
        to_collection = method == "POST" and is_rest(name) and plain_path(outline_of(name)[1]) in draft.paths
        if not draft.key:
            return "update"
        if (
            source
            and not source.startswith("path")
            and (to_collection or (words.CREATING & set(parts) and words.noun_of(noun) == draft.noun))
        ):
            return "create"
        if source:
            if sum(each.reply.status == 201 for each in site.calls) * 2 > len(site.calls) and method == "PUT":
                return "create"
            return "delete" if self.deletes(name, draft, source) else "update"
        early = {key for each in draft.readers for _, key in _keys_in(each, draft, self.before_any_write)}
        return "write" if any(key in early for _, key in _keys_in(site, draft)) else "create"

    @cached_property
    def before_any_write(self) -> set[Seen]:
        early = set()
        for episode in self._episodes:
            for each in episode:
                if each.route not in self.reads and not each.failed:
                    break
                early.add(each)
        return early

    def deletes(self, name: str, draft: Draft, source: str) -> bool:
        """By what reads showed afterwards, or else by its name. A record that is only marked as deleted is updated."""
        shown = draft.keys_shown
        asking = {each.route: each.source_of(draft.key) for each in draft.readers if not each.is_list}
        votes: Counter[bool] = Counter()
        for episode in islice((each for each in self._episodes if any(seen.route == name for seen in each)), 100):
            latest: dict[str, str] = {}
            for each in episode:
                if each.route not in self.reads and not each.failed:
                    if name in latest.values():  # a new record may take the key of a deleted one
                        made = {text_of(leaf) for place, leaf in leaves(each.reply.body) if place[-1:] == (draft.key,)}
                        made.add(str(each.reply.headers.get("location", "")).rstrip("/").rpartition("/")[2])
                        latest = {key: route for key, route in latest.items() if key not in made}
                    latest |= {
                        text_of(value): each.route for given, value in each.inputs.items() if names_a_record(given)
                    }
                elif each.failed and latest.get(text_of(each.inputs.get(asking.get(each.route, ""), ABSENT))) == name:
                    votes[True] += 1
                elif latest:
                    votes[False] += sum(latest[key] == name for key in shown.get(each, set()) & latest.keys())
        named = outline_of(name)[0] == "DELETE" or bool(words.DELETING & set(words.verb_and_noun(name)[0]))
        is_part = (is_rest(name) and not plain_path(outline_of(name)[1]).endswith("{}")) or (
            not is_rest(name)
            and words.noun_of(words.verb_and_noun(name)[1]) not in ("", draft.noun)
            and not (NAMESPACED.search(name) and len(words.verb_and_noun(name)[0]) == 2)
        )
        return votes[True] > votes[False] if votes[True] != votes[False] else named and not is_part

    def _creating(self, name: str) -> Route | None:
        """A write whose answer shows no record, but that adds one to a table."""
        calls, path = self.succeeded[name], plain_path(outline_of(name)[1])
        parts, noun = words.verb_and_noun(name)
        for draft in (each for each in self.drafts if each.key and calls):
            posted = outline_of(name)[0] == "POST" and is_rest(name) and path in draft.paths
            if not (posted or (words.noun_of(noun) == draft.noun and not is_rest(name))):
                continue
            answer = {"body": calls[0].reply.body, "headers": calls[0].reply.headers}
            passed = {text_of(value) for value in calls[0].inputs.values()}
            places = [
                place
                for place, leaf in leaves(answer)
                if type(leaf) in (str, int)
                and (
                    place[-1] == "location"
                    or (place[0] == "body" and words.ID.fullmatch(words.words(str(place[-1]))) and place[-1] != "code")
                )
            ]
            fresh = [
                place
                for place in places
                if not all(text_of(_at(each, place)) in map(text_of, each.inputs.values()) for each in calls)
            ]
            if posted or (
                fresh and (words.CREATING & set(parts) or not passed & draft.records.keys() or len(parts) == 2)
            ):
                variables = [source for source in calls[0].inputs if source.startswith("path")]
                scope = {hidden_name(name, source): source for source in variables} if is_rest(name) else {}
                scope = {each: source for each, source in scope.items() if each in draft.within} if draft.within else {}
                scope = scope or {
                    each: source
                    for each in draft.within
                    for source in calls[0].inputs
                    if hidden_name(name, source) == each
                }
                if len(scope) == len(draft.within):
                    return Route(
                        "create",
                        table=draft.name,
                        scope=scope,
                        key_at=next(iter(fresh), None),
                        omits=tuple(sorted(draft.fields - {draft.key})),
                    )
        return None

    def _omissions(self, site: Site, draft: Draft) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The table's fields that this route never shows: for certain, or perhaps only by chance."""
        never = set().union(*(each.fields for each in draft.sites if not each.route.startswith("DELETE"))) - site.fields
        if site not in draft.readers and all(each.always <= site.always for each in draft.readers):
            return (), ()  # it shows whole records, so the write is what takes a field away
        omits = {name for name in never if any(name in each.always and len(each.shown) > 1 for each in draft.readers)}
        if never == omits:
            return tuple(sorted(omits)), ()
        shown = {
            (
                seen.where.rpartition(" ")[0] if seen not in self.before_any_write else "",
                text_of(record.get(draft.key)),
            ): seen
            for seen, record in site.shown
        }
        for other in draft.sites:
            for seen, record in other.shown:
                episode = seen.where.rpartition(" ")[0] if seen not in self.before_any_write else ""
                if (own := shown.get((episode, text_of(record.get(draft.key))))) and (not episode or own.at > seen.at):
                    omits |= never & record.keys()
        return tuple(sorted(omits)), tuple(sorted(never - omits))


def _keys_in(site: Site, draft: Draft, among: set[Seen] | None = None) -> list[tuple[Seen, tuple[str, ...]]]:
    """Each parent may number its own records, so a key includes the parents."""
    scope = scope_of(site, draft)
    return [
        (seen, (*(text_of(seen.inputs[scope[each]]) for each in draft.within), text_of(record[draft.key])))
        for seen, record in site.shown
        if among is None or seen in among
    ]


def _at(call: Seen, place: tuple[str | int, ...]) -> object:
    return at({"body": call.reply.body, "headers": call.reply.headers}, *place)
