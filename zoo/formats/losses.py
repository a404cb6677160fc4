"""What a writer could not hold, counted and said once at the end."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from zoo.document import Document
from zoo.studies import verdict_of


def report(format_name: str, lost: Counter[str]) -> None:
    if +lost:
        counts = ", ".join(f"{what}: {count}" for what, count in (+lost).items())
        logging.getLogger(__name__).warning(f"left out, since {format_name} cannot hold them: {counts}")


def count_details(document: Document, lost: Counter[str]) -> None:
    """For a format whose mentions are plain spans, and whose relations are plain statements."""
    lost["gaps in discontinuous mentions"] += sum(bool(m.fragments) for m in document.mentions or [])
    lost["negation flags"] += sum(bool(r.negated) for r in document.relations or [])
    lost["hedge flags"] += sum(bool(r.hedged) for r in document.relations or [])


def without_tables(documents: Iterable[Document], format_name: str) -> Iterator[Document]:
    """The same documents, on their way to a format that knows no tables, queries or answers."""
    lost: Counter[str] = Counter()
    for document in documents:
        lost["tables' rows and columns"] += len(document.tables or [])
        lost["queries"] += len(document.queries or [])
        lost["answers"] += len(document.answers or [])
        lost["screening scores"] += format_name != "ris" and bool(verdict_of(document))
        yield document
    report(format_name, lost)


def xml_safe(text: str, lost: Counter[str]) -> str:
    """The text with one U+FFFD for each character that XML forbids, so that offsets stay right."""
    text, count = re.subn("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]", "\ufffd", text)
    lost["control characters (now U+FFFD)"] += count
    return text


def title_and_abstract(document: Document) -> tuple[str, str]:
    """The two parts for a format that knows only these. Offsets stay right if one character joins them.

    A text with no title segment is all title.
    """
    for segment in document.segments:
        if segment.name == "title" and segment.start == 0 and document.text[segment.end : segment.end + 1].isspace():
            return document.text[: segment.end], document.text[segment.end + 1 :]
    return document.text, ""
