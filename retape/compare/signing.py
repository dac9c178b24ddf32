"""Puts today's credentials, from the environment, where a recorded request has placeholders."""

import re
from base64 import b64encode
from collections.abc import Mapping
from urllib.parse import quote

from retape.base.json_values import compact
from retape.cassettes.scrubbing import credentials, placeholders
from retape.cassettes.scrubbing.credentials import Name
from retape.errors import RetapeError
from retape.protocols.exchange import Request
from retape.protocols.providers import PROVIDERS
from retape.protocols.recognition import recognise
from retape.protocols.text import edits


def _variable(*words: str) -> str:
    return re.sub(r"\W", "_", "_".join(words)).upper()


def with_credentials(request: Request, environ: Mapping[str, str]) -> Request:
    name = request.upstream.rpartition("/")[2]
    provider = PROVIDERS.all().get(name)
    usual = [key for key in provider.keys if key not in provider.signing_keys] if provider else []
    general = list(dict.fromkeys([*usual, _variable(name, "api_key"), _variable(name, "token")]))

    def value(placeholder: str, variables: list[str]) -> str:
        if placeholder != placeholders.OWN and not placeholders.TAGGED.fullmatch(placeholder):
            variables = [placeholder.partition("-")[2]]
        if not (found := next((environ[each] for each in variables if each in environ), None)):
            raise RetapeError(f"{str(request)[:100]} needs a credential: set {' or '.join(dict.fromkeys(variables))}")
        return found

    headers, in_header = [], False
    for header, given in request.headers:
        found = placeholders.ANY.search(given)
        if found and (credentials.header_name(header) is Name.CREDENTIAL or given.startswith("Bearer ")):
            secret, scheme = value(found[0], general), re.sub(r"^AWS4-\S+", "Bearer", given[: found.start()])
            headers.append((header, scheme + (b64encode(secret.encode()).decode() if scheme == "Basic " else secret)))
            in_header = True
        elif not found:  # a scrubbed cookie is of no use
            headers.append((header, given))

    def filled(text: str, *, in_url: bool) -> str:
        labels = {(field.start, field.end): field.label for field in credentials.fields(text) if not field.quoted}
        changes = []
        for spot in placeholders.ANY.finditer(text):
            label = labels.get(spot.span())
            if label or spot[0].partition("-")[2] in environ or (in_url and spot[0] == placeholders.OWN):
                # The key that a header takes must not also end up in a URL.
                secret = value(spot[0], [_variable(name, label or "key"), *([] if in_header else general)])
                changes.append(edits.Edit(*spot.span(), quote(secret, safe="") if in_url else compact(secret)[1:-1]))
        return edits.apply(text, changes)

    body = request.body
    if not recognise(request).model_call:  # a key must never be pasted into a prompt
        text = filled(body.decode(errors="surrogateescape"), in_url=request.json is None)
        body = text.encode(errors="surrogateescape")
    path, query = (filled(part, in_url=True) for part in (request.path, request.query))
    return request.but(headers=tuple(headers), path=path, query=query, body=body)
