import gc
import os
import shutil
import signal
import ssl
import subprocess

import hypothesis
import pytest
import trustme

from tests.support.cli import Retape
from tests.support.servers import Upstream, echo

# No test may depend on the machine's speed.
hypothesis.settings.register_profile("untimed", deadline=None, suppress_health_check=[hypothesis.HealthCheck.too_slow])
hypothesis.settings.load_profile("untimed")


def pytest_configure():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it, and so would its children
    gc.set_threshold(100_000)  # with every SDK loaded, each full collection is slow
    # SDKs that run inside the test process must reach loopback directly, and nothing else.
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith(("OPENAI_", "ANTHROPIC_", "GEMINI_", "GOOGLE_", "AWS_")):
            del os.environ[name]
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


@pytest.fixture(scope="session", autouse=True)
def no_public_roots(tmp_path_factory):
    """No test needs them, and loading them is a sixth of the start of each process and most of each SDK client's."""
    file = tmp_path_factory.mktemp("roots") / "nobody.pem"
    trustme.CA().cert_pem.write_to_path(file)
    os.environ["SSL_CERT_FILE"] = str(file)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    return _fail_if_skipped(report)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    report = yield
    return _fail_if_skipped(report)


def _fail_if_skipped(report):
    if report.skipped and os.environ.get("RETAPE_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"no test may skip here: {report.longrepr}"
    return report


@pytest.fixture
def retape(tmp_path):
    command = Retape(tmp_path)
    yield command
    command.close()


@pytest.fixture
def new_interpreters(retape):
    """For what must not depend on the process: forked servers share Python's hash seed."""
    retape.forks = False


@pytest.fixture
def upstream():
    """Call it with a function that answers, or with none for an echo, to start a server."""
    started = []

    def start(answer=echo, **options):
        started.append(Upstream(answer, **options))
        return started[-1]

    yield start
    for server in started:
        server.stop()


@pytest.fixture
def remote(retape, upstream):
    """Like `upstream`, but over TLS that retape trusts, at a loopback address that NO_PROXY does not cover."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.2").configure_cert(context)
    retape.env["SSL_CERT_FILE"] = str(retape.write("staging-ca.pem", authority.cert_pem.bytes()))
    return lambda answer=echo: upstream(answer, tls=context, address="127.0.0.2")


@pytest.fixture
def mitmproxy():
    if not shutil.which(os.environ.get("RETAPE_MITMDUMP", "mitmdump")):
        pytest.skip("needs mitmproxy, which `make test` installs")


@pytest.fixture
def namespaces():
    if not shutil.which("unshare") or subprocess.run(["unshare", "-Un", "true"], capture_output=True).returncode:
        pytest.skip("needs Linux's user namespaces")
