"""Data that the browser unpacks only when it is looked at, so that a large page opens at once."""

import zlib
from base64 import b64encode

import msgspec

from retape.base.json_values import Json


def packed(value: Json) -> str:
    return b64encode(zlib.compress(msgspec.json.encode(value), 1)).decode()
