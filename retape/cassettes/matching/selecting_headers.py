"""The request headers by which APIs choose an operation, a resource, a format, a version or an account."""

import re
from collections.abc import Callable
from enum import Enum
from functools import lru_cache

from retape.cassettes.scrubbing import credentials
from retape.protocols.exchange import Headers, Request
from retape.protocols.mcp import Mcp
from retape.protocols.recognition import recognise
from retape.protocols.wire import checksums


class Selects(Enum):
    OPERATION = 1
    RESOURCE = 2
    FORMAT = 3
    VERSION = 4
    ACCOUNT = 5


# The first that fits a lower-case name has it.
_NAMES = {
    Selects.OPERATION: r"""
        x-amz-target | soapaction | (x-)?(http-)?method(-override)? | x-(\w+-)?(action|operation|command)(-name)?
      | x-goog-upload-(command|protocol|offset) | upload-(offset|concat) | content-range | depth | overwrite
      | x-amz-(invocation-type|acl|tagging|storage-class|(metadata|tagging)-directive|bypass-governance-retention)
      | x-amz-grant-.+ | x-goog-(acl|storage-class|metadata-directive) | x-ms-(lease-action|blob-type|access-tier)
      | x-ms-documentdb-(isquery|is-upsert) | x-ms-cosmos-is-query-plan-request | (x-)?dry-?run
      | x-(github|gitlab)-event | access-control-request-method
    """,
    Selects.RESOURCE: r"""
        dropbox-api-(arg|path-root) | destination | x-copy-from | x-(amz|goog|ms)-(copy|rename)-source(-range)?
      | x-(amz|goog|ms)-(\w+-)*if-.+ | x-ms-(range|continuation|max-item-count|documentdb-partitionkey(rangeid)?)
      | x-amz-(object-attributes|max-parts|part-number-marker) | last-event-id | range-unit | (accept|content)-profile
      | x-(\w+-)?(namespace|database|db|catalog|schema|collection|index|bucket|branch|dataset)(-name|-id)?
      | x-(page|per-page|page-size|page-number|offset|limit|cursor|filter|sort) | x-forwarded-host
      | x-amzn-sagemaker-(target-.+|inference-component) | azureml-model-deployment
      | x-amzn-bedrock-guardrail(identifier|version) | x-portkey-provider | x-target-(url|selector)
    """,
    Selects.FORMAT: r"""
        accept | accept-(language|datetime) | content-type | prefer | consistencylevel | x-goog-fieldmask | x-fields
      | x-(\w+-)?(format|locale|language|currency|country|timezone) | time-?zone | x-respond-with | x-amz-log-type
    """,
    Selects.VERSION: r"""
        (.+-)?api-?(version|revision) | (x-|accept-|x-accept-)?version | revision | x-ms-version | x-tc-version
      | (stripe|notion|square|intercom|linkedin|plaid|gocardless|braintree|cartesia|lob|pinwheel|persona|duffel)-version
      | cb-version | x-acs-version | x-restli-protocol-version | graphql-features
    """,
    Selects.ACCOUNT: r"""
        (.+-)?(account|tenant|org|organi[sz]ation|workspace|project|team|company|customer|merchant|business|realm
              |store|shop|site|marketplace|subaccount)(-?(id|uuid|slug|name|code))?
      | (.+-)?(user-?id|on-behalf-of|act-as|run-as|as-user) | (x-)?(\w+-)?impersonat(e|ed|ion)(-.+)? | x-user | sudo
      | stripe-context | dropbox-api-select-(user|admin) | mscrmcallerid | callerobjectid | x-anchormailbox
      | x-hasura-role | x-(trino|presto|clickhouse)-user | amazon-advertising-api-scope | fiware-service(path)?
      | x-amz-expected-bucket-owner
    """,
}
_PATTERNS = {selects: re.compile(names, re.VERBOSE) for selects, names in _NAMES.items()}
# These describe the client, or label the call for someone's logs or bill.
_LABELS = re.compile(
    r"(x-stainless|amz-sdk|sec|x-datadog|helicone|x-langfuse|langsmith|x-litellm|mcp|x-(amz|goog|ms)-meta)-.*"
    r"|x-(client|sdk)-.*|.*-(sdk|client)-(language|version|api-version)"
)
# Model SDKs send these by themselves: the accounts from variables that CI lacks along with the key.
_OF_MODEL_SDKS = re.compile(r"(openai|anthropic)-.*|x-goog-user-project")
# What other recorders write in place of a value. retape's own tags, which tell values apart, do not fit this.
_FILTERED = re.compile(r"\W*(redacted|filtered|scrubbed|masked|hidden|removed|dummy|x{3,})\W*|\*+|<[\w -]+>", re.I)

