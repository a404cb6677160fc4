"""`cross-encoder`: a second look, in context, at the mentions whose best candidates are close."""

import logging
import random
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import torch
from torch import Tensor

from zoo.batching import fill
from zoo.document import Document, Mention, relinked
from zoo.errors import ZooError
from zoo.metrics import linking
from zoo.metrics.scores import Scores
from zoo.models import cross_encoder
from zoo.schema import Schema
from zoo.tasks.backbone import TOKEN_BUDGET, Backbone, Pass
from zoo.tasks.context import in_context, some_of_each
from zoo.tasks.retrieval import RetrieverTask, unlinked
from zoo.tasks.task import Material, Task, tell
from zoo.text.words import Words
from zoo.weights import checkpoint

RETRIEVER = "retriever"  # the checkpoint keeps a copy of its retriever in this folder
SPREADS = (1.0, 2.0, 4.0)  # the margins that dev chooses from, in the retriever's logits
BLENDS = (4.0, 2.0, 1.0, 0.5, 0.0)  # and the weights of those logits beside ours


@dataclass
class Choice:
    """A pass for each of a mention's candidates."""

    passes: list[Pass]
    gold: int = 0

    @property
    def tokens(self) -> int:
        return sum(len(one.ids) for one in self.passes)


class RerankerTask(Task):
    name = "cross-encoder"

    @dataclass(frozen=True)
    class Options:
        retriever: str = ""  # a dual-encoder checkpoint; without one, it is trained first
        context: int = 6  # tokens on each side of the mention
        train_candidates: int = 3
        candidates: int = 5
        cascade: bool = True  # rerank close candidates only, and weigh in the retriever's scores, as tuned on dev
        per_name: int = 1  # how many mentions with one text and concept an epoch takes; 0: all

    def __init__(self, backbone: Backbone, schema: Schema, options: Options):
        super().__init__(backbone, schema, options)
        if min(options.candidates, options.train_candidates) < 2:
            raise ZooError("candidates and train_candidates must be at least 2")
        self.e1, self.end_e1 = backbone.add_markers(["[", "]"])
        self.head = cross_encoder.CrossEncoder(backbone.size, backbone.encoder.config.dropout)
        self.tuned = {"margin": 0.0, "blend": 0.0}

    def _choice(self, words: Words, mention: Mention, names: list[str], gold: int = 0) -> Choice:
        tokenizer, half = self.backbone.tokenizer, (self.backbone.window - 3) // 2
        span = words.token_span(mention.start, mention.end)
        near, (start, end) = in_context(words.ids, span, self.options.context, half)
        marked = [*near[:start], self.e1, *near[start:end], self.end_e1, *near[end:]]
        passes = []
        for name in names:
            concept = tokenizer.split(name).ids
            concept, _ = in_context(concept, (0, len(concept)), 0, half)
            ids, types = cross_encoder.pair_input(marked, concept, tokenizer.cls, tokenizer.sep)
            passes.append(Pass(ids, types=types))
        return Choice(passes, gold)

    def prepare(self, material: Material) -> None:
        retriever = material.load(self.options.retriever)
        if not isinstance(retriever, RetrieverTask):
            raise ZooError(f"{self.options.retriever}: the retriever must be a dual-encoder, not {retriever.name}")
        names = [*retriever.files(), checkpoint.TOKENIZER, checkpoint.WEIGHTS, checkpoint.CONFIG]
        self.bundled = {f"{RETRIEVER}/{name}": Path(self.options.retriever, name).read_bytes() for name in names}
        self.temperature = retriever.options.temperature
        self.seen = linking.seen_names(material.train)
        shown, deep = self.options.train_candidates, 4 * self.options.train_candidates
        self.retrieved = self.in_batches(
            lambda b: retriever.retrieve(b, self.options.candidates), unlinked(material.dev)
        )
        found = self.in_batches(lambda batch: retriever.retrieve(batch, deep, hide_own=True), unlinked(material.train))

        self.groups: dict[tuple[str, str], list[Choice]] = defaultdict(list)
        missed = 0
        for document, retrieved in zip(material.train, found, strict=True):
            words = self.backbone.tokenizer.split(document.text)
            for mention, ours in zip(self.given(document), self.given(retrieved), strict=True):
                right = [c.name for c in ours.candidates or [] if [c.id] == mention.concepts]
                wrong = [c.name for c in ours.candidates or [] if [c.id] != mention.concepts]
                missed += bool(mention.concepts) and not right
                if right and wrong:
                    choice = self._choice(words, mention, [*right, *wrong][:shown])
                    self.groups[mention.text.lower(), mention.concepts[0]].append(choice)
        tell(missed, f"training mentions left out, as their concept is not one of the retriever's first {deep}")

    def examples(self, rng: random.Random, mined: Tensor) -> list[Choice]:
        return some_of_each(self.groups.values(), self.options.per_name, rng)

    def _log_probs(self, choices: list[Choice]) -> Tensor:
        states = self.backbone.encode([one for choice in choices for one in choice.passes])
        return self.head(torch.stack([h[0] for h in states]), [len(choice.passes) for choice in choices])

    def loss(self, batch: list[Choice]) -> Tensor:
        return cross_encoder.loss(self._log_probs(batch), self.tensor([choice.gold for choice in batch]))

    def _contested(self, mention: Mention, margin: float) -> int:
        """How many of the mention's first candidates get a pass."""
        candidates = (mention.candidates or [])[: self.options.candidates]
        if not self.options.cascade:
            return len(candidates)
        if not candidates or candidates[0].name.lower() == mention.text.lower():
            return 0
        return cross_encoder.close([candidate.score for candidate in candidates], margin)

    def _scores(self, documents: list[Document], margin: float) -> list[dict[int, list[float]]]:
        """For each document's contested mentions, the log-probabilities of their candidates."""
        found: list[dict[int, list[float]]] = [{} for _ in documents]
        work = []
        for scores, document in zip(found, documents, strict=True):
            words = self.backbone.tokenizer.split(document.text)
            for index, mention in enumerate(self.given(document)):
                if count := self._contested(mention, margin):
                    names = [candidate.name for candidate in (mention.candidates or [])[:count]]
                    work.append((scores, index, self._choice(words, mention, names)))
        for batch in fill(work, lambda item: item[2].tokens, 4 * TOKEN_BUDGET):
            rows = self._log_probs([choice for _, _, choice in batch]).tolist()
            for (scores, index, choice), row in zip(batch, rows, strict=True):
                scores[index] = row[: len(choice.passes)]
        return found

    def _reranked(self, document: Document, scores: dict[int, list[float]], margin: float, blend: float) -> Document:
        """Candidates change places, and keep the retriever's scores."""
        mentions = list(self.given(document))
        for index, log_probs in scores.items():
            candidates, count = mentions[index].candidates or [], self._contested(mentions[index], margin)
            order = sorted(range(count), key=lambda c: -log_probs[c] - blend * candidates[c].score)
            ranked = [candidates[c] for c in order] + candidates[count:]
            mentions[index] = replace(mentions[index], concepts=[ranked[0].id], candidates=ranked)
        return relinked(document, mentions)

    def predict(self, documents: list[Document]) -> list[Document]:
        found = self._scores(documents, self.tuned["margin"])
        return [self._reranked(d, scores, **self.tuned) for d, scores in zip(documents, found, strict=True)]

    def validate(self, dev: list[Document]) -> Scores:
        found = self.in_batches(lambda batch: self._scores(batch, max(SPREADS) * self.temperature), self.retrieved)
        trials = []
        for spread, blend in product(SPREADS, BLENDS) if self.options.cascade else [(0.0, 0.0)]:
            tuned = {"margin": spread * self.temperature, "blend": blend / self.temperature}
            linked = [self._reranked(d, scores, **tuned) for d, scores in zip(self.retrieved, found, strict=True)]
            trials.append((linking.accuracy(linked, dev, self.seen), tuned))
        best, self.tuned = max(trials, key=lambda trial: trial[0]["accuracy"])
        alone = linking.accuracy(self.retrieved, dev, self.seen)["accuracy"]
        if best["accuracy"] < alone:
            logging.getLogger(__name__).warning("on dev, the retriever alone links better than this epoch's reranker")
        return best | {"retriever": alone}

    def files(self) -> dict[str, bytes]:
        return self.bundled
