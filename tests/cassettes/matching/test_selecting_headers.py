"""Headers that choose the answer count, and those that only describe the client do not."""

import boto3
import pytest
from botocore.exceptions import ClientError

from retape.cassettes.matching.keys import Keys
from retape.config import Config
from retape.protocols.addresses import Upstreams
from retape.protocols.exchange import Request

# A name, two values that are recorded, and one that is not.
COUNTED = [
    ("X-Amz-Target", "Store_1.GetItem", "Store_1.PutItem", "Store_1.DeleteItem"),
    ("X-Amz-Target", "DynamoDB_20120810.GetItem", "DynamoDB_20120810.PutItem", "DynamoDB_20120810.DeleteItem"),
    ("SOAPAction", '"urn:Get"', '"urn:Put"', '"urn:Delete"'),
    ("Content-Type", 'application/soap+xml; action="a"', "application/soap+xml; action=b", "text/x; action=c"),
    ("Content-Type", "application/merge-patch+json", "application/json-patch+json", "application/apply-patch+yaml"),
    ("X-HTTP-Method-Override", "GET", "PATCH", "DELETE"),
    ("X-Goog-Upload-Command", "start", "query", "cancel"),
    ("Dropbox-API-Arg", '{"path": "/a"}', '{"path": "/b"}', '{"path": "/c"}'),
    ("x-amz-copy-source", "bucket/a", "bucket/b", "bucket/c"),
    ("x-ms-range", "bytes=0-1", "bytes=2-3", "bytes=4-5"),
    ("x-ms-documentdb-partitionkey", '["a"]', '["b"]', '["c"]'),
    ("Accept-Profile", "public", "billing", "audit"),
    ("X-Vault-Namespace", "red", "green", "blue"),
    ("Accept", "text/csv", "application/xml", "application/vnd.github.diff"),
    ("Accept", "application/json; version=1", "application/json; version=2", "application/json; odata=verbose"),
    ("Accept-Language", "de", "fr, en;q=0.5", "en"),
    ("Prefer", "return=minimal", "return=representation", "count=exact"),
    ("X-Goog-FieldMask", "places.id", "places.name", "*,a"),
    ("X-GitHub-Api-Version", "2022-11-28", "2026-03-10", "2027-01-01"),
    ("Stripe-Version", "2024-06-20", "2025-07-30.basil", "2026-09-30.endive"),
    ("Notion-Version", "2022-06-28", "2025-09-03", "2021-08-16"),
    ("Stripe-Account", "acct_1032D82eZvKYlo2C", "acct_1032D82eZvKYlo2D", "acct_1032D82eZvKYlo2E"),
    ("Xero-tenant-id", *(f"6e91a9e7-f5b2-45db-afe7-60f9ae7b3e0{n}" for n in range(3))),
    ("X-Scope-OrgID", "1", "2", "3"),
    ("login-customer-id", "111", "222", "333"),
    ("As-User", "1", "2", "3"),
]
# What one client sent, and what its successor sends for the same question.
UPGRADES = [
    ({}, {"Accept": "*/*", "Accept-Language": "*", "Sec-Fetch-Mode": "cors", "Content-Type": "application/json"}),
    ({"Accept": "*/*"}, {"Accept": "application/json"}),
    ({"Accept": "application/json; charset=utf-8"}, {"Accept": "application/json, text/plain, */*"}),
    ({"Accept": "application/vnd.github.v3+json"}, {"Accept": "application/vnd.github+json"}),
    ({"Accept": "text/csv,text/plain;q=0.5"}, {"accept": "text/plain; q=0.4, Text/CSV"}),
    ({"Accept": "text/html,image/webp,*/*;q=0.8"}, {"Accept": "text/html,image/avif,image/webp,*/*;q=0.8"}),
    ({"Prefer": "count=exact,return=minimal"}, {"Prefer": "return=minimal, count=exact"}),
    ({"X-Stainless-Package-Version": "1", "X-Client-Version": "1"}, {"X-Stainless-Package-Version": "2"}),
    ({"X-Request-Id": "1", "Idempotency-Key": "1", "X-Session-Id": "1"}, {"X-Request-Id": "2", "traceparent": "2"}),
    ({"Helicone-User-Id": "ada", "X-Goog-Api-Client": "gl-python/3.11"}, {"X-Goog-Api-Client": "gl-python/3.13"}),
    ({"OpenAI-Organization": "org-1", "OpenAI-Project": "proj_1", "x-goog-user-project": "mine"}, {}),
    (
        {"User-Agent": "Anthropic/Python 0.73.0", "anthropic-version": "2023-06-01", "anthropic-beta": "files"},
        {"User-Agent": "Anthropic/Python 1.0.0", "anthropic-version": "2026-10-21"},
    ),
]


