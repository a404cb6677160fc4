"""When two texts are the same answer."""

import re
import unicodedata

_NUMBER = re.compile(
    r"(?P<sign>[-−–]?)"
    r"(?:(?P<grouped>[1-9]\d{0,2}(?:,\d{3})+(?!\d)(?:\.\d+)?)|(?P<plain>\d+(?:[.,]\d+)?|\.\d+))"
    r"(?:[eE](?P<exponent>[-−+]?\d{1,2})(?!\d))?"
)
_WORDY = re.compile(r"[^\W\d_]{3}")


def number_in(text: str) -> float | None:
    """The first number of a text that is mostly one, such as "41.0*", "24M" or "90.0 ± 0.5", but not "ROUGE-1".

    A comma is a decimal one, unless it can separate thousands.
    """
    found = _NUMBER.search(text)
    if not found or any(map(str.isalpha, text[: found.start()])) or _WORDY.match(text, found.end()):
        return None
    digits = found["grouped"].replace(",", "") if found["grouped"] else found["plain"].replace(",", ".")
    return float(f"{'-' * bool(found['sign'])}{digits}e{found['exponent'] or 0}".replace("−", "-"))


def squashed(text: str) -> str:
    """Its letters and digits, of any script, in lower case: what every export keeps of a text."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text).casefold())


def value(text: str) -> float | str:
    number = number_in(text)
    return squashed(text) or text.strip() if number is None else number
