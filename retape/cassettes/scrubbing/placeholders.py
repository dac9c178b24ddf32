"""What stands in a cassette where a secret was."""

import hmac
import re
from hashlib import scrypt

OWN = "REDACTED"  # the agent's own credentials, which differ from one machine to the next
ANY = re.compile(r"REDACTED(?:-(?:[0-9a-f]{12}|[A-Z_][A-Z0-9_]*))?")
TAGGED = re.compile(r"REDACTED-[0-9a-f]{12}")
_MOST_SLOW_TAGS = 10_000


def tagged(value: str, salt: bytes) -> str:
    """The placeholder of a secret that must stay distinct from others."""
    return f"{OWN}-{hmac.digest(salt, value.encode(errors='surrogatepass'), 'sha256').hex()[:12]}"


def named(variable: str) -> str:
    """The placeholder of a variable's value, whatever that is today."""
    return f"{OWN}-{variable.upper()}"


def fillers(stored: str, today: str) -> list[tuple[str, str]]:
    """What `today` has in place of each placeholder in `stored`; nothing unless the rest is the same."""
    first, *literals = ANY.split(stored)
    if not literals or not today.startswith(first) or not today.endswith(literals[-1]):
        return []
    position, values = len(first), []
    for number, literal in enumerate(literals, 1):
        end = len(today) - len(literal) if number == len(literals) else today.find(literal, position + 1)
        if end <= position:
            return []
        values.append(today[position:end])
        position = end + len(literal)
    return list(zip(ANY.findall(stored), values, strict=True))


class NeedsTimeError(Exception):
    """A slow tag is needed, and the caller had no time for one."""


_slow_tags: dict[bytes, str] = {}


def slowly_tagged(value: str, salt: bytes, *, hurried: bool = False) -> str:
    """Like `tagged`, for a value that people choose. With scrypt, each guess costs 16 MB and tens of milliseconds."""
    secret = hmac.digest(salt, value.encode(errors="surrogatepass"), "sha256")
    if (tag := _slow_tags.get(secret)) is None:
        if hurried:
            raise NeedsTimeError
        if len(_slow_tags) >= _MOST_SLOW_TAGS:
            _slow_tags.clear()
        tag = _slow_tags[secret] = f"{OWN}-{scrypt(secret, salt=b'retape', n=2**14, r=8, p=1, dklen=6).hex()}"
    return tag
