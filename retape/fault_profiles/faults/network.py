"""Faults of the connection."""

from retape.fault_profiles.fault import MAX_SECONDS, NO_RESPONSE, Damage, Effect, Fault, Scene, Seconds, milliseconds


class Latency(Fault, frozen=True, tag="latency"):
    """Waits `seconds` before answering: a number, or `[least, most]` for the seed to choose within."""

    effect = Effect.DELAYS
    # Checked by hand: msgspec 0.23 crashes on a union of a bounded number and a tuple.
    seconds: float | list[float] = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self._range) != 2 or not 0 <= self._range[0] <= self._range[1] <= MAX_SECONDS:
            raise ValueError(f"`seconds` takes a number from 0 to {MAX_SECONDS}, or two of them as [least, most]")

    @property
    def _range(self) -> list[float]:
        return self.seconds if isinstance(self.seconds, list) else [self.seconds] * 2

    def apply(self, scene: Scene) -> Damage:
        least, most = self._range
        return Damage(NO_RESPONSE.but(wait=milliseconds(least + (most - least) * scene.dice.fraction("seconds"))))


class Timeout(Fault, frozen=True, tag="timeout"):
    """Says nothing until the client leaves or `seconds` pass, then drops the connection."""

    effect = Effect.REPLACES
    seconds: Seconds = 30

    def apply(self, scene: Scene) -> Damage:
        return Damage(NO_RESPONSE.but(wait=milliseconds(self.seconds)))


class Reset(Fault, frozen=True, tag="reset"):
    """Resets the connection at once."""

    effect = Effect.REPLACES

    def apply(self, scene: Scene) -> Damage:
        return Damage(NO_RESPONSE)


class LostResponse(Fault, frozen=True, tag="lost_response"):
    """Lets the request take effect, then drops the connection instead of answering."""

    effect = Effect.ALTERS

    @classmethod
    def acts_on_results(cls) -> bool:
        return False

    def apply(self, scene: Scene) -> Damage:
        return Damage(NO_RESPONSE.but(wait=scene.response.wait), f"the answer was a {scene.response.status}")
