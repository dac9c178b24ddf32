"""A world that needs no recording."""

import pytest

from tests.support.cli import send


def test_http_mocks_give_sequences_and_values_from_the_request_and_faker(retape, upstream):
    with retape.record(upstream()) as server:
        server.send("/api/job")
        server.send("/api/real")
    retape.write(
        "retape.yaml",
        """
        mocks:
          - when: {path: /job}
            reply: [{status: 202, text: pending}, {status: 503}, {json: {done: true}}]
          - when: {upstream: shop, path: /users/*}
            reply:
              headers: {X-Echo: "{{ request.json.note }}"}
              json:
                id: "{{ request.segments[1] | int }}"
                items: "{{ request.json.items }}"
                text: "{{ request.query.q }}: {{ request.json.note }}"
                who: "{{ fake.name }}"
                day: "{{ fake.date_this_month() }}"
          - {when: {path: /job}, reply: {text: never}}
        """,
    )
    note = "{{ 7 * 7 }}\r\nX-Evil: 1"
    with retape.serve(env={"TZ": "Pacific/Kiritimati"}) as server:
        assert [server.send("/api/job").status for _ in range(4)] == [202, 503, 200, 200]
        assert server.send("/api/real").json["n"] == 2
        runs = [server.open(seed=seed)["env"]["SHOP_BASE_URL"] for seed in (1, 1, 2)]
        first, same, other = (send(f"{url}/users/7?q=a+b", json={"items": [1], "note": note}) for url in runs)
        assert "has no attribute 'q'" in server.send("/shop/users/7", json={"items": [], "note": ""}).message
    assert first.json == same.json
    assert first.json | {"who": ""} == {"id": 7, "items": [1], "text": f"a b: {note}", "who": "", "day": "2026-01-01"}
    assert first.json["who"] != other.json["who"]
    assert (first.headers["x-echo"], first.headers["x-evil"]) == ("{{ 7 * 7 }}  X-Evil: 1", None)


STATE = """
state:
  crm:
    /tickets:
      records: [{id: 1, title: Printer, status: open, urgent: true}]
      count: 4
      fields: {title: sentence, status: [open, closed], age: "{{ fake.random_int(1, 9) }}"}
    /outbox:
"""


def test_a_collection_is_a_rest_api_whose_final_state_is_in_the_trace(retape):
    retape.write("retape.yaml", STATE)
    with retape.serve("--trace", "trace.json") as server:
        everything = server.send("/crm/tickets").json
        assert [ticket["id"] for ticket in everything] == [1, 2, 3, 4, 5]
        assert server.send("/crm/tickets?urgent=true&status=open&api_key=x").json == everything[:1]
        page = server.send("/crm/tickets?page=2&per_page=2")
        assert (page.json, page.headers["x-total-count"]) == (everything[2:4], "5")
        assert send(page.headers["link"][1:].partition(">")[0]).json == everything[4:]
        assert server.send("/crm/tickets?title=%27%20or%201=1--").json == []

        assert server.send("/crm/tickets/1", "PATCH", json={"status": "closed", "id": 9}).json["title"] == "Printer"
        assert server.send("/crm/tickets/2", "PUT", json={"title": "New"}).json == {"id": 2, "title": "New"}
        assert [server.send("/crm/tickets/5", method).status for method in ("DELETE", "GET", "POST")] == [204, 404, 405]
        created = server.send("/crm/tickets", json={"title": "Ünï"})
        assert (created.status, send(created.headers["location"]).json) == (201, {"id": 6, "title": "Ünï"})
        bad = [{"json": {"id": 1}}, {"json": [1]}, {"body": "{"}]
        assert [server.send("/crm/tickets", **options).status for options in bad] == [409, 400, 400]
        assert server.send("/crm/tickets?limit=-1").status == 400

        mails = [server.send("/crm/outbox", json={"to": to}, headers={"Idempotency-Key": "k"}) for to in "aab"]
        assert [mail.status for mail in mails] == [201, 201, 422]
    state = retape.trace()["state"]["crm"]
    assert state["/outbox"] == [{"id": 1, "to": "a"}]
    assert [(ticket["id"], ticket.get("status")) for ticket in state["/tickets"][:2]] == [(1, "closed"), (2, None)]
    assert server.returncode == 0


