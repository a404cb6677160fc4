"""A bibliographic record as a Document: the same keys in `metadata`, whichever export it came from."""

import re
from collections.abc import Iterable

from zoo.document import Document, titled


def details(pmid: str, doi: str, date: str, journal: str, authors: Iterable[str]) -> dict[str, str | None]:
    """`pmid` is always there, as None if the record has none: its id is then known not to be one."""
    year, found_doi = re.search(r"\b\d{4}", date), re.search(r"10\.\d+/\S+", doi)
    known = {"doi": found_doi and found_doi[0], "year": year and year[0], "journal": journal}
    known["author"] = "; ".join(filter(None, authors))
    return {"pmid": pmid if pmid.isdecimal() else None} | {key: value for key, value in known.items() if value}


def cited(identifier: str, title: str, abstract: str, metadata: dict[str, str | None]) -> Document:
    document = titled(identifier, title, abstract)
    document.metadata = metadata
    return document
