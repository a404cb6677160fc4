"""Where a query's right answer is ranked: by the retriever, by the selector, and overall."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from zoo.components import components, right_values
from zoo.document import Document, Query
from zoo.metrics.explanation import resampled
from zoo.text.values import value

STAGES = ("overall", "retrieval", "selection")
HITS = (2, 3, 5)
DEPTH = 10  # a lower rank counts as none


def _rank(rights: Iterable[bool]) -> float:
    return next((rank for rank, right in zip(range(1, DEPTH + 1), rights, strict=False) if right), np.inf)


def ranks(predicted: Document | None, gold: Document) -> list[list[float]]:
    """For each gold query, its rank at each stage. The selector is scored in the first retrieved right component."""
    values = {(c.start, c.end): {value(place.text) for place in c.places} for c in components(gold)}
    asked: dict[tuple[str, ...], Query] = {tuple(q.elements): q for q in (predicted and predicted.queries) or []}
    found = []
    for query in [query for query in gold.queries or [] if query.gold]:
        right = right_values(query)
        answers = [a for a in (predicted and predicted.answers) or [] if a.query == query.elements]
        retrieved = asked.get(tuple(query.elements), Query([])).components or []
        holds = [not right.isdisjoint(values.get((c["start"], c["end"]), ())) for c in retrieved]
        spans = retrieved[holds.index(True)]["spans"] if any(holds) else []
        overall, selected = (answer.text for answer in answers), (gold.text[a:b] for a, b in spans)
        found.append(
            [_rank(value(t) in right for t in overall), _rank(holds), _rank(value(t) in right for t in selected)]
        )
    return found


def score(pairs: Iterable[tuple[Document | None, Document]], intervals: bool = True) -> dict[str, Any]:
    """Each stage's accuracy, MRR and hits, over all gold queries, with intervals from resampling whole documents."""
    documents = [np.array(found) for found in (ranks(*pair) for pair in pairs) if found]
    names = ["accuracy", "mrr", *(f"hit@{k}" for k in HITS)]
    result: dict[str, Any] = {"queries": sum(map(len, documents))}
    for index, stage in enumerate(STAGES):
        ranked = [document[:, index] for document in documents]
        sums = np.array([[(r == 1).sum(), (1 / r).sum(), *((r <= k).sum() for k in HITS), len(r)] for r in ranked])
        result[stage] = dict(zip(names, (sums.sum(axis=0)[:-1] / result["queries"]).tolist(), strict=True))
        if intervals:
            samples = resampled(sums)
            bounds = np.percentile(samples[:, :-1] / samples[:, -1:], [2.5, 97.5], axis=0).T.tolist()
            result[stage]["intervals"] = dict(zip(names, bounds, strict=True))
    return result
