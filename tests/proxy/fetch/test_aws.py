"""AWS's SDKs through a base URL, against servers that check signatures."""

import json
import re
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

import boto3
import botocore.auth
import pytest
from botocore.awsrequest import AWSRequest
from botocore.config import Config
from botocore.credentials import Credentials
from botocore.exceptions import ClientError

from retape.cassettes.scrubbing.known import KnownSecrets
from retape.protocols import aws
from retape.protocols.addresses import Upstreams
from tests.support.aws import KEY, KEYS, SECRET, TOKEN, Aws
from tests.support.cli import python, send

REGION = {"AWS_DEFAULT_REGION": "eu-west-1"}
ARN = "arn:aws:bedrock:eu-west-1:123456789012:application-inference-profile/a1b2"
HI = [{"role": "user", "content": [{"text": "Hi"}]}]
ITEM = {"TableName": "notes", "Key": {"id": {"N": "1"}}}
ODD_KEYS = ["a b+c/é ü.txt", "a//b/../c", "100%25 ~!*'()=&?#", "/lead/"]
AGENT = f"""
import anthropic, boto3, io
from botocore.config import Config
s3 = boto3.client("s3")
for key in {ODD_KEYS!r}:
    s3.put_object(Bucket="notes", Key=key, Body=io.BytesIO(key.encode()), Metadata={{"by": "two  spaces"}})
    print(s3.get_object(Bucket="notes", Key=key)["Body"].read().decode())
print(s3.list_objects_v2(Bucket="notes", Prefix="a b+/é", Delimiter="")["KeyCount"])
presigner = boto3.client("s3", config=Config(signature_version="s3v4"))
print(get(presigner.generate_presigned_url("get_object", dict(Bucket="notes", Key={ODD_KEYS[0]!r}))))
print(boto3.client("dynamodb").get_item(**{ITEM!r})["Item"]["note"]["S"])
reply = boto3.client("bedrock-runtime").converse(modelId={ARN!r}, messages={HI!r})
print(reply["output"]["message"]["content"][0]["text"])
claude = anthropic.AnthropicBedrock()
print(claude.messages.create(model={ARN!r}, max_tokens=9, messages=[dict(role="user", content="Hi")]).content[0].text)
"""


def client(service, url, key=KEY, secret=SECRET, token=None, region="eu-west-1", **config):
    session = boto3.Session(key, secret, token, region)
    return session.client(service, endpoint_url=url, config=Config(retries={"total_max_attempts": 1}, **config))


def signed(url, body=b"{}", host=None):
    """The headers of a request to DynamoDB."""
    headers = {"X-Amz-Target": "DynamoDB_20120810.GetItem", "Content-Type": "application/x-amz-json-1.0"}
    request = AWSRequest("POST", url, headers | ({"Host": host} if host else {}), body)
    botocore.auth.SigV4Auth(Credentials(KEY, SECRET), "dynamodb", "eu-west-1").add_auth(request)
    return dict(request.headers)


@pytest.mark.parametrize("token", [None, TOKEN])
def test_sdks_record_through_base_urls_replay_with_no_credentials_and_drift(retape, upstream, token):
    services = {name: Aws(name, keys={KEY: (SECRET, token)}) for name in ("s3", "dynamodb", "bedrock")}
    servers = {name: upstream(service) for name, service in services.items()}
    options = [part for name, server in servers.items() for part in ("-u", f"{name}={server.url}")]
    env = KEYS | REGION | ({"AWS_SESSION_TOKEN": token} if token else {})
    recorded = retape.ok("record", *options, *python(AGENT), env=env)
    assert recorded.stdout.splitlines() == [*ODD_KEYS, "4", ODD_KEYS[0], "hello", "conversed", "invoked"]
    assert "SigV4" not in recorded.stderr
    assert [service.verdicts for service in services.values()] == [[None] * 10, [None], [None] * 2]
    for secret in (KEY, SECRET, TOKEN, quote(TOKEN, safe="")):
        assert not retape.files_holding(secret)

    assert retape.ok("replay", *python(AGENT)).stdout == recorded.stdout
    assert "no AWS credentials" in retape.run("drift").stderr
    assert sum(len(service.verdicts) for service in services.values()) == 13

    retape.ok("drift", "--writes", env=env)
    for service, least in zip(services.values(), (19, 2, 4), strict=True):
        assert set(service.verdicts) == {None} and len(service.verdicts) >= least


