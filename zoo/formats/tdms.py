"""NLP-TDMS: `pdfFile_table/PAPER.json`, with `pdfFile_xml/PAPER.tei.xml` and `annotations/` beside that folder."""

import re
from collections.abc import Iterable, Iterator
from typing import Any
from xml.etree.ElementTree import Element

from zoo import files
from zoo.document import Cell, Document, Query
from zoo.errors import at
from zoo.formats import blocks
from zoo.formats.blocks import Block
from zoo.formats.fields import expect, get, get_list
from zoo.formats.source import Source
from zoo.formats.xml_records import plain, records
from zoo.text.values import squashed

TABLES, TEXT, RESULTS = "pdfFile_table/{}.json", "pdfFile_xml/{}.tei.xml", "annotations/resultsAnnotation.tsv"
_BOM = "\ufeff"


def read(source: Source) -> Iterator[Document]:
    name, root = files.stem(source.path), source.path.absolute().parent.parent
    with source.record():
        parts: list[Block] = []
        if (text := root / TEXT.format(name)).is_file():
            with at(text.name), source.reading.open(text) as tei:
                parts += [block for _, element in records(tei, "TEI") for block in _paragraphs(element)]
        source.notes[f"papers with tables only, as they have no {TEXT.format('PAPER')}"] += not text.is_file()
        tables = [
            _table(expect(t, dict, "a table")) for t in expect(files.parse_json(source.whole()), list, "the file")
        ]
        for caption, rows in tables:
            parts += [Block("caption", caption), blocks.table(rows, caption)] if len(rows) > 1 else []
        document = blocks.joined(name, parts, {"pmid": None})
        found = [table for table in tables if len(table[1]) > 1]
        for table, (_, rows) in zip(document.tables or [], found, strict=True):
            for cell, given in zip(table.cells, [cell for row in rows for cell in row], strict=True):
                cell.row_headers, cell.column_headers = given.row_headers, given.column_headers
                cell.header = given.header
        if (root / RESULTS).is_file():
            with at(RESULTS):
                document.queries = results(files.lines(root / RESULTS)).get(name)
        yield document


def results(lines: Iterable[str]) -> dict[str, list[Query]]:
    """Each paper's (task, data set, metric) with its score."""
    papers: dict[str, list[Query]] = {}
    for line in lines:
        paper, _, listed = line.strip().partition("\t")
        tuples = [[part.strip(f" {_BOM}") for part in entry.split("#", 3)] for entry in listed.split("$")]
        queries = [Query(parts[:3], gold=parts[3:]) for parts in tuples if len(parts) == 4 and all(parts[:3])]
        papers.setdefault(paper.removesuffix(".pdf"), []).extend(queries)
    return papers


def _paragraphs(tei: Element) -> Iterator[Block]:
    yield Block("title", plain(tei.find("teiHeader/fileDesc/titleStmt/title")))
    yield Block("abstract", plain(tei.find("teiHeader/profileDesc/abstract")))
    for element in tei.iterfind("text/body/div/*"):
        if element.tag in ("head", "p"):
            yield Block("heading" if element.tag == "head" else "paragraph", plain(element))


def _headers(record: dict[str, Any], *keys: str) -> tuple[str, ...]:
    """Without the dashes of empty cells, which the extractor took for headers."""
    texts = [" ".join(text.split()) for key in keys for text in get_list(record, key, str) or []]
    return tuple(dict.fromkeys(filter(squashed, texts)))


def _table(record: dict[str, Any]) -> tuple[str, list[list[Cell]]]:
    """The cells come in no order. Their headers give them a grid, ordered by any raw text in the caption."""
    raw = get(record, "caption", str, "")
    numbers = [(get(cell, "number", str).strip(), cell) for cell in get_list(record, "numberCells", dict) or []]
    first = {word: index for index, word in reversed(list(enumerate(raw.split())))}
    rows: dict[tuple[tuple[str, ...], int], dict[tuple[str, ...], Cell]] = {}
    for text, cell in sorted(numbers, key=lambda pair: first.get(pair[0], len(raw))):
        row, column = _headers(cell, "associatedRows"), _headers(cell, "associatedMergedColumns", "associatedColumns")
        repeat = 0
        while column in rows.setdefault((row, repeat), {}):
            repeat += 1
        bold = get(cell, "isBolded", bool, False)
        rows[row, repeat][column] = Cell(0, 0, text, 0, 0, row_headers=[*row], column_headers=[*column], bold=bold)

    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    grid = [[Cell(0, 0, " / ".join(column), 0, 0, header=True) for column in [(), *columns]]]
    for (row, _), cells in rows.items():
        filled = [cells.get(column) or Cell(0, 0, "", 0, 0) for column in columns]
        grid.append([Cell(0, 0, " / ".join(row), 0, 0, header=True), *filled])

    # The caption often holds the table's own lines too.
    known = {squashed(header) for row, _ in rows for header in row}
    lines = [line for line in raw.splitlines() if re.search(r"[^\W\d_]{2}", line) and squashed(line) not in known]
    start = next((index for index, line in enumerate(lines) if re.match(r"Table\s*\d", line)), 0)
    return " ".join(" ".join(lines[start:] + lines[:start]).split()), grid