_JSON = re.compile(r"application/(json|(graphql-response|problem|vnd\.github(\.v3)?)\+json)")
_STREAMS = re.compile(r"text/event-stream|application/(x-ndjson|jsonl|binary|octet-stream|vnd\.amazon\.eventstream)")
_TELLING_TYPE = re.compile(r".*patch.*|application/vnd\.(?!api\+).*\+json.*|.*;(action|version)=.*")


@lru_cache(maxsize=1024)
def selects(name: str) -> Selects | None:
    """What the header of this name chooses, if anything."""
    name = name.lower().replace("_", "-")
    if _LABELS.fullmatch(name) or _OF_MODEL_SDKS.fullmatch(name):
        return None
    if credentials.header_name(name) is credentials.Name.CREDENTIAL and not name.endswith("partitionkey"):
        return None
    return next((kind for kind, pattern in _PATTERNS.items() if pattern.fullmatch(name)), None)


def of(request: Request) -> dict[str, str]:
    """The request's selecting headers by lower-case name, without those that say only what goes without saying."""
    found = _among(request.headers)
    if "accept" in found and _body_chooses_format(request, found["accept"]):
        return {name: value for name, value in found.items() if name != "accept"}
    return found


@lru_cache(maxsize=256)
def _among(headers: Headers) -> dict[str, str]:
    """Shared by every caller: never change it."""
    return _plain(tuple([pair for pair in headers if selects(pair[0])]))


@lru_cache(maxsize=256)
def _plain(selecting: Headers) -> dict[str, str]:
    """These come again even where another header is new in each request."""
    given: dict[str, str] = {}
    for name, value in selecting:
        name = name.lower()
        given[name] = f"{given[name]}, {value}" if name in given else value
    plain = {name: _PLAIN.get(name, checksums.original_etag)(value.strip()) for name, value in given.items()}
    return {name: value for name, value in plain.items() if value and not _FILTERED.fullmatch(value)}


def _body_chooses_format(request: Request, accepted: str) -> bool:
    """MCP and model APIs stream or not whatever is accepted, and their SDKs keep changing what they accept."""
    protocol = recognise(request)
    if isinstance(protocol, Mcp) or protocol.conversation:
        return True
    return protocol.kind == "llm" and bool(_STREAMS.fullmatch(accepted))


def _media_type(text: str) -> str:
    kind, *parameters = (part.strip() for part in text.split(";"))
    pairs = (parameter.partition("=") for parameter in parameters if parameter)
    kept = sorted(name.lower() + "=" + value.strip('"') for name, _, value in pairs if name.lower() != "charset")
    return ";".join([kind.lower(), *kept])


def _ranked(value: str) -> list[str]:
    """The items of an Accept header, the most wanted first, without wildcards and those that are refused."""
    weighted = []
    for item in value.split(","):
        weight = re.search(r";\s*q=(\d*\.?\d+)", item)
        weighted.append(
            (float(weight[1]) if weight else 1, _media_type(item.replace(weight[0], "") if weight else item))
        )
    weighted.sort(key=lambda pair: -pair[0])
    return [item for weight, item in weighted if weight and item not in ("", "*", "*/*")]


@lru_cache(maxsize=256)
def _accept(value: str) -> str:
    """HTTP clients ask for anything, or for JSON first, unless they are told otherwise."""
    wanted = _ranked(value)
    if not wanted or _JSON.fullmatch(wanted[0]):
        return ""
    if "*/*" in value and wanted[0] == "text/html":  # what a browser lists after this changes with its version
        return "text/html"
    return "image/*" if "*/*" in value and wanted[0].startswith("image/") and wanted[1:] else ", ".join(wanted)


@lru_cache(maxsize=256)
def _content_type(value: str) -> str:
    """Only a type that says what to do with the body counts: a kind of patch, a SOAP action or a version."""
    plain = _media_type(value)
    return plain if _TELLING_TYPE.fullmatch(plain) and not plain.startswith("multipart/") else ""


def _unordered(value: str) -> str:
    return ", ".join(sorted(filter(None, map(str.strip, value.split(",")))))


_PLAIN: dict[str, Callable[[str], str]] = {
    "accept": _accept,
    "accept-language": lambda value: "".join(_ranked(value)[:1]),
    "content-type": _content_type,
    "prefer": _unordered,
    "x-goog-fieldmask": _unordered,
    "soapaction": lambda value: value.strip('"'),
}