def test_without_botocore_the_upstream_refuses_and_retape_names_the_extra(retape, upstream):
    hidden = "import sys; sys.modules['botocore'] = None; from retape.cli import main; main()"
    retape.launcher = [sys.executable, "-c", hidden]
    with (
        retape.record(upstream(Aws("dynamodb")), env=KEYS) as server,
        pytest.raises(ClientError, match="SignatureDoesNotMatch"),
    ):
        client("dynamodb", f"{server.url}/api").get_item(**ITEM)
    assert "pip install 'retape[aws]'" in server.stderr


def test_a_pinned_body_and_path_are_what_is_signed(retape, upstream):
    retape.write("retape.yaml", f"pin: {{temperature: 0, model: {{bedrock: '{ARN}'}}}}")
    with retape.record(service := upstream(Aws("bedrock")), name="bedrock", env=KEYS) as server:
        client("bedrock-runtime", f"{server.url}/bedrock").converse(modelId="amazon.nova-pro-v1:0", messages=HI)
    (got,) = service.received
    assert (got.target, got.json["inferenceConfig"]) == (f"/model/{quote(ARN, safe='')}/converse", {"temperature": 0})


def test_unsigned_and_chunked_uploads_and_marked_etags_are_accepted_within_a_named_run(retape, upstream):
    service = upstream(store := Aws("s3"))
    with retape.serve("--mode", "live", "-u", f"s3={service.url}", env=KEYS) as server:
        url = server.open()["env"]["AWS_ENDPOINT_URL_S3"]
        unhashed = client("s3", url, s3={"payload_signing_enabled": False})
        unhashed.put_object(Bucket="notes", Key="unsigned", Body=b"one")

        def as_over_tls(params, **_):
            params["context"]["checksum"]["request_algorithm"]["in"] = "trailer"

        (chunking := client("s3", url)).meta.events.register("before-call.s3.PutObject", as_over_tls)
        chunking.put_object(Bucket="notes", Key="chunked", Body=b"two")
        unhashed.get_object(Bucket="notes", Key="chunked", IfMatch=f'"{"a" * 32}-0"')
        link = client("s3", url, signature_version="s3v4").generate_presigned_url(
            "put_object", {"Bucket": "notes", "Key": "by link"}
        )
        assert send(link, "PUT", body=b"three").status == 200
    assert store.objects == {"/notes/unsigned": b"one", "/notes/chunked": b"two", "/notes/by link": b"three"}
    hashes = [got.headers["X-Amz-Content-SHA256"] for got in service.received[:2]]
    assert hashes == ["UNSIGNED-PAYLOAD", "STREAMING-UNSIGNED-PAYLOAD-TRAILER"]
    assert service.received[2].headers["If-Match"] == f'"{"a" * 32}"'


def test_each_request_keeps_the_identity_that_signed_it_as_keys_rotate(retape, upstream):
    def issue(number):
        keys = {"AccessKeyId": f"turn{number}", "SecretAccessKey": f"secret{number}", "SessionToken": TOKEN}
        retape.write("issued.json", json.dumps({"Version": 1, **keys}))

    retape.write(".env", f"AWS_ACCESS_KEY_ID={KEY}\nAWS_SECRET_ACCESS_KEY={SECRET}\nAWS_PROFILE=rotating\n")
    retape.write(".aws/credentials", "[other]\naws_access_key_id = other\naws_secret_access_key = others\n")
    retape.write(".aws/config", "[profile rotating]\ncredential_process = cat issued.json\n")
    keys = {KEY: (SECRET, None), "other": ("others", None), "turn1": ("secret1", TOKEN), "turn2": ("secret2", TOKEN)}
    order = [KEY, "other", "turn1", "turn2", "turn1"]
    with retape.record(service := upstream(Aws("dynamodb", keys=keys))) as server:
        for number, key in enumerate(order):
            issue(1 if number < 3 else 2)
            client("dynamodb", f"{server.url}/api", key, *keys[key]).get_item(**ITEM)
    assert [got.headers["Authorization"].split("=")[1].split("/")[0] for got in service.received] == order


