"""A checksum fits the body that the client gets, or is absent."""

import gzip
import hashlib
import json
from base64 import b64encode
from zlib import crc32

import boto3
import pytest
from botocore.config import Config

from retape.protocols.exchange import Response
from retape.protocols.wire import checksums

SECRET = "Wint3r-x9Qz7LmP0aB2cD4eF6"
BODY = json.dumps({"Item": {"note": {"S": "Leave it"}}, "password": SECRET}).encode()
S3 = {"x-amz-request-id": "1", "Accept-Ranges": "bytes", "Content-Type": "application/json"}


def b64(name, body):
    return b64encode(crc32(body).to_bytes(4) if name == "crc32" else hashlib.new(name, body).digest()).decode()


def sums(body):
    return {
        "x-amz-crc32": str(crc32(body)),
        "x-amz-checksum-crc32": b64("crc32", body),
        "x-amz-checksum-sha256": b64("sha256", body),
        "Content-MD5": b64("md5", body),
        "Digest": f"SHA-256={b64('sha256', body)}, MD5={b64('md5', body)}",
        "Content-Digest": f"sha-512=:{b64('sha512', body)}:",
        "Repr-Digest": f"sha-256=:{b64('sha256', body)}:",
        "x-goog-hash": f"md5={b64('md5', body)}",
        "Docker-Content-Digest": f"sha256:{hashlib.sha256(body).hexdigest()}",
        "X-Checksum-Sha1": hashlib.sha1(body).hexdigest(),
    }


def etag(body):
    return f'"{hashlib.md5(body).hexdigest()}"'


def store(h):
    """Serves BODY: compressed, or with a link back to the caller, if the path says so."""
    if h.command == "DELETE":
        h.reply(status=204)
        return
    body = json.dumps({"Item": {}, "self": h.got.headers["X-Link"]}).encode() if "link" in h.path else BODY
    coding = {"Content-Encoding": "gzip"} if "gzip" in h.path else {}
    body = gzip.compress(body, mtime=0) if coding else body
    h.reply(body, headers=S3 | coding | sums(body) | {"ETag": etag(body)})


def assert_fit(reply, *, present=True):
    expected = sums(reply.body)
    assert {name: reply.headers[name] for name in expected} == (expected if present else dict.fromkeys(expected))
    assert reply.headers["ETag"] == etag(reply.body) or reply.headers["ETag"].endswith('-0"')


def client(service, server, path=""):
    keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy"}
    once = Config(retries={"mode": "legacy", "total_max_attempts": 2})  # the mode that checks x-amz-crc32
    return boto3.client(service, "us-east-1", endpoint_url=f"{server.url}/api{path}", config=once, **keys)


def test_checksums_fit_bodies_that_were_scrubbed_readdressed_or_bound(retape, upstream):
    retape.write("retape.yaml", "match: {volatile: ['job-[0-9]{4}']}")

    def ask(server, job):
        return [
            server.send("/api/scrubbed"),
            server.send("/api/link", headers={"X-Link": f"{server.url}/api/next"}),
            server.send(f"/api/link/{job}", headers={"X-Link": job}),
        ]

    with retape.record(upstream(store)) as server:
        recorded = ask(server, "job-1111")
        assert_fit(server.send("/api/gzip"), present=False)
    with retape.serve() as server:
        run = server.open()
        server.url, root = run["url"], server.url
        replayed = ask(server, "job-2222")
        assert_fit(server.send("/api/gzip"), present=False)
        server.url = root
    for old, new in zip(recorded, replayed, strict=True):
        assert old.body != new.body
        assert_fit(old)
        assert_fit(new)


@pytest.mark.parametrize("mode", ["record", "replay"])
def test_checksums_fit_a_body_that_a_fault_damaged(retape, upstream, mode):
    service = upstream(store)
    with retape.record(service) as server:
        unharmed = server.send("/api/link", headers={"X-Link": "somewhere"})
    retape.write("faults.yaml", "rules:\n- {fault: drop_field, field: $.self}\n")
    with retape.serve("--mode", mode, "-u", f"api={service.url}", "--faults", "faults.yaml") as server:
        reply = server.send("/api/link", headers={"X-Link": "somewhere"})
    assert reply.status == 200 and reply.body != unharmed.body
    assert_fit(reply)


