"""CSV and TSV of articles, a row each: a database's export, or GutBrainIE's `|` layout."""

import re
from collections.abc import Iterator

from zoo.document import Document, Original
from zoo.errors import ZooError
from zoo.formats import delimited
from zoo.formats.citation import cited, details, typed_pmid
from zoo.formats.source import Source

COLUMNS = {  # as `delimited.key` spells them, the likeliest first
    "title": ("title", "articletitle", "documenttitle", "itemtitle", "primarytitle", "ti", "t1"),
    "abstract": ("abstract", "abstractnote", "abstracttext", "notesabstract", "ab", "n2"),
    "text": ("text", "fulltext"),
    "id": ("id", "docid", "documentid"),
    "pmid": ("pmid", "pubmedid", "medlinepmid", "pm"),
    "record": ("recordid", "key", "accessionnumber", "eid", "ut", "utuniquewosid"),
    "doi": ("doi", "di"),
    "year": ("year", "publicationyear", "py"),
    "journal": ("journal", "journalbook", "sourcetitle", "publicationtitle", "so"),
    "author": ("author", "authors", "authornames", "au"),
}
_TEXTS = ("title", "abstract", "text")
_NO_ABSTRACT = ("[no abstract available]", "nan", "na", "n/a", "null")


def find_header(head: str) -> delimited.Header | None:
    needed = [name for part in _TEXTS for name in COLUMNS[part]]
    return delimited.find_header(head, needed, [name for names in COLUMNS.values() for name in names])


def read(source: Source) -> Iterator[Document]:
    if (header := find_header(source.head)) is None:
        if not source.head.strip():
            return
        raise ZooError(f"no header in the first {delimited.HEADING_ROWS} rows names a column title, abstract or text")
    keys, places = header.keys, {}
    for part, names in COLUMNS.items():
        if name := next((name for name in names if name in keys), None):
            if part in _TEXTS and keys.count(name) > 1:
                raise ZooError(f"line {header.line}: {keys.count(name)} columns are named {name!r}; rename all but one")
            places[part] = keys.index(name)
    if "abstract" in places:
        places.pop("text", None)
    elif "text" not in places:
        source.notes["files with titles only: no column is named abstract"] += 1
    least = min(max(min(places[part] for part in _TEXTS if part in places) + 1, 2), len(keys))

    def mend(cells: list[str]) -> list[str]:
        """GutBrainIE does not quote a bar. If the year is in its place, the bar is the abstract's."""
        last = len(keys) - 1
        fits = keys[-2:] == ["year", "abstract"] and cells[last - 1].strip().isdecimal()
        return [*cells[:last], "|".join(cells[last:])] if fits else cells

    for row, (place, cells) in enumerate(delimited.rows(source, header, mend), 1):
        with source.record(place):
            if len(cells) < least:
                raise ZooError(
                    f"{len(cells)} of {len(keys)} cells; is it a footer, or a line break in an unquoted cell?"
                )
            cells += [""] * (len(keys) - len(cells))
            document = _document(cells, header.names, places, row)
            document.original = Original("csv", list(zip(header.names, cells, strict=True)))
            source.notes["rows with no text, read as empty documents"] += not document.text.strip()
            if "pmid" in places and cells[places["pmid"]] and not document.metadata["pmid"]:
                source.notes["rows whose PMID is not a number, and is not used as one"] += 1
            yield document


def _document(cells: list[str], names: list[str], places: dict[str, int], row: int) -> Document:
    found = dict.fromkeys(COLUMNS, "") | {part: cells[index] for part, index in places.items()}
    for part in ("id", "record"):  # as a data frame saves a whole number
        found[part] = re.sub(r"^(\d+)\.0+$", r"\1", found[part])
    metadata = details(typed_pmid(found["pmid"]), found["doi"], found["year"], found["journal"], [found["author"]])
    identifier = found["id"] or metadata["pmid"] or found["record"] or metadata.get("doi") or str(row)
    used = {places[part] for part in ("id", *_TEXTS) if part in places}
    used |= {places[part] for part, value in metadata.items() if value}
    for index, (name, cell) in enumerate(zip(names, cells, strict=True)):
        if cell and index not in used:  # the user's own columns
            metadata[name if name and name not in metadata else f"column {index + 1}"] = cell
    if "text" in places and "title" not in places:
        return Document(identifier, found["text"], metadata=metadata)
    abstract = found["abstract"] or found["text"]
    return cited(identifier, found["title"], "" if abstract.lower() in _NO_ABSTRACT else abstract, metadata)
