"""A bibliographic record as a Document: the same keys in `metadata`, whichever export it came from."""

import re
import unicodedata
from collections.abc import Iterable

from zoo.document import Document, titled
from zoo.errors import ZooError


def details(pmid: str, doi: str, date: str, journal: str, authors: Iterable[str]) -> dict[str, str | None]:
    """`pmid` is always there, as None if the record has none: its id is then known not to be one."""
    year, found_doi = re.search(r"\b\d{4}", date), re.search(r"10\.\d+/\S+", doi)
    known = {"doi": found_doi and found_doi[0], "year": year and year[0], "journal": journal}
    known["author"] = "; ".join(filter(None, authors))
    return {"pmid": pmid if pmid.isdecimal() else None} | {key: value for key, value in known.items() if value}


def typed_pmid(cell: str) -> str:
    """Its digits, if it is written as PMID:1234, 1234.0, 1,234 or 1.234E+03."""
    cell = re.sub(r"(?i)^PMID:?\s*", "", unicodedata.normalize("NFKC", cell))
    if found := re.fullmatch(r"(\d)[.,](\d+)[Ee]\+(\d{1,2})", cell):
        if len(found[2]) != int(found[3]):
            raise ZooError(f"a spreadsheet has rounded the PMID to {cell}; format that column as text")
        return found[1] + found[2]
    if re.fullmatch(r"\d{1,3}([,. ']\d{3})+", cell):
        return re.sub(r"\D", "", cell)
    return re.sub(r"^(\d+)\.0+$", r"\1", cell)


def cited(identifier: str, title: str, abstract: str, metadata: dict[str, str | None]) -> Document:
    document = titled(identifier, title, abstract)
    document.metadata = metadata
    return document