def test_state_is_fresh_in_each_run_and_follows_the_seed(retape):
    retape.write("retape.yaml", STATE)
    with retape.serve() as server:
        runs = [server.open(seed=seed) for seed in (1, 1, 2)]
        send(runs[0]["url"] + "/crm/outbox", json={})
        first, same, other = (server.close(run)["state"]["crm"] for run in runs)
    assert first["/tickets"] == same["/tickets"] != other["/tickets"]
    assert (len(first["/outbox"]), len(same["/outbox"])) == (1, 0)


def test_faults_work_on_mocks_and_state(retape):
    retape.write("retape.yaml", STATE + "mocks: [{when: {kind: llm}, reply: [{text: one two three}, {text: four}]}]")
    rules = [{"fault": "lost_response", "when": {"path": "/outbox"}, "attempts": 1}]
    rules += [{"fault": "error", "when": {"path": "/tickets"}}, {"fault": "stream_cut", "clean": True, "attempts": 1}]
    with retape.serve() as server:
        run = server.open(faults={"rules": rules})
        with pytest.raises(ConnectionError):
            send(run["url"] + "/crm/outbox", json={})
        for path in ("/crm/outbox", "/crm/tickets", *["/openai/chat/completions"] * 2):
            send(run["url"] + path, json={"stream": True} if "chat" in path else {})
        trace = server.close(run)
    assert [len(records) for records in trace["state"]["crm"].values()] == [5, 2]
    assert [(step["llm"]["finish"], step["source"]) for step in trace["steps"][3:]] == [
        (None, "mocked"),
        ("stop", "mocked"),
    ]
    assert trace["steps"][4]["llm"]["text"] == "one two three"


def test_writes_block_lets_only_reads_reach_the_service(retape, upstream):
    service = upstream()
    retape.write("retape.yaml", f"upstreams: {{crm: {{url: '{service.url}/v1', writes: block}}}}")
    with retape.serve("--mode", "live") as server:
        statuses = [server.send("/crm/x", method).status for method in ("GET", "HEAD", "OPTIONS", "POST", "DELETE")]
        statuses.append(server.send(f"/http/{service.host}/v2/x", "POST").status)
        statuses.append(server.send("/crm/x", headers={"X-HTTP-Method-Override": "DELETE"}).status)
    assert statuses == [200] * 3 + [400] * 4
    assert (len(service.received), server.returncode, "4 blocked" in server.stderr) == (3, 3, True)


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ("mocks:\n  - reply: {txt: a}", "retape.yaml:2: mocks[0].reply.txt: unknown key. Did you mean `text`?"),
        ("mocks: [{reply: {text: '{{ a b }}'}}]", "mocks[0].reply: the template `{{ a b }}` failed"),
        ("mocks: [{reply: {json: 1, text: a}}]", "`json` is the whole body"),
        ("state: {a: {/b: {count: 1, fields: {c: sentense}}}}", "no provider `sentense`. Did you mean `sentence`?"),
        ("state: {a: {b: {}}}", "write a collection's path like /tickets"),
        ("limits: {requests: -1}", "limits.requests: expected `integer` >= 0"),
    ],
)
def test_a_bad_world_is_refused_at_start(retape, config, expected):
    retape.write("retape.yaml", config)
    result = retape.run("serve", "--port", "0")
    assert result.returncode == 2
    assert expected in result.stderr


def test_a_fault_in_place_of_a_mock_is_not_taken_for_a_hidden_miss(retape):
    retape.write("retape.yaml", "mocks: [{when: {upstream: api, path: /mocked}, reply: {text: hi}}]")
    retape.write("down.yaml", "rules: [{fault: error}]")

    with retape.serve("--faults", "down.yaml") as server:
        server.send("/api/mocked")
        server.send("/api/unknown")

    assert [line.split()[4] for line in server.stderr.splitlines() if "a fault answered it" in line] == ["/unknown"]
