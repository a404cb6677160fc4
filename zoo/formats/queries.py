"""A file of queries: one a line, or a table that may also name each one's document and its right answer."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from zoo import files
from zoo.document import Document, Query, check_query
from zoo.errors import ZooError, at
from zoo.formats import delimited
from zoo.formats.source import Reading, Source

_DOCUMENT = ("document", "documentid", "docid", "paper", "pmid", "id")
_ANSWER = ("answer", "gold", "score")
log = logging.getLogger(__name__)

Asked = dict[str, list[Query]]  # by document id; "" for every document


def parse(text: str) -> Query:
    return check_query(Query([element.strip() for element in re.split(r"[;\t]", text) if element.strip()]))


def read(path: Path, encoding: str = "utf-8") -> Asked:
    with at(path), Reading(encoding=encoding).open(path) as source:
        if files.ending(path) not in (".csv", ".tsv", ".tab"):
            asked = _lines(source)
        elif header := delimited.find_header(source.head, [*_DOCUMENT, *_ANSWER, "query"], []):
            asked = _table(source, header)
        else:
            raise ZooError("no header names a column query, document or answer; a plain list must be a .txt file")
        if not any(asked.values()):
            raise ZooError("holds no query")
    return asked


def _lines(source: Source) -> Asked:
    queries: list[Query] = []
    for number, line in source.lines():
        if line.strip(" ;\t"):
            with at(f"line {number}"):
                if not queries and line.lstrip().startswith(("{", "[")):
                    raise ZooError('not a query such as "a; b; c"; queries in JSON belong in their JSONL document')
                queries.append(parse(line))
    return {"": queries}


def _table(source: Source, header: delimited.Header) -> Asked:
    """The elements are in a `query` column, or else in all columns before the answer's, if any, or after it."""
    keys = header.keys
    document, answer = (next((keys.index(key) for key in names if key in keys), None) for names in (_DOCUMENT, _ANSWER))
    before, after = (
        [c for c in part if c not in (document, answer)] for part in (range(answer or 0), range(len(keys)))
    )
    columns = [keys.index("query")] if "query" in keys else before or after
    if unused := [name for c, name in enumerate(header.names) if name and c not in (document, answer, *columns)]:
        log.warning(f"{source.path}: columns that are not read: {', '.join(unused)}")
    merged: dict[tuple[str, ...], Query] = {}  # rows that differ in the answer alone give one query several
    for place, cells in delimited.rows(source, header):
        cells += [""] * (len(keys) - len(cells))
        with at(place):
            elements = [cells[column] for column in columns if cells[column]]
            query = parse(";".join(elements)) if "query" in keys else check_query(Query(elements))
        query = merged.setdefault(("" if document is None else cells[document], *query.elements), query)
        if answer is not None and cells[answer]:
            query.gold = [*(query.gold or []), cells[answer]]
    asked = defaultdict(list)
    for (identifier, *_), query in merged.items():
        asked[identifier].append(query)
    return dict(asked)


def attach(documents: Iterable[Document], asked: Asked) -> Iterator[Document]:
    """The documents with these queries in place of their own."""
    unmet = asked.keys() - {""}
    for document in documents:
        unmet.discard(document.id)
        own = asked.get(document.id, []) if document.id else []
        yield replace(document, queries=[*asked.get("", []), *own], answers=None)
    if unmet:
        log.warning(f"documents that queries name, but the input lacks: {len(unmet)}, such as {min(unmet)!r}")
