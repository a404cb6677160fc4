"""`resel`: answers to N-ary queries, from a document's paragraphs and tables. The encoder is not trained."""

import logging
import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from zoo.components import known, right_values, wanted
from zoo.document import Answer, Document, Query
from zoo.errors import ZooError, unknown
from zoo.metrics import ranking
from zoo.metrics.scores import Scores
from zoo.models import resel
from zoo.progress import progress
from zoo.schema import Schema
from zoo.tasks import traits
from zoo.tasks.backbone import Backbone
from zoo.tasks.paper import KINDS, ONWARD, SIMILARITIES, Paper, greatest
from zoo.tasks.task import Material, Task, digest, tell

FEATURES, VIEWS = ("embedding", "semantic", "lexical"), ("graph", "text")
KEPT = 4  # documents whose embeddings stay at hand, for a caller who asks one query at a time
CELL_FIRST = 10  # a cell is shown as a value's place unless running text is so many times as likely
LOOKUP_WEIGHT = 0.3
log = logging.getLogger(__name__)


@dataclass
class Question:
    paper: Paper
    elements: Tensor  # [K, D]
    similarities: Tensor  # [P, K, F]
    allowed: Tensor  # [N], the candidates with the label that is asked for
    right: Tensor  # [N]
    less_is_better: bool
    weight: float = 1.0
    tokens = 1  # steps are counted in queries


class ReselTask(Task):
    name = "resel"

    @dataclass(frozen=True)
    class Options:
        features: tuple[str, ...] = FEATURES  # the retriever's
        views: tuple[str, ...] = VIEWS  # the selector's
        agreement: float = 0.1  # the weight of the loss that makes the views agree
        traits: bool = True  # bold type, a column's best value, how often a value recurs, and the like
        lookups: int = 1  # queries made of a cell's own headers, for each training document and epoch
        hidden: int = 16
        penalty: float = 0.003  # on the sum of the squared weights

    def __init__(self, backbone: Backbone, schema: Schema, options: Options):
        super().__init__(backbone, schema, options)
        for kind, chosen, choices in (("feature", options.features, FEATURES), ("view", options.views, VIEWS)):
            for name in set(chosen) - set(choices):
                raise unknown(kind, name, choices)
        if not options.views or not options.hidden:
            raise ZooError("resel needs at least one view, and a hidden size above 0")
        described = traits.COUNT + len(schema.labels)
        self.retriever = resel.Retriever(2 * SIMILARITIES, described, options.hidden)
        self.graph = resel.GraphView(SIMILARITIES, described, KINDS, ONWARD, options.hidden)
        self.text = resel.TextView(backbone.size, described, options.hidden)
        self.papers: dict[tuple, Paper] = {}  # the latest last
        self.room = KEPT

    def embed(self, texts: list[str]) -> Tensor:
        """Unit vectors [len(texts), D] on the CPU: the mean of each text's states. An empty text's is zero."""
        encoded = self.backbone.read([self.backbone.tokenizer.split(text).ids for text in texts])
        return F.normalize(torch.stack([states.mean(dim=0) * (len(states) > 2) for states in encoded]).cpu())

    def paper(self, document: Document) -> Paper:
        """Embedded once, however many queries it gets."""
        mentions = [(m.start, m.end, m.label) for m in document.mentions or []]
        key = digest(document), hash(repr((document.segments, document.tables, mentions)))
        self.papers[key] = self.papers.pop(key) if key in self.papers else Paper(document, self.embed)
        while len(self.papers) > self.room:
            del self.papers[next(iter(self.papers))]
        return self.papers[key]

    def questions(self, paper: Paper, queries: Sequence[Query]) -> list[Question]:
        names = list(dict.fromkeys(element for query in queries for element in known(query)))
        if not names or not paper.places:
            return []
        vectors, row = self.embed(names), {name: index for index, name in enumerate(names)}
        similarities, questions = paper.similarities(names, vectors), []
        for query in queries:
            rows, label, values = [row[name] for name in known(query)], wanted(query).casefold(), right_values(query)
            allowed = torch.tensor([label in ("", place.label.casefold()) for place in paper.places])
            right = torch.tensor([value in values for value in paper.values]) & allowed
            less = any(map(traits.LOWER_IS_BETTER.search, known(query)))
            questions.append(Question(paper, vectors[rows], similarities[:, rows], allowed, right, less))
        return questions

    def prepare(self, material: Material) -> None:
        self.room = len(material.train) + len(material.dev) + KEPT
        self.asked: list[Question] = []
        self.lookups: list[list[Question]] = []
        for document in progress("embedding", None, "doc", iterable=material.train):
            paper, queries = self.paper(document), [query for query in document.queries or [] if query.gold]
            cells = [
                place for place in paper.places if place.cell and place.cell.row_headers and place.cell.column_headers
            ]
            cells = random.Random(digest(document)).sample(cells, min(len(cells), 8 * self.options.lookups))
            questions = self.questions(paper, [*queries, *(Query(c.headers, gold=[c.text]) for c in cells)])
            asked = [question for question in questions[: len(queries)] if question.right.any()]
            self.asked += [replace(question, weight=len(asked) ** -0.5) for question in asked]  # they are much alike
            self.lookups.append([replace(question, weight=LOOKUP_WEIGHT) for question in questions[len(queries) :]])
        total = sum(bool(query.gold) for document in material.train for query in document.queries or [])
        tell(total - len(self.asked), "training queries left out, as no cell, mention or number equals their answer")
        if not self.asked:
            raise ZooError("no training query's answer is a cell, a mention or a number in its document")

    def examples(self, rng: random.Random, mined: Tensor) -> list[Question]:
        return self.asked + [q for own in self.lookups for q in rng.sample(own, min(len(own), self.options.lookups))]

    def _logits(self, question: Question) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """For the allowed candidates: log P of their components [C], their logits [N, views], and their components,
        as indices into those [N]. Then those components' numbers in the paper [C]."""
        paper, options, device = question.paper, self.options, self.backbone.device
        numbers, component = paper.component[question.allowed].unique(return_inverse=True)
        described = paper.traits[int(question.less_is_better)] * options.traits
        described = torch.cat([described, paper.labelled(self.schema.labels)], dim=1)
        used = ["semantic" in options.features, *["lexical" in options.features] * (SIMILARITIES - 1)]
        retrieved = self.retriever(
            (paper.component_vectors[numbers] @ F.normalize(question.elements.mean(dim=0), dim=0)).to(device)
            * ("embedding" in options.features),
            (paper.best(question.similarities)[numbers] * torch.tensor(used * 2)).to(device),
            greatest(described[question.allowed], component, len(numbers)).to(device),
        )
        views, described = [], described.to(device)
        if "graph" in options.views:
            views.append(self.graph(paper.nodes(question.similarities).to(device), paper.edges.to(device), described))
        if "text" in options.views:
            views.append(self.text(question.elements.to(device), paper.candidate_vectors().to(device), described))
        return retrieved, torch.stack(views, dim=1)[question.allowed.to(device)], component.to(device), numbers

    def loss(self, batch: list[Question]) -> Tensor:
        losses = [
            resel.loss(*self._logits(q)[:3], q.right[q.allowed].to(self.backbone.device), self.options.agreement)
            for q in batch
        ]
        weights = [p for head in (self.retriever, self.graph, self.text) for p in head.parameters() if p.ndim > 1]
        penalty = self.options.penalty * torch.stack([weight.square().sum() for weight in weights]).sum()
        return torch.stack([q.weight * loss for q, loss in zip(batch, losses, strict=True)]).mean() + penalty

    def _answered(self, query: Query, question: Question) -> tuple[Query, list[Answer]]:
        if not question.allowed.any():
            return replace(query, components=[]), []
        retrieved, views, component, numbers = self._logits(question)
        selected, overall = resel.select(views, component, len(numbers)), resel.overall(retrieved, views, component)
        places = question.allowed.nonzero()[:, 0]
        stages = (numbers, retrieved), (places, selected), (places, overall)
        return ranked(query, question.paper, *(dict(zip(i.tolist(), p.exp().tolist(), strict=True)) for i, p in stages))

    def predict(self, documents: list[Document]) -> list[Document]:
        results = []
        for document in documents:
            if document.queries is None and document.text.strip():
                raise ZooError(f'document {document.id} has no query for resel; give --query "a; b; c", or --queries')
            distinct = {tuple(query.elements): replace(query, gold=None) for query in document.queries or []}
            queries, answers = [replace(query, components=[]) for query in distinct.values()], []
            for index, question in enumerate(self.questions(self.paper(document), queries) if queries else []):
                queries[index], found = self._answered(queries[index], question)
                answers += found
            for query in [query for query in queries if not query.components]:
                kind = f"mention labelled {wanted(query)!r}" if wanted(query) else "table cell, mention or number"
                log.warning(f"document {document.id}: no answer to {'; '.join(query.elements)!r}, as it has no {kind}")
            results.append(replace(document, queries=queries, answers=answers))
        return results

    def validate(self, dev: list[Document]) -> Scores:
        scores = ranking.score(zip(self.in_batches(self.predict, dev), dev, strict=True), intervals=False)
        overall = {name: scores["overall"][name] for name in ("mrr", "accuracy", "hit@5")}
        return overall | {stage: scores[stage]["accuracy"] for stage in ("retrieval", "selection")}


