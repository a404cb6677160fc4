"""GutBrainIE's tables of entities and of relations. They have no text, so their articles must lie beside them."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from zoo import files
from zoo.document import Document
from zoo.errors import ZooError, at
from zoo.formats import delimited, gutbrainie, losses, pubtator, spreadsheet
from zoo.formats.citation import typed_pmid
from zoo.formats.source import Source

_FIELDS = ("start_idx", "end_idx", "location", "text_span", "label", "uri")
_NAMES = {
    delimited.key(name): name
    for name in ("pmid", "predicate", *(prefix + field for prefix in ("", "subject_", "object_") for field in _FIELDS))
}
_ARTICLES = {".json": gutbrainie.read, ".txt": pubtator.read, ".csv": spreadsheet.read, ".tsv": spreadsheet.read}


def find_header(head: str) -> delimited.Header | None:
    return delimited.find_header(head, ["startidx", "subjectstartidx"], _NAMES)


def read(source: Source) -> Iterator[Document]:
    """The articles that the table has rows for, in the order of their own file."""
    if (header := find_header(source.head)) is None or "pmid" not in header.keys:
        raise ZooError("no header names the columns pmid and start_idx, or pmid and subject_start_idx")
    kind = "entities" if "startidx" in header.keys else "relations"
    annotations = _rows(source, header)
    for plain in _articles_beside(source):
        if rows := annotations.pop(plain.id, None):
            title, abstract = losses.title_and_abstract(plain)
            article = {"metadata": plain.metadata | {"title": title, "abstract": abstract}, kind: rows}
            with source.record(f"article {plain.id}"):
                yield gutbrainie.to_document(plain.id, article)
    for pmid in annotations:
        source.refuse(
            f"article {pmid}", "no text: put the articles' file, with `articles` in its name, beside this one"
        )


def _rows(source: Source, header: delimited.Header) -> dict[str, list[dict[str, Any]]]:
    keys = header.keys

    def mend(cells: list[str]) -> list[str]:
        """A span's bar is not quoted. If this is the wrong span, its offsets say so."""
        start = next((index for index, key in enumerate(keys) if key.endswith("textspan")), 0)
        stop = start + 1 + len(cells) - len(keys)
        return [*cells[:start], "|".join(cells[start:stop]), *cells[stop:]]

    annotations = defaultdict(list)
    for place, cells in delimited.rows(source, header, mend):
        row = {_NAMES[key]: cell for key, cell in zip(keys, cells, strict=False) if key in _NAMES and cell}
        with source.record(place):
            if "pmid" not in row:
                raise ZooError("the row has no pmid")
            annotations[typed_pmid(row["pmid"])].append(row)
    return annotations


def _articles_beside(table: Source) -> Iterator[Document]:
    for path in sorted(table.path.parent.iterdir()):
        if "articles" in path.name.lower() and files.ending(path) in _ARTICLES and path.name != table.path.name:
            with at(path.name), table.reading.open(path) as beside:
                yield from _ARTICLES[files.ending(path)](beside)
