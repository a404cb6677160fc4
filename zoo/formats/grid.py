"""A table as HTML and JATS give it, row by row -> cells with their places and their headers."""

from collections import defaultdict
from dataclasses import replace
from itertools import product, takewhile

from zoo.document import Cell, Table, check_grid
from zoo.text.values import number_in


def text_of(rows: list[list[Cell]]) -> str:
    return "\n".join("\t".join(cell.text for cell in row) for row in rows)


def resolve(rows: list[list[Cell]], start: int, caption: str) -> Table:
    """The table whose `text_of` stands at `start`. Of the given cells, only the text, spans and flags are read."""
    at: dict[tuple[int, int], Cell] = {}
    cells, offset = [], start
    for r, row in enumerate(rows):
        column = 0
        for cell in row:
            while (r, column) in at:
                column += 1
            check_grid(len(rows), column + cell.colspan)
            height = min(cell.rowspan, len(rows) - r)
            cell = replace(cell, start=offset, end=offset + len(cell.text), row=r, column=column, rowspan=height)
            at |= dict.fromkeys(product(range(r, r + height), range(column, column + cell.colspan)), cell)
            cells.append(cell)
            offset = cell.end + 1
        offset += not row

    by_row = defaultdict(list)
    for cell in cells:
        by_row[cell.row].append(cell)
    top = len([*takewhile(lambda r: all(c.header or not c.text for c in by_row[r]), range(len(rows)))])
    top = top if 0 < top < len(rows) else min(len(rows) - 1, max((c.rowspan for c in by_row[0]), default=1))
    body = [cell for cell in cells if cell.row >= top]
    width = max((column + 1 for _, column in at), default=0)
    stub = _stub(body, width)

    section, above = "", [""] * stub
    for r in range(top, len(rows)):
        filled = [cell for cell in by_row[r] if cell.text]
        if width > 1 and len(filled) == 1 and filled[0].column == 0 and (width > 2 or filled[0].colspan > 1):
            section, above, filled[0].header = filled[0].text, [""] * stub, True  # it heads the rows below it
            continue
        own = [at[r, column].text if (r, column) in at else "" for column in range(stub)]
        first = next((column for column, text in enumerate(own) if text), stub)
        above = above[:first] + own[first:]  # a blank stands for the header above it
        for cell in by_row[r]:
            cell.header = cell.column < stub
            if not cell.header:
                over = [at.get(place) for place in product(range(top), range(cell.column, cell.column + cell.colspan))]
                cell.row_headers = _distinct([section, *above])
                cell.column_headers = _distinct([header.text for header in over if header])
    for cell in cells:
        cell.header |= cell.row < top
    return Table(start, start + len(text_of(rows)), caption, cells)


def _stub(body: list[Cell], width: int) -> int:
    """How many columns head the rows: the first; those marked so; and those that subdivide one with gaps or merges."""
    columns = defaultdict(list)
    for cell in body:
        columns[cell.column].append(cell)
    stub = 1
    while stub < width - 1:
        filled = [cell for cell in columns[stub] if cell.text]
        grouped = any(cell.rowspan > 1 or not cell.text for cell in columns[stub - 1])
        worded = sum(number_in(cell.text) is None for cell in filled) > len(filled) / 2
        if not (filled and all(cell.header for cell in filled)) and not (grouped and worded):
            break
        stub += 1
    return min(stub, max(width - 1, 0))


def _distinct(texts: list[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, texts)))