def test_slow_credentials_are_fetched_once_and_hold_up_no_other_request(retape, upstream):
    asked, released = threading.Event(), threading.Event()

    def issue(handler):
        asked.set()
        released.wait(60)
        handler.reply(
            {"AccessKeyId": KEY, "SecretAccessKey": SECRET, "Token": TOKEN, "Expiration": "2999-01-01T00:00Z"}
        )

    issuer, service = upstream(issue), upstream(Aws("dynamodb", keys={KEY: (SECRET, TOKEN)}))
    env = {"AWS_CONTAINER_CREDENTIALS_FULL_URI": issuer.url}
    with retape.record(service, env=env) as server, ThreadPoolExecutor() as pool:
        table = client("dynamodb", f"{server.url}/api", token=TOKEN)
        waiting = pool.submit(table.get_item, **ITEM)
        assert asked.wait(60)
        assert server.send("/_retape/health").status == 200
        released.set()
        assert waiting.result()["Item"] == table.get_item(**ITEM)["Item"]
    assert len(issuer.received) == 1


def test_credentials_that_fail_to_load_are_reported_without_their_output(retape, upstream):
    retape.write(".aws/config", "[default]\ncredential_process = sh -c 'echo $0$0 >&2; exit 1' hush\n")
    with retape.record(upstream(Aws("dynamodb"))) as server:
        assert server.send("/api/", body="{}", headers=signed(f"{server.url}/api/")).status == 403
    assert "could not load the AWS credentials (CredentialRetrievalError)" in server.stderr
    assert "hushhush" not in server.stderr


def test_nothing_is_signed_for_a_client_that_has_not_just_signed_the_same_request(retape, upstream, monkeypatch):
    service, other = upstream(table := Aws("dynamodb")), upstream(Aws("dynamodb"))
    with retape.record(service, "-u", f"other={other.url}", env=KEYS) as server:
        url = f"{server.url}/api/"
        for key, secret in ((KEY, "a guess"), ("another", "identity")):
            with pytest.raises(ClientError):
                client("dynamodb", url, key, secret).get_item(**ITEM)
        assert send(url, body='{"changed": 1}', headers=signed(url)).status == 403
        assert send(url, body="{}", headers=signed(url) | {"X-Amz-Target": "DynamoDB_20120810.Scan"}).status == 403
        assert send(f"{server.url}/other/", body="{}", headers=signed(url)).status == 403
        assert send(url, body="{}", headers=signed(url, host=service.host)).status == 403
        with monkeypatch.context() as patch:
            patch.setattr(botocore.auth, "get_current_datetime", lambda: datetime.now(UTC) - timedelta(hours=1))
            assert send(url, body="{}", headers=signed(url)).status == 403
        assert send(url, body="{}", headers=signed(url)).status == 200
    assert table.verdicts.count(None) == 1
    for cause in ("does not fit", "no AWS credentials with the access key", "has expired"):
        assert cause in server.stderr


def test_a_request_by_way_of_the_proxy_variables_keeps_its_signature(retape, upstream):
    service = upstream(Aws("dynamodb"))
    with retape.record(service, env=KEYS) as server:
        table, sent = client("dynamodb", service.url, proxies={"http": server.url}), []
        table.meta.events.register("before-send", lambda request, **_: sent.append(request.headers["Authorization"]))
        table.get_item(**ITEM)
    assert [got.headers["Authorization"].encode() for got in service.received] == sent
    assert "1 recorded" in server.stderr


def test_aws_is_sent_only_what_it_would_accept_and_in_the_region_that_was_signed_for(retape, upstream):
    """Every connection goes to a proxy of the test's own, which refuses it."""
    proxy = upstream(lambda handler: handler.reply(status=403))
    urls = ["-u", "s3=https://s3.amazonaws.com", "-u", "dynamodb=https://dynamodb.us-east-1.amazonaws.com"]
    with retape.serve("--mode", "record", *urls, env=KEYS | {"HTTPS_PROXY": proxy.url}) as server:
        with pytest.raises(ClientError, match="signed for eu-west-1, but its upstream is in us-east-1"):
            client("dynamodb", f"{server.url}/dynamodb").get_item(**ITEM)
        with pytest.raises(ClientError, match="was not sent: retape finds no AWS credentials"):
            client("bedrock-runtime", f"{server.url}/bedrock", "another").converse(modelId="m", messages=HI)
        assert not proxy.received
        with pytest.raises(ClientError):
            client("bedrock-runtime", f"{server.url}/bedrock").converse(modelId="m", messages=HI)
        with pytest.raises(ClientError):
            client("s3", f"{server.url}/s3").get_object(Bucket="notes", Key="a")
    hosts = [f"{service}.eu-west-1.amazonaws.com:443" for service in ("bedrock-runtime", "s3")]
    assert [got.target for got in proxy.received] == hosts


