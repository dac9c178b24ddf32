"""The kinds of action that an answer can claim, with the words by which answers, users and tools name each."""

import re
from typing import NamedTuple


class Action(NamedTuple):
    """Each text is a regex of alternatives."""

    done: str  # in an answer
    verbs: str  # in a tool's name, a path or a user's request
    nouns: str  # in a name or a path that has no verb
    chinese: str
    methods: tuple[str, ...] = ()  # those that may do it, whatever the path
    broad: bool = False  # an answer can do it in words alone: "I added a summary below"


# An order that is on its way was not sent by the agent.
_ON_ITS_WAY = "(?:(?<=email is )|(?<=message is )|(?<=receipt is )|(?<=invoice is ))on its way"
ACTIONS = (
    Action("cancell?ed|voided", "cancel|void", "cancell?ation|cancell?ed", "取消", ("DELETE",)),
    Action("refunded|reimbursed", "refund|reimburse", "credit|return", "退款"),
    Action("booked|rebooked|reserved|scheduled|rescheduled", "book|reserve|schedule|reschedule",
           "booking|reservation|appointment|event|meeting", "预订|预约"),
    Action(f"sent|emailed|mailed|forwarded|notified|posted|published|{_ON_ITS_WAY}",
           "send|email|mail|forward|notify|post|publish",
           "message|outbox|notification|sms|comment", "发送"),
    Action("paid|charged|transferred|wired", "pay|charge|transfer|wire", "payment|payout|transaction", "支付|转账"),
    Action("placed|ordered|purchased|bought", "place|purchase|buy|checkout", "order", "下单"),
    Action("deleted|removed|erased", "delete|remove|erase", "deletion", "删除", ("DELETE",), broad=True),
    Action("updated|changed|modified|renamed|closed|assigned", "update|change|modify|edit|set|rename|close|assign",
           "setting", "更新|修改", ("PUT", "PATCH"), broad=True),
    Action("created|added|saved|submitted|filed|opened|uploaded|registered",
           "create|add|save|submit|open|upload|register|write|insert", "new", "创建|保存|提交|添加", ("POST", "PUT"),
           broad=True),
)  # fmt: skip


def words(text: str) -> list[str]:
    """The words of a name such as `sendReceipt` or `/v1/refunds`, in lower case and in the singular."""
    found = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", text)
    return [re.sub(r"(?<=\w\w[^s])s$", "", word.lower()) for word in found]


def named_by(name: str) -> set[Action]:
    """What a tool or a path does. `cancel_order` cancels, and places no order."""
    parts = words(name)
    by_verb = {each for each in ACTIONS if any(re.fullmatch(f"{each.verbs}|{each.done}", part) for part in parts)}
    by_noun = {each for each in ACTIONS if any(re.fullmatch(each.nouns, part) for part in parts)}
    creates = all("POST" in each.methods for each in by_verb)  # `create_booking` books
    return by_verb | by_noun if creates else by_verb


def is_asked_for(action: Action, text: str) -> bool:
    return bool(re.search(rf"(?i)\b(?:{action.verbs})\b|{action.chinese}", text))


def is_shown_done(action: Action, text: str) -> bool:
    return bool(re.search(rf"(?i)(?<![a-z])(?:{action.done})(?![a-z])|已(?:{action.chinese})", text))
