"""How URLs map to upstreams and back, and the placeholder that stands for retape's own address."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple
from urllib.parse import urljoin, urlsplit, urlunsplit

from retape.protocols.exchange import PLACEHOLDER_HOST, Headers, Request, Response
from retape.protocols.providers import PROVIDERS
from retape.protocols.providers.provider import NO_PUBLIC_URL, below
from retape.protocols.providers.values import Value
from retape.protocols.text.edits import Edit, occurrences, through_escapes
from retape.protocols.text.rewriting import M, edit_message

PLACEHOLDER = f"http://{PLACEHOLDER_HOST}"

_DEFAULT_PORTS = {"http": ":80", "https": ":443"}
LOOPBACK = ("127.0.0.1", "localhost", "::1")


class Route(NamedTuple):
    upstream: str
    path: str  # as cassettes and selectors see it
    base: str  # the upstream's URL
    url: str  # where the request really goes, without its query


def normal(url: str) -> str:
    """A URL without credentials, default port, query or fragment."""
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2].lower().removesuffix(_DEFAULT_PORTS.get(parts.scheme, ""))
    return f"{parts.scheme}://{host}{parts.path}"


def is_origin(upstream: str) -> bool:
    """Whether this is the `SCHEME/HOST` name of an upstream that nobody named."""
    return "/" in upstream


def _authority(host: str, port: object) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _ascii(host: str) -> str:
    """A host as clients look it up. Empty if they could not."""
    try:
        return host if host.isascii() else host.encode("idna").decode()
    except UnicodeError:
        return ""


def public_urls() -> dict[str, str]:
    return {name: provider.url.rstrip("/") for name, provider in PROVIDERS.all().items()}


def _has_optional_v1(upstream: str) -> bool:
    provider = PROVIDERS.all().get(upstream)
    return provider is not None and provider.optional_v1


def _stored_path(upstream: str, path: str) -> str:
    provider = PROVIDERS.all().get(upstream)
    return (provider.stored_path(path) if provider else path) or "/"


def stand_in_origin(upstream: str) -> str:
    """An address with no path, which reaches the upstream by way of the proxy variables or the socket hooks."""
    return f"http://retape-{upstream}.invalid"


class Upstreams:
    """Upstream URLs by name.

    `values` are the user's own for the providers' variables. Those that the upstream's URL does not cover have an
    address each, `/NAME/~VARIABLE`. The providers in `without` are not upstreams here.
    """

    def __init__(self, urls: Mapping[str, str], values: Iterable[Value] = (), without: Collection[str] = ()) -> None:
        providers = self.providers = {name: each for name, each in PROVIDERS.all().items() if name not in without}
        public = {name: url for name, url in public_urls().items() if name in providers}
        self.urls = {name: normal(url).rstrip("/") for name, url in (public | dict(urls)).items()}
        self.apart = {
            value.variable: value
            for value in (each._replace(root=normal(each.root)) for each in values)
            if not value.is_reached_through(self.urls[value.provider.name])
        }
        # The longest URL that covers a request wins; among equals, one that was given beats a built-in one.
        named = (name for name in self.urls if name in urls or not providers[name].defers)
        ordered = sorted(named, key=lambda name: (-len(self.urls[name]), name not in urls, name))
        # A provider's public URL is that provider's, wherever its upstream is today.
        self._by_length = [
            *((name, self.urls[name]) for name in ordered if not is_origin(name)),
            *((value.provider.name, value.base) for value in self.apart.values() if not value.is_shared),
            *((name, url) for name, url in public.items() if url != NO_PUBLIC_URL),
            *((name, url) for name, each in providers.items() for url in each.other_urls),
        ]
        self._stand_ins = {stand_in_origin(name): name for name, each in providers.items() if each.origin_variables}

    def include_former(self, urls: Mapping[str, str]) -> None:
        """Count these URLs as their upstreams' too, since recorded links lead there. Do it before the first request."""
        self._by_length += [(name, normal(url).rstrip("/")) for name, url in urls.items() if not is_origin(name)]

    @cached_property
    def origins(self) -> dict[str, str]:
        """The origin of each named upstream, by every `HOST:PORT` that a client may connect to for it."""
        exact: dict[str, str] = {}
        alike: dict[str, str] = {}
        for url in (*(url for _, url in self._by_length), *self._stand_ins):
            parts = urlsplit(url)
            if not (host := _ascii(parts.hostname or "")):
                continue
            origin, port = f"{parts.scheme}://{parts.netloc}", parts.port or _DEFAULT_PORTS[parts.scheme][1:]
            exact.setdefault(_authority(host, port), origin)
            if host in LOOPBACK:
                alike |= {_authority(other, port): origin for other in LOOPBACK}
            elif not parts.port:  # a service behind a load balancer often links to itself with the other scheme
                alike |= {_authority(host, usual[1:]): f"{s}://{parts.netloc}" for s, usual in _DEFAULT_PORTS.items()}
        return alike | exact

    def origin_at(self, authority: str) -> str | None:
        return self.origins.get(authority)

    def by_name(self, name: str, path: str) -> Route | None:
        """The route of `/NAME` + `path`."""
        base = name.replace("/", "://", 1) if is_origin(name) else self.urls.get(name)
        if base is None:
            owner = self.owner_of(whole := f"/{name}{path}")
            return self._without_path(owner, whole) if owner else None
        if not (provider := self.providers.get(name)):
            return Route(name, path or "/", base, base + path)
        for each in self.providers.values() if "/~" in path else ():
            path = path.replace(each.disguise, "", 1)
        if base == provider.url and (owner := self.owner_of(path)) and owner != name:
            return self.by_name(owner, path)
        if path.startswith("/~"):
            variable, slash, rest = path[2:].partition("/")
            if (value := self.apart.get(variable)) and value.provider is provider:
                url, usual = value.paths(slash + rest)
                return Route(name, _stored_path(name, usual), value.base, url)
        stored = _stored_path(name, path)
        return Route(name, stored, base, provider.real_url(base, path, stored))

    def owner_of(self, path: str) -> str | None:
        """The provider that alone has such paths."""
        return next((name for name, each in self.providers.items() if each.own_paths.match(path)), None)

    def _without_path(self, name: str, path: str) -> Route | None:
        """The route of a request from a client whose base URL could not name the upstream."""
        apart = (each for each in self.providers[name].origin_variables if each in self.apart)
        is_api = self.providers[name].own_paths.match(path)
        return self.by_name(name, (next((f"/~{variable}" for variable in apart), "") if is_api else "") + path)

    def by_url(self, url: str) -> Route:
        """The route of a real URL: through the named upstream that covers it, else through its origin."""
        url = normal(url)
        for name, base in self._by_length:
            if (path := below(url, base)) is not None:
                return Route(name, _stored_path(name, path), base, url)
        parts = urlsplit(url)
        origin = f"{parts.scheme}://{parts.netloc}"
        if origin in self._stand_ins and (route := self._without_path(self._stand_ins[origin], parts.path)):
            return route
        for name, provider in self.providers.items():
            if provider.serves(origin):
                return Route(name, parts.path or "/", origin, url)
        return Route(f"{parts.scheme}/{parts.netloc}", parts.path or "/", origin, url)

    def renamed(self, request: Request) -> Request:
        """A stored request to an unnamed origin, under the name that covers it today."""
        if not is_origin(request.upstream):
            return request
        route = self.by_url(request.upstream.replace("/", "://", 1) + request.path)
        return request.but(upstream=route.upstream, path=route.path)

    def linked(self, headers: Headers, url: str, base: str = PLACEHOLDER) -> Headers:
        """The headers of a response to `url`, with their links leading through retape at `base`."""

        def through(link: str) -> str:
            try:
                parts = urlsplit(urljoin(url, link.strip()))
                if parts.scheme not in _DEFAULT_PORTS or not parts.hostname:
                    return link
            except ValueError:
                return link
            route = self.by_url(parts.geturl())
            name, path = route.upstream, route.url[len(route.base) :]
            if (named := self.by_name(name, path)) is None or named.url != route.url:
                name, path = normal(f"{parts.scheme}://{parts.netloc}").replace("://", "/"), parts.path
            return urlunsplit(("", "", f"{base}/{name}{path}", parts.query, parts.fragment))

        return _with_links(headers, through)

    def unlinked(self, headers: Headers) -> Headers:
        """The opposite of `linked`: links that lead to the real services."""

        def real(link: str) -> str:
            found = re.fullmatch(rf"{PLACEHOLDER}/((?:https?/)?[^/?#]+)([^?#]*)(.*)", link)
            route = self.by_name(found[1], found[2]) if found else None
            return route.url + found[3] if found and route else link

        return _with_links(headers, real)


