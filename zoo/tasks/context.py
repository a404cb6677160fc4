"""For the models that read one mention a pass: its context, and which mentions an epoch takes."""

import logging
import random
from collections.abc import Iterable
from functools import cache
from typing import TypeVar

Item = TypeVar("Item")
_say_once = cache(logging.getLogger(__name__).warning)


def in_context(ids: list[int], span: tuple[int, int], context: int, most: int) -> tuple[list[int], tuple[int, int]]:
    """At most `most` tokens: the span, and up to `context` on each side. Also returns where the span now is."""
    start, end = span
    if end - start > most:
        _say_once(f"a mention or concept text of more than {most} tokens is read to that length only")
        end = start + most
    room = most - (end - start)
    before, after = min(context, start), min(context, len(ids) - end)
    before = min(before, max(room // 2, room - after))
    after = min(after, room - before)
    return ids[start - before : end + after], (before, before + end - start)


def some_of_each(groups: Iterable[list[Item]], most: int, rng: random.Random) -> list[Item]:
    """At most `most` of each group (0: all), so that a common name does not fill the epoch."""
    return [item for group in groups for item in rng.sample(group, min(most or len(group), len(group)))]
