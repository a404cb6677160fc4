"""What a terminal shows: each document's mentions, relations and answers in aligned columns."""

import unicodedata
from collections.abc import Iterable
from itertools import groupby
from typing import IO

from zoo import studies
from zoo.components import by_query, cell_at
from zoo.document import Answer, Document, Mention, Relation

NEAR, WIDEST = 4, 28  # the rows and columns shown on each side of an answer's cell; a cell's characters


def write(documents: Iterable[Document], file: IO[str]) -> None:
    for document in documents:
        mentions = document.mentions or []
        file.write(shown(f"{document.id}  {document.text[:100]}{'...' * (len(document.text) > 100)}") + "\n")
        if verdict := studies.verdict_of(document):
            file.write(f"  {studies.DECISIONS[verdict.included]}, score {verdict.score:.3f}\n")
            file.writelines(f"  > {shown(document.text[start:end])}\n" for start, end in verdict.sentences)
        _table(
            file,
            ("span", "mention", "label", "score", "concept"),
            [(f"{m.start}-{m.end}", m.text, m.label, _score(m.score), _concept(m)) for m in mentions],
            "no mentions" if document.mentions == [] else "",
        )
        _relations(file, document)
        for query, answers in by_query(document).items():
            file.write(f"\n  query: {shown(query)}\n")
            rows: list[tuple[str, ...]] = [
                (str(rank), a.text, _score(a.score), a.component, " | ".join(a.headers))
                for rank, a in enumerate(answers, 1)
            ]
            _table(file, ("rank", "answer", "score", "where", "headers"), rows, "no answer")
            if answers:
                _place(file, document, answers[0])
        file.write("\n")
        file.flush()


def _relations(file: IO[str], document: Document) -> None:
    """Each with the numbers of its sentences, which follow the table."""
    relations = document.relations or []
    cited = sorted({(start, end) for relation in relations for start, end in relation.evidence or []})
    numbers = {span: f"[{number}]" for number, span in enumerate(cited, 1)}
    rows = [
        (
            *_relation(relation, document.mentions or []),
            " ".join(numbers[start, end] for start, end in relation.evidence or []),
            ", ".join(["negated"] * bool(relation.negated) + ["hedged"] * bool(relation.hedged)),
        )
        for relation in relations
    ]
    header = ("subject", "predicate", "object", "score", "evidence", "flags")
    _table(file, header, rows, "no relations" if document.relations == [] else "")
    file.write("\n" * bool(cited))
    file.writelines(f"  {number} {shown(document.text[start:end])}\n" for (start, end), number in numbers.items())


def _cut(text: str, size: int) -> str:
    return text if len(text) <= size else f"{text[: size - 3]}..."


def _place(file: IO[str], document: Document, answer: Answer) -> None:
    """The answer, between >> and <<, among the cells or the words around it."""
    if not (found := cell_at(document, answer.start)):
        before, after = document.text[max(answer.start - 60, 0) : answer.start], document.text[answer.end :][:60]
        file.write(f"\n  {shown(f'{answer.component}: ...{before}>>{answer.text}<<{after}...')}\n")
        return
    table, chosen = found
    texts = {(cell.row, cell.column): _cut(cell.text, WIDEST) for cell in table.cells}
    texts[chosen.row, chosen.column] = f">>{texts[chosen.row, chosen.column]}<<"
    body = [(cell.row, cell.column) for cell in table.cells if not cell.header] or [(0, 0)]
    kept: list[list[int]] = []  # the rows, then the columns; -1 stands for those left out
    for axis, middle in enumerate((chosen.row, chosen.column)):
        headers, size = min(place[axis] for place in body), max(place[axis] for place in texts) + 1
        lines = [line if line < headers or abs(line - middle) <= NEAR else -1 for line in range(size)]
        kept.append([line for line, _ in groupby(lines)])
    header, *rows = [tuple("..." if -1 in (r, c) else texts.get((r, c), "") for c in kept[1]) for r in kept[0]]
    file.write(f"\n  {shown(_cut(table.caption or answer.component, 200))}\n")
    file.writelines(f"  {shown(line)}\n" for line in aligned([header, *rows]))


def _score(score: float | None) -> str:
    return "" if score is None else f"{score:.2f}"


def _concept(mention: Mention) -> str:
    names = {candidate.id: f" ({candidate.name})" for candidate in mention.candidates or [] if candidate.name}
    return " ".join(concept + names.get(concept, "") for concept in mention.concepts)


def _relation(relation: Relation, mentions: list[Mention]) -> tuple[str, ...]:
    names = {
        role: mentions[indices[0]].text if indices else (relation.concepts or {}).get(role, "")
        for role, indices in relation.arguments.items()
    }
    subject = names.pop("subject", "")
    others = ", ".join(name if role == "object" else f"{role}: {name}" for role, name in names.items())
    return subject, relation.predicate, others, _score(relation.score)


def shown(text: str) -> str:
    """A user's control characters must not drive the terminal."""
    return "".join(" " if unicodedata.category(char) in ("Cc", "Zl", "Zp") else char for char in text)


def _table(file: IO[str], header: tuple[str, ...], rows: list[tuple[str, ...]], if_empty: str) -> None:
    if not rows:
        file.write(f"  {if_empty}\n" if if_empty else "")
        return
    file.write("\n")
    filled = [column for column in zip(header, *rows, strict=True) if any(column[1:])]
    file.writelines(f"  {shown(line)}\n" for line in aligned(list(zip(*filled, strict=True))))


def aligned(rows: list[tuple[str, ...]]) -> list[str]:
    """A header and its rows, as lines."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    ruled = [rows[0], tuple("-" * width for width in widths), *rows[1:]]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in ruled]