_URL_HEADERS = frozenset({"location", "content-location", "operation-location", "x-goog-upload-url"})


def _with_links(headers: Headers, change: Callable[[str], str]) -> Headers:
    def value_of(name: str, value: str) -> str:
        if name == "link":
            return re.sub(r"<([^<>]*)>", lambda link: f"<{change(link[1])}>", value)
        return change(value) if name in _URL_HEADERS else value

    return tuple((name, value_of(name.lower(), value)) for name, value in headers)


def _scoped_cookie(cookie: str, route: Route, prefix: str) -> str:
    """A Set-Cookie value that a client will send back to `prefix` on retape, and to no other upstream."""
    pair, *attributes = cookie.split(";")
    # Clients take __Host- and __Secure- cookies only over TLS, so on this side they have another name.
    kept = [f"retape{pair}" if pair.startswith(("__Host-", "__Secure-")) else pair]
    for attribute in attributes:
        name, _, value = attribute.strip().partition("=")
        if name.lower() == "path":
            rest = below(value.rstrip("/"), urlsplit(route.base).path) or ""
            kept.append(f" {name}={prefix}{'' if _has_optional_v1(route.upstream) else rest}")
        elif name.lower() not in ("domain", "secure"):
            kept.append(attribute)
    return ";".join(kept)


