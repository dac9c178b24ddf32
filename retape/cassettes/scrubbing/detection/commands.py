"""A password that only its place gives away: in a command line, a statement or a password file."""

import re
from collections.abc import Iterator

from retape.cassettes.scrubbing import credentials
from retape.cassettes.scrubbing.detection import values
from retape.cassettes.scrubbing.detection.patterns import lazy
from retape.cassettes.scrubbing.detection.values import VALUE, Look, Secret

_FLAG = lazy(r"""-(?:[pPawuUk]|-(?:proxy-)?user)(?=[^\s]|[ ]+[^\s-])""")
_SPACED, _JOINED = lazy(rf"""(?:[ =]+|["'],\s*(?=["'])){VALUE}"""), lazy(VALUE)
_AFTER_USER = lazy(r"""(?:[ =]*|["'],\s*)["']?[^\s:%,"']*[:%,](?P<bare>[^\s"'`]{3,500})""")
# The programs that take a password after each flag. For most others, -p is a port.
_PROGRAMS = [
    (flags, lazy(rf"(?<![\w-])(?:{programs})(?=[\s\"'])(?:(?!&&|[;|] )[^\n]|(?<=\\)\n|\n(?=[ \t]))*\Z"), value)
    for flags, programs, value in (
        (("-p",), r"mysql\w*|mariadb[\w-]*|7za?|unrar", _JOINED),
        (("-p",), r"sshpass(?= \Z)|(?:docker|podman|oc|az|cf|registry) login|mongo(?:sh|dump|restore)?|cqlsh", _SPACED),
        (("-p",), r"twine upload|skopeo login|rabbitmqadmin", _SPACED),
        (("-k",), r"openssl (?:enc|aes-[\w-]+)", _SPACED),
        (("-P",), r"sqlcmd|bcp|zip|unzip|mosquitto_[ps]ub|ipmitool", _SPACED),
        (("-a",), r"(?:redis|valkey)-cli", _SPACED),
        (("-w",), r"ldap[a-z]+", _SPACED),
        (("-u", "-U", "--user", "--proxy-user"), r"curl|smbclient|lftp", _AFTER_USER),
    )
]
_QUOTED = r"""['"]([^\s'",:}\]][^'"\n]{2,200})['"]"""
_WORD = r"""['"]?([^\s"'/*][^\s"']{2,200})"""
# Each is tried only if the text, in lower case, holds its cue.
_PLACES = [
    (cue, lazy(pattern))
    for cue, pattern in (
        ("identified ", r"(?i)identified (?:with \w+ )?by " + _QUOTED),
        ("passwd", r"""htpasswd -\w*b\w* (?:[^\s"]+ ){1,2}['"]?([^\s"'|>]{3,200})['"]?(?=[ ]*(?:[\n"|>&]|\Z))"""),
        ("passwd", r"""echo ['"]?\w+:([^\s"']{3,200})['"]? ?\| ?(?:sudo )?chpasswd"""),
        ("-stdin", r"""echo ['"]?([^\s"']{3,200})['"]? ?\|[^|\n"]{0,200}--password-stdin"""),
        ("-asplaintext", rf"(?i)SecureString (?:-String )?{_QUOTED} -AsPlainText"),
        ("sqlplus ", r"""sqlplus (?:-\w+ )*\w+/([^\s"@]{3,200})"""),
        (":thin:", r""":thin:\w+/([^\s"@]{3,200})@"""),
        ("@tcp(", r"""(?<![\w.-])[\w.-]++:([^\s"]{3,200})@tcp\("""),
        (":5432:", r""":5432:[\w*-]+:[\w*-]+:([^\s"]{3,200})"""),  # .pgpass
        ("auth", rf"""[aA]uth(?:=|\()\(?['"][\w.@-]+['"], ?{_QUOTED}\)"""),
        (".login(", rf"""\.login\(['"][\w.@-]+['"], ?{_QUOTED}\)"""),
        ("getconnection(", rf"getConnection\([^,\n]{{1,300}}, ?[^,\n]{{1,60}}, ?{_QUOTED}\)"),
        ("set password", r"(?i)set password for \S{1,100} ?= ?(?:password\()?" + _QUOTED),
        ("rabbitmqctl ", rf"rabbitmqctl (?:add_user|change_password) \S+ {_WORD}"),
        ("net use", rf"(?i)net use [^\n]{{1,200}}?/user:\S+ {_WORD}"),
        ("net user ", rf"(?i)net user \S+ {_WORD}['\"]? /add"),
        ('variable "', rf'variable "\w*(?:password|secret|token|api_key)" \{{[^{{}}]{{0,300}}?default\s*= {_QUOTED}'),
        ("password&gt;", r'(?i)password&gt;((?:[^\s"&<]|&amp;){3,200})&lt;/'),  # XML inside HTML
        ("password |", r'(?i)(?<![^\n"])\| password \| +`?([^\s"|`]*[\d!@#][^\s"|`]*)`? +\|'),  # a table's row
    )
]
_CSV_HEAD = lazy(r'(?<![^\n"])((?:[\w ]{1,40},){0,30})password((?:,[\w ]{1,40}){0,30})\r?\n')
_CSV_ROW = lazy(r'([^"\r\n]+)(?:\r?\n)?')
_HASH = lazy(r"\$(?:2[aby]|[156y]|apr1|argon2(?:id|i|d))\$[\w$./+=,]{25,200}", re.ASCII)
_AUTHORIZATION = lazy(r"""authorization["']?: ?["']?[a-z-]{3,20} ([^\s"'`,;]{6,2000})""")
_COOKIES = lazy(r"""cookie: ([^\n"']{12,8000})""")
_COOKIE = lazy(r"([\w.-]++)=([^\s;]+)")


