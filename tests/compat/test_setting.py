"""Where these tests run, and the old versions of pytest that retape may be installed beside."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.compat
MARKED = """
import os, pytest, urllib.request
@pytest.mark.retape
def test_marked():
    assert urllib.request.urlopen(os.environ["API_BASE_URL"]).read() == b"hi"
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has network namespaces")
def test_no_host_can_be_reached_but_this_one():
    assert "lo" in dict(socket.if_nameindex()).values()
    assert Path("/proc/net/route").read_text().splitlines()[1:] == []


@pytest.mark.parametrize(
    ("versions", "supported"), [("6.2.5-0.13.1", False), ("7.4.4-1.0.0", False), ("7.0.0-1.2.0", True)]
)
def test_an_old_pytest_still_runs_other_tests_and_never_runs_a_marked_one_live(retape, versions, supported):
    def run():
        command = [Path(os.environ["RETAPE_VENVS"], f"pytest-{versions}", "bin", "pytest")]
        return subprocess.run(command, cwd=retape.folder, env=retape.env, capture_output=True, text=True)

    retape.write("test_other.py", "def test_other(): assert True")
    result = run()
    assert (result.returncode, "retape-" in result.stdout, "1 passed" in result.stdout) == (0, True, True), result

    retape.write("retape.yaml", "mocks: [{when: {upstream: api}, reply: {text: hi}}]")
    retape.write("test_marked.py", MARKED)
    result = run()
    assert (result.returncode == 0) == supported, result
    assert ("2 passed" if supported else "pip install -U pytest pluggy") in result.stdout + result.stderr
