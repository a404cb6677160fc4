"""`atlop`: relations between the entities of a document."""

import logging
import math
import random
from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import product
from typing import Literal

import torch
from torch import Tensor

from zoo.batching import fill
from zoo.document import Document, Mention, Relation, concepts_of
from zoo.errors import ZooError, at, unknown
from zoo.facts import ROLES
from zoo.metrics.scores import Scores, micro
from zoo.models import atlop
from zoo.schema import Schema
from zoo.tasks.backbone import TOKEN_BUDGET, Backbone
from zoo.tasks.pairs import distance_features, feature_sizes, legal_predicates
from zoo.tasks.task import Material, Task, tell
from zoo.text.sentences import sentence_starts
from zoo.text.windows import windows

Entity = tuple[bool, str, str]  # whether it is a concept; its id or its text; its label
Triple = tuple[Entity, int, Entity]  # with the predicate's index
SHIFTS = sorted((step / 4 for step in range(-16, 9)), key=abs)  # for the threshold logit, the paper's 0 first
log = logging.getLogger(__name__)


@dataclass
class Passage:
    """A stretch of marked text in which every legal pair is scored. An abstract is one passage."""

    ids: list[int]
    entities: list[Entity]
    opening: Tensor  # [M]
    entity: Tensor  # [M]
    pairs: Tensor  # [P, 2]
    features: Tensor  # [P, F], the two labels first
    positive: Tensor | None = None  # [P, R], in training

    @property
    def tokens(self) -> int:
        return len(self.ids) + 2


