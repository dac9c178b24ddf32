"""Logs with one request to a row: CSV, JSON Lines, and a JSON list."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from retape.drafting.logs import chats
from retape.drafting.logs.log import Log
from retape.errors import RetapeError

# The first of these that a log has is read.
_FIELDS = (
    *("user_message", "user_input", "user_query", "user_request", "customer_message", "utterance", "question"),
    *("query", "input", "request", "prompt", "messages", "conversations", "conversation", "message", "text", "content"),
    *("用户问题", "用户输入", "用户消息", "问题", "提问", "请求", "消息", "内容", "文本"),
)
_ROLES = ("role", "speaker", "角色")
_SEPARATORS = ",;\t|"
_MOST_TITLES = 50
_BLANK = re.compile(r"[\s,\ufeff]*")
FIRST_RECORD = re.compile(r'^[ \t]*(?:\{|\[\s*[{"\]])', re.MULTILINE)
_NOT_THE_USERS = "its role is not the user's"


def read_table(path: Path, text: str, field: str | None, log: Log) -> None:
    csv.field_size_limit(2**31 - 1)
    if not text.strip():
        log.skipped["the file is empty"].append(str(path))
        return
    separator, header_line, header = _header(path, text, field)
    names = [_key(cell) for cell in header]
    column = names.index(next(name for name in _wanted(field) if name in names))
    role = next((names.index(name) for name in _ROLES if name in names), None)
    log.notes.append(f"{path}: read the column `{header[column].strip()}`")
    lines = io.StringIO(text, newline="")
    for _ in range(header_line):
        next(lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = header_line + 1
    try:
        for row in reader:
            where, line = f"{path}:{line}", header_line + reader.line_num + 1
            if not any(cell.strip() for cell in row) or row == header:
                continue
            if len(header) == 1:
                row = [f"{separator} ".join(row)]
            if any(cell.strip() for cell in row[len(header) :]):
                raise RetapeError(
                    f"{where}: this row has {len(row)} cells, and the header has {len(header)}. "
                    f"Put quotation marks around text that holds {separator!r}."
                )
            row += [""] * len(header)
            if role is not None and row[role].strip().lower() not in chats.USERS:
                log.skipped[_NOT_THE_USERS].append(where)
            else:
                log.add(row[column], where)
    except csv.Error as error:
        raise RetapeError(
            f'{path}:{line}: a quoted cell does not end properly ({error}). Close it, and write each " inside it as "".'
        ) from error


def _header(path: Path, text: str, field: str | None) -> tuple[str, int, list[str]]:
    """The separator, the line and the cells of the first row that names the column. A one-word title gives way."""
    wanted, found = set(_wanted(field)), []
    for number, line in enumerate(islice(io.StringIO(text, newline=""), _MOST_TITLES), 1):
        for separator in _SEPARATORS:
            with suppress(csv.Error):
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
                if wanted.intersection(map(_key, cells)):
                    found.append((separator, number, cells))
    if not found:
        raise RetapeError(
            f"{path}: none of the first {_MOST_TITLES} lines is a header with {_lacking(field, 'column')}"
        )
    return min(found, key=lambda each: (sum(map(bool, each[2])) == 1, each[1], -len(each[2])))


def read_json(path: Path, text: str, field: str | None, log: Log) -> None:
    names: dict[str, None] = {}
    keys: dict[str, None] = {}
    wanted, records = _wanted(field), 0
    for where, record in _records(path, text):
        records += 1
        if isinstance(record, str):
            log.add(record, where)
            names[""] = None
            continue
        fields = dict(_fields(record)) if isinstance(record, dict) else {"messages": record}
        said = ((name, chats.user_texts(fields[name])) for name in wanted if fields.get(name))
        name, texts = next((each for each in said if each[1]), ("", [""]))
        if any(str(fields[role]).lower() not in chats.USERS for role in _ROLES if fields.get(role)):
            log.skipped[_NOT_THE_USERS].append(where)
        else:
            log.add(texts[0], where)
        if name:
            names[name] = None
        elif len(keys) < 20:
            keys |= dict.fromkeys(fields)
    if not records:
        log.skipped["the file is empty"].append(str(path))
    elif not names:
        raise RetapeError(
            f"{path}: no record has text under {_lacking(field, 'key')} Its keys: {', '.join(keys)[:300]}"
        )
    elif shown := [f"`{name}`" for name in names if name]:
        log.notes.append(f"{path}: read the key {', '.join(shown)}")


def _records(path: Path, text: str) -> Iterator[tuple[str, Any]]:
    """Whatever stands above the first record is a title."""
    first = FIRST_RECORD.search(text)
    decoder, line, before, end = json.JSONDecoder(), 1, 0, first.start() if first and text[0] != '"' else 0
    while (blank := _BLANK.match(text, end)) and (start := blank.end()) < len(text):
        line, before = line + text.count("\n", before, start), start
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", "it is too large or too deep")
            raise RetapeError(f"{path}:{line}: this record is not valid JSON ({cause}). Mend or remove it.") from error
        is_whole_file = first and start <= first.end() and not text[end:].strip()
        if isinstance(value, list) and is_whole_file:
            yield from ((f"{path}[{number}]", each) for number, each in enumerate(value))
        else:
            yield f"{path}:{line}", value


def _fields(record: dict[str, Any], prefix: str = "") -> Iterable[tuple[str, Any]]:
    """Nested keys too, as in `request.body.text`."""
    for name, value in record.items():
        yield (key := prefix + _key(name)), value
        if isinstance(value, dict) and key.count(".") < 8:
            yield from _fields(value, f"{key}.")


def _key(name: str) -> str:
    """`User Message`, `userMessage` and `user-message` are one name."""
    return re.sub(r"[\s_-]+|(?<=[a-z])(?=[A-Z])", "_", name.strip("\ufeff \t\xa0")).lower()


def _wanted(field: str | None) -> tuple[str, ...]:
    return (_key(field),) if field else _FIELDS


def _lacking(field: str | None, kind: str) -> str:
    if field:
        return f"the {kind} `{field}`. Check --field."
    return f"a {kind} such as `text`, `message`, `query` or `input`. Name the one that holds the request with --field."
