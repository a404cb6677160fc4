"""The short forms that a document defines, as in "coeliac disease (CD)" (after Schwartz and Hearst, 2003)."""

from collections import defaultdict

import regex

from zoo.document import Document

_BRACKET = regex.compile(r"\s*[(\[]\s*([\p{L}\p{N}][\p{L}\p{N}/+-]*(?: [\p{L}\p{N}-]+)?)\s*(?:[)\]]|[;,]\s)")
_WORD = regex.compile(r"[\p{L}\p{N}]+")
_CLAUSE = regex.compile(r"(?r)[.;:?!]\s|[()\[\]\n]")
REACH = 200  # characters before the bracket


def _letters(text: str) -> list[str]:
    return [char for char in text.lower() if char.isalnum()]


def _long_form(short: str, before: str) -> str | None:
    """The shortest end of `before` that has the short form's letters in order, the first at the start of a word."""
    first, *rest = _letters(short)
    place = len(before)
    for letter in reversed(rest):
        place = next((p for p in reversed(range(place)) if before[p].lower() == letter), 0)
    words = before.split()[-min(len(short) + 5, 2 * len(short)) :]
    starts = [word.start() for word in _WORD.finditer(before, 0, place) if word[0][0].lower() == first]
    return before[starts[-1] :] if starts and len(before[starts[-1] :].split()) <= len(words) else None


class Abbreviations:
    """`definitions` maps a short form to its first long form."""

    def __init__(self, document: Document):
        text, ending_at = document.text, defaultdict(list)
        for mention in document.mentions or []:
            ending_at[mention.end].append(mention.text)
        self.definitions: dict[str, str] = {}
        for bracket in _BRACKET.finditer(text):
            short, end = bracket[1], bracket.start()
            if not 2 <= len(short) <= 10 or short == short.lower() or short in self.definitions:
                continue
            start = max(end - REACH, 0)
            clause = _CLAUSE.search(text, start, end)
            long = _long_form(short, text[clause.end() if clause else start : end])
            # A mention that is itself in the brackets may have its letters in any order: myotonic dystrophy (DM).
            if short in ending_at[bracket.end(1)]:
                named = [name for name in ending_at[end] if {*_letters(short)} <= {*_letters(name)}]
                long = long if long in named else max(named, key=len, default=long)
            if long and len(long) > len(short) and short not in long.split():
                self.definitions[short] = long
        self._forms = {f"{short}s": long for short, long in self.definitions.items()}
        self._forms |= {s[:-1]: long for s, long in self.definitions.items() if s.endswith("s") and len(s) > 2}
        self._forms |= self.definitions
        self._pattern = regex.compile(r"(?<![\p{L}\p{N}])\L<forms>(?![\p{L}\p{N}])", forms=list(self._forms))

    def expanded(self, text: str) -> str:
        """With long forms in place of short ones. A definition within the text loses its brackets."""
        if not self._forms:
            return text
        text = _BRACKET.sub(lambda found: "" if found[1] in self._forms and found.start() else found[0], text)
        return self._pattern.sub(lambda found: self._forms[found[0]], text)
