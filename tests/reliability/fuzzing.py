"""The same few hundred cases on every run. RETAPE_FUZZ=100 tries a hundred times as many, and new ones each time."""

import os

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

_FACTOR = int(os.environ.get("RETAPE_FUZZ", "0"))


def cases(count):
    return settings(
        max_examples=count * (_FACTOR or 1),
        derandomize=not _FACTOR,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )


def made_of(pieces, most=12):
    """Text or bytes joined from `pieces`, which meet a parser's corners far more often than random ones do."""
    return st.lists(st.sampled_from(pieces), max_size=most).map(pieces[0][:0].join)


@st.composite
def damaged(draw, data, pieces):
    """`data` with up to three stretches replaced."""
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(data)))
        data = data[:start] + draw(made_of(pieces, 2) | st.binary(max_size=2)) + data[start + draw(st.integers(0, 8)) :]
    return data
