"""Precision, recall and F1 over tuples."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from statistics import fmean

from zoo.document import Document
from zoo.facts import Fact, facts

Scores = dict[str, float]


def prf(right: int, predicted: int, gold: int) -> Scores:
    return {
        "precision": right / predicted if predicted else 0.0,
        "recall": right / gold if gold else 0.0,
        "f1": 2 * right / (predicted + gold) if right else 0.0,
    }


def score(documents: Iterable[tuple[Sequence[Fact], Sequence[Fact]]]) -> dict:
    """Micro, macro and per-class scores of each document's (predicted, gold) tuples. A repeated prediction counts once.

    A class is an entity label, or a (subject label, predicate, object label) triple.
    """
    right: Counter[Hashable] = Counter()
    predicted: Counter[Hashable] = Counter()
    gold: Counter[Hashable] = Counter()
    for predictions, answers in documents:
        distinct = dict.fromkeys(predictions)
        predicted.update(fact.kind for fact in distinct)
        gold.update(fact.kind for fact in answers)
        right.update(fact.kind for fact in distinct.keys() & answers)
    classes = sorted(gold + predicted, key=lambda c: (-gold[c], -predicted[c]))
    each = [prf(right[c], predicted[c], gold[c]) for c in classes] or [prf(0, 0, 0)]
    return {
        "micro": prf(right.total(), predicted.total(), gold.total()),
        "macro": {name: fmean(scores[name] for scores in each) for name in each[0]},
        "classes": {
            " / ".join(c) if isinstance(c, tuple) else c: scores | {"gold": gold[c], "predicted": predicted[c]}
            for c, scores in zip(classes, each, strict=False)
        },
    }


def micro(predicted: Sequence[Document], gold: Sequence[Document], task: str) -> Scores:
    """One task's micro scores for documents in the same order. Every wrong prediction counts."""
    pairs = ((facts(p)[task], list(set(facts(g)[task]))) for p, g in zip(predicted, gold, strict=True))
    return score(pairs)["micro"]