def ranked(
    query: Query, paper: Paper, retrieved: dict[int, float], selected: dict[int, float], overall: dict[int, float]
) -> tuple[Query, list[Answer]]:
    """From P(component), P(candidate | component) and P(candidate). The chances of places with one value add up."""
    home = paper.component.tolist()
    inner: dict[int, dict[int, float]] = {c: {} for c in retrieved}
    for n, chance in selected.items():
        inner[home[n]][n] = chance

    def merged(chances: dict[int, float]) -> list[tuple[int, float]]:
        groups = defaultdict(list)
        for n in chances:
            groups[paper.values[n]].append(n)
        totals = [
            (
                max(group, key=lambda n: chances[n] * (CELL_FIRST if paper.places[n].cell else 1)),
                sum(map(chances.__getitem__, group)),
            )
            for group in groups.values()
        ]
        return sorted(totals, key=lambda pair: -pair[1])[: ranking.DEPTH]

    answers = []
    for n, chance in merged(overall):
        place, name = paper.places[n], paper.components[home[n]].name
        answers.append(Answer([*query.elements], *place[:3], round(chance, 6), name, place.headers))
    components = [
        {"start": paper.components[c].start, "end": paper.components[c].end, "score": round(retrieved[c], 6)}
        | {"spans": [[*paper.places[n][:2]] for n, _ in merged(inner[c])]}
        for c in sorted(retrieved, key=lambda c: -retrieved[c])
    ]
    return replace(query, components=components), answers
