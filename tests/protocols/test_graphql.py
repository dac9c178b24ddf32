"""Telling GraphQL's reads from its writes."""

import json
from urllib.parse import urlencode

import pytest

from retape.protocols.exchange import Request
from retape.protocols.graphql import operation_type

BOTH = "query Look { bill { id } } mutation Pay { pay { id } }"


def request(body=b"", media_type="application/json", path="/graphql", **query):
    body = body.encode() if isinstance(body, str) else body if isinstance(body, bytes) else json.dumps(body).encode()
    method, headers = "POST" if body else "GET", (("Content-Type", media_type),)
    return Request(upstream="api", method=method, path=path, query=urlencode(query), headers=headers, body=body)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{ bill { id } }", "query"),
        ('# mutation\nquery { mutation(note: "mutation { pay }") }', "query"),
        ("fragment F on Bill { id }\nmutation Pay($id: ID!) { pay(id: $id) { ...F } }", "mutation"),
        ("\ufeffsubscription { paid { id } }", "subscription"),
        (BOTH, None),
        ("query { bill ", None),
        ("mutation testing in python", None),
        ('{job="api"}', None),
        ("{ a " * 5000 + "}" * 5000, None),
    ],
    ids=lambda value: str(value)[:20],
)
def test_the_operation_is_read_wherever_the_query_travels(text, expected):
    ways = [
        request({"query": text}),
        request([{"query": text}]),
        request(query=text),
        request(text, "application/graphql"),
        request(urlencode({"query": text}), "application/x-www-form-urlencoded"),
    ]
    assert [operation_type(each) for each in ways] == [expected] * len(ways)


def test_the_operation_name_chooses_among_several():
    chosen = [operation_type(request({"query": BOTH, "operationName": name})) for name in ("Look", "Pay", "Other")]
    assert chosen == ["query", "mutation", None]
    assert operation_type(request(BOTH, "application/graphql", operationName="Pay")) == "mutation"


def test_a_request_is_a_read_only_if_all_of_it_is_known_to_be():
    read, write, persisted = {"query": "{ a }"}, {"query": "mutation { a }"}, {"extensions": {"persistedQuery": {}}}
    assert operation_type(request([read, write])) == "mutation"
    assert operation_type(request([read, persisted])) is None
    assert operation_type(request(persisted, query="{ a }")) is None
    assert operation_type(request()) is None


def test_a_query_that_is_only_stored_or_searched_for_is_not_graphql():
    assert operation_type(request({"query": "{ a { b } }"}, path="/v2")) == "query"
    assert operation_type(request({"query": "{ a { b } }", "title": "Mine"}, path="/saved")) is None
    assert operation_type(request({"query": "{a,b}"}, path="/files")) is None
