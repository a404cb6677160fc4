"""A document's annotations as flat tuples: what scorers compare, and what submissions list."""

from collections import Counter
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from zoo.document import Document, Mention, Relation, Segment

TASKS = ("ner", "nerd", "mre", "cre")
ROLES = ("subject", "object")


class Entity(NamedTuple):
    location: str  # the segment that the offsets count into; "" for the whole text
    start: int
    end: int  # exclusive
    text: str
    label: str
    concepts: tuple[str, ...] = ()

    @property
    def kind(self) -> str:
        return self.label

    def base(self, segments: list[Segment]) -> int:
        """Where in the document its offsets count from."""
        return next((segment.start for segment in segments if self.location and segment.name == self.location), 0)


class Link(NamedTuple):
    """A relation between two mention texts (mre) or two concept ids (cre)."""

    subject: str
    subject_label: str
    predicate: str
    object: str
    object_label: str

    @property
    def kind(self) -> tuple[str, str, str]:
        return self.subject_label, self.predicate, self.object_label


Fact = Entity | Link
Facts = dict[str, list]  # task -> its Entities or Links; a task that is not annotated has no key


def _locations(segments: list[Segment]) -> list[Segment]:
    """GutBrainIE's two. A name that several segments share would make different spans look the same."""
    names = Counter(segment.name for segment in segments)
    return [segment for segment in segments if segment.name in ("title", "abstract") and names[segment.name] == 1]


def locate(mention: Mention, segments: list[Segment]) -> Entity:
    home = next((s for s in segments if s.start <= mention.start and mention.end <= s.end), Segment("", 0, 0))
    start, end = mention.start - home.start, mention.end - home.start
    return Entity(home.name, start, end, mention.text, mention.label, tuple(sorted(mention.concepts)))


def links(relation: Relation, mentions: list[Mention], task: str) -> Iterator[Link]:
    """The tuples that a relation between a subject and an object stands for."""
    if task == "mre" and relation.level == "concept":
        return
    sides = []
    for role in ROLES:
        members = [mentions[index] for index in relation.arguments.get(role, [])]
        if task == "mre":
            sides.append([(m.text, m.label) for m in members])
        elif relation.concepts and role in relation.concepts:
            sides.append([(relation.concepts[role], members[0].label if members else "")])
        else:
            sides.append([(concept, m.label) for m in members for concept in m.concepts])
    for subject, object_ in product(*map(dict.fromkeys, sides)):
        yield Link(*subject, relation.predicate, *object_)


def facts(document: Document, segments: list[Segment] | None = None) -> Facts:
    """The document's tuples, with entities located in `segments` (by default its own)."""
    result: Facts = {}
    mentions = document.mentions or []
    if document.mentions is not None:
        homes = _locations(document.segments if segments is None else segments)
        result["nerd"] = [locate(m, homes) for m in mentions]
        result["ner"] = [entity._replace(concepts=()) for entity in result["nerd"]]
    if document.relations is not None:
        for task in ("mre", "cre"):
            result[task] = list(dict.fromkeys(x for r in document.relations for x in links(r, mentions, task)))
    return result
