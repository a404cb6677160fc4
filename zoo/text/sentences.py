"""Where sentences start: a plain rule, good enough for the distance between two mentions."""

import regex

from zoo.document import Document

_BOUNDARY = regex.compile(r"(?<!\b(?:vs|al|e\.g|i\.e|Fig|Dr|spp?))[.?!]\s+(?=[\p{Lu}<(])|\n\s*\n\s*")


def sentence_starts(document: Document) -> list[int]:
    """Offsets, in order. Each segment starts a sentence too."""
    found = [match.end() for match in _BOUNDARY.finditer(document.text)]
    return sorted({0, *found, *(segment.start for segment in document.segments)})
