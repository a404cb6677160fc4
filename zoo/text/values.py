"""When two texts are the same answer."""

import re
import unicodedata

_NUMBER = re.compile(r"([-−–]?)((?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|\.\d+)")
_WORDY = re.compile(r"[^\W\d_]{3}")


def number_in(text: str) -> float | None:
    """The first number of a text that is mostly one, such as "41.0*", "24M" or "90.0 ± 0.5", but not "ROUGE-1"."""
    found = _NUMBER.search(text)
    if not found or any(map(str.isalpha, text[: found.start()])) or _WORDY.match(text, found.end()):
        return None
    return float(found[2].replace(",", "")) * (-1 if found[1] else 1)


def squashed(text: str) -> str:
    """Its letters and digits, of any script, in lower case."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text).casefold())


def value(text: str) -> float | str:
    number = number_in(text)
    return squashed(text) or text.strip() if number is None else number
