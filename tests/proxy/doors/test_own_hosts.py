"""A call to an upstream's own host is that upstream's, with no flag."""

import http.client
import json
import ssl
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest
import trustme

from retape.protocols.addresses import Upstreams
from retape.proxy.doors.tls import certificates
from tests.support.cli import python

PAGING = """
import json
url = env['API_BASE_URL'] + '/items?page=1'
while url:
    print(body := get(url))
    url = json.loads(body)['next']
"""


def pages(h):
    page = int(h.path[-1])
    link = f"{h.server.url}/v2/items?page={page + 1}" if page < 3 else None
    h.reply(json.dumps({"next": link}, indent=3).replace("/", "\\/"), headers={"Content-Type": "application/json"})


@pytest.mark.parametrize("kind", ["upstream", "remote"])
def test_next_links_are_followed_with_the_body_unchanged_even_once_the_upstream_has_moved(retape, request, kind):
    service = request.getfixturevalue(kind)(pages)
    recorded = retape.ok("record", "-u", f"api={service.url}/v2", *python(PAGING))
    assert json.dumps({"next": f"{service.url}/v2/items?page=2"}, indent=3).replace("/", "\\/") in recorded.stdout
    assert {each.headers["host"] for each in service.received} == {service.host}
    connections = service.connections
    replayed = retape.ok("replay", "-u", "api=https://moved.invalid", "--trace", "trace.json", *python(PAGING))
    assert (replayed.stdout, service.connections) == (recorded.stdout, connections)
    assert [(step["upstream"], step["source"]) for step in retape.trace()["steps"]] == [("api", "replayed")] * 3
    assert not retape.files_holding("PRIVATE KEY")


def test_a_client_without_hooks_trusts_the_variables_and_meets_faults(retape, remote):
    service = remote()
    with retape.record(service) as server:
        run = server.open(mode="live", faults={"rules": [{"fault": "reset", "calls": [1]}]})
        trust = ssl.create_default_context(cafile=run["env"]["SSL_CERT_FILE"])
        trust.verify_flags |= ssl.VERIFY_X509_STRICT
        with httpx.Client(proxy=run["env"]["HTTPS_PROXY"], verify=trust) as client:
            with pytest.raises(httpx.TransportError):
                client.get(f"{service.url}/x")
            assert client.post(f"{service.url}/x", content="a" * 300_000).json()["body"] == "a" * 300_000
        assert [step["upstream"] for step in server.close(run)["steps"]] == ["api", "api"]


@pytest.mark.parametrize("says_so", [True, False])
def test_a_client_that_rejects_the_certificate_fails_the_run(retape, says_so):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if says_so else ssl._create_unverified_context()
    with retape.serve("-u", "api=https://tool.invalid") as server:
        client = http.client.HTTPSConnection(urlsplit(server.url).netloc, context=context)
        client.set_tunnel("tool.invalid")
        if says_so:
            with pytest.raises(ssl.SSLCertVerificationError):
                client.connect()
        else:
            client.connect()  # one that pins a key looks at it after the handshake, and leaves
        client.close()
    assert server.returncode == 3
    assert "HTTPS to tool.invalid:443 failed: the client does not trust retape's CA" in server.stderr


def test_an_upstream_is_known_by_each_address_that_leads_to_it():
    urls = {"a": "https://Shop.example/v2", "b": "http://localhost:81", "c": "https://bücher.example:8443"}
    origin_at = Upstreams(urls).origin_at
    assert [origin_at(f"shop.example:{port}") for port in (443, 80, 22)] == [
        "https://shop.example",
        "http://shop.example",
        None,
    ]
    assert origin_at("[::1]:81") == origin_at("127.0.0.1:81") == "http://localhost:81"
    assert origin_at("xn--bcher-kva.example:8443") == "https://bücher.example:8443"


def test_roots_in_a_folder_are_kept_for_the_clients_that_read_only_a_file(tmp_path):
    own = trustme.CA().cert_pem.bytes()
    (tmp_path / "1a2b3c4d.0").write_bytes(own)
    variables = certificates.for_hosts(["127.0.0.2"], {"SSL_CERT_DIR": str(tmp_path)}).variables
    for name in ("SSL_CERT_FILE", "CURL_CA_BUNDLE"):
        bundle = Path(variables[name]).read_bytes()
        assert own in bundle and Path(variables["RETAPE_CA"]).read_bytes() in bundle
