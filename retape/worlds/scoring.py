"""How a world fares on cassettes that it was not learned from."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from retape.base import json_paths
from retape.base.json_values import compact
from retape.worlds import checking
from retape.worlds.checking import Played
from retape.worlds.episodes import Episode
from retape.worlds.loading import World
from retape.worlds.questions import inputs_of
from retape.worlds.values import ABSENT, plain

_MOST_PLACES = 6


class Score(NamedTuple):
    by_route: dict[str, list[Played]]

    @property
    def calls(self) -> list[Played]:
        return [each for played in self.by_route.values() for each in played]

    @property
    def wrong(self) -> list[Played]:
        return [each for each in self.calls if each.wrong]

    def lines(self) -> Iterator[str]:
        for name, each in ((name, each) for name, played in self.by_route.items() for each in played if each.wrong):
            yield f"wrong: {name}, in {each.seen}, with {compact(each.seen.inputs)[:200]}"
            for place, said, real in each.wrong[:_MOST_PLACES]:
                where = json_paths.written(place[1:]) if place[0] == "body" else " ".join(map(str, place))
                yield f"  {where}: the world says {_brief(said)}, and the cassette {_brief(real)}"
            yield from [f"  and {len(each.wrong) - _MOST_PLACES} more"] * (len(each.wrong) > _MOST_PLACES)
        width = max(map(len, self.by_route))
        yield f"{'route':{width}}  calls  answered  right  commonest miss"
        for name, played in (*sorted(self.by_route.items()), ("all", self.calls)):
            answered = [each for each in played if not each.miss]
            right = _share(sum(not each.wrong for each in answered), len(answered))
            miss = "".join(
                reason
                for reason, _ in Counter(each.miss for each in played if each.miss and name != "all").most_common(1)
            )
            share = _share(len(answered), len(played))
            yield f"{name:{width}}  {len(played):5}  {share:>8}  {right:>5}  {miss[:100]}".rstrip()


def _share(part: int, whole: int) -> str:
    """Rounded down, so that 100% means all."""
    return f"{100 * part // whole}%" if whole else "-"


def _brief(value: Any) -> str:
    text = "nothing" if value is ABSENT else compact(plain(value))
    return text if len(text) <= 120 else text[:119] + "…"


def score(world: World, episodes: Mapping[str, list[Episode]]) -> Score:
    by_route: dict[str, list[Played]] = defaultdict(list)
    for upstream, played in episodes.items():
        service = world.file.upstreams.get(upstream)
        for episode in played:
            for each in episode if service else ():
                if not each.route and (found := world.routes[upstream].find(each.question)):
                    each.route, each.question = found
                each.inputs = inputs_of(each.question.parts)
            for one in checking.play(
                episode,
                service.routes if service else {},
                world.start.get(upstream, {}),
                service.clock if service else 0,
                informed=False,
            ):
                by_route[f"{upstream} {one.seen.route or '(other routes)'}"].append(one)
    return Score(by_route)
