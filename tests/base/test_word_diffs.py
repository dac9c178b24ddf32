from hypothesis import given
from hypothesis import strategies as st

from retape.base.alignment import shared_blocks
from retape.base.word_diffs import BRIEF, UNLIMITED, Contrast

SEQUENCES = st.lists(st.integers(0, 5), max_size=60)
TEXTS = st.lists(st.sampled_from(["a", "b", " ", "\n", "[", "-", "語"]), max_size=8).map("".join)


@given(SEQUENCES, SEQUENCES, st.integers(4, 70))
def test_shared_blocks_are_equal_and_in_order_whatever_the_window(a, b, window):
    i = j = 0
    for x, y, size in shared_blocks(a, b, window):
        assert x >= i and y >= j and len(a[x : x + size]) == size and a[x : x + size] == b[y : y + size]
        i, j = x + size, y + size


@given(TEXTS, TEXTS)
def test_the_pieces_of_short_texts_give_both_back(was, now):
    pieces = Contrast("", was, now).diff(UNLIMITED).pieces
    assert "".join(text for kind, text in pieces if kind != "added") == was
    assert "".join(text for kind, text in pieces if kind != "removed") == now


def test_changes_are_counted_across_a_text_of_many_windows():
    was = " ".join(f"w{n}" for n in range(30_000))
    now = " ".join("new words" if n % 1000 == 500 else f"w{n}" for n in range(30_000))
    diff = Contrast("", was, now).diff(BRIEF)
    assert [text for kind, text in diff.pieces if kind == "removed"] == [
        f"w{n}500".replace("w0", "w") for n in range(8)
    ]
    assert diff.more == 22
