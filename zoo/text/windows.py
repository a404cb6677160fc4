"""Overlapping windows over a sequence of any length."""

from bisect import bisect_left
from collections.abc import Sequence

Window = tuple[int, int]


def windows(length: int, size: int, overlap: int) -> list[Window]:
    """The fewest windows of at most `size` that cover `length`, neighbours sharing at least `overlap`.

    They are all as short as that allows: 600 tokens are two windows of 332, not 510 and 510.
    """
    if length <= size:
        return [(0, length)]
    count = -((length - overlap) // -(size - overlap))
    width = -((length + (count - 1) * overlap) // -count)
    starts = [index * (length - width) // (count - 1) for index in range(count)]
    return [(start, start + width) for start in starts]


def home(spans: Sequence[Window], start: int, end: int) -> int:
    """Which of the windows `spans` has `start:end` nearest its centre."""
    after = bisect_left(spans, start + end, key=sum)
    return min(range(max(after - 1, 0), min(after + 1, len(spans))), key=lambda w: abs(sum(spans[w]) - start - end))
