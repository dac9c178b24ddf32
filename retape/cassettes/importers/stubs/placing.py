"""Which upstreams a stub speaks for, and what its path is below each."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple
from urllib.parse import urlsplit

from msgspec import structs

from retape.cassettes.importers.report import Report
from retape.cassettes.importers.stubs.stub import Stub, Stubs, encoded
from retape.config import check_upstream
from retape.errors import RetapeError
from retape.protocols.addresses import Route, Upstreams, is_origin, normal
from retape.protocols.conditions import Conditions, as_condition, decoded


class Placed(NamedTuple):
    """A stub at one upstream."""

    stub: Stub
    source: int  # which of the import's files it came from
    root: str  # what its path is added to
    route: Route  # of a path that it may match
    prefix: str  # the part of its path that the upstream's URL holds

    @property
    def conditions(self) -> Conditions:
        conditions, (head, whole) = self.stub.conditions, self.stub.head
        if not whole:
            tests_path = conditions.url or conditions.path or conditions.decoded_path
            return structs.replace(conditions, prefix=self.prefix) if tests_path else conditions
        if conditions.decoded_path:
            return structs.replace(conditions, decoded_path=decoded(self.route.path))
        if conditions.path:
            return structs.replace(conditions, path=self.route.path)
        url = as_condition(conditions.url or "").equals or ""
        return structs.replace(conditions, url=self.route.path + url[len(head) :])

    def but(self, **changes: object) -> "Placed":
        return self._replace(stub=self.stub.but(**changes))


class Home(NamedTuple):
    """The upstream of the stubs that name no host."""

    name: str
    url: str
    root: str  # what their paths are added to


def home(sources: Sequence[tuple[Stubs, Report]], candidates: Mapping[str, str]) -> Home | None:
    if not (hostless := [(each, report) for each, report in sources if any(s.host is None for s in each.stubs)]):
        return None
    source, report = hostless[0]
    if len(candidates) > 1 and not any(stub.host for stub in source.stubs):
        raise RetapeError(
            f"{source.path}: its stubs name no host, and could be for any of {', '.join(candidates)}. "
            "Say which with a single -u NAME=URL."
        )
    name, url = next(iter(candidates.items())) if len(candidates) == 1 else source.server
    url = normal(url).rstrip("/")
    # A server stands in for a whole host. But if no stub lies below the URL's path, it stood in for the URL.
    path, heads = urlsplit(url).path, (s.head[0] for each, _ in hostless for s in each.stubs if s.host is None)
    root = url.removesuffix(path) if any(f"{head}/".startswith(f"{path}/") for head in heads) else url
    report.notes.append(f"Stubs that name no host stand for {root}, as the upstream `{name}`. -u NAME=URL chooses.")
    return Home(name, url, root)


class Placing:
    def __init__(self, upstreams: Upstreams, stubs: Sequence[Stub], root: str | None) -> None:
        self._upstreams, self._root = upstreams, root
        self._known = sorted({_origin(url) for url in upstreams.urls.values()})
        self._of_stubs = sorted({origin for stub in stubs for origin in self._named_by(stub)})

    def of(self, stub: Stub, source: int) -> list[Placed]:
        if stub.host is None:
            roots = [self._root or "", *self._of_stubs]
        elif stub.host.equals is None:
            roots = [each for each in (*self._known, *self._of_stubs) if stub.host.holds([urlsplit(each).netloc])]
        else:
            roots = self._named_by(stub)
        found = {each.route.upstream: each for root in reversed(roots) for each in self._below(root, stub, source)}
        return list(found.values())

    def _named_by(self, stub: Stub) -> list[str]:
        if not (stub.host and stub.host.equals):
            return []
        origins = [f"{scheme}://{stub.host.equals}" for scheme in ([stub.scheme] if stub.scheme else ["https", "http"])]
        try:
            check_upstream("origin", origins[0])
        except ValueError:
            return []
        return [each for each in map(_origin, origins) if each in self._known] or list(map(_origin, origins))

    def _below(self, root: str, stub: Stub, source: int) -> list[Placed]:
        head, whole = stub.head
        head = encoded(head) if stub.conditions.decoded_path else head
        if not (head or "/").startswith("/") or (whole and not head):
            return []
        paths = [head] if whole else [f"{head or '/'}x"]
        if not whole:
            paths += [
                f"{url[len(root) :]}/x" for url in self._upstreams.urls.values() if url.startswith(root + (head or "/"))
            ]
        routes = {path: self._upstreams.by_url(root + path) for path in paths}
        placed = [Placed(stub, source, root, route, path.removesuffix(route.path)) for path, route in routes.items()]
        named = [each for each in placed if not is_origin(each.route.upstream)]
        return (named if root == self._root else []) or placed


def _origin(url: str) -> str:
    parts = urlsplit(normal(url))
    return f"{parts.scheme}://{parts.netloc}"
