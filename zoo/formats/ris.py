"""RIS, as reference managers and databases export it."""

import re
from collections.abc import Iterator

import rispy

from zoo.document import Document, Original
from zoo.errors import ZooError
from zoo.formats.citation import cited, details
from zoo.formats.source import Numbered, Source

START = re.compile(r"\s*TY\s*[-–](\s|$)", re.IGNORECASE)
_FIELD = re.compile(r"\s*([A-Za-z][A-Za-z0-9])(\s*)[-–](?:\s|$)(.*)")
_TAGS = {tag: tag for tag in rispy.TAG_KEY_MAPPING} | {"PM": "PM", "BT": "BT"}
_PUBMED_LINK = re.compile(r"(?:pubmed\.ncbi\.nlm\.nih\.gov|ncbi\.nlm\.nih\.gov/pubmed)/(\d+)|PMID:? ?(\d+)")


def read(source: Source) -> Iterator[Document]:
    blocks = source.blocks(START.match, "a record's first line, TY  - TYPE", r"(TI|T1|AB|N2|ER)\s+-")
    for row, block in enumerate(blocks, 1):
        with source.record():
            yield _document(block, row)


def _aligned(block: Numbered) -> Iterator[str]:
    """The record's lines as the parser wants them. Counters and links after its end belong to no record."""
    ended = False
    for number, line in block:
        field = _FIELD.match(line)
        tag = field[1].upper() if field else ""
        # A wrapped line may begin "IL- and" or "to - ": only a known tag is taken with odd spacing.
        if field and (len(field[2]) == 2 or tag in _TAGS):
            if ended and tag != "ER":
                raise ZooError(f"line {number}: a field after ER; has a record lost its TY line?")
            ended = tag == "ER"
            yield f"{tag}  - {field[3]}"
        elif not ended:
            yield f"      {line}"
    if not ended:
        raise ZooError(f"line {block[0][0]}: the record has no last line, ER  -; was the file cut short?")


def _document(block: Numbered, row: int) -> Document:
    text = "\n".join(_aligned(block))
    (record,) = rispy.loads(
        text,
        mapping=_TAGS,
        list_tags=[*_TAGS.keys() - {"TY", "UK"}],
        ignore=["UK"],
        skip_unknown_tags=True,
        delimiter_tags_mapping={},
    )

    def every(*tags: str) -> list[str]:
        """The lines of the first of these fields that has any."""
        return next(filter(None, ([*filter(None, record.get(tag, []))] for tag in tags)), [])

    def first(*tags: str) -> str:
        return " ".join(every(*tags))

    # An accession number is a PMID only if the record says that it comes from PubMed.
    from_pubmed = re.search(r"(?i)nlm|pubmed|medline", f"{first('DP')} {first('DB')}")
    link = _PUBMED_LINK.search(f"{first('UR')} {first('L2')} {first('N1')}")
    pmid = first("PM") or (first("AN") if from_pubmed else "")
    pmid = pmid if pmid.isdecimal() or not link else link[1] or link[2]
    metadata = details(pmid, first("DO"), first("PY", "Y1", "DA"), first("JF", "T2", "JO"), every("AU", "A1"))
    identifier = metadata["pmid"] or first("ID", "AN") or metadata.get("doi") or str(row)
    document = cited(identifier, first("TI", "T1", "BT"), first("AB", "N2"), metadata)
    unwrapped = re.sub(r"\s*\n {6}\s*", " ", text).split("\n")
    document.original = Original("ris", [(line[:2], line[6:].strip()) for line in unwrapped])
    return document
