"""A little of S3, DynamoDB and Bedrock behind a SigV4 check. The check shares no code with botocore or retape."""

import hmac
import posixpath
import re
import time
from base64 import b64encode
from calendar import timegm
from hashlib import md5, sha256
from urllib.parse import parse_qsl, quote, unquote
from zlib import crc32

KEY, SECRET, TOKEN = (
    "AKIAEXAMPLE234567ABC",
    "q7Lw0vXc/9RtYb2Nn4+HsKd8FgZpEa1UoJm3TiV6",
    "FwoGZXIvYXdzEJr//t0k3n+Qm9Zx81Lp4Rs7==",
)
KEYS = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET}


def _objection(got, service, region, keys):
    path, _, query = got.target.partition("?")
    pairs = parse_qsl(query, keep_blank_values=True)
    if header := got.headers["Authorization"]:
        fields = dict(re.findall(r"(\w+)=([^, ]+)", header))
        fields |= {"Date": got.headers["X-Amz-Date"], "Security-Token": got.headers["X-Amz-Security-Token"]}
    else:
        fields = {name.removeprefix("X-Amz-"): value for name, value in pairs}
    if "Credential" not in fields:
        return "MissingAuthenticationToken"
    key, *scope = fields["Credential"].split("/")
    if key not in keys or fields.get("Security-Token") != keys[key][1]:
        return "InvalidClientTokenId"
    if scope != [fields["Date"][:8], region, service, "aws4_request"]:
        return "AuthorizationHeaderMalformed"
    if time.time() - timegm(time.strptime(fields["Date"], "%Y%m%dT%H%M%SZ")) > int(fields.get("Expires", 900)):
        return "RequestExpired"
    names, payload = fields["SignedHeaders"].split(";"), sha256(got.body).hexdigest()
    if service == "s3":
        stated = got.headers["X-Amz-Content-SHA256"] if header else "UNSIGNED-PAYLOAD"
        if stated not in (payload, "UNSIGNED-PAYLOAD", "STREAMING-UNSIGNED-PAYLOAD-TRAILER"):
            return "XAmzContentSHA256Mismatch"
        if any(name.lower().startswith("x-amz-") and name.lower() not in names for name in got.headers):
            return "AccessDenied"
        path, payload = quote(unquote(path)), stated
    else:
        path = quote(posixpath.normpath(path))
    encoded = sorted((quote(n, safe=""), quote(v, safe="")) for n, v in pairs if n != "X-Amz-Signature")
    lines = [f"{name}:{','.join(' '.join(v.split()) for v in got.headers.get_all(name, []))}" for name in names]
    canonical = [got.method, path, "&".join(map("=".join, encoded)), *lines, "", ";".join(names), payload]
    text = ["AWS4-HMAC-SHA256", fields["Date"], "/".join(scope), sha256("\n".join(canonical).encode()).hexdigest()]
    signature = f"AWS4{keys[key][0]}".encode()
    for part in (*scope, "\n".join(text)):
        signature = hmac.digest(signature, part.encode(), "sha256")
    return None if "host" in names and signature.hex() == fields["Signature"] else "SignatureDoesNotMatch"


class Aws:
    """An `answer` for `upstream`. `verdicts` has each request's error code, or None."""

    def __init__(self, service, region="eu-west-1", keys=None):
        self.service, self.region, self.keys = service, region, keys or {KEY: (SECRET, None)}
        self.verdicts, self.objects = [], {}

    def __call__(self, handler):
        self.verdicts.append(code := _objection(handler.got, self.service, self.region, self.keys))
        if code is None:
            getattr(self, self.service)(handler, handler.got)
        elif self.service == "s3":
            handler.reply(f"<Error><Code>{code}</Code></Error>", 403)
        else:
            handler.reply({"__type": code, "message": code}, 403)

    def s3(self, handler, got):
        path, body = unquote(got.target.partition("?")[0]), got.body
        if got.method == "PUT":
            checksum = got.headers["x-amz-checksum-crc32"]
            if got.headers["Content-Encoding"] == "aws-chunked":
                size, _, rest = body.partition(b"\r\n")
                body, checksum = rest[: int(size, 16)], rest.split(b"crc32:")[-1].strip().decode()
            if checksum not in (None, b64encode(crc32(body).to_bytes(4)).decode()):
                return handler.reply("<Error><Code>BadDigest</Code></Error>", 400)
            self.objects[path] = body
            return handler.reply(headers={"ETag": f'"{md5(body).hexdigest()}"'})
        if "list-type=2" in got.target:
            return handler.reply(f"<ListBucketResult><KeyCount>{len(self.objects)}</KeyCount></ListBucketResult>")
        return handler.reply(self.objects[path])

    def dynamodb(self, handler, got):
        handler.reply({"Item": {**got.json.get("Key", {}), "note": {"S": "hello"}}})

    def bedrock(self, handler, got):
        if got.target.endswith("/invoke"):
            usage, content = {"input_tokens": 1, "output_tokens": 1}, [{"type": "text", "text": "invoked"}]
            reply = {"type": "message", "role": "assistant", "content": content, "stop_reason": "end_turn"}
            return handler.reply({"id": "m", "model": "m", "usage": usage, **reply})
        message = {"role": "assistant", "content": [{"text": "conversed"}]}
        usage = {"inputTokens": 1, "outputTokens": 1, "totalTokens": 2}
        return handler.reply({"output": {"message": message}, "stopReason": "end_turn", "usage": usage})