class AtlopTask(Task):
    name = "atlop"

    @dataclass(frozen=True)
    class Options:
        entity: Literal["auto", "text", "concept"] = "auto"  # what mentions share to be one entity; auto: as the data
        typed_markers: bool = True  # a pair of markers for each label, in place of the paper's "*"
        pair_features: bool = True  # embeddings of the pair's labels and distances
        group_size: int = 64
        passage: int = 2048  # two mentions can be related if they share a stretch of so many tokens
        tune_threshold: bool = True  # shift the threshold logit by an amount chosen on dev

    def __init__(self, backbone: Backbone, schema: Schema, options: Options):
        super().__init__(backbone, schema, options)
        if not schema.triples:
            raise ZooError("atlop needs relations between a subject and an object, and the training data has none")
        if not options.group_size or backbone.size % options.group_size:
            raise ZooError(f"group_size, {options.group_size}, must divide the hidden size, {backbone.size}")
        if options.passage < 16:
            raise ZooError("passage must be at least 16 tokens")
        self.by_concept = (schema.level if options.entity == "auto" else options.entity) == "concept"
        self.label_ids = {label: index for index, label in enumerate(schema.labels)}
        self.predicates = schema.predicates
        if options.typed_markers:
            ids = backbone.add_markers([f"{mark} {label}" for label in schema.labels for mark in "[]"])
        else:
            ids = backbone.add_markers(["*"]) * 2 * len(schema.labels)
        self.markers = dict(zip(schema.labels, zip(ids[::2], ids[1::2], strict=True), strict=True))
        sizes = [len(schema.labels)] * 2 + feature_sizes() if options.pair_features else []
        self.head = atlop.ATLOP(backbone.size, len(self.predicates), options.group_size, sizes)
        self.legal = legal_predicates(schema)
        self.tuned["threshold"] = 0.0

    def _entities(self, mention: Mention) -> list[Entity]:
        if self.by_concept and mention.concepts:
            return [(True, concept, mention.label) for concept in dict.fromkeys(mention.concepts)]
        return [(False, mention.text, mention.label)]

    def _passages(self, document: Document) -> list[Passage]:
        """Those that have a legal pair."""
        mentions = self.given(document)
        for label in {m.label for m in mentions} - self.label_ids.keys():
            with at(f"document {document.id}"):
                raise unknown("label", label, self.label_ids)
        words = self.backbone.tokenizer.split(document.text)
        spans = [words.token_span(m.start, m.end) for m in mentions]
        ids, opening = atlop.insert_markers(words.ids, spans, [self.markers[m.label] for m in mentions])
        sentences = sentence_starts(document)
        in_order = sorted(range(len(mentions)), key=opening.__getitem__)
        places = sorted(opening)

        cut = windows(len(ids), self.options.passage, self.options.passage // 4)
        if len(cut) > 1:
            log.warning(f"document {document.id}: relations are sought within passages of {cut[0][1]} tokens")
        passages = []
        for a, b in cut:
            inside = in_order[bisect_right(places, a - 1) : bisect_right(places, b - 1)]
            members = [(m, rank, entity) for rank, m in enumerate(inside) for entity in self._entities(mentions[m])]
            entities = {entity: index for index, entity in enumerate(dict.fromkeys(e for _, _, e in members))}
            labels = torch.tensor([self.label_ids[label] for _, _, label in entities], dtype=torch.long)
            pairs = self.legal.any(dim=2)[labels][:, labels].fill_diagonal_(False).nonzero()
            if len(pairs):
                entity = torch.tensor([entities[e] for _, _, e in members])
                where = [(*spans[m], bisect_right(sentences, mentions[m].start), rank) for m, rank, _ in members]
                features = torch.cat([labels[pairs], distance_features(torch.tensor(where), entity, pairs)], dim=1)
                rows = torch.tensor([opening[m] - a + 1 for m, _, _ in members])
                passages.append(Passage(ids[a:b], list(entities), rows, entity, pairs, features))
        return passages

    def _triples(self, relation: Relation, mentions: list[Mention]) -> set[Triple]:
        sides = []
        for role in ROLES:
            concept = (relation.concepts or {}).get(role)
            found = {e for index in relation.arguments.get(role, []) for e in self._entities(mentions[index])}
            sides.append({e for e in found if not e[0] or concept in (None, e[1])})
        known = [self.predicates.index(relation.predicate)] if relation.predicate in self.predicates else []
        return set(product(sides[0], known, sides[1]))

    def prepare(self, material: Material) -> None:
        self.passages, missed = [], 0
        for document in material.train:
            gold = [self._triples(relation, document.mentions or []) for relation in document.relations or []]
            learnt = set()
            for passage in self._passages(document):
                entities = passage.entities
                rows = {(entities[s], entities[o]): p for p, (s, o) in enumerate(passage.pairs.tolist())}
                legal = self.legal[passage.features[:, 0], passage.features[:, 1]]
                passage.positive = torch.zeros_like(legal)
                for s, r, o in set().union(*gold):
                    if (s, o) in rows and legal[rows[s, o], r]:
                        passage.positive[rows[s, o], r] = True
                        learnt.add((s, r, o))
                self.passages.append(passage)
            missed += sum(not triples & learnt for triples in gold)
        tell(missed, "training relations left out, as they join no legal pair of two entities in one passage")

    def examples(self, rng: random.Random, mined: Tensor) -> list[Passage]:
        return self.passages

    def _logits(self, passages: list[Passage]) -> list[Tensor]:
        logits = []
        encoded = self.backbone.read([passage.ids for passage in passages], attention=True)
        for passage, states in zip(passages, encoded, strict=True):
            hidden, queries, keys = states.chunk(3, dim=1)
            opening, heads = self.tensor(passage.opening), (self.backbone.encoder.config.heads, -1)
            rows = atlop.attention_rows(queries[opening].unflatten(1, heads), keys.unflatten(1, heads))
            features = self.tensor(passage.features) if self.options.pair_features else None
            scores = self.head(hidden, rows, opening, self.tensor(passage.entity), self.tensor(passage.pairs), features)
            illegal = ~self.legal[passage.features[:, 0], passage.features[:, 1]].to(scores.device)
            logits.append(scores.masked_fill(torch.nn.functional.pad(illegal, (1, 0)), -torch.inf))
        return logits

    def terms(self, batch: list[Passage]) -> int:
        return sum(len(passage.pairs) for passage in batch)

    def loss(self, batch: list[Passage]) -> Tensor:
        positive = torch.cat([passage.positive for passage in batch if passage.positive is not None])
        return atlop.loss(torch.cat(self._logits(batch)), positive.to(self.backbone.device))

    def _margins(self, documents: list[Document], least: float) -> list[dict[Triple, float]]:
        """Each document's triples that score over `least`. One that two passages find has the higher margin."""
        found: list[dict[Triple, float]] = [{} for _ in documents]
        passages = ((margins, p) for margins, d in zip(found, documents, strict=True) for p in self._passages(d))
        for batch in fill(passages, lambda pair: pair[1].tokens, 4 * TOKEN_BUDGET):
            for (margins, passage), logits in zip(batch, self._logits([p for _, p in batch]), strict=True):
                scores = atlop.margins(logits).cpu()
                p, r = (scores > least).nonzero().T
                for (s, o), predicate, margin in zip(
                    passage.pairs[p].tolist(), r.tolist(), scores[p, r].tolist(), strict=True
                ):
                    triple = passage.entities[s], predicate, passage.entities[o]
                    margins[triple] = max(margin, margins.get(triple, margin))
        return found

    def _related(self, document: Document, margins: dict[Triple, float], threshold: float) -> Document:
        mentions = self.given(document)
        members = defaultdict(list)
        for index, mention in enumerate(mentions):
            for entity in self._entities(mention):
                members[entity].append(index)
        relations = []
        for (s, r, o), margin in margins.items():
            if margin > threshold:
                score = round(1 / (1 + math.exp(threshold - margin)), 4)
                relation = Relation(self.predicates[r], {"subject": [*members[s]], "object": [*members[o]]}, score)
                if s[0] and o[0]:
                    relation.level, relation.concepts = "concept", {"subject": s[1], "object": o[1]}
                else:
                    relation.concepts = concepts_of(relation, mentions)
                relations.append(relation)
        return replace(document, mentions=mentions, relations=relations)

    def predict(self, documents: list[Document]) -> list[Document]:
        threshold = self.tuned["threshold"]
        found = self._margins(documents, threshold)
        return [self._related(d, margins, threshold) for d, margins in zip(documents, found, strict=True)]

    def validate(self, dev: list[Document]) -> Scores:
        blind = [replace(document, relations=None) for document in dev]
        found = self.in_batches(lambda batch: self._margins(batch, min(SHIFTS)), blind)
        task = "cre" if self.by_concept or self.schema.level == "concept" else "mre"

        def scores_at(threshold: float) -> Scores:
            return micro([self._related(d, m, threshold) for d, m in zip(blind, found, strict=True)], dev, task)

        return self.tune("threshold", SHIFTS if self.options.tune_threshold else [0.0], scores_at)
