"""Linking accuracy on gold mentions, with the mentions that training showed apart from the rest."""

from collections.abc import Iterable, Sequence
from statistics import fmean

from zoo.document import Document
from zoo.metrics.scores import Scores


def seen_names(documents: Iterable[Document]) -> set[tuple[str, str]]:
    """Each (text in lower case, concept) of the documents' mentions."""
    return {(m.text.lower(), concept) for d in documents for m in d.mentions or [] for concept in m.concepts}


def accuracy(predicted: Sequence[Document], gold: Sequence[Document], seen: set[tuple[str, str]]) -> Scores:
    """Over the gold mentions that have a concept. One is seen if training had its text with the same concept."""
    hits: dict[str, list[bool]] = {"accuracy": [], "seen": [], "unseen": []}
    for ours, theirs in zip(predicted, gold, strict=True):
        for mention, answer in zip(ours.mentions or [], theirs.mentions or [], strict=True):
            if answer.concepts:
                familiar = all((answer.text.lower(), concept) in seen for concept in answer.concepts)
                for group in ("accuracy", "seen" if familiar else "unseen"):
                    hits[group].append(set(mention.concepts) == set(answer.concepts))
    return {group: fmean(found) for group, found in hits.items() if found}
