"""What to tell someone whose request has no recorded answer."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from msgspec import UNSET, structs

from retape.base.fakes import Fakes
from retape.base.wording import plural
from retape.cassettes.matching import suggestions
from retape.cassettes.order.progress import Mismatch
from retape.cassettes.playback import Miss, Playback
from retape.cassettes.storage.index import Entry
from retape.errors import suggest
from retape.protocols.recognition import recognise
from retape.sandbox.call import Call, Served, refused
from retape.sandbox.refusals import hosts
from retape.sandbox.sources.simulated_model import SimulatedModel
from retape.traces.events import Refusal
from retape.traces.step_diffs import MOST_VALUES, Mismatches

if TYPE_CHECKING:
    from retape.sandbox.sources.world import WorldSource

_MOST_DIFFERENCES = 4
_STATE_REMEDY = (
    "If the agent is right, record again, or {add}. "
    "If that call changes nothing, list it under `upstreams.{upstream}.reads` in retape.yaml."
)


class Misses:
    """It changes nothing in the run, so it can work on another thread while the run goes on."""

    def __init__(
        self,
        playback: Playback,
        simulated: SimulatedModel,
        upstreams: Collection[str],
        faults: Collection[str],
        fakes: Fakes,
        mode_option: str,
        world: "WorldSource | None",
    ) -> None:
        """`faults` are the latest that struck. Its owner keeps it up to date."""
        self._playback, self._cassette, self._upstreams = playback, playback.cassette, upstreams
        self._simulated, self._world = simulated, world
        self._faults, self._fakes, self._mode_option = faults, fakes, mode_option

    def explain(self, call: Call) -> Served:
        name = call.route.upstream
        if self._world and (refusal := self._world.why_not(call)):
            return refused(call, structs.replace(refusal, context=self._context()))
        if not call.route.base:
            return refused(call, unaddressed(call, self._upstreams))
        if call.door.proxied and name not in self._upstreams and name not in self._cassette.by_upstream:
            return refused(call, self._unrecorded_host(call))
        return refused(call, self._unrecorded(call))

    def _auto(self, call: Call) -> str:
        return f"{self._mode_option} {call.clean.upstream}=auto"

    def _unrecorded_host(self, call: Call) -> Refusal:
        cause = "is for a host that the cassette has nothing of."
        remedy = f"Add it with {self._auto(call)}, or list it under `hosts.pass` or `hosts.drop`."
        return Refusal("blocked", str(call), cause, remedy + hosts.advice(call.route.base), call.clean.upstream)

    def _unrecorded(self, call: Call) -> Refusal:
        found = self._playback.again(call.key, call.asking)
        miss = self._simulated.why_not(call) or self._playback.explain(found, call.asking)
        add = f"add it to the cassette with {self._auto(call)}"
        if miss.kind == "changed":
            return self._changed(call, miss, add)
        if miss.writes:
            cause, remedy = _other_state(miss.writes), _STATE_REMEDY.format(add=add, upstream=call.clean.upstream)
        elif miss.kind == "used-up":
            count = len(found.answers)
            cause = f"has used up its {count} recorded answer{'s' * (count > 1)} in {self._cassette.path}."
            remedy = f"If the agent is right to repeat it, {add}, or set `match: {{repeats: reuse}}` in retape.yaml."
        else:
            cause, remedy = f"is unknown: {self._what_there_is(call)}.", f"Record again, or {add}."
        return Refusal(
            miss.kind, str(call), cause, remedy, call.clean.upstream, miss.kind == "unknown", context=self._context()
        )

    def _changed(self, call: Call, miss: Miss, add: str) -> Refusal:
        shown = [(each, each.change) for each in miss.differences[:_MOST_DIFFERENCES]]
        others = [miss.conflict] if miss.conflict else []
        if (more := len(miss.differences) - _MOST_DIFFERENCES) > 0:
            others.append(f"and {more} more")
        legend = "" if miss.conflict else " ([-was-]{+is+})"
        heading = f"changed from the nearest recording in {self._cassette.path}"

        remedy, was_scrubbed = f"If the change is intended, {add}.", any(each.was_scrubbed for each, _ in shown)
        if miss.rules:
            remedy = suggestions.advice(miss.rules, self._cassette.keys.config.match)
        elif was_scrubbed:
            remedy += " If it is a credential, name its variable under `redact.env`. Is RETAPE_SALT as it was?"
        context = self._context() + ("" if miss.rules else self._simulate(call))
        contrasts = tuple(each.contrast for each in miss.differences[:MOST_VALUES])
        advice = f"{miss.conflict or ''}{context}\n{remedy}".lstrip()
        return Refusal(
            "changed",
            str(call),
            "\n  ".join([f"{heading}{legend}:", *(f"{each.where}: {change}" for each, change in shown), *others]),
            remedy,
            unrecorded=call.clean.upstream,
            needs_only_recording=not was_scrubbed,
            rules=miss.rules,
            context=context,
            places=tuple(each.where for each, _ in shown if each.today is not UNSET),
            changes=(*(f"{each.field} {change}" for each, change in shown), *others),
            mismatches=Mismatches(contrasts, len(miss.differences) - len(contrasts), f"{call} {heading}:", advice),
        )

    def _simulate(self, call: Call) -> str:
        if not self._simulated.would_answer(call):
            return ""
        option = f"{self._mode_option} {call.clean.upstream}=simulate"
        return f"\nOnly instructions or tool descriptions differ, so {option} would serve the recorded answer."

    def _context(self) -> str:
        """What may have made the agent send something new."""
        lines, faker = [], self._fakes.version
        if faults := tuple(self._faults):
            which = f"fault{'s' * (len(faults) > 1)} {', '.join(faults)}"
            lines.append(f"\nIt follows the {which}, so it may be a new branch.")
        if faker and (others := ", ".join(sorted(self._cassette.fakers - {faker}))):
            lines.append(f"\nIts fake data was recorded with Faker {others}, and this is Faker {faker}.")
        return "".join(lines)

    def _what_there_is(self, call: Call) -> str:
        cassette, asked = self._cassette, call.key.blanked
        if cassette.sha256 is None and not cassette.entries:
            return f"there is no cassette at {cassette.path}"
        if not (recorded := cassette.neighbours(asked["upstream"])):
            return f"{cassette.path} has nothing for {asked['upstream']}"
        nearest = recorded.nearest_endpoint(f"{asked['method']} {asked['path']}")
        return f"{cassette.path} has nothing at this path; the nearest is {nearest}"


def _other_state(writes: Mismatch) -> str:
    def named(entries: list[Entry]) -> str:
        request, more = entries[0].request(), len(entries) - 1
        return recognise(request).describe(request)[:200] + (f" (and {plural(more, 'more write')})" if more else "")

    parts = [f"only after {named(writes.lacking)}, which this run has not made"] if writes.lacking else []
    parts += [f"only without {named(writes.extra)}, which this run has made"] if writes.extra else []
    return f"was recorded {', and '.join(parts) or 'only after other writes than this run has made'}."


def unaddressed(call: Call, known: Collection[str]) -> Refusal:
    """The call names an upstream that has no URL."""
    name = call.clean.upstream[:100]
    if name in known:
        cause = f"is unknown: no mock, collection or recording answers it, and {name} has no URL."
        return Refusal("unknown", str(call), cause, f"Add a mock for it, or give the URL with -u {name}=URL.")
    remedy = f"{suggest(name, known)} Or declare it with -u {name or 'NAME'}=URL."
    return Refusal("unknown", str(call), f"is unknown: there is no URL for an upstream called `{name}`.", remedy)
