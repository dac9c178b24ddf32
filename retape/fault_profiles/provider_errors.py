"""Error responses, in the shape of whichever API was asked."""

from typing import Annotated

from msgspec import Meta

from retape.fault_profiles.fault import Effect, Fault, Scene, Seconds
from retape.protocols.dialect import Failure
from retape.protocols.exchange import Response


class Error(Fault, frozen=True, tag="error"):
    """Answers with the error `status`."""

    effect = Effect.REPLACES
    status: Annotated[int, Meta(ge=400, le=599)] = 500

    def apply(self, scene: Scene) -> Response:
        return scene.api.error(Failure(self.status))


class RateLimit(Fault, frozen=True, tag="rate_limit"):
    """Answers 429, and asks for a wait of `retry_after` seconds in the way that the API does."""

    effect = Effect.REPLACES
    retry_after: Seconds = 1

    def apply(self, scene: Scene) -> Response:
        return scene.api.error(Failure(429, retry_after=self.retry_after))
