"""Keeps web pages out. Any page that the user has open can aim requests at a port on their machine."""

import re
from collections.abc import Mapping
from urllib.parse import urlsplit

# Names that no web page's owner can point at this machine: addresses, single labels and private suffixes.
_PRIVATE_HOST = re.compile(r"(?:[\d.]+|\[.*\]|[\w-]+|.*\.(?:localhost|local|internal))?(?::\d+)?", re.IGNORECASE)


def objection(headers: Mapping[str, str], upstream_url: str, public_host: str | None) -> str | None:
    """Why this request is taken for a web page's, if it is."""
    host = headers.get("host", "")
    if host != public_host and not _PRIVATE_HOST.fullmatch(host):
        return "its Host is a public name, as in DNS rebinding. If that is retape's address, give it as --public-url"
    # A scraping tool may pose as the site that it asks. No other site's page can.
    page = headers.get("origin") or (headers.get("referer") if "Mozilla" in headers.get("user-agent", "") else None)
    foreign = page is not None and not f"{page}/".startswith("{}://{}/".format(*urlsplit(upstream_url)[:2]))
    if foreign or headers.get("sec-fetch-site") in ("cross-site", "same-site"):
        return "its Origin, Referer or Sec-Fetch-Site header says that a web page sent it"
    return None
