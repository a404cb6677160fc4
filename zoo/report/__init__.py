"""One offline page: the graph, a table of its edges, their evidence, answers to queries, a ranking, and the texts."""

import logging
from collections import Counter
from collections.abc import Iterable
from typing import IO, Any

from jinja2 import Environment, PackageLoader

from zoo import studies
from zoo.components import by_query
from zoo.document import Document, Table
from zoo.errors import ZooError
from zoo.facts import ROLES
from zoo.graph import Graph, Statement, pmid_of

MAX_CHARACTERS = 100_000_000  # of text in one page: some 60,000 abstracts


def write(documents: Iterable[Document], file: IO[str]) -> None:
    texts: list[dict[str, Any]] = []
    queries: list[dict[str, Any]] = []
    screened: list[dict[str, Any]] = []
    faults: list[ZooError] = []
    labels: Counter[str] = Counter()

    def remembered() -> Iterable[Document]:
        size = 0
        for row, document in enumerate(documents):
            if (size := size + len(document.text)) > MAX_CHARACTERS:
                raise ZooError(f"a report holds {MAX_CHARACTERS:,} characters of text; write KGX or GraphML instead")
            labels.update(mention.label for mention in document.mentions or [])
            texts.append(_text(document, row))
            for query, answers in by_query(document).items():
                ranked = [[a.start, a.end, a.text, a.score, a.component, a.headers] for a in answers]
                queries.append({"document": row, "query": query, "answers": ranked})
            if verdict := studies.verdict_of(document):
                screened.append({"document": row, "label": None, **verdict._asdict()})
                try:
                    screened[-1]["label"] = studies.label_of(document)
                except ZooError as error:  # the ranking is worth having without it
                    faults.append(error)
            yield document

    graph = Graph.of(remembered())
    if faults:
        logging.getLogger(__name__).warning(f"labels left out of the recall curve: {len(faults)}, such as {faults[0]}")
    numbers = {node: number for number, node in enumerate(graph.nodes.values())}
    data = {
        "labels": [label for label, _ in labels.most_common()],
        "documents": texts,
        "queries": queries,
        "studies": [s | {"rank": rank} for rank, s in enumerate(sorted(screened, key=lambda s: -s["score"]), 1)],
        "nodes": [{"names": [n.name, *n.names], "label": n.label, "concept": n.concept} for n in numbers],
        "edges": [
            {"subject": numbers[e.subject], "predicate": e.predicate, "object": numbers[e.object], "score": e.score}
            | {"documents": len(e.sources), "denials": e.denials, "statements": [*map(_statement, e.statements)]}
            for e in graph.edges.values()
        ],
    }
    counts = {"document": len(texts), "mention": labels.total(), "node": len(numbers), "relation": len(graph.edges)}
    counts = {"document": len(texts)} if screened and not labels else counts
    environment = Environment(loader=PackageLoader("zoo.report", "."), autoescape=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    file.writelines(environment.get_template("page.html").generate(data=data, counts=counts, left_out=graph.left_out))


def _text(document: Document, row: int) -> dict[str, Any]:
    title = next((s.end for s in document.segments if s.name == "title" and s.start == 0), 0)
    body = len(document.text) - len(document.text[title:].lstrip())
    mentions = [
        [start, end, m.label, " ".join(m.concepts)]
        for m in document.mentions or []
        for start, end in m.fragments or [[m.start, m.end]]
    ]
    details = " · ".join(str(document.metadata[key]) for key in ("journal", "year") if document.metadata.get(key))
    about: dict[str, Any] = {"id": document.id, "pmid": pmid_of(document, row), "details": details}
    about["tables"] = [*map(_table, document.tables or [])] if document.answers else []
    return about | {"text": document.text, "title": title, "body": body, "mentions": mentions}


def _table(table: Table) -> dict[str, Any]:
    cells = [[c.start, c.end, c.row, c.column, c.rowspan, c.colspan, c.header, c.bold] for c in table.cells]
    return {"start": table.start, "end": table.end, "caption": table.caption, "cells": cells}


def _statement(statement: Statement) -> dict[str, Any]:
    found = statement.evidence
    arguments = [[m.start, m.end, m.label, role] for role, m in found.mentions.items() if role in ROLES]
    score = {"score": statement.score, "negated": found.negated, "hedged": found.hedged}
    return {"document": statement.row, "sentences": found.sentences, "arguments": arguments} | score
