"""`retape test --server`: its options, and its sweep."""

import os
from functools import partial
from typing import Any

import click
import msgspec
from click.core import ParameterSource

from retape.commands.support import options
from retape.commands.support.scenarios import agent_plan
from retape.commands.support.sweeping import Collecting
from retape.config import Config, check_upstream
from retape.errors import RetapeError
from retape.fault_profiles import profiles
from retape.sandbox import provider_env
from retape.suites.remote import client, messages

_THE_SERVERS = ("cassette", "config_file", "world", "upstream", "intercept", "base_urls", "trust")
_NOT_THERE = ("prune", "plan", "scheduler")


def _stated(name: str) -> bool:
    return click.get_current_context().get_parameter_source(name) is not ParameterSource.DEFAULT


class RemoteSweep(Collecting):
    def __init__(self, given: dict[str, Any]) -> None:
        for option in click.get_current_context().command.params:
            if option.name in (*_THE_SERVERS, *_NOT_THERE) and _stated(option.name):
                remedy = "Give it to `retape serve`." if option.name in _THE_SERVERS else "Leave it out."
                raise RetapeError(f"--server takes no {option.opts[-1]}. {remedy}")
        try:
            check_upstream("retape", given["server"])
        except ValueError as error:
            raise RetapeError(f"--server: {error}") from error
        if not (token := os.environ.get("RETAPE_TOKEN", "").strip()):
            raise RetapeError("--server needs the server's token. Set RETAPE_TOKEN to it.")
        self._stopped_by: RetapeError | None = None
        self._client = client.Client(given["server"], token, agent_plan(given), given["paths"])
        super().__init__(given, [], provider_env.scrubber(Config(), provider_env.environment()).scrub_text)

    def run(self) -> None:
        asked = self._asked()

        async def main() -> None:
            opened = await self._client.open(asked)
            self.report.asked, self.report.subsets = opened.asked, opened.subsets
            take = partial(self._keep, travels=True)
            try:
                await self._round(opened.trials, self._client.perform, take, recording=opened.recording)
            except RetapeError as error:
                if not self.report.results:
                    raise
                self._stopped_by = error

        self._collect(main())

    def publish(self) -> int:
        """If the server went away, the runs so far are reported as an interrupted sweep."""
        self.report.interrupted |= bool(self._stopped_by)
        status = super().publish()
        if self._stopped_by:
            raise self._stopped_by
        return status

    def _asked(self) -> messages.NewSweep:
        """An option that was not given takes the server's value."""
        given = self._given
        run = {
            name: given[name]
            for name in ("mode", "fail_on", "on_miss", "pace", "in_process", "faults")
            if _stated(name)
        }
        is_file = given["faults"] and given["faults"] not in profiles.built_in() and os.path.exists(given["faults"])  # noqa: PTH110
        if is_file:
            run["faults"] = msgspec.to_builtins(profiles.load(given["faults"]))
        texts = client.scenario_texts(given["paths"])
        paths = [path.as_posix() for path in given["paths"] if not client.is_here(path)]
        if texts and paths:
            raise RetapeError(f"there is no {paths[0]} here. The scenarios must all be here, or all on the server.")
        return messages.NewSweep(
            files=texts,
            paths=paths,
            ids=list(given["ids"]),
            tags=list(given["tags"]),
            shard=given["shard"],
            seeds=list(self.seeds),
            timeout=given["timeout"],
            faults_name=given["faults"] if is_file else None,
            run=run | {"labels": options.plain(given)["labels"]},
        )
