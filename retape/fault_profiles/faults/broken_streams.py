"""Faults of a stream, in any framing."""

from itertools import chain, islice, repeat
from typing import Annotated

from msgspec import Meta

from retape.fault_profiles.fault import Damage, Effect, Fault, Scene, Seconds, milliseconds
from retape.protocols.dialects.dialect import framed
from retape.protocols.exchange import Request, Response
from retape.protocols.failures import Failure, plain_error
from retape.protocols.protocol import Protocol


class _OnStream(Fault, frozen=True):
    def may_apply(self, request: Request, protocol: Protocol) -> bool:
        return not (protocol.dialect and protocol.conversation) or protocol.dialect.wants_stream(request)


class _Midway(_OnStream, frozen=True):
    after: Annotated[int, Meta(ge=0)] | None = None

    def apply(self, scene: Scene) -> Damage | None:
        response = scene.response
        if not (framing := response.framing) or response.status >= 300:
            return None
        pieces = response.pieces()
        events = [index for index, piece in enumerate(pieces) if framing.payload(piece)]  # comments do not count
        after = self.after
        if after is None:  # early enough to lose more than the end mark
            after = 1 + scene.dice.integer("after") % max(1, len(events) - 2)
        if after >= len(events):
            return None
        return Damage(self._at(events[after], pieces, scene), f"after {after} of {len(events)} events")

    def _at(self, index: int, pieces: list[bytes], scene: Scene) -> Response:
        raise NotImplementedError


class StreamCut(_Midway, frozen=True, tag="stream_cut"):
    """Drops the connection `after` that many events. `clean: true` ends the body properly, which SDKs do not notice."""

    effect = Effect.BREAKS
    clean: bool = False

    def _at(self, index: int, pieces: list[bytes], scene: Scene) -> Response:
        return scene.response.but(body=b"".join(pieces[:index]), broken=not self.clean)


class StreamError(_Midway, frozen=True, tag="stream_error"):
    """Ends the stream `after` that many events with the provider's own error event, inside the 200."""

    effect = Effect.BREAKS

    def _at(self, index: int, pieces: list[bytes], scene: Scene) -> Response:
        dialect, framing = scene.protocol.dialect, scene.response.framing
        assert framing is not None
        event = dialect.error_event(index) if dialect else ("error", plain_error(Failure(503)).json)
        return scene.response.but(body=b"".join([*pieces[:index], framed(framing, event)]), broken=False)


class StreamStall(_Midway, frozen=True, tag="stream_stall"):
    """Falls silent for `seconds` `after` that many events, then goes on."""

    effect = Effect.SLOWS
    seconds: Seconds = 30

    def _at(self, index: int, pieces: list[bytes], scene: Scene) -> Response:
        gaps = _gaps(scene.response)
        gaps[index] += milliseconds(self.seconds)
        return scene.response.but(gaps=tuple(gaps))


class Slow(_OnStream, frozen=True, tag="slow"):
    """Waits `seconds` before each event of a stream."""

    effect = Effect.SLOWS
    seconds: Seconds = 0.1

    def apply(self, scene: Scene) -> Damage | None:
        response = scene.response
        if not (response.framing and response.body):
            return None
        return Damage(response.but(gaps=tuple(gap + milliseconds(self.seconds) for gap in _gaps(response))))


def _gaps(response: Response) -> list[int]:
    return list(islice(chain(response.gaps, repeat(0)), len(response.pieces())))
