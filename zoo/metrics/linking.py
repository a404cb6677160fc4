"""Linking accuracy on gold mentions, with the mentions that training showed apart from the rest."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from statistics import fmean

from zoo.document import Document, Mention
from zoo.facts import Entity, Facts
from zoo.formats.annotations import bare_id, spans_of
from zoo.metrics.scores import Scores

ALTERNATIVES = "alternative_ids"  # in a candidate's `extra`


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


def _rank(mention: Mention | None, gold: set[str]) -> float:
    """1 if its concepts are gold's; else how many candidates it takes to hold them all. No concept is wrong."""
    if mention is None or not mention.concepts:
        return math.inf
    if set(mention.concepts) == gold:
        return 1
    ranked = [*dict.fromkeys([*mention.concepts, *(candidate.id for candidate in mention.candidates or [])])]
    return max(2, *(ranked.index(concept) + 1 if concept in ranked else math.inf for concept in gold))


def ranks(predicted: Document | None, gold: Document) -> Iterator[float]:
    """Of each gold mention that has a concept. It is matched by its spans, and if several have those, by its label."""
    mentions = (predicted and predicted.mentions) or []
    ours = {(str(spans_of(m)), label): m for m in mentions for label in (None, m.label)}
    for answer in gold.mentions or []:
        if answer.concepts:
            spans = str(spans_of(answer))
            yield _rank(ours.get((spans, answer.label), ours.get((spans, None))), set(answer.concepts))


def ranking(pairs: Iterable[tuple[Document | None, Document]]) -> Scores:
    """Acc@1, Acc@5, and the mean reciprocal rank within the first five."""
    found = [rank for pair in pairs for rank in ranks(*pair)] or [math.inf]
    shares = {f"acc@{k}": fmean(rank <= k for rank in found) for k in (1, 5)}
    return shares | {"mrr": fmean(1 / rank if rank <= 5 else 0 for rank in found)}


class SameIds:
    """Gold ids as the predictions write them: a candidate lists its concept's other ids."""

    def __init__(self, predicted: Iterable[Document]):
        candidates = [c for d in predicted for m in d.mentions or [] for c in m.candidates or []]
        listed = [(c.id, others) for c in candidates if isinstance(others := c.extra.get(ALTERNATIVES), list)]
        self.ids = {bare_id(str(other)): concept for concept, others in listed for other in others}
        self.ids |= {bare_id(c.id): c.id for c in candidates}

    def __call__(self, concept: str) -> str:
        return self.ids.get(bare_id(concept), concept)

    def document(self, gold: Document) -> Document:
        return replace(gold, mentions=[replace(m, concepts=[*map(self, m.concepts)]) for m in gold.mentions or []])

    def facts(self, gold: Facts) -> Facts:
        def renamed(entity: Entity) -> Entity:
            return entity._replace(concepts=tuple(sorted(map(self, entity.concepts))))

        changed: Facts = {"nerd": [*map(renamed, gold.get("nerd", []))]}
        changed["cre"] = [x._replace(subject=self(x.subject), object=self(x.object)) for x in gold.get("cre", [])]
        return {task: changed.get(task, found) for task, found in gold.items()}
