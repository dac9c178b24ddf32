"""A table while its routes are gathered, and the paths at which it is found."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from retape.worlds.episodes import Seen
from retape.worlds.learning import words
from retape.worlds.learning.layout.sites import Site
from retape.worlds.questions import outline_of
from retape.worlds.values import Row, text_of

NAMESPACED = re.compile(r"/[A-Za-z]+(\.(?!(json|xml|csv|php|aspx?|html?|do|cgi)$)[A-Za-z]+)+$")  # /chat.delete


@dataclass(eq=False)
class Draft:
    """A table, while its routes are gathered."""

    name: str
    key: str
    sites: list[Site] = field(default_factory=list)
    readers: list[Site] = field(default_factory=list)
    records: dict[str, Row] = field(default_factory=dict)  # one sighting of each, by the text of its key
    within: tuple[str, ...] = ()

    @property
    def fields(self) -> set[str]:
        return set().union(*(each.fields for each in self.readers or self.sites))

    @cached_property
    def paths(self) -> set[str]:
        """Of its collections, with `{}` for each variable. Ask only once all sites are here."""
        return {
            collection_of(each.route)
            for each in [
                *(self.readers or self.sites[:1]),
                *(
                    each
                    for each in self.sites
                    if each.route.rstrip("/").endswith("}") and each.source_of(self.key) == "path.id"
                ),
            ]
        } - {""}

    @cached_property
    def keys_shown(self) -> dict[Seen, set[str]]:
        """By each read. Ask only once all sites are here."""
        shown: dict[Seen, set[str]] = defaultdict(set)
        for reader in self.readers:
            for seen, record in reader.shown:
                shown[seen].add(text_of(record.get(self.key)))
        return shown

    @property
    def noun(self) -> str:
        return words.noun_of(re.sub(r"/\{[^/]*", "", self.name).rpartition("/")[2])

    def add(self, site: Site, *, reads: bool) -> None:
        self.sites.append(site)
        self.readers += [site] * reads
        for _, record in site.shown if self.key else ():
            self.records.setdefault(text_of(record.get(self.key)), record)


def plain_path(template: str) -> str:
    return re.sub(r"\{\w+\}(\.\w+)?", "{}", template).removesuffix(".json").rstrip("/")


def is_rest(route: str) -> bool:
    method, template, procedure = outline_of(route)
    parts = words.verb_and_noun(route)[0]
    is_call = procedure or NAMESPACED.search(template)
    return bool(method) and not is_call and not (len(parts) > 1 and words.VERBS & {parts[0], parts[-1]})


def collection_of(route: str) -> str:
    return plain_path(outline_of(route)[1]).removesuffix("/{}") if is_rest(route) else ""
