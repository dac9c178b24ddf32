"""What retape needs to know of a model provider. Each provider's file fills it in."""

import re
from collections.abc import Mapping
from typing import ClassVar

from retape.protocols.dialects.dialect import Dialect
from retape.protocols.exchange import Request, Response

DUMMY_KEY = "retape-dummy-key"
NO_PUBLIC_URL = "https://no-public-url.invalid"  # each customer has an address of their own
VERSION = re.compile(r"/(v\d+((alpha|beta)\d*)?|beta)$")
_NOTHING = re.compile(r"(?!)")


def below(path: str, prefix: str) -> str | None:
    """The rest of a path that lies under `prefix`."""
    return path[len(prefix) :] if path == prefix or path.startswith(prefix + "/") else None


class Provider:
    """An upstream that exists without being declared."""

    name: ClassVar[str]
    url: ClassVar[str]  # its public base URL, exactly as its SDK takes it
    variables: ClassVar[dict[str, str]]  # those that hold its base URL, each with the path that it must end in
    keys: ClassVar[tuple[str, ...]] = ()  # the variables that hold its key. The SDK needs any one of them.
    dialects: ClassVar[tuple[Dialect, ...]]  # the first one words its errors

    # Its addresses
    other_urls: ClassVar[tuple[str, ...]] = ()  # public ones that some clients have written in
    api: ClassVar[str] = ""  # how its paths begin. Clients disagree on whether a base URL holds that.
    optional_v1: ClassVar[bool] = False  # the same for /v1, which cassettes then leave out
    whole_url: ClassVar[re.Pattern[str]] = _NOTHING  # how a variable's value ends if it is a route's URL, not a base
    origin_variables: ClassVar[tuple[str, ...]] = ()  # those of `variables` that clients misread if they have a path
    fallbacks: ClassVar[dict[str, str]] = {}  # for one of `variables`, the one that its clients read if it is unset
    # Paths that are its own even at retape's bare address, or at another provider's that would lead to a public API.
    own_paths: ClassVar[re.Pattern[str]] = _NOTHING
    disguise: ClassVar[str] = ""  # a path segment that means nothing, but makes an address look like the public one
    local: ClassVar[bool] = False  # it usually runs on the user's own machine
    telemetry_paths: ClassVar[tuple[str, ...]] = ()  # how the paths that take telemetry begin
    # The paths where no model works, such as those of files. Any other that no dialect reads leaves a run unknown.
    without_model: ClassVar[re.Pattern[str]] = _NOTHING

    # Its keys
    signing_keys: ClassVar[tuple[str, ...]] = ()  # those of `keys` that sign a request, and are never sent
    key_files: ClassVar[tuple[str, ...]] = ()  # where else its SDK finds a key
    signs_host: ClassVar[bool] = False  # a request's signature covers the host that it is sent to
    chosen_by: ClassVar[tuple[str, ...]] = ()  # any of these variables makes an SDK use it `instead_of` another
    instead_of: ClassVar[str] = ""
    switches: ClassVar[dict[str, str]] = {}  # variables that turn a client to it, each from the provider named

    # A user's own upstream or plug-in may have its name, its variables or its hosts, and keeps them.
    # Only the requests that a dialect reads count as a model's.
    defers: ClassVar[bool] = False

    def serves(self, origin: str) -> bool:
        """Whether `origin` is another of this provider's addresses, such as a region's."""
        return False

    def regional_url(self, environ: Mapping[str, str]) -> str | None:
        """The URL that its SDK chooses by other variables than `variables`, if it does."""
        return None

    def base_url(self, value: str) -> str:
        """The URL that a value of one of its `variables` stands for."""
        return value

    def stored_path(self, sent: str) -> str:
        """A path as cassettes and selectors see it."""
        if self.optional_v1 and (rest := below(sent, "/v1")) is not None:
            return rest
        return sent[len(self.api) :] if self.api and below(sent, self.api * 2) is not None else sent

    def real_url(self, base: str, sent: str, stored: str) -> str:
        """Where a request goes. `sent` is its path as it reached retape, and `stored` as a cassette has it."""
        if self.optional_v1:
            return base + (stored if base.count("/") > 2 else sent)
        if not self.api:
            return base + sent
        path = self.stored_path(sent)
        first = "/" + path[1:].partition("/")[0]
        if base in (self.url, *self.other_urls) and not (VERSION.match(first) or self.api.startswith(first + "/")):
            return base + self.api + path
        if VERSION.search(base) and (rest := below(path, self.api)) is not None:
            return base + rest
        return base + path

    def dummy_keys(self, environ: Mapping[str, str]) -> dict[str, str]:
        """The variables that let its SDK send to a replay, for an agent that has none of `keys`."""
        return dict.fromkeys(self.keys[:1], DUMMY_KEY)

    def replay_variables(self, recorded: Request | None) -> dict[str, str]:
        """The other variables that its clients need, to ask as that recorded call did. None: a mock will answer."""
        return {}

    def switched_on(self, environ: Mapping[str, str]) -> list[str]:
        return [name for name in self.switches if environ.get(name, "").lower() in ("true", "1")]

    def client_variables(self, recorded: Request) -> dict[str, str]:
        """Those that only the client which made this call reads. They win over `replay_variables`."""
        return {}

    def ending(self, variable: str, recorded: Request | None) -> str:
        """What its address must end in, for a client that reads this variable to ask as that recorded call did."""
        return self.variables[variable]

    def disguised(self, environ: Mapping[str, str]) -> list[str]:
        """The variables whose address must end in `disguise`, for an agent with this environment."""
        return []

    def offline_variables(self) -> dict[str, str]:
        """Those that keep its clients from logging in over the network. They replace the agent's own."""
        return {}

    def dropped_answer(self, request: Request) -> Response | None:
        """What a request to one of its `telemetry_paths` gets, where an empty object will not do."""
        return None

    def choice(self, name: str) -> dict[str, str]:
        """The variables that say which is meant, this or the one that it is `instead_of`, where both have keys."""
        return {}
