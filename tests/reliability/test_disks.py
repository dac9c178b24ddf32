"""Full and read-only disks: real ones, mounted in a namespace that only retape's processes enter."""

import random
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from tests.support.cli import python


class Disk:
    """5 MB at `disk/`, which is retape's folder from now on."""

    def __init__(self, retape):
        self._mounted = retape.folder / "disk"
        self._mounted.mkdir()
        script = f"mount -t tmpfs -o size=5m none {shlex.quote(str(self._mounted))} && echo mounted && exec cat"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.holder = subprocess.Popen(["unshare", "-Urm", "sh", "-c", script], **pipes)
        assert self.holder.stdout.readline() == b"mounted\n"
        self._enter = ["nsenter", "-U", "-m", "--preserve-credentials", "-t", str(self.holder.pid)]
        retape.launcher[:0] = [*self._enter, "env", "-C", str(self._mounted)]
        retape.env["TMPDIR"] = str(retape.folder)
        self.folder = Path(f"/proc/{self.holder.pid}/root{self._mounted}")
        self.cassette = self.folder / "cassettes" / "default.yaml"

    def fill(self):
        with pytest.raises(OSError, match="No space"):
            (self.folder / "filler").write_bytes(bytes(6_000_000))

    def free(self):
        (self.folder / "filler").unlink()

    def protect(self):
        subprocess.run([*self._enter, "mount", "-o", "remount,bind,ro", self._mounted], check=True)


@pytest.fixture
def disk(retape, namespaces):
    disk = Disk(retape)
    with disk.holder:
        yield disk


@pytest.fixture
def recorded(retape, upstream, disk):
    service = upstream()
    retape.ok("record", "-u", f"api={service.url}", *ASKING)
    return service


ASKING = python("print(get(env['API_BASE_URL'] + '/old'))")


def ask(server, numbers):
    return {n: server.send(f"/api/{n}", body=random.Random(n).randbytes(10_000).hex()).body for n in numbers}


def test_a_disk_that_fills_while_recording_loses_nothing(retape, disk, recorded):
    before = disk.cassette.read_bytes()
    with retape.record(recorded) as server:
        received = ask(server, range(3))
        disk.fill()
        received |= ask(server, range(3, 6))
    assert (server.returncode, disk.cassette.read_bytes()) == (2, before)
    assert "cannot write cassettes/default.yaml: No space left on device" in server.stderr
    home, command = re.search(r"then: RETAPE_HOME=(\S+) retape (.*)", server.stderr).groups()
    assert [file.name for file in disk.cassette.parent.iterdir()] == ["default.yaml"]
    disk.free()
    retape.ok(*command.split(), env={"RETAPE_HOME": home})
    with retape.serve() as server:
        assert ask(server, range(6)) == received
    assert server.returncode == 0


def test_a_full_journal_does_not_stop_the_cassette_from_being_saved(retape, disk, upstream):
    elsewhere = ("-c", retape.cassette)
    with retape.record(upstream(), *elsewhere) as server:
        disk.fill()
        received = ask(server, range(3))
    assert (server.returncode, "warning: cannot use the journal" in server.stderr) == (0, True)
    with retape.serve(*elsewhere) as server:
        assert ask(server, range(3)) == received


def test_a_long_replay_keeps_its_whole_trace_when_the_temporary_folder_is_full(retape, disk, recorded):
    with retape.serve("--trace", retape.folder / "trace.json", env={"TMPDIR": "."}) as server:
        for number in range(8):
            assert server.send(f"/api/{number}", body="x " * 500_000).miss == "unknown"
            if number == 2:  # the first steps are on the disk
                disk.fill()
    assert (server.returncode, [step["path"] for step in retape.trace()["steps"]]) == (3, [f"/{n}" for n in range(8)])


@pytest.mark.parametrize(("spoil", "cause"), [(Disk.fill, "journal"), (Disk.protect, "Read-only file system")])
def test_replay_needs_no_disk_and_record_stops_before_the_agent_starts(retape, disk, recorded, spoil, cause):
    before = disk.cassette.read_bytes()
    subprocess.run(["rm", "-r", disk.folder / ".retape"], check=True)  # with the index
    spoil(disk)
    assert '"target": "/old"' in retape.ok("replay", *ASKING).stdout
    for mode in ("record", "auto"):
        result = retape.run("replay", "--mode", mode, *ASKING)
        assert (result.returncode, result.stdout) == (2, "")
        assert re.search(f"error: cannot .*({cause}|No space left)", result.stderr), result.stderr
    assert (disk.cassette.read_bytes(), len(recorded.received)) == (before, 1)
