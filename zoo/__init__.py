"""Biomedical information extraction in plain PyTorch. The names below are the public API."""

from typing import TYPE_CHECKING, Any

from zoo.document import Answer, Candidate, Cell, Document, Mention, Query, Relation, Segment, Table
from zoo.errors import ZooError
from zoo.formats import read, write

if TYPE_CHECKING:
    from zoo.pipeline import Pipeline

__all__ = [
    "Answer",
    "Candidate",
    "Cell",
    "Document",
    "Mention",
    "Pipeline",
    "Query",
    "Relation",
    "Segment",
    "Table",
    "ZooError",
    "read",
    "write",
]


def __getattr__(name: str) -> Any:
    if name == "Pipeline":  # on first use, so that reading, converting and scoring never wait for torch
        from zoo.pipeline import Pipeline

        return Pipeline
    raise AttributeError(f"module 'zoo' has no attribute {name!r}")
