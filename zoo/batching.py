"""Batches filled to a budget."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from zoo.document import Document

Item = TypeVar("Item")


def fill(items: Iterable[Item], cost: Callable[[Item], int], budget: int, most: int = 0) -> Iterator[list[Item]]:
    """The items in order, in batches that cost at most `budget` and hold at most `most` (0: any number).

    An item over the budget is a batch of its own.
    """
    batch: list[Item] = []
    spent = 0
    for item in items:
        if batch and (spent + cost(item) > budget or len(batch) == most):
            yield batch
            batch, spent = [], 0
        batch.append(item)
        spent += cost(item)
    if batch:
        yield batch


def document_batches(documents: Iterable[Document]) -> Iterator[list[Document]]:
    """About sixteen abstracts at a time: enough to fill the encoder's batches, and few enough to stream."""
    return fill(documents, lambda document: len(document.text), 32_000, most=128)
