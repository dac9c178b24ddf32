"""The Content-Type that a body's bytes make plain, for recordings that lost theirs.

SDKs choose their parser by it, and keys and the scrubber read a body according to it.
"""

import re

from retape.base.json_values import parse_json
from retape.protocols.wire import bodies, streams

_SSE = re.compile(rb"(?:(?:(?::|event:|id:|retry:)[^\r\n]*+)?[\r\n])*+data:")
_BOUNDARY = re.compile(rb"--([\w'()+,./:=?-]{1,70})\r\n")
_FORM = re.compile(rb"[\w.%+\[\]-]++=[^\s&=]++(?:&[\w.%+\[\]-]++=[^\s&]*+)*+")


def of_request(body: bytes) -> str | None:
    if parse_json(body) is not None:
        return "application/json"
    if (found := _BOUNDARY.match(body)) and body.rstrip().endswith(b"--%b--" % found[1]):
        return f'multipart/form-data; boundary="{found[1].decode()}"'
    return bodies.FORM if _FORM.fullmatch(body) else None


def of_response(body: bytes) -> str | None:
    if streams.AWS_FRAMES.ends(body):
        return streams.AWS_FRAMES.media_type
    if _SSE.match(body):
        return streams.SSE.media_type
    if parse_json(body) is not None:
        return "application/json"
    lines = [line for line in body.split(b"\n") if line.strip()]
    if lines and all(parse_json(line) is not None for line in lines):
        return streams.NDJSON.media_type
    return None