def find(text: str, lower: str) -> Iterator[Secret]:
    for start, end in _candidates(text, lower):
        if values.look(text[start:end]) and not re.fullmatch(r"\d+:\d+", text[start:end]):  # ports
            yield Secret(start, end)
    yield from (Secret(*found.span()) for found in (_HASH.finditer(text) if "$" in text else ()))
    for found in _AUTHORIZATION.finditer(lower) if "authorization" in lower else ():
        if values.look(text[slice(*found.span(1))]) >= Look.MIXED and "=" not in found[1].rstrip("="):
            yield Secret(*found.span(1), "authorization")
    for found in _COOKIES.finditer(lower) if "cookie: " in lower else ():
        for pair in _COOKIE.finditer(text, *found.span(1)):
            if credentials.is_session_cookie(pair[1]) and credentials.looks_random(pair[2]):
                yield Secret(*pair.span(2), pair[1])


def _candidates(text: str, lower: str) -> Iterator[tuple[int, int]]:
    for flag in _FLAG.finditer(text) if "-" in text else ():
        if text[flag.start() - 1] not in " \"'":
            continue
        before = text[max(0, flag.start() - 300) : flag.start()]
        for flags, program, value in _PROGRAMS:
            if flag[0] in flags and program.search(before) and (found := value.match(text, flag.end())):
                yield values.span(found)
    for cue, pattern in _PLACES:
        if cue in lower:
            yield from (found.span(1) for found in pattern.finditer(text))
    if ",password" in lower:
        yield from _password_column(text, lower)


def _password_column(text: str, lower: str) -> Iterator[tuple[int, int]]:
    """In a CSV file without quotes."""
    for head in _CSV_HEAD.finditer(lower):
        column, commas, at = head[1].count(","), head[0].count(","), head.end()
        while commas and (row := _CSV_ROW.match(text, at)) and row[1].count(",") == commas:
            cells, at = row[1].split(","), row.end()
            start = row.start() + sum(map(len, cells[:column])) + column
            if " " not in cells[column]:
                yield start, start + len(cells[column])
