"""A probe: ask, learn again, and ask what is still open. Every read of the starting state comes before any write."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import count
from math import ceil

from retape.base.wording import plural
from retape.config import Config
from retape.protocols import mcp
from retape.protocols.exchange import Request
from retape.protocols.recognition import recognise
from retape.worlds.episodes import Seen
from retape.worlds.probing import reads
from retape.worlds.probing.asking import Asker, BudgetSpentError, Log, Send, StagingError
from retape.worlds.probing.history import History
from retape.worlds.probing.knowledge import Knowledge
from retape.worlds.probing.lists import WHOLE
from retape.worlds.probing.permission import Permission
from retape.worlds.probing.trials import Inputs, NoAnswerError, Trial, is_settled
from retape.worlds.probing.writes import WriteTrials

_FOR_READS = 0.55  # of the budget, if there are writes to try
_FIRST_SHARE, _GROWTH = 3, 8  # trials on one topic in the first round, and how much more in each later one
_URGENT_WEIGHT = 3  # trials of rank 1 tend to settle one record or one case each, so more of them are sent
_CLEANING_UP = 2  # requests that are kept for deleting a trial's records
_SAMPLES = 3  # recorded reads that are repeated first


class _EnoughError(Exception):
    """One long list must not use up the budget. Its trial goes on in the next round."""


class Probe:
    def __init__(
        self,
        history: History,
        config: Config,
        senders: Mapping[str, Send],
        say: Callable[[str], None],
        *,
        budget: int,
        writes: bool,
    ) -> None:
        self._history, self._budget, self._began = history, budget, time.time()
        self.log = Log(budget, self._save)
        self._askers = [
            Asker(
                name,
                Permission(name, config, self._hinted(name), may_write=writes),
                self._handshake(name),
                send,
                self.log,
                say,
            )
            for name, send in senders.items()
        ]
        self._done: set[tuple[str, str]] = set()
        self._numbers = count(sum(len(each.exchanges) for each in history.recordings) % 900)
        self._known = self._knowledge()
        self.is_spent, self._refusal = False, ""

    def _recorded(self, upstream: str) -> Iterator[tuple[mcp.Mcp, Request, list[str]]]:
        """The MCP messages, each with the tools that its answer marks as read-only."""
        for each in (each for recording in self._history.recordings for each in recording.exchanges):
            if each.request.upstream == upstream and isinstance(protocol := recognise(each.request), mcp.Mcp):
                yield protocol, each.request, protocol.read_only_tools(each.response)

    def _hinted(self, upstream: str) -> frozenset[str]:
        return frozenset(tool for _, _, tools in self._recorded(upstream) for tool in tools)

    def _handshake(self, upstream: str) -> list[Request]:
        by_method = {protocol.method: request for protocol, request, _ in self._recorded(upstream)}
        return [by_method[each] for each in ("initialize", "notifications/initialized") if each in by_method]

    def _knowledge(self) -> dict[Asker, Knowledge]:
        services = self._history.world.upstreams
        return {
            each: Knowledge(services[each.upstream], self._history.episodes(each.upstream), self._began)
            for each in self._askers
        }

    def _routes(self, asker: Asker) -> Iterator[tuple[str, Request, str]]:
        """Each route with a request on it, and why that must not be sent, if so."""
        known = self._known[asker]
        for name in dict.fromkeys([*known.service.routes, *known.service.unrecorded]):
            if not name.startswith("mcp:") and (
                request := asker.request(name, next(iter(known.required(name)), {}), known)
            ):
                yield name, request, asker.permission.objection(name, request, known)

    def _allowed(self, asker: Asker, *, writes: bool) -> list[str]:
        routes = self._known[asker].service.routes
        names = (name for name, _, objection in self._routes(asker) if not objection and not asker.problem)
        return [name for name in names if (name in routes and routes[name].writes) == writes]

    def requests(self) -> list[Request]:
        """One on each route that may be asked."""
        return [request for asker in self._askers for _, request, objection in self._routes(asker) if not objection]

    def plan(self, urls: Mapping[str, str]) -> Iterator[str]:
        """What will be sent, and where."""
        for asker in self._askers:
            yield f"to {asker.upstream} at {urls[asker.upstream]}:"
            yield from (f"  read   {name}" for name in self._allowed(asker, writes=False))
            yield from (f"  WRITE  {name}" for name in self._allowed(asker, writes=True))
            skipped = defaultdict(list)
            for name, _, objection in self._routes(asker):
                skipped[objection].append(name)
            for objection, names in skipped.items():
                if objection:
                    others = f" and {plural(len(names) - 1, 'other route')}" * (len(names) > 1)
                    yield f"  not    {names[0]}{others}: {objection}"

    @property
    def problems(self) -> list[str]:
        return list(filter(None, [*(each.problem for each in self._askers), self._refusal]))

    def run(self) -> None:
        will_write = any(self._allowed(each, writes=True) for each in self._askers)
        self.log.limit = ceil(self._budget * _FOR_READS) if will_write else self._budget
        with suppress(BudgetSpentError):
            for asker in self._askers:
                with suppress(StagingError):
                    self._compare(asker)
        self._rounds(writes=False)
        if will_write and self._history.contradicts_recordings:
            self._refusal = (
                "sent no write, because staging's answers contradict the recordings. Put it back at its starting "
                f"state, take {self._history.cassette} out of `learned_from`, and probe again."
            )
        elif will_write:
            self.log.limit, self.log.reserve = self._budget, _CLEANING_UP
            self._rounds(writes=True)

    def finish(self) -> None:
        """Learn from all that was answered, however the probe ended."""
        self._save()
        self._history.relearn()

    def _save(self) -> None:
        self._history.save(self.log.exchanges)

    def _compare(self, asker: Asker) -> None:
        """Repeat a few recorded reads. If staging has moved on, the learner finds the contradiction."""
        known, kept = self._known[asker], len(self.log.exchanges)
        names = sorted(self._allowed(asker, writes=False), key=lambda name: name not in known.at_start or "{" in name)
        recorded, refused = [known.at_start[name] for name in names if name in known.at_start][:_SAMPLES], []
        for seen in recorded:
            with suppress(NoAnswerError):
                if not (today := asker.ask(known, seen.route, seen.inputs)).failed:
                    continue
                refused.append(today.reply.status)
        if recorded and len(refused) == len(recorded) and (refused[1:] or "{" not in recorded[0].route):
            del self.log.exchanges[kept:]
            raise asker.stopped(
                f"it answers {recorded[0].route} with an error ({refused[0]}), which contradicts {recorded[0]}, and it "
                "agrees with no other recording that was tried. Check its URL and credentials"
            )

    def _rounds(self, *, writes: bool) -> None:
        share, is_spent = 0, False  # the first round only reads whole lists, or repeats the recorded writes
        while (chosen := self._chosen(share, writes=writes)) or not share:
            try:
                for asker, trial in chosen:
                    self._try(asker, trial)
            except BudgetSpentError:
                self.is_spent = is_spent = True
            self._confirm_refusals()
            self.finish()
            self._known, share = self._knowledge(), share * _GROWTH or _FIRST_SHARE
            if is_spent:
                return

    def _confirm_refusals(self) -> None:
        for asker, known in self._known.items():
            with suppress(BudgetSpentError, StagingError):
                asker.confirm_refusals(known)

    def _chosen(self, share: int, *, writes: bool) -> list[tuple[Asker, Trial]]:
        """A few open trials on each topic, with the first of every topic before the second of any."""
        chosen = []
        for asker, known in self._known.items():
            for name in self._allowed(asker, writes=writes):
                taken, ids = Counter[str](), set[str]()
                trials = WriteTrials(name, known, self._numbers).trials() if writes else reads.trials_of(name, known)
                for trial in trials:
                    turn, weight = taken[trial.topic], _URGENT_WEIGHT if trial.rank == 1 else 1
                    most = share * weight if share else (trial.rank == WHOLE) * _FIRST_SHARE
                    if turn >= most or (asker.upstream, trial.id) in self._done or trial.id in ids:
                        continue
                    # A rule that rests on a few recordings may be wrong, so the first trial of a topic is always sent.
                    is_test = not turn and share <= _FIRST_SHARE and name not in known.probed_earlier
                    if is_test or not is_settled(trial, known):
                        chosen.append((turn / weight + trial.rank, asker, trial))
                        taken[trial.topic] += 1
                        ids.add(trial.id)
        return [(asker, trial) for _, asker, trial in sorted(chosen, key=lambda each: each[0])]

    def _try(self, asker: Asker, trial: Trial) -> None:
        left = self.log.limit - self.log.sent
        until = self.log.limit + 1 if self.log.reserve else self.log.sent + max(_FIRST_SHARE, left // 4)
        with suppress(_EnoughError):
            with suppress(NoAnswerError, StagingError):
                trial.run(partial(self._ask, asker, until))
            self._done.add((asker.upstream, trial.id))

    def _ask(self, asker: Asker, until: int, name: str, inputs: Inputs) -> Seen:
        if self.log.sent >= until:
            raise _EnoughError
        return asker.ask(self._known[asker], name, inputs)
