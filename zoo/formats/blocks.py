"""A full text, put together from its paragraphs and tables."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from zoo.document import Cell, Document, Segment
from zoo.errors import at
from zoo.formats import grid


class Block(NamedTuple):
    name: str  # its segment's
    text: str
    rows: list[list[Cell]] | None = None
    caption: str = ""


def table(rows: list[list[Cell]], caption: str) -> Block:
    return Block("table", grid.text_of(rows), rows, caption)


def joined(identifier: str, blocks: Iterable[Block], metadata: dict[str, Any]) -> Document:
    """With a blank line between two blocks."""
    kept = [block for block in blocks if block.text.strip()]
    document = Document(identifier, "\n\n".join(block.text for block in kept), metadata=metadata)
    document.tables, start = [], 0
    for block in kept:
        document.segments.append(Segment(block.name, start, start + len(block.text)))
        if block.rows:
            with at(f"table {len(document.tables) + 1}"):
                document.tables.append(grid.resolve(block.rows, start, block.caption))
        start += len(block.text) + 2
    return document
