"""The labels of a data set, and which predicate may join which two of them."""

from collections.abc import Iterable
from dataclasses import dataclass

from zoo.document import Document

Triple = tuple[str, str, str]  # subject label, predicate, object label


@dataclass(frozen=True)
class Schema:
    labels: tuple[str, ...]
    triples: tuple[Triple, ...] = ()
    level: str = "mention"  # what the relations join: "mention" or "concept"

    @property
    def predicates(self) -> tuple[str, ...]:
        return tuple(sorted({predicate for _, predicate, _ in self.triples}))

    @classmethod
    def of(cls, documents: Iterable[Document]) -> "Schema":
        """What the documents use."""
        labels: set[str] = set()
        triples: set[Triple] = set()
        levels = set()
        for document in documents:
            mentions = document.mentions or []
            labels.update(mention.label for mention in mentions)
            for relation in document.relations or []:
                levels.add(relation.level)
                triples.update(
                    (mentions[s].label, relation.predicate, mentions[o].label)
                    for s in relation.arguments.get("subject", [])
                    for o in relation.arguments.get("object", [])
                )
        return cls(tuple(sorted(labels)), tuple(sorted(triples)), "concept" if levels == {"concept"} else "mention")
