"""Clients withhold their credentials when a redirect leads to another origin.

Through retape every origin looks the same to them, so retape withholds the credentials instead.
"""

from urllib.parse import urlsplit

from retape.protocols.addresses import Upstreams
from retape.protocols.exchange import Request, Response, without
from retape.sandbox.call import Call

_GUARDED = ("authorization", "cookie")
_MOST_REMEMBERED = 10_000


class Redirects:
    def __init__(self) -> None:
        self._withheld: dict[tuple[str, str], dict[str, str]] = {}

    def leaving(self, call: Call, response: Response, upstreams: Upstreams) -> None:
        if 300 <= response.status < 400 and (location := response.header("location")):
            ((_, real),) = upstreams.unlinked((("location", location),))
            if real == location:
                return  # it does not lead through retape
            route = upstreams.by_url(real)
            # What was withheld from one hop stays withheld from the next.
            withheld = dict(self._withheld.get((call.sent.upstream, call.sent.path), {}))
            if urlsplit(real)[:2] != urlsplit(call.route.url)[:2]:
                withheld |= {name: value for name in _GUARDED if (value := call.sent.header(name))}
            if len(self._withheld) >= _MOST_REMEMBERED:
                del self._withheld[next(iter(self._withheld))]
            self._withheld[route.upstream, route.path] = withheld

    def arriving(self, request: Request) -> Request:
        if withheld := self._withheld.get((request.upstream, request.path)):
            same = {name for name, value in withheld.items() if request.header(name) == value}
            return request.but(headers=without(request.headers, same))
        return request
