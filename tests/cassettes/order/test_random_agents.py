"""Random agents against a stateful service and against its recordings: an answer is the live one, or a miss."""

from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.reliability.fuzzing import cases
from tests.support.billing import STYLES, Billing, ask, mcp
from tests.support.cli import Reply, send

BILL, NOTE, ACCOUNT = st.integers(1, 3), st.sampled_from("xy"), st.sampled_from(["ann", "bob", "cy"])
CALL = st.one_of(
    st.tuples(st.just(operation), st.fixed_dictionaries(arguments))
    for operation, arguments in [
        ("get_bill", {"id": BILL}),
        ("list_bills", {}),
        ("list_bills", {"status": st.just("paid")}),
        ("get_account", {"account_id": ACCOUNT}),
        ("create_bill", {"note": NOTE}),
        ("pay_bill", {"id": BILL}),
        ("update_bill", {"id": BILL, "note": NOTE}),
        ("delete_bill", {"id": BILL}),
        ("transfer", {"source": ACCOUNT, "to": ACCOUNT, "amount": st.just(60)}),
    ]
)


@st.composite
def agents(draw):
    """An agent, and others that drop, repeat and reorder its calls."""
    few = draw(st.lists(CALL, min_size=2, max_size=5))
    recorded = draw(st.lists(st.sampled_from(few), min_size=3, max_size=9))
    dropped = st.lists(st.booleans(), min_size=len(recorded), max_size=len(recorded)).map(
        lambda kept: [call for call, keep in zip(recorded, kept, strict=True) if keep]
    )
    other = dropped | st.permutations(recorded) | st.lists(st.sampled_from(recorded), max_size=10)
    return recorded, draw(st.lists(other, min_size=6, max_size=6))


@pytest.mark.parametrize("style", STYLES)
def test_every_answer_is_the_live_one_or_a_miss(retape, upstream, style):
    retape.write("retape.yaml", "upstreams: {api: {reads: ['get_*', 'list_*']}}" if style == "rpc" else "")
    service, numbers, hits = upstream(), count(), []

    def play(calls, **options):
        run, live = server.open(**options), Billing()

        def to_api(path, *arguments, **options):
            return send(f"{run['url']}/api{path}", *arguments, **options)

        if style == "mcp":
            mcp(to_api, "tools/list")
        missed = 0
        for call in calls:
            answer = ask(to_api, style, *call)
            missed += isinstance(answer, Reply)
            assert isinstance(answer, Reply) or answer == live.call(*call)[1], calls  # a miss changes nothing
        server.close(run)
        return len(calls) - missed

    @cases(15)
    @given(agents())
    def check(drawn):
        (recorded, others), cassette = drawn, f"{next(numbers)}.yaml"
        service.answer = Billing()
        play(recorded, cassette=cassette, mode="record")
        assert play(recorded, cassette=cassette) == len(recorded)
        with ThreadPoolExecutor(len(others)) as pool:
            hits.extend(pool.map(lambda calls: play(calls, cassette=cassette), others))

    with retape.serve("-u", f"api={service.url}") as server:
        check()
    assert sum(hits) > len(hits)
