from retape.plugins import Detector, Step


class AskedTeapotAgain(Detector):
    """The agent repeated a request that got 418."""

    kind = "asked_teapot_again"

    def __init__(self) -> None:
        super().__init__()
        self.refused: dict[str, int] = {}

    def see(self, step: Step) -> None:
        if step.subject in self.refused:
            self.report(step.subject, [self.refused[step.subject], step.number], f"{step} was sent again after a 418")
        elif step.response.status == 418:
            self.refused[step.subject] = step.number
