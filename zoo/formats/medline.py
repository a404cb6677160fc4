"""MEDLINE's tagged text: PubMed's "PubMed" export, and `.nbib` files."""

import re
from collections.abc import Iterator

from Bio import Medline

from zoo.document import Document
from zoo.errors import ZooError
from zoo.formats.citation import cited, details
from zoo.formats.source import Numbered, Source

START = re.compile(r"\s*PMID\s*[-–](\s|$)", re.IGNORECASE)
_FIELD = re.compile(r"([A-Za-z]{2,4})\s*[-–](?:\s|$)(.*)")


def read(source: Source) -> Iterator[Document]:
    for block in source.blocks(START.match, "a record's first line, PMID- NUMBER", r"(TI|AB)\s+- "):
        with source.record():
            yield _document(block)


def _aligned(block: Numbered) -> Iterator[str]:
    """The lines in the columns that the parser counts on."""
    indent = len(block[0][1]) - len(block[0][1].lstrip())
    titled = False
    for number, line in block:
        if field := _FIELD.match(line, indent):
            tag = field[1].upper()
            if tag == "TI" and titled:
                raise ZooError(f"line {number}: a second title; has a record lost its PMID line?")
            titled |= tag == "TI"
            yield f"{tag:4}- {field[2].strip()}"
        else:
            yield f"      {line.strip()}"


def _document(block: Numbered) -> Document:
    record = Medline.read(_aligned(block))

    def first(*tags: str) -> str:
        value = next(filter(None, map(record.get, tags)), "")
        return (value if isinstance(value, str) else " ".join(value)).strip()

    if not (pmid := first("PMID")).isdecimal():
        raise ZooError(f"line {block[0][0]}: the PMID must be a number, not {pmid[:40]!r}")
    doi = re.search(r"(\S+) \[doi\]", f"{first('AID')} {first('LID')}")
    metadata = details(pmid, doi[1] if doi else "", first("DP"), first("JT", "BTI"), record.get("AU", []))
    return cited(pmid, first("TI", "TT", "BTI"), first("AB", "OAB"), metadata)