def test_each_value_gets_its_own_answer_and_another_is_a_miss_that_names_the_header(retape, upstream):
    retape.write("retape.yaml", "match: {volatile: [date], order: any}")  # a version's date must still count

    def ask(server, number, name, value):
        return server.send(f"/api/{number}", body="{}", headers={name: value} if value else {})

    with retape.record(upstream()) as server:
        recorded = [[ask(server, n, name, v).body for v in two] for n, (name, *two, _) in enumerate(COUNTED)]
    with retape.serve() as server:
        for n, (name, first, second, other) in enumerate(COUNTED):
            for value in (other, None):
                reply = ask(server, n, name, value)
                assert reply.miss == "changed" and name.lower() in reply.message, (name, value, reply.body)
                assert "redact.env" not in reply.message
            assert [ask(server, n, name, value).body for value in (second, first)] == recorded[n][::-1], name


def test_an_upgraded_client_still_hits(retape, upstream):
    with retape.record(upstream()) as server:
        recorded = [server.send(f"/api/{n}", headers=old).body for n, (old, _) in enumerate(UPGRADES)]
    with retape.serve() as server:
        assert [server.send(f"/api/{n}", headers=new).body for n, (_, new) in enumerate(UPGRADES)] == recorded


def test_accept_does_not_count_where_the_body_chooses_the_format(retape, upstream):
    calls = [
        ("/api/chat/completions", {"model": "m", "messages": [], "stream": True}),
        ("/api/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}),
    ]
    with retape.record(upstream()) as server:
        for path, body in calls:
            server.send(path, json=body, headers={"Accept": "application/json"})
    with retape.serve() as server:
        for path, body in calls:
            assert server.send(path, json=body, headers={"Accept": "text/event-stream"}).status == 200


def test_a_header_can_be_told_not_to_count_after_recording(retape, upstream):
    with retape.record(upstream()) as server:
        server.send("/api/me", headers={"X-Tenant-Id": "one"})
    retape.write("retape.yaml", "match: {headers: [-X-Tenant-Id]}")
    with retape.serve() as server:
        assert server.send("/api/me", headers={"X-Tenant-Id": "two"}).status == 200


def test_a_volatile_id_in_a_header_is_bound(retape, upstream):
    retape.write("retape.yaml", "match: {volatile: ['job-[0-9]{4}']}")
    with retape.record(upstream()) as server:
        server.send("/api/copy", headers={"x-amz-copy-source": "in/job-1111"})
    with retape.serve() as server:
        assert server.send("/api/copy", headers={"x-amz-copy-source": "out/job-2222"}).miss == "changed"
        assert server.send("/api/copy", headers={"x-amz-copy-source": "in/job-2222"}).status == 200


def test_boto3_is_not_told_that_it_deleted_what_was_only_read(retape, upstream):
    def dynamodb(server):
        keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy"}
        return boto3.client("dynamodb", "us-east-1", endpoint_url=f"{server.url}/api", **keys)

    item = {"TableName": "bills", "Key": {"id": {"N": "1"}}}
    with retape.record(upstream(lambda h: h.reply({"Item": item["Key"]}))) as server:
        dynamodb(server).get_item(**item)
    with retape.serve() as server:
        with pytest.raises(ClientError, match=r"DeleteItem.*retape: POST api / changed"):
            dynamodb(server).delete_item(**item)
        assert dynamodb(server).get_item(**item)["Item"] == item["Key"]
    assert "x-amz-target" in server.stderr


def test_a_request_keeps_the_id_that_the_first_release_drew_its_faults_from():
    body = b'{"model": "m", "messages": [], "tools": [{"name": "b"}, {"name": "a"}]}'
    headers, query = (("X-Tenant-Id", "red"),), 'where={"b":1,"a":2}'
    request = Request(upstream="api", method="POST", path="/chat/completions", query=query, headers=headers, body=body)
    keyed = Keys(Config(), Upstreams({}), {}).of(request)
    assert keyed.loose != keyed.id == "57502ea8af3d75b49756c5fdf96f37324092633e999f15cb8410c862fae41f0d"
