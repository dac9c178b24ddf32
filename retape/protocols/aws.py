"""What is particular to AWS's services: their hosts, the variables that move them, and the form of their errors."""

import re
from collections.abc import Mapping
from html import escape
from urllib.parse import urlsplit

from retape.protocols.addresses import LOOPBACK, Route
from retape.protocols.exchange import Request, Response
from retape.protocols.failures import json_response
from retape.protocols.wire import sigv4
from retape.protocols.wire.sigv4 import Scope

_REGION = r"[a-z]{2,4}(?:-[a-z]+)+-\d+"
HOST = re.compile(r"(.+)\.(?:amazonaws\.com(?:\.cn)?|(?:api|on)\.aws)")
_IN_HOST = re.compile(rf"(?:^|[.-])({_REGION})(?:\.|$)")
# One endpoint serves all of an account's resources in a region, so another region's can stand in for it.
_MOVABLE = re.compile(rf"(https://(?:s3|bedrock-runtime)(?:-fips)?(?:\.dualstack)?)(?:\.{_REGION})?(\.amazonaws\.com)")
_BUCKET = re.compile(r".+\.s3[.-].*")
_SIGNING_NAMES = {"lambda-url": "lambda", "email": "ses", "appsync-api": "appsync", "aps-workspaces": "aps"}
_VARIABLES = {"s3": "AWS_ENDPOINT_URL_S3", "dynamodb": "AWS_ENDPOINT_URL_DYNAMODB"}


def _host(url: str) -> str:
    return urlsplit(url).hostname or ""


def is_aws(url: str) -> bool:
    return bool(HOST.fullmatch(_host(url)))


def region_of(url: str) -> str | None:
    """The region that an AWS host names, if it does."""
    regions = _IN_HOST.findall(_host(url)) if is_aws(url) else []
    return regions[-1] if regions else None


def scope_of(url: str) -> Scope | None:
    """What a request to an AWS host must be signed for. None for any other host."""
    if not (found := HOST.fullmatch(_host(url))):
        return None
    labels = [label for label in _IN_HOST.sub(".", found[1]).split(".") if label not in ("", "dualstack", "vpce")]
    service = labels[-1].removesuffix("-fips") if labels else ""
    if family := re.match(r"(s3|bedrock)(?!-agentcore)(-|$)", service):
        service = family[1]
    return Scope(region_of(url) or "us-east-1", _SIGNING_NAMES.get(service, service))


def in_region(route: Route, region: str) -> Route:
    """The route to this region's endpoint of S3 or Bedrock. Any other route stays as it is."""
    if not (found := _MOVABLE.fullmatch(route.base)) or not re.fullmatch(_REGION, region):
        return route
    if region == (region_of(route.base) or "us-east-1"):
        return route
    base = f"{found[1]}.{region}{found[2]}" + ".cn" * region.startswith("cn-")
    return route._replace(base=base, url=base + route.url.removeprefix(route.base))


def endpoint_variables(urls: Mapping[str, str], own_url: str, *, intercept: bool) -> dict[str, str]:
    """What points AWS's SDKs at retape, for the upstreams that are named after a service."""

    def moves(url: str) -> bool:
        if intercept:  # clients reach the real URL through the proxy variables, unless it is on loopback
            return _host(url) in LOOPBACK
        return not (is_aws(url) and _BUCKET.fullmatch(_host(url)))  # an SDK would add the bucket a second time

    return {
        variable: f"{own_url}/{name}"
        for name, variable in _VARIABLES.items()
        if moves(urls.get(name, "")) and name in urls
    }


def refusal(request: Request, message: str) -> Response | None:
    """retape's own error in the form whose message the SDK shows, if S3's or a JSON service's SDK is asking."""
    if not sigv4.in_header(request):
        return None
    if request.header("x-amz-target"):
        return json_response(400, {"__type": "RetapeRefused", "message": message})
    if (signature := sigv4.read(request)) and signature.scope.service == "s3":
        body = f"<Error><Code>RetapeRefused</Code><Message>{escape(message)}</Message></Error>"
        return Response(status=400, headers=(("Content-Type", "application/xml"),), body=body.encode(errors="replace"))
    return None
