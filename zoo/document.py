"""What every stage takes and returns. Offsets count code points into the document's text, end exclusive."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from zoo.errors import ZooError, at

MAX_GRID = 1_000_000  # a table's rows times its columns
MAX_QUERY = 2_000  # characters


@dataclass
class Segment:
    """A named stretch of the text, such as the title."""

    name: str
    start: int
    end: int
    extra: dict[str, Any] = field(default_factory=dict, kw_only=True)


@dataclass
class Candidate:
    """A concept that a linker considered, and the name by which it was found."""

    id: str
    name: str
    score: float
    extra: dict[str, Any] = field(default_factory=dict, kw_only=True)


@dataclass
class Mention:
    """A discontinuous mention has its `fragments`, each `[start, end]`; its own offsets and text cover them all."""

    start: int
    end: int
    text: str
    label: str
    concepts: list[str] = field(default_factory=list)
    score: float | None = None
    candidates: list[Candidate] | None = field(default=None, kw_only=True)
    fragments: list[list[int]] | None = field(default=None, kw_only=True)
    extra: dict[str, Any] = field(default_factory=dict, kw_only=True)


@dataclass
class Relation:
    """`arguments` maps a role to the indices of the mentions that stand for it, and `concepts` a role to an id.

    A relation whose `level` is "concept" holds between the concepts only, not between any two particular mentions.
    """

    predicate: str
    arguments: dict[str, list[int]]
    score: float | None = None
    concepts: dict[str, str] | None = field(default=None, kw_only=True)
    level: Literal["mention", "concept"] = field(default="mention", kw_only=True)
    evidence: list[list[int]] | None = field(default=None, kw_only=True)
    negated: bool | None = field(default=None, kw_only=True)
    hedged: bool | None = field(default=None, kw_only=True)
    extra: dict[str, Any] = field(default_factory=dict, kw_only=True)


@dataclass
class Cell:
    """Rows and columns count from 0, headers included. A merged cell stands once, at its first row and column."""

    start: int
    end: int
    text: str
    row: int
    column: int
    row_headers: list[str] = field(default_factory=list, kw_only=True)
    column_headers: list[str] = field(default_factory=list, kw_only=True)
    header: bool = field(default=False, kw_only=True)
    bold: bool = field(default=False, kw_only=True)
    rowspan: int = field(default=1, kw_only=True)
    colspan: int = field(default=1, kw_only=True)
    extra: dict[str, Any] = field(default_factory=dict, kw_only=True)


@dataclass
class Table:
    start: int
    end: int
    caption: str
    cells: list[Cell]
    extra: dict[str, Any] = field(default_factory=dict, kw_only=True)


@dataclass
class Query:
    """The known elements of a tuple. `?LABEL` among them asks for a mention with that label.

    `gold` has the texts that count as right. A model sets `components`: its ranking of the paragraphs and tables, each
    with `start`, `end`, `score`, and the `spans` of its own best candidates.
    """

    elements: list[str]
    gold: list[str] | None = field(default=None, kw_only=True)
    components: list[dict[str, Any]] | None = field(default=None, kw_only=True)
    extra: dict[str, Any] = field(default_factory=dict, kw_only=True)


@dataclass
class Answer:
    """`component` names a paragraph or a table, as "table 2" does. `headers` are a cell's row's, then column's."""

    query: list[str]
    start: int
    end: int
    text: str
    score: float
    component: str
    headers: list[str]
    extra: dict[str, Any] = field(default_factory=dict, kw_only=True)


class Original(NamedTuple):
    """A table's row or a RIS record as its file had it, so that it can be written back. It is no part of our JSONL."""

    format: str
    fields: list[tuple[str, str]]


@dataclass
class Document:
    """`None` for `mentions` or `relations` means "not annotated"; an empty list means "none"."""

    id: str
    text: str
    segments: list[Segment] = field(default_factory=list)
    mentions: list[Mention] | None = None
    relations: list[Relation] | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    tables: list[Table] | None = field(default=None, kw_only=True)
    queries: list[Query] | None = field(default=None, kw_only=True)
    answers: list[Answer] | None = field(default=None, kw_only=True)  # each query's in turn, the best first
    extra: dict[str, Any] = field(default_factory=dict, kw_only=True)
    original: Original | None = field(default=None, kw_only=True, repr=False, compare=False)


def titled(identifier: str, title: str, abstract: str) -> Document:
    """The document whose text is the title, one space, and the abstract."""
    text = f"{title} {abstract}"
    return Document(identifier, text, [Segment("title", 0, len(title)), Segment("abstract", len(title) + 1, len(text))])


