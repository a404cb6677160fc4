"""Tables for a spreadsheet: a row for each mention, each relation or each answer."""

import csv
import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

from zoo import files
from zoo.components import by_query
from zoo.document import Document
from zoo.evidence import Evidence
from zoo.facts import ROLES
from zoo.formats import losses
from zoo.studies import verdict_of

COLUMNS = {
    "mentions": ["document", "start", "end", "mention", "label", "concepts", "score", "fragments"],
    "relations": [
        "document",
        *("subject", "subject_label", "subject_concepts", "predicate", "object", "object_label", "object_concepts"),
        *("other_arguments", "score", "negated", "evidence", "hedged"),
    ],
    "answers": ["document", "query", "rank", "answer", "score", "component", "headers", "start", "end"],
}


def inert(cell: Any) -> Any:
    """With an apostrophe before text that a spreadsheet would run as a formula."""
    if not isinstance(cell, str):
        return cell
    cell = cell.replace("\0", "\ufffd")
    return f"'{cell}" if cell.lstrip().startswith(tuple("=+-@＝＋－＠")) or cell.startswith(("\t", "\r")) else cell


def named(path: Path) -> list[str]:
    """The tables that the file's name asks for."""
    return [kind for kind in COLUMNS if kind.removesuffix("s") in files.stem(path).lower()]


def paths(path: Path, answered: bool = False) -> dict[str, Path]:
    """A name that says which table it is gets that one. Any other gets the answers, if queries were `answered`; or else
    the mentions, with the relations beside it."""
    stem = files.stem(path)
    if kinds := named(path):
        return {kinds[-1]: path}
    if answered:
        return {"answers": path}
    return {"mentions": path, "relations": path.with_name(f"{stem}.relations{path.name.removeprefix(stem)}")}


def write_files(documents: Iterable[Document], targets: dict[str, Path], delimiter: str) -> None:
    with ExitStack() as stack:
        opened = {kind: stack.enter_context(files.writing(path)) for kind, path in targets.items()}
        for file in opened.values():
            file.write("\ufeff")  # without it, Excel does not take the file for UTF-8
        _write(documents, opened, delimiter)
    if len(targets) > 1:
        logging.getLogger(__name__).info(f"the relations are in {targets['relations']}")


def write(documents: Iterable[Document], file: IO[str], kind: str, delimiter: str = ",") -> None:
    _write(documents, {kind: file}, delimiter)


def _write(documents: Iterable[Document], opened: dict[str, IO[str]], delimiter: str) -> None:
    lost: Counter[str] = Counter()
    # All text is quoted: a spreadsheet that also splits at semicolons must not find a formula after one.
    writers = {kind: csv.writer(f, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC) for kind, f in opened.items()}
    for kind, writer in writers.items():
        writer.writerow(COLUMNS[kind])
    for document in documents:
        for kind, writer in writers.items():
            writer.writerows(map(inert, row) for row in _ROWS[kind](document))
        lost["screening scores (a name without mention, relation or answer gets them)"] += bool(verdict_of(document))
        implied = {"mentions"} if "relations" in writers else set()  # a relation's row names its mentions
        for kind in [kind for kind in COLUMNS if kind not in {*writers, *implied}]:
            lost[f"{kind} (--to {kind} writes them)"] += len(getattr(document, kind) or [])
    losses.report(f"a table of {' or '.join(writers)}", lost)


def _answers(document: Document) -> Iterator[list[Any]]:
    for query, answers in by_query(document).items():
        for rank, a in enumerate(answers, 1):
            yield [document.id, query, rank, a.text, a.score, a.component, "; ".join(a.headers), a.start, a.end]
        if not answers:
            yield [document.id, query, *[None] * 7]


def _mentions(document: Document) -> Iterator[list[Any]]:
    for m in document.mentions or []:
        fragments = ";".join(f"{start} {end}" for start, end in m.fragments or [])
        yield [document.id, m.start, m.end, m.text, m.label, "; ".join(m.concepts), m.score, fragments]


def _relations(document: Document) -> Iterator[list[Any]]:
    mentions, evidence = document.mentions or [], Evidence(document)
    for relation in document.relations or []:
        sides = {}
        for role in (*ROLES, *relation.arguments):
            members = [mentions[index] for index in relation.arguments.get(role, [])]
            stated = (relation.concepts or {}).get(role)
            concepts = [stated] if stated else [concept for m in members for concept in m.concepts]
            columns = [m.text for m in members], [m.label for m in members], concepts
            sides[role] = ["; ".join(dict.fromkeys(values)) for values in columns]
        others = "; ".join(f"{role}: {side[0] or side[2]}" for role, side in sides.items() if role not in ROLES)
        found = evidence.of(relation)
        yield [
            *(document.id, *sides["subject"], relation.predicate, *sides["object"], others),
            *(relation.score, str(found.negated).lower(), found.text(document), str(found.hedged).lower()),
        ]


_ROWS = {"mentions": _mentions, "relations": _relations, "answers": _answers}
