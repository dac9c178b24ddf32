"""Which routes may be sent what. A name alone never makes a call harmless."""

from retape.cassettes.order import reads
from retape.cassettes.order.footprints import SAFE_METHODS
from retape.cassettes.scrubbing import callers, placeholders
from retape.config import Config
from retape.protocols import graphql, procedures
from retape.protocols.exchange import Request
from retape.protocols.recognition import recognise
from retape.worlds import episodes
from retape.worlds.learning import words
from retape.worlds.probing import performing
from retape.worlds.probing.knowledge import Knowledge
from retape.worlds.questions import DISPATCHERS, split_name

_ACTIONS = frozenset({"logout", "signout", "unsubscribe", "reset", "purge", "clear", "trigger", "restart", "confirm"})


class Permission:
    def __init__(self, upstream: str, config: Config, hinted: frozenset[str], *, may_write: bool) -> None:
        """`hinted` are the tools that their MCP server marks as read-only."""
        declared = config.declared_upstreams().get(upstream)
        self._upstream, self._config, self._hinted, self._may_write = upstream, config, hinted, may_write
        self._patterns = declared.reads if declared else ()
        self._is_blocked = bool(declared and declared.writes == "block")

    def only_reads(self, route: str, request: Request) -> bool:
        """Its protocol, its server or retape.yaml says so, and it is not named like `GET /orders/7/cancel`."""
        question = episodes.asked(request, recognise(request), self._config, self._hinted)
        procedure = split_name(route)[2]
        if procedure in self._hinted or any(
            reads.fits(e, request.method, request.path, procedure) for e in self._patterns
        ):
            return graphql.operation_type(request) != "mutation"
        if not question.reads or question.procedure:
            return question.reads
        named = [each.procedure for each in map(question.dispatched, DISPATCHERS[:4]) if each]
        return not any(_sounds_like_action(each) for each in (route, *named))

    def objection(self, route: str, request: Request, known: Knowledge) -> str:
        """Why the request must not be sent. Empty if it may."""
        rule = known.service.routes.get(route)
        if callers.is_login(request):
            return "it signs in"
        if placeholders.TAGGED.search(request.path):
            return "its path has a scrubbed secret"
        if self._is_blocked and request.method not in SAFE_METHODS:
            return "the upstream has `writes: block`"
        if not (rule and rule.writes):
            advice = f"if it only reads, list it under `upstreams.{self._upstream}.reads`"
            return "" if self.only_reads(route, request) else f"it may write; {advice}"
        if self._is_blocked or not self._may_write:
            return "the upstream has `writes: block`" if self._is_blocked else "it writes; --writes sends those too"
        return "" if performing.can_try(route, known) else "it cannot keep that write to a record of its own"


def _sounds_like_action(name: str) -> bool:
    parts = words.verb_and_noun(name)[0]
    is_verb = procedures.starts_with_verb(parts[0]) or not (_ACTIONS | words.DELETING).isdisjoint(parts)
    return is_verb and words.READING.isdisjoint(parts) and not words.is_plural(parts[0])
