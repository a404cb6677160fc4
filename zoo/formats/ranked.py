"""Screened records in the order worth reading, as CSV or RIS, with the fields that they came with."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterable
from typing import IO, Any

from zoo import studies
from zoo.document import Document
from zoo.formats import losses
from zoo.formats.csv_tables import inert
from zoo.text.values import squashed

_COLUMNS = ("rank", "score", "decision", "sentences")
_TAGS = {"id": "ID", "title": "TI", "abstract": "AB", "year": "PY", "journal": "JO", "doi": "DO", "pmid": "PM"}
_READ = ("TI", "T1", "AB", "N2", "AU", "A1", "TY", "ER")  # the RIS tags that `_plain` has under other names


def _plain(document: Document) -> dict[str, str]:
    """What any format's record has."""
    title, abstract = losses.title_and_abstract(document)
    ours = ("score", "decision", "sentences") * bool(studies.verdict_of(document)) + (studies.LABEL_FIELD,)
    own = {"id": document.id, "title": title, "abstract": abstract}
    for name, value in [*document.metadata.items(), *(item for item in document.extra.items() if item[0] not in ours)]:
        if value is not None:
            own[f"own_{name}" if name in own else name] = value if isinstance(value, str) else json.dumps(value)
    return own


def _cells(document: Document) -> dict[tuple[str, int], str]:
    """Under each column's name, and its number among those with that name."""
    fields = [*_plain(document).items()]
    if document.original and document.original.format == "csv":
        fields = document.original.fields
    elif document.original:
        tags = dict.fromkeys(tag for tag, _ in document.original.fields if tag not in _READ)
        fields += [(tag, "; ".join(value for own, value in document.original.fields if own == tag)) for tag in tags]
    counts: Counter[str] = Counter()
    return {(name, counts.update([name]) or counts[name]): cell for name, cell in fields}


def _verdict(document: Document, rank: int) -> list[Any]:
    if not (verdict := studies.verdict_of(document)):
        return [None] * len(_COLUMNS)
    sentences = " […] ".join(document.text[start:end] for start, end in verdict.sentences)
    return [rank, verdict.score, studies.DECISIONS[verdict.included], sentences]


def _report(documents: list[Document], name: str) -> None:
    lost = {kind: sum(len(getattr(d, kind) or []) for d in documents) for kind in ("mentions", "relations")}
    losses.report(name, Counter(lost))


def write_table(documents: Iterable[Document], file: IO[str], delimiter: str = ",") -> None:
    ranked = studies.ranked(documents)
    rows = [_cells(document) for document in ranked]
    columns = list(dict.fromkeys(column for row in rows for column in row))
    prefix, taken = "", {squashed(name) for name, _ in columns}
    while any(squashed(prefix + name) in taken for name in _COLUMNS):
        prefix += studies.OURS
    writer = csv.writer(file, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow([*(inert(name) for name, _ in columns), *(prefix + name for name in _COLUMNS)])
    for rank, (document, row) in enumerate(zip(ranked, rows, strict=True), 1):
        cells = [*(row.get(column, "") for column in columns), *_verdict(document, rank)]
        writer.writerow(cell if re.fullmatch(r"-\d+(\.\d+)?", str(cell)) else inert(cell) for cell in cells)
    _report(ranked, "a ranked table")


def write_ris(documents: Iterable[Document], file: IO[str]) -> None:
    """The verdict, and any column that RIS has no tag for, go into notes."""
    ranked = studies.ranked(documents)
    for rank, document in enumerate(ranked, 1):
        if document.original and document.original.format == "ris":
            fields = [(tag, value) for tag, value in document.original.fields if tag != "ER"]
        else:
            own = _plain(document)
            fields = [("TY", "JOUR"), *(("AU", name.strip()) for name in own.pop("author", "").split(";") if name)]
            fields += [(_TAGS[n], v) if n in _TAGS else ("N1", f"{n}: {v}") for n, v in own.items() if v]
            fields += [("UR", f"https://pubmed.ncbi.nlm.nih.gov/{own['pmid']}/")] if own.get("pmid") else []
        if studies.verdict_of(document):
            fields = [(t, v) for t, v in fields if t != "N1" or not v.startswith(tuple(f"zoo {c}:" for c in _COLUMNS))]
            fields += [("N1", f"zoo {name}: {v}") for name, v in zip(_COLUMNS, _verdict(document, rank), strict=True)]
        file.writelines(f"{tag}  - {' '.join(value.splitlines())}\r\n" for tag, value in [*fields, ("ER", "")])
        file.write("\r\n")
    _report(ranked, "RIS")
