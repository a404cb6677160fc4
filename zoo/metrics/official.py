"""What GutBrainIE's official scorer does to predictions before it counts them."""

from itertools import groupby

from zoo.corpora.gutbrainie import SCHEMA
from zoo.errors import unknown
from zoo.facts import Entity, Fact, Link


def check_labels(facts: list[Fact]) -> None:
    for fact in facts:
        if isinstance(fact, Link) and fact.predicate not in SCHEMA.predicates:
            raise unknown("predicate", fact.predicate, SCHEMA.predicates)
        for label in (fact.subject_label, fact.object_label) if isinstance(fact, Link) else (fact.label,):
            if label not in SCHEMA.labels:
                raise unknown("label", label, SCHEMA.labels)


def without_overlaps(entities: list[Entity]) -> list[Entity]:
    """The first entity at each span; then, of each chain of overlapping spans, the longest (the earliest on a tie)."""
    first: dict[tuple[str, int, int], Entity] = {}
    for entity in entities:
        first.setdefault((entity.location, entity.start, entity.end), entity)
    chains: list[list[Entity]] = []
    ordered = sorted(first.values(), key=lambda entity: (entity.location, entity.start))
    for _, located in groupby(ordered, key=lambda entity: entity.location):
        reach = None
        for entity in located:
            # The scorer compares with an inclusive end, so spans that share just one character both survive.
            if reach is not None and entity.start < reach - 1:
                chains[-1].append(entity)
                reach = max(reach, entity.end)
            else:
                chains.append([entity])
                reach = entity.end
    return [max(chain, key=lambda entity: entity.end - entity.start) for chain in chains]
