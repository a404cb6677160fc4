"""Where a query's answer may stand: a document's paragraphs and tables, and the candidates in each."""

import re
from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from zoo.document import Answer, Cell, Document, Query, Table
from zoo.text.values import value

_NUMBER = re.compile(r"(?<![\w.])(?:(?<![^\s(=])[-−])?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?(?: ?%)?(?![\w]|\.\d)")
_PARAGRAPH = re.compile(r"\S(?:(?!\n\s*\n).)*", re.DOTALL)


class Place(NamedTuple):
    """A candidate: a cell, a mention, or a number in running text."""

    start: int
    end: int
    text: str
    label: str = ""  # a mention's
    cell: Cell | None = None

    @property
    def headers(self) -> list[str]:
        return [*self.cell.row_headers, *self.cell.column_headers] if self.cell else []


@dataclass
class Component:
    name: str  # its kind and, from 1, its number among that kind
    start: int
    end: int
    table: Table | None = None
    heading: str = ""  # of its section
    places: list[Place] = field(default_factory=list)


def wanted(query: Query) -> str:
    """The label that the answer must have, if any."""
    return next((element[1:].strip() for element in query.elements if element.startswith("?")), "")


def known(query: Query) -> list[str]:
    return [element for element in query.elements if not element.startswith("?")]


def right_values(query: Query) -> set[float | str]:
    return {value(text) for text in query.gold or []}


def by_query(document: Document) -> dict[str, list[Answer]]:
    """Each query that was asked, as a user writes it, with its answers."""
    if document.answers is None:
        return {}
    found: dict[str, list[Answer]] = {"; ".join(query.elements): [] for query in document.queries or []}
    for answer in document.answers:
        found.setdefault("; ".join(answer.query), []).append(answer)
    return found


def cell_at(document: Document, offset: int) -> tuple[Table, Cell] | None:
    tables = [table for table in document.tables or [] if table.start <= offset < table.end]
    return next(((table, cell) for table in tables for cell in table.cells if cell.start <= offset < cell.end), None)


def components(document: Document) -> list[Component]:
    """In reading order. A paragraph is a segment, or a part of the text between blank lines or tables."""
    text, tables = document.text, document.tables or []
    found = [Component(f"table {number}", table.start, table.end, table) for number, table in enumerate(tables, 1)]
    names = {segment.start: segment.name for segment in document.segments}
    edges = [edge for s in document.segments if s.name != "sentence" for edge in (s.start, s.end)]
    cuts = sorted({0, len(text), *edges, *(edge for table in tables for edge in (table.start, table.end))})
    counts: Counter[str] = Counter()
    heading = ""
    for a, b in zip(cuts, cuts[1:], strict=False):
        if any(table.start <= a < table.end for table in tables):
            continue
        kind = names[a] if names.get(a) in ("title", "abstract", "heading", "caption") else "paragraph"
        for part in _PARAGRAPH.finditer(text, a, b):
            counts[kind] += 1
            heading = part[0] if kind == "heading" else heading
            found.append(Component(f"{kind} {counts[kind]}", *part.span(), heading=heading * (kind == "paragraph")))
    found.sort(key=lambda component: component.start)

    for component in found:
        if component.table:
            cells = [cell for cell in component.table.cells if cell.text.strip() and not cell.header]
            component.places = [Place(cell.start, cell.end, cell.text, cell=cell) for cell in cells]
        elif not component.name.startswith("heading"):
            numbers = _NUMBER.finditer(text, component.start, component.end)
            component.places = [Place(*number.span(), number[0]) for number in numbers]
    starts = [component.start for component in found]
    for mention in document.mentions or []:
        if found:
            home = found[max(bisect_right(starts, mention.start) - 1, 0)]
            cells = home.table.cells if home.table else []
            cell = next((cell for cell in cells if cell.start <= mention.start < cell.end), None)
            home.places.append(Place(mention.start, mention.end, mention.text, mention.label, cell))
    return found
