"""Beside a task's scores: how sure they are, and what went wrong."""

import random
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from zoo.document import Document
from zoo.facts import Entity, Fact
from zoo.metrics.errors import errors, kinds

RESAMPLES = 1000
EXAMPLES = 3
Pairs = Mapping[str, tuple[Sequence[Fact], Sequence[Fact]]]  # a document's id -> its predicted and gold tuples


def resampled(counts: np.ndarray) -> np.ndarray:
    """Each document's counts -> the totals of each bootstrap sample."""
    rng = np.random.default_rng(0)
    return np.array([counts[rng.integers(len(counts), size=len(counts))].sum(axis=0) for _ in range(RESAMPLES)])


def intervals(pairs: Pairs) -> dict[str, list[float]]:
    """95% percentile intervals of the micro scores, from resampling whole documents."""
    counts = np.array([(len({*ours} & {*theirs}), len({*ours}), len(theirs)) for ours, theirs in pairs.values()])
    right, predicted, gold = resampled(counts).T
    shares = {"precision": (right, predicted), "recall": (right, gold), "f1": (2 * right, predicted + gold)}
    return {name: np.percentile(a / np.maximum(b, 1), [2.5, 97.5]).tolist() for name, (a, b) in shares.items()}


def mistakes(task: str, pairs: Pairs, documents: Mapping[str, Document]) -> dict[str, dict[str, Any]]:
    """For each kind, its count and a seeded sample."""
    found: dict[str, list] = {kind: [] for kind in kinds(task)}
    for identifier, (ours, theirs) in pairs.items():
        for kind, predicted, gold in errors(task, ours, theirs):
            found[kind].append((documents[identifier], predicted, gold))
    return {
        kind: {
            "count": len(cases),
            "examples": [_example(*case) for case in random.Random(0).sample(cases, min(len(cases), EXAMPLES))],
        }
        for kind, cases in found.items()
    }


def _example(document: Document, predicted: Fact | None, gold: Fact | None) -> dict[str, str | None]:
    example = {"document": document.id, "predicted": _described(predicted), "gold": _described(gold)}
    if isinstance(entity := gold or predicted, Entity):
        start = entity.start + entity.base(document.segments)
        example["context"] = " ".join(document.text[max(start - 30, 0) : start + len(entity.text) + 30].split())
    return example


def _described(fact: Fact | None) -> str | None:
    if isinstance(fact, Entity):
        return f"{fact.text!r} ({', '.join([fact.label, *fact.concepts])})"
    return fact and f"{fact.subject!r} ({fact.subject_label}) {fact.predicate} {fact.object!r} ({fact.object_label})"
