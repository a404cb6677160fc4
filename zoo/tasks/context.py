"""A span with the tokens around it, for the models that read one mention a pass."""

from zoo.tasks.task import tell


def in_context(ids: list[int], span: tuple[int, int], context: int, most: int) -> tuple[list[int], tuple[int, int]]:
    """At most `most` tokens: the span, and up to `context` on each side. Also returns where the span now is."""
    start, end = span
    tell(max(end - start - most, 0), f"tokens cut from a mention or name of more than {most}")
    end = min(end, start + most)
    room = most - (end - start)
    before, after = min(context, start), min(context, len(ids) - end)
    before = min(before, max(room // 2, room - after))
    after = min(after, room - before)
    return ids[start - before : end + after], (before, before + end - start)
