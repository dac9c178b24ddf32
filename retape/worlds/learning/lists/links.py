"""Links and cursors in a list's envelope."""

import binascii
from base64 import urlsafe_b64decode
from contextlib import suppress
from typing import Any

from retape.protocols.wire import bodies
from retape.worlds.file import Paging
from retape.worlds.learning.proposing import candidates, templates
from retape.worlds.learning.proposing.candidates import Pair, support
from retape.worlds.learning.proposing.templates import Hints
from retape.worlds.questions import last_name
from retape.worlds.rules.builtins import link_parameters, spelt_variously
from retape.worlds.rules.expressions import literal, source_of
from retape.worlds.values import ABSENT, text_of

_STYLES = ("", "sorted", "last", "percent", "sorted percent", "last percent")
_BY_RELATION = {
    "next": ("next", "next_start", "end"),
    "prev": ("previous", "previous_unless_first", "previous_start", "previous_start_unless_first"),
    "last": ("pages", "pages_or_one"),
}


class Links:
    def __init__(self, paging: Paging) -> None:
        self._paging = paging

    def __call__(self, samples: list[Pair], hints: Hints) -> str:
        if not all(isinstance(value, str) and value for _, value in samples):
            return ""
        if all(
            ("/" in value.partition("?")[0] and not value.endswith("=")) or "?" in value for _, value in samples
        ) and any("?" in value for _, value in samples):
            return self._link(samples, hints)
        named = any(
            word in hints.name.lower() for word in ("next", "cursor", "token", "after", "prev", "continu", "marker")
        )
        return self._token(samples, hints) if named else ""

    def _token(self, samples: list[Pair], hints: Hints) -> str:
        way = ", 'previous'" if "prev" in hints.name.lower() else ""
        found = self._spelt(samples)
        for encoding in () if found else ("base64", "base64url"):
            with suppress(binascii.Error, ValueError):
                decoded = [(scene, urlsafe_b64decode(value + "===").decode()) for scene, value in samples]
                found = found or [
                    each for inner in self._spelt(decoded) if support(each := f"{encoding}({inner})", samples) > 0
                ]
        if found:
            return f"cursor({templates.agreeing(found)}{way})"
        longest = max((value for _, value in samples), key=len)
        prefix = longest[: longest.find("-") + 1] if longest.startswith("REDACTED-") else ""
        return f"cursor(fresh({prefix!r}, {longest[len(prefix) :]!r}){way})"

    @staticmethod
    def _spelt(samples: list[Pair]) -> list[str]:
        def of_page(source: str) -> bool:
            return source.startswith(("page.last.", "page.end", "page.next"))

        distinct = len({value for _, value in samples})
        return (
            (candidates.copies(samples, of_page) or candidates.texts(samples, of_page))
            if distinct > 1
            else candidates.copies(samples, of_page)
        )

    def _link(self, samples: list[Pair], hints: Hints) -> str:
        """This request's URL with its paging changed, or else one that holds only some of its parameters."""
        base = templates.learn(
            [(scene, url.partition("?")[0]) for scene, url in samples],
            Hints(wording=True, may_use=candidates.is_passed),
        )
        queries = [bodies.last_values(url.partition("?")[2]) for _, url in samples]
        names = dict.fromkeys(name for query in queries for name in query)
        paged = [last_name(each) for each in (self._paging.page, self._paging.offset, self._paging.cursor) if each]
        differing = [
            name
            for name in dict.fromkeys([*names, *paged])
            if any(
                text_of(link_parameters(scene).get(name, ABSENT)) != query.get(name, "")
                for (scene, _), query in zip(samples, queries, strict=True)
            )
        ]
        for changed, styles in ((differing, _STYLES), (differing[::-1], _STYLES), (list(names), ("bare",))):
            values = {
                name: self._value(
                    name,
                    [(scene, query.get(name, ABSENT)) for (scene, _), query in zip(samples, queries, strict=True)],
                    hints,
                )
                for name in changed
            }
            if not templates.is_known(base) or not all(values.values()):
                continue
            spelling = " json" * any(spelt_variously(scene).difference(changed) for scene, _ in samples)
            # The recorded values stand in for the rules, since a cursor may be made up.
            fitting = [
                style
                for style in (f"{each}{spelling}".strip() for each in styles)
                if all(
                    support(_link(base, {name: query.get(name, ABSENT) for name in changed}, style), [pair]) > 0
                    for pair, query in zip(samples, queries, strict=True)
                )
            ]
            changes = "{" + ", ".join(f"{name!r}: {source}" for name, source in values.items()) + "}"
            if "fresh(" in changes:
                fitting = fitting[:1]
            if fitting := [style for style in fitting if "percent" not in style] or fitting:
                return templates.agreeing(f"link({source_of(base)}, {changes}, {style!r})" for style in fitting)
        return ""

    def _value(self, name: str, samples: list[Pair], hints: Hints) -> str:
        relation = next((each for each in _BY_RELATION if each in hints.name.lower()), "")
        variables = [
            f"page.{each}"
            for each in (*_BY_RELATION.get(relation, ()), "size", *(() if relation else ("number", "start")))
        ]
        is_cursor = name == last_name(self._paging.cursor) or not all(
            value is ABSENT or value.isdigit() for _, value in samples
        )
        if name != last_name(self._paging.cursor) and (
            fitting := [each for each in variables if support(f"str({each})", samples) > 0]
        ):
            wanted = "page.size" if name == last_name(self._paging.size) else ""
            return templates.agreeing([each for each in fitting if (each == "page.size") == bool(wanted)] or fitting)
        if (
            len({value for _, value in samples}) == 1
            and name != last_name(self._paging.cursor)
            and (not is_cursor or relation not in ("next", "prev"))
        ):
            return source_of(literal(samples[0][1]))
        if all(value == link_parameters(scene).get(name, ABSENT) for scene, value in samples):
            return f"{'query' if samples[0][0]['query'] else 'body'}[{name!r}]"
        given = [(scene, value) for scene, value in samples if value is not ABSENT]
        return self._token(given, hints) if is_cursor and len(given) == len(samples) else ""


def _link(base: Any, changed: dict[str, Any], style: str) -> str:
    return f"link({source_of(base)}, {source_of(literal(changed))}, {style!r})"