def test_a_world_is_probed_with_signed_requests(retape, upstream):
    notes = {str(n): {"id": str(n), "text": f"note {n}", "owner": "ab"[n % 2]} for n in range(1, 6)}
    table = Aws("dynamodb")
    table.dynamodb = lambda handler, got: handler.reply(
        {"Items": [note for note in notes.values() if got.json.get("owner") in (None, note["owner"])]}
    )
    with retape.record(service := upstream(table), name="dynamodb", env=KEYS) as server:
        for body in (b'{"owner": "a"}', b'{"owner": "b"}'):
            send(url := f"{server.url}/dynamodb/", body=body, headers=signed(url, body))
    retape.ok("world", "learn", retape.cassette, "-o", "world.yaml")
    retape.ok("world", "probe", "world.yaml", "--budget", "4", env=KEYS | REGION)
    assert set(table.verdicts) == {None} and len(table.verdicts) > 2
    assert {got.headers["X-Amz-Target"] for got in service.received} == {"DynamoDB_20120810.GetItem"}
    assert not retape.files_holding(KEY)


def test_a_cassette_names_each_operation_and_one_that_hides_them_still_replays(retape, upstream):
    def act(server):
        table = client("dynamodb", f"{server.url}/api")
        before = table.get_item(**ITEM)["Item"]
        table.delete_item(**ITEM)
        return before, table.get_item(**ITEM)["Item"]

    with retape.record(upstream(lambda h: h.reply({"Item": {"n": {"N": str(h.number)}}})), env=KEYS) as server:
        recorded = act(server)
    text, tags = retape.cassette.read_text(), KnownSecrets(b"")
    assert tags.tag("DynamoDB_20120810.GetItem") == "REDACTED-216cd3e45d26"  # as earlier releases wrote it
    hidden, count = re.subn(r"DynamoDB_20120810\.\w+", lambda found: tags.tag(found[0]), text)
    assert count >= 2
    for content in (text, hidden):
        retape.cassette.write_text(content)
        with retape.serve() as server:
            assert act(server) == recorded
            with pytest.raises(ClientError, match="retape: GET s3 /notes/a"):
                client("s3", f"{server.url}/s3").get_object(Bucket="notes", Key="a")


@pytest.mark.parametrize(
    ("host", "scope"),
    [
        ("bedrock-runtime-fips.us-gov-west-1.amazonaws.com", ("us-gov-west-1", "bedrock")),
        ("s3.amazonaws.com", ("us-east-1", "s3")),
        ("logs-us-west-2.s3.dualstack.eu-west-1.amazonaws.com", ("eu-west-1", "s3")),
        ("notes.s3-eu-west-1.amazonaws.com", ("eu-west-1", "s3")),
        ("dynamodb.cn-north-1.amazonaws.com.cn", ("cn-north-1", "dynamodb")),
        ("a1.execute-api.ap-south-1.amazonaws.com", ("ap-south-1", "execute-api")),
        ("search-a.eu-west-1.es.amazonaws.com", ("eu-west-1", "es")),
        ("a1.lambda-url.eu-west-1.on.aws", ("eu-west-1", "lambda")),
        ("s3.amazonaws.com.example", None),
    ],
)
def test_a_host_tells_its_scope(host, scope):
    assert aws.scope_of(f"https://{host}/a") == scope


def test_sdks_are_pointed_at_retape_only_for_a_service_that_is_named_and_not_intercepted():
    def variables(intercept=False, **urls):
        return aws.endpoint_variables(Upstreams(urls).urls, "R", intercept=intercept)

    assert variables(s3="https://s3.amazonaws.com") == {"AWS_ENDPOINT_URL_S3": "R/s3"}
    assert variables() == variables(s3="https://notes.s3.amazonaws.com") == {}
    assert variables(intercept=True, s3="https://s3.amazonaws.com") == {}
