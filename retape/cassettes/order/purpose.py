"""Whether a procedure plainly changes things.

Such a command may touch any record, if it names none. Any other procedure, such as `search` or `translate`, is still a
write, but only to the records whose names it passes.
"""

import re
from typing import Any

from retape.base.json_paths import leaves

_COMMANDS = frozenset(
    """accept ack activate add adjust advance append apply approve archive assign attach ban bid block book bump buy
    cancel capture change charge checkin checkout claim clear close commit complete confirm consume copy create credit
    deactivate debit decline decr decrement del delete deploy deposit dequeue destroy disable dispatch do drop edit
    empty enable enqueue enrol enroll exchange exec execute finish flush follow forget grant hold import incr increase
    increment insert install invite issue join kill leave like lock make mark memorize merge mkdir modify move mutate
    navigate next open patch pause pay perform place play pop post publish purchase purge push put record redeem reduce
    refill refund register reject release remember remove rename renew reopen replace reply reschedule reserve reset
    resolve restart restock restore resume return revoke rm rollback run save schedule select sell send set settle ship
    spend start step stop store submit subscribe switch sync take tick toggle topup transfer trigger turn undo unlock
    unset unsubscribe update upload upsert use void vote withdraw write
    action bash basket cart click command counter cmd payment press shell sql terminal""".split()  # noqa: SIM905
)
_QUESTIONS = frozenset({"get", "list", "search", "find", "fetch", "describe", "lookup", "read", "show", "view"})
_RUNNING = frozenset({"balance", "revision", "seq", "sequence", "remaining", "left", "counter"})
_DONE = frozenset({"ok", "success", "status", "done", "message"})
_CHANGING_SQL = re.compile(
    r"(?:^|[;)])\s*(?:(?:insert|replace|merge)\s+(?:or\s+\w+\s+)?into|update\s+\S+\s+(?:\w+\s+){0,2}set|delete\s+from"
    r"|(?:create|drop|alter|truncate)\s+(?:\w+\s+){0,2}(?:table|view|index|schema|database))\s",
    re.IGNORECASE,
)


def passes_changing_sql(arguments: Any) -> bool:
    return any(isinstance(leaf, str) and _CHANGING_SQL.search(leaf[:2000]) for _, leaf in leaves(arguments))


def is_question(name: str) -> bool:
    """Whether the name plainly says that it only reads."""
    parts = name.split("_")
    return parts[0] in _QUESTIONS and "or" not in parts and "and" not in parts


def is_command(name: str, result: Any) -> bool:
    """`name` is in lower case, with `_` between its words. An answer can give a command away too."""
    if is_question(name):
        return False
    if not _COMMANDS.isdisjoint(name.split("_")):
        return True
    return isinstance(result, dict) and bool(result) and (not _RUNNING.isdisjoint(result) or _DONE.issuperset(result))
