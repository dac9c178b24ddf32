"""Tokens that a service issued. The cassette has only their placeholders, which no real service accepts."""

import re
from collections.abc import Container
from typing import Literal

from retape.base import json_paths
from retape.cassettes.matching.differences import differences
from retape.cassettes.scrubbing import callers, credentials, placeholders
from retape.cassettes.scrubbing.credentials import Name
from retape.protocols.exchange import Request, Response
from retape.protocols.text import rewriting
from retape.protocols.wire.bodies import parse_form

# `cookie` is any answer that sets a session's cookie, and `other` any that holds a token.
Login = Literal["", "password", "credential", "refresh", "cookie", "other"]
TRUE_LOGINS = ("password", "credential", "refresh")
_OAUTH_FIELDS = ("access_token", "accessToken", "id_token", "idToken")
_SESSION_FIELD = re.compile(r"(\w+_)?(session(_?(id|key))?|sid|ticket)|access|refresh|bearer")


def sent(request: Request) -> list[str]:
    """The placeholders that the request presents as credentials."""
    texts = [request.path]
    for name, value in request.headers:
        if name.lower() == "cookie":
            texts += [pair for pair in value.split(";") if credentials.is_session_cookie(pair.partition("=")[0])]
        elif credentials.header_name(name) is Name.CREDENTIAL:
            texts.append(value)
    texts += [field.value for field in credentials.fields(request.query)]
    if placeholders.OWN.encode() in request.body and request.fields.keys().isdisjoint(("messages", "contents")):
        texts += [field.value for field in credentials.fields(request.body.decode("latin-1")) if not field.quoted]
    return [tag for text in texts for tag in placeholders.TAGGED.findall(text)]


def presented(request: Request) -> list[str]:
    """Like `sent`, with every cookie and header: which of them say who is calling is judged later."""
    headers = [value for _, value in request.headers if placeholders.OWN in value]
    return [*placeholders.TAGGED.findall("\n".join(headers)), *sent(request)]


def handed_out(request: Request, response: Response) -> tuple[Login, list[str]]:
    """What kind of login a scrubbed exchange is, and the placeholders of the tokens and cookies that it gives."""
    cookies = [value.partition(";")[0] for name, value in response.headers if name.lower() == "set-cookie"]
    if not callers.is_login(request):
        if given := issued(response):
            return "other", given
        if response.status < 400 and callers.may_be_login(request):
            fields = [leaf for name, leaf in _near_top(response) if _SESSION_FIELD.fullmatch(credentials.words(name))]
            if given := placeholders.TAGGED.findall(" ".join([*cookies, *fields])):
                return "other", given
        sessions = [pair for pair in cookies if credentials.is_session_cookie(pair.partition("=")[0])]
        return ("cookie", placeholders.TAGGED.findall(" ".join(sessions))) if sessions else ("", [])
    given = placeholders.TAGGED.findall(rewriting.readable_text(response))
    if "refresh" in request.path.lower() or re.search(rb"refresh_?token", request.body, re.IGNORECASE):
        return "refresh", given
    return "password" if callers.has_password(request) else "credential", given


def issued(response: Response) -> list[str]:
    """The placeholders of the tokens that a token endpoint's response hands out."""
    if not response.mentions(placeholders.OWN):
        return []
    return placeholders.TAGGED.findall(grant(response)) + [
        leaf
        for place, leaf in json_paths.leaves(response.json)
        if len(place) <= 2 and place[-1:] and place[-1] in (*_OAUTH_FIELDS, "token")
        if isinstance(leaf, str) and placeholders.TAGGED.fullmatch(leaf)
    ]


def plainly_issued(request: Request, response: Response, kept: Container[str]) -> list[str]:
    """The tokens in the unscrubbed answer to a login or a password, which their names alone would not give away."""
    login = callers.is_login(request)
    if not login and not callers.may_be_login(request):
        return []

    def is_token(name: str, value: str) -> bool:
        if login and name.lower() in ("token", "jwt"):
            return True  # even if it is short, or looks like a word
        if login and name in ("id", "key") and response.fields.get(name) == value:
            # Beside other fields, it is more likely the user's.
            return len(response.fields) == 1 and credentials.looks_random(value)
        return bool(_SESSION_FIELD.fullmatch(credentials.words(name))) and credentials.looks_random(value)

    return [leaf for name, leaf in _near_top(response) if name.lower() not in kept and is_token(name, leaf)]


def _near_top(response: Response) -> list[tuple[str, str]]:
    """The strings of a successful answer that are not deeply nested, with their names."""
    return [
        (str(place[-1]), leaf)
        for place, leaf in json_paths.leaves(response.json)
        if 0 < len(place) <= 3 and isinstance(leaf, str) and leaf and response.status < 300
    ]


def grant(response: Response) -> str:
    """The code with which a redirect lets the client ask for a token, or ""."""
    return "".join(code or "" for code in parse_form(response.header("location").partition("?")[2]).get("code", []))


def is_oauth(response: Response) -> bool:
    return bool(grant(response)) or any(name in response.fields for name in _OAUTH_FIELDS)


def renewed(recorded: Response, fresh: Response) -> dict[str, str]:
    """The recorded placeholder of each token in a fresh response."""
    return {
        today: stored
        for _, stored, today in differences([recorded.json, grant(recorded)], [fresh.json, grant(fresh)])
        if isinstance(stored, str) and isinstance(today, str) and today and placeholders.TAGGED.fullmatch(stored)
    }


def without_stale_cookies(request: Request) -> Request:
    """A client returns the scrubbed cookies of replayed responses, which mean nothing to a real service."""
    if placeholders.OWN not in request.header("cookie"):
        return request
    kept = "; ".join(
        pair.strip() for pair in request.header("cookie").split(";") if not placeholders.TAGGED.search(pair)
    )
    others = tuple(pair for pair in request.headers if pair[0].lower() != "cookie")
    return request.but(headers=(*others, ("Cookie", kept)) if kept else others)
