"""retape.yaml as typed structs."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from msgspec import Meta, field

from retape import documents
from retape.documents import Strict
from retape.errors import suggest
from retape.protocols import json_paths

DEFAULT_FILE = Path("retape.yaml")
Repeats = Literal["sequence", "strict", "reuse"]


class Upstream(Strict, frozen=True):
    """A real service."""

    url: Annotated[str | None, Meta(description="Exactly what its client would take as base URL.")] = None
    env: Annotated[str | None, Meta(description="The variable that gives the agent its address (NAME_BASE_URL).")] = (
        None
    )

    def __post_init__(self) -> None:
        if self.env is not None:
            _check_variable(self.env)


VOLATILE_NAMES = ("uuid", "timestamp", "date", "tmp_path", "unix_time", "weekday")


class Match(Strict, frozen=True):
    """What makes two requests the same."""

    ignore: Annotated[tuple[str, ...], Meta(description="JSONPaths into the request body that do not count.")] = ()
    ignore_query: Annotated[tuple[str, ...], Meta(description="Query parameters that do not count.")] = ()
    volatile: Annotated[
        tuple[str, ...],
        Meta(description=f"Values that differ on every run: {', '.join(VOLATILE_NAMES)}, or a regex."),
    ] = ()
    headers: Annotated[tuple[str, ...], Meta(description="Request headers that count.")] = ()
    repeats: Annotated[Repeats, Meta(description="What a request gets once its recorded answers are used up.")] = (
        "sequence"
    )


class Redact(Strict, frozen=True):
    """What to keep off the disk, beyond the credentials that retape finds by itself."""

    env: Annotated[tuple[str, ...], Meta(description="Variables whose values are secret.")] = ()
    fields: Annotated[tuple[str, ...], Meta(description="JSONPaths of secret values, in any body.")] = ()
    keep: Annotated[
        tuple[str, ...], Meta(description="Names of fields and headers that look like credentials but are none.")
    ] = ()
    pii: Annotated[
        tuple[Literal["email", "phone", "card"], ...], Meta(description="Personal data to swap for stand-ins.")
    ] = ()


class Config(Strict, frozen=True):
    """retape.yaml"""

    upstreams: dict[str, str | Upstream] = {}
    match: Match = field(default_factory=Match)
    redact: Redact = field(default_factory=Redact)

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
        with documents.invalid_at("upstreams", name):
            check_upstream(name, upstream.url)
    checks: dict[tuple[str, str], Callable[[str], object]] = {
        ("match", "ignore"): json_paths.compiled,
        ("match", "volatile"): _check_volatile,
        ("redact", "fields"): json_paths.compiled,
        ("redact", "env"): _check_variable,
    }
    for (section, key), check in checks.items():
        for index, item in enumerate(getattr(getattr(config, section), key)):
            with documents.invalid_at(section, key, index):
                check(item)


def _check_variable(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):  # not quoted back: it may be the secret itself
        raise ValueError("`env` takes the name of a variable, such as CRM_URL")


def _check_volatile(pattern: str) -> None:
    if re.fullmatch(r"[A-Za-z_-]+", pattern) and pattern not in VOLATILE_NAMES:
        raise ValueError(f"`{pattern}` is no built-in name, and no pattern. {suggest(pattern, VOLATILE_NAMES)}")
    try:
        if re.fullmatch(pattern, ""):
            raise ValueError(f"`{pattern}` also matches nothing at all; use + rather than *")
    except (re.error, OverflowError) as error:
        raise ValueError(f"`{pattern}` is not a regex: {error}") from error
