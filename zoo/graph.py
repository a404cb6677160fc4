"""A collection's relations, merged: a node for each concept or name, and an edge for each kind of statement."""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import product
from urllib.parse import quote

from zoo.document import Document, Mention, Relation
from zoo.evidence import Evidence, Found
from zoo.facts import ROLES
from zoo.studies import verdict_of

_OBO = re.compile(r"https?://purl\.obolibrary\.org/obo/([A-Za-z]+)_(\w+)")


@dataclass(eq=False)
class Node:
    id: str
    concept: str | None
    names: Counter[str] = field(default_factory=Counter)
    labels: Counter[str] = field(default_factory=Counter)

    @property
    def name(self) -> str:
        return self.names.most_common(1)[0][0] if self.names else self.concept or ""

    @property
    def label(self) -> str:
        return self.labels.most_common(1)[0][0] if self.labels else ""

    def meet(self, mention: Mention) -> None:
        self.names[" ".join(mention.text.split())] += 1
        self.labels[mention.label] += 1


@dataclass
class Statement:
    """One relation of one document."""

    row: int  # the document's place in the collection, from 0
    document: str
    pmid: str | None
    sentence: str
    evidence: Found
    score: float | None

    @property
    def source(self) -> str:
        return f"PMID:{self.pmid}" if self.pmid else self.document


@dataclass
class Edge:
    subject: Node
    predicate: str
    object: Node
    _statements: dict[tuple[str, str], Statement] = field(default_factory=dict)

    def add(self, statement: Statement) -> None:
        """A sentence counts once, with its best score, though a record be in two exports."""
        known = self._statements.get(key := (statement.source, statement.sentence))
        if known is None or (statement.score or 0) > (known.score or 0):
            self._statements[key] = statement

    @property
    def statements(self) -> list[Statement]:
        return sorted(self._statements.values(), key=lambda statement: -(statement.score or 0))

    @property
    def sources(self) -> list[str]:
        return list(dict.fromkeys(source for source, _ in self._statements))

    @property
    def score(self) -> float | None:
        return max((s.score for s in self._statements.values() if s.score is not None), default=None)

    @property
    def denials(self) -> int:
        return sum(statement.evidence.negated for statement in self._statements.values())

    @property
    def negated(self) -> bool:
        return self.denials == len(self._statements)


def pmid_of(document: Document, row: int) -> str | None:
    """From the metadata; else an id of five to eight digits is taken for one, unless it is the row's number."""
    if "pmid" in document.metadata:
        return pmid if re.fullmatch(r"[0-9]{1,9}", pmid := str(document.metadata["pmid"])) else None
    found = re.fullmatch(r"(?i)PMID[-:_ ]?([0-9]{1,9})|([1-9][0-9]{4,7})", document.id)
    return found[1] or found[2] if found and document.id != str(row + 1) else None


def normalised(text: str) -> str:
    """Without case, inline tags, invisible characters, or differences in spacing and hyphens."""
    text = unicodedata.normalize("NFKC", re.sub(r"</?(?:i|b|sub|sup)>", "", text)).casefold()
    visible = "".join(char for char in text if unicodedata.category(char) != "Cf")
    return re.sub(r"(?<=\w)[-‐–](?=\w)|\s+", " ", visible).strip()


def _id(prefix: str, name: str) -> str:
    return prefix + re.sub(r"[^\w:/#.?=&~-]", lambda char: quote(char[0], errors="replace"), name)


def _concept_id(concept: str, label: str) -> str:
    if obo := _OBO.fullmatch(concept):
        return f"{obo[1]}:{obo[2]}"
    if re.match(r"[A-Za-z][\w.-]*:", concept):
        return _id("", concept)
    return _id("concept:", f"{label}/{concept}" if concept.isdecimal() else concept)  # gene 9606 is not taxon 9606


class Graph:
    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}
        self._concepts: dict[str, Node] = {}  # named by all of their mentions, though only related ones are nodes
        self.edges: dict[tuple[str, str, str], Edge] = {}
        self.documents = self.left_out = 0

    @classmethod
    def of(cls, documents: Iterable[Document]) -> "Graph":
        graph, answered = cls(), False
        for document in documents:
            graph._add(document)
            answered |= document.answers is not None or bool(verdict_of(document))
        log = logging.getLogger(__name__)
        if graph.left_out:
            log.warning(f"relations left out of the graph, as they lack a subject or an object: {graph.left_out}")
        elif not graph.edges and not answered:
            log.warning("the graph is empty: the documents have no relations")
        return graph

    def _add(self, document: Document) -> None:
        row, evidence = self.documents, Evidence(document)
        self.documents += 1
        for mention in document.mentions or []:
            for concept in mention.concepts:
                self._concept(concept, mention.label).meet(mention)
        for relation in document.relations or []:
            if not all(relation.arguments.get(role) or (relation.concepts or {}).get(role) for role in ROLES):
                self.left_out += 1
                continue
            found = evidence.of(relation)
            statement = Statement(row, document.id, pmid_of(document, row), found.text(document), found, relation.score)
            for subject, object_ in product(*(self._nodes(document, relation, role) for role in ROLES)):
                key = subject.id, relation.predicate, object_.id
                self.edges.setdefault(key, Edge(subject, relation.predicate, object_)).add(statement)

    def _concept(self, concept: str, label: str) -> Node:
        identifier = _concept_id(concept, label)
        return self._concepts.setdefault(identifier, Node(identifier, concept))

    def _nodes(self, document: Document, relation: Relation, role: str) -> list[Node]:
        """An argument's concept; else its mentions' concepts; else their names."""
        members = [(document.mentions or [])[index] for index in relation.arguments.get(role, [])]
        concepts = [(concept, m.label) for m in members for concept in m.concepts]
        if stated := (relation.concepts or {}).get(role):
            own = [pair for pair in concepts if pair[0] == stated]
            concepts = own or [(stated, members[0].label if members else "")]
        nodes = [self._concept(*pair) for pair in concepts]
        for node in [node for node in nodes if not node.names]:
            for mention in members:
                node.meet(mention)
        for mention in [] if concepts else members:
            identifier = _id("text:", normalised(mention.text))
            nodes.append(self.nodes.setdefault(identifier, Node(identifier, None)))
            nodes[-1].meet(mention)
        self.nodes |= {node.id: node for node in nodes}
        return list(dict.fromkeys(nodes))
