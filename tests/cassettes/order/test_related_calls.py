"""Which pairs of calls must keep their order, in the styles of real APIs."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import yaml


def tool(name, /, **arguments):
    return "POST /mcp", {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": name, "arguments": arguments},
    }


WRITE_FILE = tool("write_file", path="/app/src/a.py", content="x = 1")
# A write, its answer, the call after it, and that call's answer.
RELATED = [
    (("POST /payments", {"bill_id": 1}), {"id": 9}, ("GET /bills?status=open",), []),
    (("POST /payments", {"bill": 1}), {"id": 9}, ("GET /bills",), []),
    (("POST /v1/refunds", {"intent": "pi_1"}), {"id": "re_1", "charge": "ch_1"}, ("GET /v1/charges/ch_1",), {}),
    (("DELETE /comments/5",), {"id": 5, "post_id": 2}, ("GET /posts/2",), {}),
    (("PATCH /me", {"name": "Ann B"}), {"id": 7}, ("GET /users/7",), {}),
    (("PATCH /users/ann", {"name": "Ann B"}), {"id": 7}, ("GET /users/7",), {}),
    (("PATCH /pages/p1", {}), {"parent": {"database_id": "d1"}}, ("POST /databases/d1/query", {}), {}),
    (("POST /orders", {"product_id": 4}), {"id": 5}, ("GET /inventory/4",), {"product_id": 4}),
    (("PATCH /Products(1)", {}), {}, ("GET /Products",), []),
    (("PATCH /odata/Products('a')", {}), {}, ("GET /odata/Products/$count",), {}),
    (("PUT /logs/_doc/1", {}), {}, ("GET /logs/_search?q=a",), {}),
    (("POST /logs/_update/1", {}), {}, ("GET /logs/_doc/1",), {}),
    (("POST /_bulk", {}), {}, ("GET /logs/_doc/1",), {}),
    (("PUT /db/doc1", {}), {}, ("GET /db/_all_docs",), {}),
    (("PUT /v2/items/1", {}), {}, ("GET /v1/items",), []),
    (("PUT /v4/spreadsheets/S1/values/B2", {}), {}, ("GET /v4/spreadsheets/S1/values/Sheet1!A1:C9",), {}),
    (("POST /admin/reset", {}), {}, ("GET /bills/1",), {}),
    (("POST /cart/items", {"sku": "A"}), {}, ("POST /checkout", {}), {"total": 3}),
    (("POST /checkout", {}), {"total": 3}, ("GET /cart",), {}),
    (("POST /query", {"sql": "UPDATE t SET a = 1"}), {}, ("POST /query", {"sql": "SELECT * FROM t"}), {}),
    (("POST /twirp/shop.Bills/PayBill", {"id": 1}), {}, ("POST /twirp/shop.Bills/GetBill", {"id": 1}), {}),
    (tool("query", sql="insert into t values (1)"), {}, tool("query", sql="select * from t"), {}),
    (tool("pay", bill_id=1), {}, tool("status", bill=1, name="x"), {}),
    (tool("book", flight_number="A1"), {}, tool("get_reservations", email="ann@example.com"), {}),
    (WRITE_FILE, {}, tool("grep", path="/app", pattern="x"), {}),
    (WRITE_FILE, {}, tool("read_file", path="./src/a.py"), {}),
    (WRITE_FILE, {}, tool("tree", path="."), {}),
    (tool("delete_folder", path="/app"), {}, tool("read_file", path="/app/a.py"), {}),
]
UNRELATED = [
    (("PATCH /bills/1", {}), {"id": 1, "owner_id": 7}, ("GET /bills/2",), {"id": 2, "owner": {"id": 7}}),
    (("PATCH /Products(1)", {}), {}, ("GET /Products(2)",), {}),
    (("PUT /logs/_doc/1", {}), {}, ("GET /logs/_doc/2",), {}),
    (("PUT /bucket/a.txt", {}), {}, ("GET /bucket/b.txt",), {}),
    (("POST /twirp/shop.Bills/PayBill", {"id": 1}), {}, ("POST /twirp/shop.Bills/GetBill", {"id": 2}), {}),
    (tool("pay_bill", bill=1), {}, tool("get_bill", bill=2), {}),
    (tool("query", sql="select 'update t set a'"), {}, tool("query", sql="select 2"), {}),
    (WRITE_FILE, {}, tool("read_file", path="/app/src/b.py"), {}),
    (WRITE_FILE, {}, tool("grep", path="/docs", pattern="y"), {}),
]


def test_a_call_without_the_write_before_it_misses_only_if_they_are_related(retape, upstream):
    cases, answers = dict(enumerate(RELATED + UNRELATED)), []
    service = upstream(lambda h: h.reply(answers.pop()))

    def send(server, number, call):
        method, path = call[0].split()
        return server.send(f"/api{number}{path}", method, **({"json": call[1]} if call[1:] else {}))

    named = [word for number in cases for word in ("-u", f"api{number}={service.url}")]
    with retape.serve("--mode", "record", *named) as server:
        for number, (write, written, later, answer) in cases.items():
            for call, result in ((write, written), (later, answer)):
                answers.append({"jsonrpc": "2.0", "id": 1, "result": result} if call[0] == "POST /mcp" else result)
                send(server, number, call)
                time.sleep(0.003)
    with retape.serve() as server, ThreadPoolExecutor(len(cases)) as pool:
        misses = pool.map(lambda number: send(server, number, cases[number][2]).miss, cases)
        assert list(zip(cases.values(), misses, strict=True)) == [
            *((case, "state") for case in RELATED),
            *((case, None) for case in UNRELATED),
        ]


def test_threads_that_never_overlapped_in_the_recording_may_arrive_in_another_order(retape, upstream):
    with retape.record(upstream()) as server:
        recorded = [server.send("/api/orders", json={"sku": sku}).json for sku in "AB"]
    documents = list(yaml.safe_load_all(retape.cassette.read_text()))
    for exchange in documents[1:-1]:
        exchange["at"] = f"2026-01-01T00:00:0{'AB'.index(exchange['request']['json']['sku']) * 5}.000000Z"
        exchange["run"] = "one"
    retape.cassette.write_text(yaml.safe_dump_all(documents, explicit_start=True))
    with retape.serve() as server:
        late = threading.Timer(0.3, lambda: server.send("/api/orders", json={"sku": "A"}))
        late.start()
        assert server.send("/api/orders", json={"sku": "B"}).json == recorded[1]
        late.join()
    assert server.returncode == 0
