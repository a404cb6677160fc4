"""The ways to read a mention such as "breast and ovarian cancer" as several."""

import re
from itertools import product

MOST_PARTS, MOST_SHARED = 6, 3
_JOINER = re.compile(r"(?i)\b(?:and|or)\b|/")
_SEPARATORS = re.compile(r"(?i)(?:[,/]|\b(?:and|or)\b|\s)*(?:[,/]|\b(?:and|or)\b)\s*")


def readings(text: str) -> list[list[str]]:
    """The parts may share the first one's opening words and the last one's closing words. Most shared first."""
    if len(text) > 300 or not _JOINER.search(text):
        return []
    parts = [part.split() for part in _SEPARATORS.split(text) if part.strip()]
    if not 2 <= len(parts) <= MOST_PARTS:
        return []
    first, *middle, last = parts
    found = []
    for opening, closing in product(*(reversed(range(min(len(part), MOST_SHARED + 1))) for part in (first, last))):
        before, after = first[:opening], last[len(last) - closing :]
        found.append([first + after, *(before + part + after for part in middle), before + last])
    return [[" ".join(words) for words in reading] for reading in found]