def check_span(text: str, start: int, end: int, expected: str) -> None:
    if not 0 <= start < end <= len(text):
        raise ZooError(f"the offsets of {expected!r} do not mark a span within its text of {len(text)} characters")
    if text[start:end] != expected:
        raise ZooError(f"the offsets of {expected!r} point at {text[start:end][:80]!r}")


def _check_within(spans: list[list[int]] | None, start: int, end: int, what: str) -> None:
    for span in spans or []:
        if [type(offset) for offset in span] != [int, int] or not start <= span[0] < span[1] <= end:
            raise ZooError(f"{what} must be [start, end] within {start}-{end}, not {repr(span)[:40]}")


def check(document: Document) -> Document:
    """Raise a ZooError unless every offset and index in the document points where it says."""
    mentions = document.mentions or []
    for segment in document.segments:
        if not 0 <= segment.start <= segment.end <= len(document.text):
            raise ZooError(f"segment {segment.name!r} ({segment.start}-{segment.end}) lies outside the text")
    for mention in mentions:
        check_span(document.text, mention.start, mention.end, mention.text)
        _check_within(mention.fragments, mention.start, mention.end, "a mention's fragment")
    for relation in document.relations or []:
        _check_within(relation.evidence, 0, len(document.text), "a relation's evidence")
        for role, indices in relation.arguments.items():
            if not all(0 <= index < len(mentions) for index in indices):
                raise ZooError(
                    f"the {role} of a {relation.predicate!r} relation is {indices}, "
                    f"but there are {len(mentions)} mentions, counted from 0"
                )
    for number, table in enumerate(document.tables or [], 1):
        with at(f"table {number}"):
            _check_table(table, document.text)
    for query in document.queries or []:
        check_query(query)
    for answer in document.answers or []:
        check_span(document.text, answer.start, answer.end, answer.text)
    return document


def _check_table(table: Table, text: str) -> None:
    if not 0 <= table.start <= table.end <= len(text):
        raise ZooError(f"its offsets, {table.start}-{table.end}, lie outside the text")
    for cell in table.cells:
        if not table.start <= cell.start <= cell.end <= table.end or text[cell.start : cell.end] != cell.text:
            raise ZooError(f"the offsets of the cell {cell.text[:40]!r} do not point at it, within the table")
        if min(cell.row, cell.column, cell.rowspan - 1, cell.colspan - 1) < 0:
            raise ZooError(f"the cell {cell.text[:40]!r} has a negative row or column, or a span under 1")
    if table.cells:
        check_grid(max(c.row + c.rowspan for c in table.cells), max(c.column + c.colspan for c in table.cells))


def check_grid(rows: int, columns: int) -> None:
    if rows * columns > MAX_GRID:
        raise ZooError(f"{rows:,} rows by {columns:,} columns are over the limit of {MAX_GRID:,} cells in a table")


def check_query(query: Query) -> Query:
    if isinstance(query.elements, str):
        raise ZooError(f"a query's elements must be a list, not the one string {query.elements[:40]!r}")
    known = [element for element in query.elements if not element.startswith("?")]
    if not known or not all(element.strip() for element in known):
        raise ZooError('a query is empty, or has an empty element; write it like "summarization; Gigaword; ROUGE-1"')
    if len(query.elements) - len(known) > 1:
        raise ZooError(f"a query asks for one element, but {'; '.join(query.elements)[:80]!r} has several ?")
    if (size := sum(map(len, known))) > MAX_QUERY:
        raise ZooError(f"a query of {size:,} characters is over the limit of {MAX_QUERY:,}")
    return query


def concepts_of(relation: Relation, mentions: list[Mention]) -> dict[str, str] | None:
    """Each role's concept: the one that most of its mentions are linked to. None if a role has none."""
    concepts = {}
    for role, indices in relation.arguments.items():
        votes = Counter(concept for index in indices for concept in mentions[index].concepts)
        if not votes:
            return None
        concepts[role] = votes.most_common(1)[0][0]
    return concepts


def relinked(document: Document, mentions: list[Mention]) -> Document:
    """The document with its mentions linked anew, and its mention-level relations following them."""
    relations = document.relations and [
        replace(relation, concepts=concepts_of(relation, mentions)) if relation.level == "mention" else relation
        for relation in document.relations
    ]
    return replace(document, mentions=mentions, relations=relations)
