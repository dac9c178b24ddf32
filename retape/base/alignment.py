"""What two sequences have in common, in order."""

from collections.abc import Hashable, Iterator, Sequence
from os.path import commonprefix

Block = tuple[int, int, int]  # where a shared stretch starts in each sequence, and its length


def shared_blocks(a: Sequence[Hashable], b: Sequence[Hashable], window: int) -> Iterator[Block]:
    """A longest common subsequence, found `window` items at a time so that its cost grows in step with the length.

    After an insertion that is longer than the window, some items that could have been paired may not be.
    """
    numbers: dict[Hashable, int] = {}
    old, new = ([numbers.setdefault(item, len(numbers)) for item in side] for side in (a, b))
    i = j = head = len(commonprefix([old, new]))
    tail = len(commonprefix([old[head:][::-1], new[head:][::-1]]))
    del old[len(old) - tail :], new[len(new) - tail :]
    if head:
        yield 0, 0, head
    while i < len(old) and j < len(new):
        blocks = _longest_common(old[i : i + window], new[j : j + window])
        is_last = len(old) - i <= window and len(new) - j <= window
        if not is_last:  # what is paired near the window's edge may have a better partner beyond it
            blocks = [block for block in blocks if min(block[:2]) < window // 2]
        yield from ((i + x, j + y, size) for x, y, size in blocks)
        if is_last:
            break
        x, y, size = blocks[-1] if blocks else (0, 0, 0)
        if max(x, y) + size < window // 4:  # the window has next to nothing in common
            x, y = (window // 2 if len(old) - i > window else x), (window // 2 if len(new) - j > window else y)
        i, j = i + x + size, j + y + size
    if tail:
        yield len(old), len(new), tail


def _longest_common(old: list[int], new: list[int]) -> list[Block]:
    if set(old).isdisjoint(new):
        return []
    from rapidfuzz.distance import Indel

    return [(block.a, block.b, block.size) for block in Indel.editops(old, new).as_matching_blocks() if block.size]
