"""Error responses, in the shape of whichever API was asked."""

from typing import Annotated

from msgspec import Meta

from retape.fault_profiles.fault import Damage, Effect, Fault, Scene, Seconds
from retape.protocols.exchange import Request, Response
from retape.protocols.failures import Failure
from retape.protocols.protocol import Protocol


class Error(Fault, frozen=True, tag="error"):
    """Answers with the error `status`."""

    effect = Effect.REPLACES
    status: Annotated[int, Meta(ge=400, le=599)] = 500

    def apply(self, scene: Scene) -> Damage:
        return Damage(scene.protocol.error(Failure(self.status)))


class RateLimit(Fault, frozen=True, tag="rate_limit"):
    """Answers 429, and asks for a wait of `retry_after` seconds in the way that the API does."""

    effect = Effect.REPLACES
    retry_after: Seconds = 1

    def apply(self, scene: Scene) -> Damage:
        return Damage(scene.protocol.error(Failure(429, retry_after=self.retry_after)))


class Overloaded(Fault, frozen=True, tag="overloaded"):
    """Says that the service is overloaded: 503, or Anthropic's 529."""

    effect = Effect.REPLACES

    def apply(self, scene: Scene) -> Damage:
        return Damage(scene.protocol.error(Failure(503, problem="overloaded")))


class Quota(Fault, frozen=True, tag="quota"):
    """Says that the account's quota is spent, which waiting will not mend: 429, or Ollama's 402."""

    effect = Effect.REPLACES

    def apply(self, scene: Scene) -> Damage:
        return Damage(scene.protocol.error(Failure(429, problem="quota")))


class Unauthorized(Fault, frozen=True, tag="unauthorized"):
    """Rejects the credentials: 401, or Gemini's 400 and Bedrock's 403."""

    effect = Effect.REPLACES

    def apply(self, scene: Scene) -> Damage:
        return Damage(scene.protocol.error(Failure(401, problem="unauthorized")))


class ContextOverflow(Fault, frozen=True, tag="context_overflow"):
    """Rejects a model call as too long, with a 400 in the words that frameworks look for."""

    effect = Effect.REPLACES

    def may_apply(self, request: Request, protocol: Protocol) -> bool:
        return protocol.model_call

    def apply(self, scene: Scene) -> Damage:
        return Damage(scene.protocol.error(Failure(400, problem="context_overflow")))


class BadGateway(Fault, frozen=True, tag="bad_gateway"):
    """Answers 502 with a load balancer's HTML page, where the client expects JSON."""

    effect = Effect.REPLACES

    def apply(self, scene: Scene) -> Damage:
        title = "502 Bad Gateway"
        page = f"<html>\r\n<head><title>{title}</title></head>\r\n<body>\r\n<h1>{title}</h1>\r\n</body>\r\n</html>\r\n"
        return Damage(Response(status=502, headers=(("Content-Type", "text/html"),), body=page.encode()))
