"""What a writer could not hold, counted and said once at the end."""

import logging
from collections import Counter

from zoo.document import Document


def report(format_name: str, lost: Counter[str]) -> None:
    if +lost:
        counts = ", ".join(f"{what}: {count}" for what, count in (+lost).items())
        logging.getLogger(__name__).warning(f"left out, since {format_name} cannot hold them: {counts}")


def title_and_abstract(document: Document) -> tuple[str, str]:
    """The two parts for a format that knows only these. Offsets stay right if one character joins them.

    A text with no title segment is all title.
    """
    for segment in document.segments:
        if segment.name == "title" and segment.start == 0 and document.text[segment.end : segment.end + 1].isspace():
            return document.text[: segment.end], document.text[segment.end + 1 :]
    return document.text, ""
