"""A secret in a URL's path or before its host.

No rule asks for a host: a request's path is scrubbed without it, and staging has another.
"""

import re
from collections.abc import Iterator

from retape.cassettes.scrubbing import credentials
from retape.cassettes.scrubbing.detection import values
from retape.cassettes.scrubbing.detection.patterns import lazy
from retape.cassettes.scrubbing.detection.values import Secret

_PATHS = [
    (cue, lazy(pattern, re.ASCII))
    for cue, pattern in (
        ("/t", r"/[TE][A-Z\d]{2,12}/(?:B[A-Z\d]{2,12}|(?:A[A-Z\d]{2,12}/)?\d{6,})/([A-Za-z\d]{16,})"),  # Slack
        ("/", r"/\d{17,20}/([\w-]{60,})"),  # Discord
        ("webhook/", r"/IncomingWebhook/([\da-f]{32}(?:/[\w-]{20,})*)"),  # Teams
        ("/catch/", r"/hooks/catch/\d+/(\w{5,})"),  # Zapier
        ("/with/key/", r"/with/key/([\w-]{16,})"),  # IFTTT
    )
]
# These hold a secret if it looks random. A second segment may come after the hook's own id.
_RANDOM_PATHS = [
    (cue, lazy(pattern, re.ASCII))
    for cue, pattern in (
        ("hook", r"/(?:[a-z_-]{0,12}web)?hooks?/(?:[a-z\d_-]{1,20}/){0,2}([\w-]{16,}(?:/[\w-]{20,})?)"),
        ("://hook", r"://hooks?\.[\w.-]+/(?:[\w-]{1,15}/){0,4}([\w-]{16,})"),
        ("/mcp/s/", r"/mcp/s/([\w=-]{16,})"),
        ("key/", r"/(?:api|access|secret)[_-]?key/([\w-]{16,})"),
        ("/v", r"\.(?:infura\.io|alchemy\.com|alchemyapi\.io)/(?:ws/)?v\d/([\w-]{16,})"),
    )
]
# People leave a slash in a password unescaped. After digits alone it is a port's, and begins the path.
_PASSWORD = r"""[^\s/"',]{3,200}|(?!\d*/|[^\s/@]*@[\w.:-]+/|[${<%])[^\s"',:]{3,100}?"""
_USER = lazy(rf"""://(?:[^\s/:@"\[]{{0,100}}:(?P<password>{_PASSWORD})|(?P<user>[\w-]{{20,200}}):?)@[\w\[]""")
_OBJECT_ID = lazy(r"[a-z]{2,8}_[A-Za-z\d]+")  # of a hook in the API that manages it


def may_lead_to_secret(base: str) -> bool:
    """Whether a path below this URL may be a secret that only the whole URL gives away."""
    return "hook" in base or "/services" in base or "key" in base


def find(text: str, lower: str) -> Iterator[Secret]:
    if "/" not in text:
        return
    for cue, pattern in _PATHS:
        if cue in lower:
            yield from (Secret(*found.span(1)) for found in pattern.finditer(text))
    for cue, pattern in _RANDOM_PATHS:
        for found in pattern.finditer(text) if cue in lower else ():
            if credentials.looks_random(found[1]) and not _OBJECT_ID.fullmatch(found[1]):
                yield Secret(*found.span(1))
    for found in _USER.finditer(text) if "@" in text else ():
        if found["password"] and values.look(found["password"]):
            yield Secret(*found.span("password"))
        elif found["user"] and credentials.looks_random(found["user"]):
            yield Secret(*found.span("user"))