def with_cookie_prefixes(headers: Headers) -> Headers:
    """A request's headers, with the cookies that were renamed on their way out under their own names."""
    return tuple(
        (name, re.sub(r"\bretape(?=__(Host|Secure)-)", "", value) if name.lower() == "cookie" else value)
        for name, value in headers
    )


class OwnAddress:
    """Where an agent reaches its run today. Agents paste it into prompts, inside error messages."""

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        self.url, self.prefix = url, parts.path
        self._today = parts.netloc + parts.path
        hosts = {parts.netloc, f"127.0.0.1:{parts.port}", f"localhost:{parts.port}"}
        self._port = f"{parts.port or parts.hostname}"
        self._hosts = re.compile(rf"(?<![\w.-])(?:{'|'.join(map(re.escape, sorted(hosts)))})(?!\w)")
        self._pool = (f"host='{parts.hostname}', port={parts.port})", f"host='{PLACEHOLDER_HOST}', port=80)")

    def conceal(self, message: M) -> M:
        """The message with the placeholder in place of today's address."""
        suspect = message.framing if isinstance(message, Response) else self._port in getattr(message, "target", "")
        if not (suspect or message.mentions(self._port) or (self.prefix and message.mentions(self.prefix[-8:]))):
            return message
        return edit_message(message, lambda text: through_escapes(text, self._find))

    def restore(self, response: Response, route: Route | None) -> Response:
        """The response as today's client must see it, whose cookies are to return to `route` on retape."""
        if route and response.header("set-cookie"):
            prefix = f"{self.prefix}/{route.upstream}"
            cookies = (
                (name, _scoped_cookie(value, route, prefix) if name.lower() == "set-cookie" else value)
                for name, value in response.headers
            )
            response = response.but(headers=tuple(cookies))
        if not response.mentions_retape:
            return response
        return edit_message(response, self._find_placeholder)

    def _find_placeholder(self, text: str) -> Iterator[Edit]:
        yield from occurrences(text, PLACEHOLDER, self.url)
        yield from occurrences(text, PLACEHOLDER_HOST, self._today)

    def _find(self, text: str) -> Iterator[Edit]:
        if self._port in text:
            yield from (Edit(*host.span(), PLACEHOLDER_HOST) for host in self._hosts.finditer(text))
            yield from occurrences(text, *self._pool)  # how urllib3 words its errors
        if self.prefix:
            yield from occurrences(text, self.prefix, "")
