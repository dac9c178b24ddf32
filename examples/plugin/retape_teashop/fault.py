from retape.plugins import Damage, Effect, Failure, Fault, Scene


class Teapot(Fault, frozen=True, tag="teapot"):
    """Answers 418 with `message`."""

    effect = Effect.REPLACES
    message: str = "I am a teapot"

    def apply(self, scene: Scene) -> Damage:
        return Damage(scene.protocol.error(Failure(418, self.message)))
