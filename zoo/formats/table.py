"""What a terminal shows: each document's mentions and relations in aligned columns."""

import unicodedata
from collections.abc import Iterable
from typing import IO

from zoo.document import Document, Mention, Relation


def write(documents: Iterable[Document], file: IO[str]) -> None:
    for document in documents:
        mentions = document.mentions or []
        file.write(shown(f"{document.id}  {document.text[:100]}{'...' * (len(document.text) > 100)}") + "\n")
        _table(
            file,
            ("span", "mention", "label", "score", "concept"),
            [(f"{m.start}-{m.end}", m.text, m.label, _score(m.score), _concept(m)) for m in mentions],
            "no mentions" if document.mentions == [] else "",
        )
        _table(
            file,
            ("subject", "predicate", "object", "score"),
            [_relation(relation, mentions) for relation in document.relations or []],
            "no relations" if document.relations == [] else "",
        )
        file.write("\n")
        file.flush()


def _score(score: float | None) -> str:
    return "" if score is None else f"{score:.2f}"


def _concept(mention: Mention) -> str:
    return " ".join(mention.concepts)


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
    file.writelines(f"  {shown(line)}\n" for line in aligned([header, *rows]))


def aligned(rows: list[tuple[str, ...]]) -> list[str]:
    """A header and its rows, as lines."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    ruled = [rows[0], tuple("-" * width for width in widths), *rows[1:]]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in ruled]
