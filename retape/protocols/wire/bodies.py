"""The structure of a body: JSON, a form, or multipart."""

from urllib.parse import unquote_plus

FORM = "application/x-www-form-urlencoded"
_LARGE = 1 << 20
_KINDS = bytes(ord("a" if 32 <= byte < 127 or byte in b"\t\n\r" else "?" if byte > 127 else "!") for byte in range(256))


def may_be_json(media_type: str) -> bool:
    # `curl -d` labels JSON as a form. A body labelled as text or bytes is compared as such.
    return "json" in media_type or media_type in ("", FORM)


def as_text(data: bytes) -> str | None:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return None


def text_amid_binary(data: bytes) -> list[tuple[int, int]] | None:
    """The spans between control bytes that hold eight printable characters in a row; None unless large and binary.

    Searching all of a video takes seconds and many times its size in memory, and finds short values by chance.
    """
    if len(data) < _LARGE or as_text(data) is not None:
        return None
    kinds, spans, end = data.translate(_KINDS), [], 0
    while (run := kinds.find(b"aaaaaaaa", end)) >= 0:
        end = kinds.find(b"!", run) + 1 or len(data)
        spans.append((kinds.rfind(b"!", 0, run) + 1, end))
    return spans


def legible(data: bytes) -> str:
    """As much of a body as is worth searching."""
    spans = text_amid_binary(data)
    return (data if spans is None else b"".join(data[start:end] for start, end in spans)).decode(errors="replace")


def parse_form(text: str) -> dict[str, list[str | None]]:
    """A query or form by key. A key without `=` has the value None; bytes that are not UTF-8 stay distinct."""
    values: dict[str, list[str | None]] = {}
    for pair in filter(None, text.split("&")):
        name, equals, value = pair.partition("=")
        values.setdefault(_unquoted(name), []).append(_unquoted(value) if equals else None)
    return values


def last_values(text: str) -> dict[str, str]:
    return {name: values[-1] or "" for name, values in parse_form(text).items()}


def _unquoted(text: str) -> str:
    try:
        return unquote_plus(text, errors="strict")
    except UnicodeDecodeError:
        return "\0" + unquote_plus(text, encoding="latin-1")


def parse_multipart(content_type: str, body: bytes) -> list[tuple[dict[str, str], bytes]] | None:
    """Each part's headers and content, or None if `body` is not whole multipart."""
    from python_multipart.exceptions import FormParserError
    from python_multipart.multipart import MultipartParser, MultipartState, parse_options_header

    boundary = parse_options_header(content_type.encode())[1].get(b"boundary")
    if not boundary:
        return None
    parts: list[tuple[bytearray, bytearray]] = []

    def on_value(data: bytes, start: int, end: int) -> None:
        parts[-1][0].extend(b"\0" + data[start:end])

    try:
        parser = MultipartParser(
            boundary,
            {
                "on_part_begin": lambda: parts.append((bytearray(), bytearray())),
                "on_header_field": lambda data, start, end: parts[-1][0].extend(data[start:end].lower()),
                "on_header_value": on_value,
                "on_header_end": lambda: parts[-1][0].extend(b"\n"),
                "on_part_data": lambda data, start, end: parts[-1][1].extend(data[start:end]),
            },
        )
        parser.write(body)
    except (FormParserError, ValueError):
        return None
    if parser.state != MultipartState.END:
        return None
    return [
        (dict(line.partition("\0")[::2] for line in head.decode("latin-1").split("\n") if line), bytes(data))
        for head, data in parts
    ]
