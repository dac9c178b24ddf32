"""mitmproxy's flow files. Those that the real mitmdump writes are tested in tests/compat."""

import pytest

from retape.cassettes.importers.importing import import_files
from retape.cassettes.storage import store
from retape.config import Config
from retape.errors import RetapeError


def written(value):
    if isinstance(value, dict | list):
        items = [part for pair in value.items() for part in pair] if isinstance(value, dict) else value
        data, mark = b"".join(map(written, items)), b"}" if isinstance(value, dict) else b"]"
    else:
        data = value if isinstance(value, bytes) else b"" if value is None else str(value).encode()
        mark = {bytes: b",", str: b";", int: b"#", float: b"^", type(None): b"~"}[type(value)]
    return b"%d:%s%s" % (len(data), data, mark)


def flow(mode="regular", status=200, version=21, **response):
    request = {"method": b"GET", "scheme": b"https", "host": "192.0.2.1", "port": 443, "path": b"/a", "content": b""}
    return written(
        {
            "version": version,
            "type": "http",
            "client_conn": {"proxy_mode": mode},
            "request": request | {"headers": [[b"Host", b"crm.example"]]},
            "response": {"status_code": status, "headers": [], "content": b"ok"} | response,
        }
    )


@pytest.fixture
def imported(tmp_path):
    def run(data):
        (tmp_path / "flows").write_bytes(data)
        [report] = import_files([tmp_path / "flows"], tmp_path / "c.yaml", Config(), {}, {})
        return report, store.read(tmp_path / "c.yaml").exchanges

    return run


def test_a_caught_connection_goes_by_the_name_that_the_client_asked_for(imported):
    _, exchanges = imported(flow("transparent") + flow("reverse:https://192.0.2.1"))
    assert [each.request.upstream for each in exchanges] == ["https/crm.example", "https/192.0.2.1"]


def test_websockets_and_grpc_are_listed(imported):
    report, exchanges = imported(flow() + flow(status=101) + flow(trailers=[[b"grpc-status", b"0"]]))
    assert len(exchanges) == 1
    assert ["WebSocket" in report.skipped[0].reason, "gRPC" in report.skipped[1].reason] == [True, True]


def test_a_file_cut_anywhere_in_a_flow_is_refused(imported, tmp_path):
    for size in range(1, len(flow())):
        with pytest.raises(RetapeError, match=f"flow 2, at byte {len(flow())}: the file is cut short"):
            imported(flow() + flow()[:size])
    assert not (tmp_path / "c.yaml").exists()


@pytest.mark.parametrize("version", [8, 22, [0, 18], None])
def test_an_unknown_version_is_refused(imported, version):
    with pytest.raises(RetapeError, match=r"flow 2, at byte \d+: its format is version .* retape reads 9 to 21"):
        imported(flow() + flow(version=version))
