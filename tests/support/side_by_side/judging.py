"""Records episodes through a `retape serve`, and plays their calls against a world.

The agent acts on the real answers, and the real service performs every call. So an episode can be kept, and any
number of stand-ins can be judged on it.
"""

from dataclasses import dataclass

from tests.support.side_by_side.episodes import Call, Client
from tests.support.side_by_side.renaming import Generated, Renaming


@dataclass
class Verdict:
    call: Call
    differences: list[str] | None  # None for a miss
    reason: str = ""  # of a miss


@dataclass
class Judge:
    server: object  # a tests.support.cli.Server
    upstream: str
    origin: str
    generated: Generated
    headers: dict[str, str]

    def open(self, **options):
        run = self.server.open(**options)
        return run, Client(self.origin, f"{run['url']}/{self.upstream}", self.headers)

    def record(self, cassette, agent, seed):
        run, client = self.open(cassette=cassette, mode="record")
        steps = agent(client, seed).run()
        self.server.close(run)
        return steps

    def play(self, steps, at_start, **options):
        """A verdict on each step, from a run with these options."""
        run, client = self.open(**options)
        renaming, verdicts = Renaming(self.generated, at_start), []
        for step in steps:
            answer = client.send(renaming.translate(step.call))
            verdicts.append(Verdict(step.call, None if answer.missed else renaming.differences(step.answer, answer)))
        for verdict, traced in zip(verdicts, self.server.close(run)["steps"], strict=True):
            assert traced["source"] not in ("live", "recorded") or options.get("mode") == "live", "it was not offline"
            if traced["refusal"]:
                verdict.differences, verdict.reason = None, traced["refusal"]
        return verdicts


def wrong_answers(episodes):
    """A few lines on each, with the writes that came before it."""
    for number, verdicts in enumerate(episodes):
        for position, verdict in enumerate(verdicts):
            if verdict.differences:
                writes = (each for each in verdicts[:position] if each.call.write)
                before = [f"after {each.call}{' (missed)' * (each.differences is None)}" for each in writes]
                more = [f"and {len(verdict.differences) - 8} more"] * (len(verdict.differences) > 8)
                lines = [f"episode {number}, call {position}: {verdict.call}", *verdict.differences[:8], *more, *before]
                yield "\n    ".join(lines)
