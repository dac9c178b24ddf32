"""retape.yaml as typed structs."""

import re
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from msgspec import Meta, field

from retape import documents
from retape.documents import Strict

DEFAULT_FILE = Path("retape.yaml")
Repeats = Literal["sequence", "strict", "reuse"]


class Upstream(Strict, frozen=True):
    """A real service."""

    url: Annotated[str | None, Meta(description="Exactly what its client would take as base URL.")] = None
    env: Annotated[str | None, Meta(description="The variable that gives the agent its address (NAME_BASE_URL).")] = (
        None
    )

    def __post_init__(self) -> None:
        if self.env is not None and not re.fullmatch(r"[A-Za-z_]\w*", self.env):
            raise ValueError(f"`env` takes the name of a variable, such as CRM_URL, not `{self.env}`")


class Match(Strict, frozen=True):
    """What makes two requests the same."""

    repeats: Annotated[Repeats, Meta(description="What a request gets once its recorded answers are used up.")] = (
        "sequence"
    )


class Config(Strict, frozen=True):
    """retape.yaml"""

    upstreams: dict[str, str | Upstream] = {}
    match: Match = field(default_factory=Match)

    def declared_upstreams(self) -> dict[str, Upstream]:
        return {name: Upstream(u) if isinstance(u, str) else u for name, u in self.upstreams.items()}


def check_upstream(name: str, url: str | None) -> None:
    """Raise ValueError unless `name` can be a path segment and `url` a base URL.

    The URL is never quoted back: it may hold a password.
    """
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]*", name) or name in ("http", "https"):
        raise ValueError(
            f"`{name}` cannot name an upstream: use letters, digits, `-`, `_` and `.`, "
            "start with a letter or digit, and avoid `http` and `https`"
        )
    if url is None:
        return
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or re.search(r"\s", url):
        raise ValueError(f"the URL of `{name}` must look like https://HOST[:PORT][/PATH]")
    if parts.query or parts.fragment:
        raise ValueError(f"the URL of `{name}` cannot have a query or fragment; let the client send those")


def load(path: Path | None) -> Config:
    """Read `path`, or else ./retape.yaml if there is one."""
    if path is None and not DEFAULT_FILE.exists():
        return Config()
    return documents.load(path or DEFAULT_FILE, Config, _check)


def _check(config: Config) -> None:
    for name, upstream in config.declared_upstreams().items():
        try:
            check_upstream(name, upstream.url)
        except ValueError as error:
            raise documents.InvalidError(("upstreams", name), str(error)) from error
