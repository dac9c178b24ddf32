"""Puts today's credentials, from the environment, where a recorded request has placeholders."""

import re
from base64 import b64encode
from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING
from urllib.parse import quote

from retape.base.json_values import compact
from retape.cassettes.scrubbing import credentials, placeholders
from retape.cassettes.scrubbing.credentials import Name
from retape.errors import RetapeError
from retape.protocols import aws
from retape.protocols.exchange import Headers, Request, without
from retape.protocols.providers import PROVIDERS
from retape.protocols.recognition import recognise
from retape.protocols.text import edits
from retape.protocols.wire import sigv4
from retape.proxy.fetch.aws import CannotSignError, require_botocore

if TYPE_CHECKING:
    from retape.proxy.fetch.aws.credentials import Credentials
    from retape.proxy.fetch.aws.signer import Key


def _variable(*words: str) -> str:
    return re.sub(r"\W", "_", "_".join(words)).upper()


def with_credentials(request: Request, environ: Mapping[str, str]) -> Request:
    """A signature soon expires, so a request that needs one is only marked here. `signed_for` makes it."""
    name = request.upstream.rpartition("/")[2]
    provider = PROVIDERS.all().get(name)
    usual = [key for key in provider.keys if key not in provider.signing_keys] if provider else []
    general = list(dict.fromkeys([*usual, _variable(name, "api_key"), _variable(name, "token")]))
    presigned = name == "s3" and sigv4.unsigned_query(request.query) != request.query
    mark: Headers = ()
    if presigned or (sigv4.in_header(request) and environ.keys().isdisjoint(general)):
        try:
            _aws_key(environ)
        except CannotSignError as error:
            other = f" Or set {usual[0]}." if usual else ""
            raise RetapeError(f"{str(request)[:100]} needs a credential: {error}{other}") from None
        request, mark = _unsigned(request), (("Authorization", sigv4.ALGORITHM),)
    elif sigv4.in_header(request):
        request = request.but(headers=without(request.headers, {"x-amz-security-token"}))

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
    return request.but(headers=(*headers, *mark), path=path, query=query, body=body)


def _unsigned(request: Request) -> Request:
    """Without the recorded signature, nor the hashes of the body that the cassette hides."""
    stale = {"authorization", "x-amz-security-token"}
    if any(placeholders.ANY.search(v) for n, v in request.headers if n.lower().startswith("x-amz-checksum-")):
        stale.add("x-amz-sdk-checksum-algorithm")  # S3 refuses it without its checksum
    return request.but(headers=without(request.headers, stale), query=sigv4.unsigned_query(request.query))


def signed_for(url: str, request: Request, environ: Mapping[str, str]) -> Request:
    """What `with_credentials` gave, ready to be sent to `url` now. This may block, while credentials refresh."""
    if request.header("authorization") != sigv4.ALGORITHM:
        return request
    from retape.proxy.fetch.aws import signer

    names = [name.lower() for name, _ in request.headers if re.match(r"x-amz-|content-(type|md5)$", name.lower())]
    scope = aws.scope_of(url) or _guessed_scope(request, environ)
    return signer.signed(url, request, names, _aws_key(environ), scope)


def _guessed_scope(request: Request, environ: Mapping[str, str]) -> sigv4.Scope:
    """For an emulator or a gateway. Its host says nothing, and a cassette keeps no part of a signature."""
    if request.header("x-amz-target").startswith("DynamoDB"):
        service = "dynamodb"
    elif request.path.startswith("/model/") and request.method == "POST":
        service = "bedrock"
    else:
        service = request.upstream
    return sigv4.Scope(environ.get("AWS_DEFAULT_REGION") or environ.get("AWS_REGION", "us-east-1"), service)


def _aws_key(environ: Mapping[str, str]) -> "Key":
    require_botocore()
    from retape.proxy.fetch.aws.signer import Key

    found = _aws_credentials(frozenset(environ.items())).default()
    return Key(found.access_key, found.secret_key, found.token)


@lru_cache(maxsize=1)
def _aws_credentials(environ: frozenset[tuple[str, str]]) -> "Credentials":
    from retape.proxy.fetch.aws.credentials import Credentials

    return Credentials(dict(environ))
