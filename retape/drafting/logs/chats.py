"""What the user said in a list of messages, as providers, instrumentations and chat logs write one."""

from typing import Any

USERS = frozenset({"user", "human", "customer", "client", "visitor", "用户", "客户"})
_HOLDERS = ("text", "content", "parts", "contents", "message_content", "value")


def user_texts(messages: Any) -> list[str]:
    """One text for each of the user's messages. A tool's result is none, though some APIs give it the user's role."""
    if isinstance(messages, str):
        return [messages]
    if isinstance(messages, dict):
        if not (held := messages.get("messages") or messages.get("contents") or messages.get("input")):
            return user_texts([messages])
        return user_texts(held)
    found = []
    for each in messages if isinstance(messages, list) else ():
        message = each["message"] if isinstance(each, dict) and isinstance(each.get("message"), dict) else each
        if isinstance(message, dict):
            role = message.get("role") or message.get("from") or message.get("type") or "user"
            if str(role).lower() in USERS and (text := _text(message)):
                found.append(text)
    return found


def _text(value: Any) -> str:
    if isinstance(value, list):
        return "\n".join(filter(None, map(_text, value)))
    if isinstance(value, dict) and "tool" not in str(value.get("type")):
        return next(filter(None, (_text(value.get(name)) for name in _HOLDERS)), "")
    return value if isinstance(value, str) else ""
