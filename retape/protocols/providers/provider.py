"""What retape needs to know of a model provider. Each provider's file fills it in."""

import re
from collections.abc import Mapping
from typing import ClassVar

from retape.protocols.dialects.dialect import Dialect

DUMMY_KEY = "retape-dummy-key"


class Provider:
    """An upstream that exists without being declared."""

    name: ClassVar[str]
    url: ClassVar[str]  # its public base URL, exactly as its SDK takes it
    variables: ClassVar[dict[str, str]]  # those that hold its base URL, each with the path that it must end in
    keys: ClassVar[tuple[str, ...]] = ()  # the variables that hold its key. The SDK needs any one of them.
    dialects: ClassVar[tuple[Dialect, ...]]  # the first one words its errors

    signing_keys: ClassVar[tuple[str, ...]] = ()  # those of `keys` that sign a request, and are never sent
    key_files: ClassVar[tuple[str, ...]] = ()  # where else its SDK finds a key
    signs_host: ClassVar[bool] = False  # a request's signature covers the host that it is sent to
    local: ClassVar[bool] = False  # it usually runs on the user's own machine
    optional_v1: ClassVar[bool] = False  # its clients disagree on whether the base URL holds /v1
    telemetry_paths: ClassVar[tuple[str, ...]] = ()  # how the paths that take telemetry begin
    # The paths where no model works, such as those of files. Any other that no dialect reads leaves a run unknown.
    without_model: ClassVar[re.Pattern[str]] = re.compile(r"(?!)")

    def serves(self, origin: str) -> bool:
        """Whether `origin` is another of this provider's addresses, such as a region's."""
        return False

    def regional_url(self, environ: Mapping[str, str]) -> str | None:
        """The URL that its SDK chooses by other variables than `variables`, if it does."""
        return None

    def base_url(self, value: str) -> str:
        """The URL that a value of one of its `variables` stands for."""
        return value

    def real_url(self, base: str, sent: str, stored: str) -> str:
        """Where a request goes. `sent` is its path as it reached retape, and `stored` as a cassette has it."""
        path_stands_for_v1 = self.optional_v1 and base.count("/") > 2
        return base + (stored if path_stands_for_v1 else sent)

    def dummy_keys(self, environ: Mapping[str, str]) -> dict[str, str]:
        """The variables that let its SDK send to a replay, for an agent that has none of `keys`."""
        return dict.fromkeys(self.keys[:1], DUMMY_KEY)
