"""GraphQL, and JSON inside a query or form value, hit in any layout. No other question does."""

from urllib.parse import urlencode

FORM = {"Content-Type": "application/x-www-form-urlencoded"}
QUERY = 'query Bills($n: Int = 10) { bills(first: $n, note: "a,  b # c") { id ...Sum } } fragment Sum on Bill { sum }'
REFORMATTED = [
    'query Bills($n:Int=10){bills(first:$n note:"a,  b # c"){id...Sum}}fragment Sum on Bill{sum}',
    "# Open bills\r\n" + QUERY.replace("{ ", "{\r\n\t").replace("id ", "id, # the key\n"),
    QUERY.replace('"a,  b # c"', '"""a,  b # c"""'),
    QUERY.replace('"a', '"\\u0061'),
]
OTHERS = [
    QUERY.replace(old, new)
    for old, new in [
        ("a,  b", "a, b"),
        ("a,", "a"),
        ("# c", "# d"),
        ("10", "1"),
        ("query", "mutation"),
        ("id ", "i d "),
    ]
] + [QUERY.replace("id ...Sum", "...Sum id"), QUERY + "}"]

GRAPHQL = [
    lambda text: ("/graphql", {"json": {"query": text, "variables": {"n": 1}}}),
    lambda text: ("/v2", {"json": [{"query": text}, {"query": "{ me { id } }"}]}),
    lambda text: ("/v2?" + urlencode({"query": text}), {}),
    lambda text: ("/v2", {"body": text, "headers": {"Content-Type": "application/graphql"}}),
    lambda text: ("/v2", {"body": urlencode({"query": text}), "headers": FORM}),
]


def multipart(name, text, more=""):
    body = f'--b\r\nContent-Disposition: form-data; name="{name}"{more}\r\n\r\n{text}\r\n--b--\r\n'
    return "/upload", {"body": body, "headers": {"Content-Type": "multipart/form-data; boundary=b"}}


VALUES = [
    lambda name, text: ("/find?" + urlencode({name: text}), {}),
    lambda name, text: ("/find", {"body": urlencode({name: text}), "headers": FORM}),
    multipart,
]


def check(retape, upstream, cases, rules=""):
    """Each case is a request to record, those that must get its answer, and those that must miss."""
    retape.write("retape.yaml", f"match: {{repeats: reuse, order: any, {rules}}}")

    def ask(server, number, request):
        return server.send(f"/api/{number}{request[0]}", **request[1])

    with retape.record(upstream()) as server:
        for number, (recorded, _, _) in enumerate(cases):
            ask(server, number, recorded)
    with retape.serve() as server:
        for number, (recorded, same, others) in enumerate(cases):
            for request in same or [recorded]:
                assert ask(server, number, request).json.get("n") == number + 1, request
            for request in others:
                assert ask(server, number, request).miss == "changed", request


def test_a_reformatted_graphql_query_hits_and_a_changed_one_misses(retape, upstream):
    cases = [(way(QUERY), map(way, REFORMATTED), map(way, OTHERS)) for way in GRAPHQL]
    short = (GRAPHQL[0]("{ me }"), [GRAPHQL[0]("query {me}")], [GRAPHQL[0]("mutation {me}")])
    check(retape, upstream, [*cases, short])


def test_text_that_only_looks_like_graphql_is_compared_as_text(retape, upstream):
    pairs = [
        ("/files", {"query": "{a,b}"}, {"query": "{a b}"}),
        ("/search", {"query": "query { a }"}, {"query": "query {a}"}),
        ("/saved", {"query": "query { a }", "title": "A"}, {"query": "query {a}", "title": "A"}),
        (
            "/graphql",
            {"query": "{ a }", "variables": {"query": "{ a }"}},
            {"query": "{ a }", "variables": {"query": "{a}"}},
        ),
    ]
    check(retape, upstream, [((path, {"json": one}), [], [(path, {"json": other})]) for path, one, other in pairs])


def test_json_in_a_value_may_have_its_keys_in_any_order_unless_it_sorts(retape, upstream):
    texts = [
        (
            "where",
            '{"a": 1, "b": {"x": "é", "y": [1, 2]}}',
            ['{"b":{"y":[1,2],"x":"\\u00e9"},"a":1}'],
            ['{"a": 1, "b": {"x": "é", "y": [2, 1]}}', '{"a": "1", "b": {"x": "é", "y": [1, 2]}}'],
        ),
        ("where", '{"a": 2}', [], ['{"a": 1, "a": 2}', '{"a": 2.0}', '{"a": 2} ,']),
        ("filter", '{"order_id": {"gt": 1, "lt": 5}}', ['{"order_id": {"lt": 5, "gt": 1}}'], []),
        ("q", '{"order_total": {"gt": 1, "lt": 5}}', ['{"order_total": {"lt": 5, "gt": 1}}'], []),
        ("q", '{"group_id": {"gt": 1, "lt": 5}}', ['{"group_id": {"lt": 5, "gt": 1}}'], []),
        ("q", '{"$group": {"b": 1, "a": 1}}', [], ['{"$group": {"a": 1, "b": 1}}']),
        ("order", '{"b": 1, "a": 1}', [], ['{"a": 1, "b": 1}']),
        ("sort", '{"city": 1, "age": -1}', ['{"city":1,"age":-1}'], ['{"age": -1, "city": 1}']),
        (
            "q",
            '{"n": 1, "orderBy": {"b": 1, "a": 1}}',
            ['{"orderBy":{"b":1,"a":1},"n":1}'],
            ['{"n":1,"orderBy":{"a":1,"b":1}}'],
        ),
    ]
    cases = [
        (way(name, text), [way(name, each) for each in same], [way(name, each) for each in others])
        for way in VALUES
        for name, text, same, others in texts
    ]
    file, reordered = (multipart("f", text, '; filename="a.json"') for text in ('{"a":1,"b":2}', '{"b":2,"a":1}'))
    check(retape, upstream, [*cases, (file, [], [reordered])])


def test_a_volatile_regex_that_relies_on_the_layout_still_works(retape, upstream):
    query, value = GRAPHQL[0], VALUES[0]
    cases = [
        (query('{ a(run: "r1") }'), [query('{ a(run: "r2") }')], []),
        (value("q", '{"nonce": 1}'), [value("q", '{"nonce": 2}')], []),
    ]
    check(retape, upstream, cases, r"""volatile: ['run: "\w+"', '"nonce": \d+']""")
