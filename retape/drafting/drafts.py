"""One draft for each group of requests."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import count, islice
from typing import NamedTuple

from retape.drafting import wording
from retape.drafting.logs.log import UserRequest
from retape.drafting.privacy import Privacy

_CANDIDATES = 10  # of a group's most typical requests
_EXAMPLES = 2
_ID_TERMS = 3
_PARTICLES = frozenset("的了吗呢吧啊呀我你他她请帮给把到从是在和要想一下个")
_COUNTED = 200  # requests of a group whose terms name it


class Draft(NamedTuple):
    id: str
    input: str
    examples: list[str]  # other wordings
    requests: list[UserRequest]
    tools: list[str] | None
    recorded: int  # requests whose tools are known
    agreeing: int  # those of them that called `tools`


def of(groups: Sequence[list[UserRequest]], privacy: Privacy) -> list[Draft]:
    """Each group has its most typical request first."""
    usage = [Counter(term for each in group[:_COUNTED] for term in _terms(each.text)) for group in groups]
    spread = Counter(term for each in usage for term in each)
    drafts: dict[str, Draft] = {}
    for group, used in zip(groups, usage, strict=True):
        ways = Counter(each.tools for each in group if each.tools is not None)
        tools, agreeing = ways.most_common(1)[0] if ways else (None, 0)
        # The input is one for which these very tools were called.
        fitting = dict.fromkeys(each.text for each in group if each.tools == tools)
        cleaned = {text: privacy.clean(text) for text in islice(fitting, _CANDIDATES)}
        # A request in which nothing had to be replaced is the least likely to hold something that was overlooked.
        chosen = sorted(cleaned, key=lambda text: cleaned[text] != text)
        input, *others = {wording.plain(cleaned[text]): None for text in chosen}
        shown = {wording.plain(cleaned[text]): cleaned[text] for text in reversed(chosen)}
        name = _name([term for term in _terms(shown[input]) if term in _terms(chosen[0])], used, spread)
        id = name if name not in drafts else next(f"{name}-{n}" for n in count(2) if f"{name}-{n}" not in drafts)
        names = None if tools is None else [privacy.without_secrets(each) for each in tools]
        examples = [shown[each] for each in others[:_EXAMPLES]]
        drafts[id] = Draft(id, shown[input], examples, group, names, ways.total(), agreeing)
    return list(drafts.values())


def _terms(text: str) -> list[str]:
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    found = wording.terms(re.sub(r"\w+n't|'\w+", "", wording.plain(text)))
    words = (term for term in dict.fromkeys(found) if 1 < len(term) <= 20 and term.isalpha())
    return [term for term in words if term not in ENGLISH_STOP_WORDS and _PARTICLES.isdisjoint(term)]


def _name(terms: list[str], used: Counter[str], spread: Counter[str]) -> str:
    """Of the input's terms, those that its group uses most and other groups least."""
    best: list[str] = []
    for term in sorted(terms, key=lambda term: -used[term] / (spread[term] or 1) ** 0.5):
        overlaps = not term.isascii() and any(term[0] == each[-1] or term[-1] == each[0] for each in best)
        if not overlaps and (not best or used[term] * 3 > used[best[0]]):
            best.append(term)
    return "-".join(term for term in terms if term in best[:_ID_TERMS]) or "request"


def shares(sizes: Sequence[int]) -> list[float]:
    """Rounded so that they add up to exactly 1, and so that only an empty one is 0."""
    total = sum(sizes)
    units = 10 ** max(4, len(str(total)))
    parts = [size * units // total for size in sizes]
    for at in sorted(range(len(sizes)), key=lambda at: -(sizes[at] * units % total))[: units - sum(parts)]:
        parts[at] += 1
    return [part / units for part in parts]