def test_boto3_accepts_what_was_scrubbed_or_decompressed_and_its_etag_still_names_the_version(retape, upstream):
    def act(server):
        for path in ("", "/gzip"):
            assert client("dynamodb", server, path).get_item(TableName="notes", Key={"id": {"N": "1"}})["Item"]
        s3 = client("s3", server)
        for key in ("plain", "gzip"):
            got = s3.get_object(Bucket="notes", Key=key, ChecksumMode="ENABLED")
            assert json.loads(got["Body"].read())["Item"]
            s3.delete_object(Bucket="notes", Key=key, IfMatch=got["ETag"])

    with retape.record(service := upstream(store)) as server:
        act(server)
    conditions = [got.headers["If-Match"] for got in service.received if got.method == "DELETE"]
    assert conditions == [etag(BODY), etag(gzip.compress(BODY, mtime=0))]
    assert not retape.files_holding(SECRET)
    with retape.serve() as server:
        act(server)


def test_checksums_fit_after_import(retape):
    packed = gzip.compress(BODY)
    headers = S3 | sums(packed) | {"ETag": etag(packed), "Content-Encoding": "gzip"}
    content = {"text": b64encode(packed).decode(), "encoding": "base64"}
    response = {"status": 200, "headers": [{"name": n, "value": v} for n, v in headers.items()], "content": content}
    entry = {"request": {"method": "GET", "url": "https://store.example/a", "headers": []}, "response": response}
    retape.ok("import", retape.write("a.har", json.dumps({"log": {"entries": [entry]}})))
    assert not retape.files_holding(f"Content-MD5: {b64('md5', packed)}")
    with retape.serve() as server:
        assert_fit(server.send("/https/store.example/a"))


def fitted(headers, body=b"123456789", status=200):
    return dict(checksums.fitted(Response(status=status, headers=tuple(headers.items()), body=body)).headers)


def test_crc32c_and_crc64nvme_have_their_published_check_values():
    crc32c, nvme = (b64encode(bytes.fromhex(check)).decode() for check in ("e3069283", "ae8b14860a799888"))
    stale = {"x-goog-hash": "crc32c=AAAAAA==", "x-amz-checksum-crc64nvme": "AAAAAAAAAAA="}
    assert fitted(stale) == {"x-goog-hash": f"crc32c={crc32c}", "x-amz-checksum-crc64nvme": nvme}


def test_a_checksum_that_cannot_be_computed_stays_only_if_another_shows_the_body_unchanged():
    unknown = {"x-amz-checksum-xxhash64": "AAAA", "Digest": "unixsum=1"}
    intact = unknown | {"Content-MD5": b64("md5", b"123456789")}
    assert fitted(intact) == intact
    assert fitted(intact, b"other") == {"Content-MD5": b64("md5", b"other")}
    assert fitted(unknown) == {}


def test_a_checksum_of_something_other_than_the_body_is_left_alone():
    stored = {"x-amz-request-id": "1", "ETag": etag(BODY), "x-goog-hash": f"md5={b64('md5', BODY)}"}
    uploaded = stored | {"x-amz-checksum-crc32": b64("crc32", BODY)}
    for headers, body, status in [
        (uploaded, b"", 200),
        (uploaded | S3 | {"Content-Length": "70"}, b"", 200),  # HEAD
        (uploaded | S3, b"", 304),
        (stored | {"Content-Range": "bytes 0-8/70"}, BODY[:9], 206),
        (S3 | {"ETag": etag(BODY), "x-amz-server-side-encryption": "aws:kms"}, b"other", 200),
        (S3 | {"x-amz-checksum-crc32": "AAAAAA==-3"}, b"other", 200),
        ({"ETag": etag(BODY)}, b"other", 200),
    ]:
        assert fitted(headers, body, status) == headers


def test_a_download_that_was_emptied_has_the_checksums_of_nothing():
    assert fitted(S3 | sums(BODY), b"") == S3 | sums(b"")
