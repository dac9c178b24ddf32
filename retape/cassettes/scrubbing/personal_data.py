"""`redact.pii`: stand-ins of the same shape, from ranges that belong to nobody.

A stand-in is a keyed hash of the value, so it is the same in every run and on every machine, and it
is left alone when seen again. Cassettes hold these hashes: never change how they are derived.
"""

import hmac
import re
from collections.abc import Collection, Iterator

from retape.protocols.text.edits import Edit

_DOMAIN = re.compile(r"@((?:[A-Za-z0-9\u00c0-\u024f-]+\.)+([A-Za-z]{2,}))(?![A-Za-z0-9])")
_LOCAL_PART = re.compile(r"[\w\u00c0-\u024f][\w\u00c0-\u024f.+'-]*\Z", re.ASCII)
_FILE_TYPES = frozenset({"png", "jpg", "jpeg", "gif", "svg", "webp", "js", "css", "json", "tgz"})
_EMAIL_STAND_IN = re.compile(r"person\.[0-9a-f]{12}@example\.com")

_APART = r"(?<![0-9A-Za-z])(?<![0-9A-Za-z][.-])"
_ENDS = r"(?![0-9A-Za-z]|[.-]\d)"
_PHONE = re.compile(
    rf"""{_APART}(?:
          \+[1-9](?:[ .-]?\(?\d\)?){{7,14}}                         # international
        | (?:1[ .-])?(?:\([2-9]\d\d\)\ ?|[2-9]\d\d[ .-])\d{{3}}[ .-]\d{{4}}   # North America
        | \(?0[1-9]\d{{0,3}}\)?(?:[ .-]\d{{2,8}}){{1,4}}            # national, with a trunk prefix
        | (?P<bare>\d{{10,15}})
    )(?<!\)){_ENDS}""",
    re.VERBOSE,
)
_PHONE_FIELD = re.compile(r"(phone|mobile|\btel|\bcell|\bfax)\w*\W{1,4}\Z", re.IGNORECASE)
_CARD = re.compile(
    rf"{_APART}(?=4|5[1-5]|2[2-7]|3[04-8]|6[0245])"
    rf"(?:\d{{15,16}}|\d{{4}}([ \xa0-])\d{{4}}\1\d{{4}}\1\d{{4}}|\d{{4}}[ \xa0-]\d{{6}}[ \xa0-]\d{{4,5}}){_ENDS}"
)


class PersonalData:
    def __init__(self, kinds: Collection[str], salt: bytes) -> None:
        self._kinds, self._salt = kinds, salt
        self._phones: set[str] = set()  # seen so far; without punctuation nothing else tells them from ids

    def find(self, text: str) -> Iterator[Edit]:
        """The edits of unescaped `text`."""
        if "email" in self._kinds:
            yield from self._emails(text)
        if "card" in self._kinds:
            for found in _CARD.finditer(text):
                if _luhn(digits := _digits(found[0])) == 0:
                    # Country code 999 is unassigned, so no issuer's numbers start like this.
                    body = "9999" + self._hash_digits("card", digits, len(digits) - 5)
                    yield from _over_digits(found, body + str(-_luhn(body + "0") % 10))
        if "phone" in self._kinds:
            for found in _PHONE.finditer(text):
                if stand_in := self._phone(found):
                    yield from _over_digits(found, stand_in)

    def _emails(self, text: str) -> Iterator[Edit]:
        for domain in _DOMAIN.finditer(text):
            local = _LOCAL_PART.search(text, max(0, domain.start() - 64), domain.start())
            if local is None or domain[2].lower() in _FILE_TYPES or local[0] == "git":
                continue
            if re.search(r"://[^\s/]*\Z", text[max(0, local.start() - 64) : local.start()]):
                continue  # a URL's user or password
            address = text[local.start() : domain.end()]
            if not _EMAIL_STAND_IN.search(address):
                address = f"person.{self._hash('email', address.lower()).hex()[:12]}@example.com"
            yield Edit(local.start(), domain.end(), address)

    def _phone(self, found: re.Match[str]) -> str | None:
        if re.match(r"\d\d[.-]\d\d[.-][12]\d{3}(?!\d)|\+\d{4,}\.\d+$", found[0]):  # a date, or an amount
            return None
        digits = _digits(found[0])
        american = len(digits) == 11 and digits[0] == "1"
        number = digits[1:] if american else digits
        if found["bare"] and number not in self._phones:
            labelled = _PHONE_FIELD.search(found.string, max(0, found.start() - 30), found.start())
            if not labelled:
                return None
        if found[0].lstrip("(")[0] == "0" and not 10 <= len(digits) <= 12:
            return None
        # Area code 555, country code 999 and the prefix 0999 are not in service.
        prefix = (
            "0999" if number[0] == "0" else "555" if len(number) == 10 and (american or found[0][0] != "+") else "999"
        )
        if number.startswith((prefix, "999")):
            return digits
        self._phones.add(number)
        return "1" * american + prefix + self._hash_digits("phone", number, len(number) - len(prefix))

    def _hash(self, kind: str, value: str) -> bytes:
        return hmac.digest(self._salt, f"{kind}\0{value}".encode(), "sha256")

    def _hash_digits(self, kind: str, value: str, count: int) -> str:
        return f"{int.from_bytes(self._hash(kind, value)) % 10**count:0{count}}"


def _digits(text: str) -> str:
    return "".join(str(int(digit)) for digit in re.findall(r"\d", text))


def _over_digits(found: re.Match[str], digits: str) -> Iterator[Edit]:
    """Digit by digit, so that the punctuation between them stays, however it was escaped."""
    for old, new in zip(re.finditer(r"\d", found[0]), digits, strict=True):
        yield Edit(found.start() + old.start(), found.start() + old.end(), new)


def _luhn(digits: str) -> int:
    return sum(sum(divmod(int(digit) << index % 2, 10)) for index, digit in enumerate(reversed(digits))) % 10
