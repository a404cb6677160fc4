"""`term-classifier`: a type for each given span, or its rejection."""

import logging
import random
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch import Tensor

from zoo.batching import fill
from zoo.document import Document
from zoo.errors import ZooError
from zoo.metrics.scores import Scores, micro
from zoo.models import term_classifier
from zoo.models.term_classifier import Rows, Span
from zoo.schema import Schema
from zoo.tasks.backbone import TOKEN_BUDGET, Backbone, Pass
from zoo.tasks.context import in_context
from zoo.tasks.tagging import MIN_SCORES, TERM, TaggerTask, confident, unannotated, with_mentions, word_labels
from zoo.tasks.task import Material, Task, digest, tell
from zoo.text.windows import home

SPANS_IN_A_PASS = 256
log = logging.getLogger(__name__)


@dataclass
class Marked:
    """One encoder pass, and the spans that it marks: their rows in it, and a number for each."""

    sequence: Pass
    rows: list[Rows]
    numbers: list[int]  # in training, the span's class; in prediction, its place among the mentions

    @property
    def tokens(self) -> int:
        return len(self.sequence.ids)


class ClassifierTask(Task):
    name = "term-classifier"

    @dataclass(frozen=True)
    class Options:
        markers: Literal["packed", "inline"] = "packed"
        context: int = 16  # inline markers only: tokens on each side of the span
        boundaries: bool = True  # read [/E1] and the span's end tokens as well as [E1]
        random_negatives: float = 0.25  # for each gold mention
        near_negatives: float = 0.75
        # Their mistakes on documents new to them are negatives; the last one gives dev.
        extractors: tuple[str, ...] = ()
        tune_threshold: bool = True

    def __init__(self, backbone: Backbone, schema: Schema, options: Options):
        super().__init__(backbone, schema, options)
        self.e1, self.end_e1 = backbone.add_markers(["[", "]"])
        dropout = backbone.encoder.config.dropout
        self.head = term_classifier.TermClassifier(backbone.size, len(schema.labels), options.boundaries, dropout)
        self.tuned["min_score"] = 0.0

    def prepare(self, material: Material) -> None:
        notes: Counter[str] = Counter()
        self.texts = [self.backbone.tokenizer.split(document.text) for document in material.train]
        self.gold = [word_labels(d, words, notes) for d, words in zip(material.train, self.texts, strict=True)]
        for what, count in notes.items():
            tell(count, what)

        self.mistakes: list[set[Span]] = [set() for _ in material.train]
        self.proposed = None
        for folder in self.options.extractors:
            extractor = material.load(folder)
            if not isinstance(extractor, TaggerTask):
                raise ZooError(f"{folder}: an extractor must be a term-extractor or a tagger, not {extractor.name}")
            new = [i for i, document in enumerate(material.train) if digest(document) not in extractor.trained_on]
            found = extractor.in_batches(extractor.predict, unannotated([material.train[i] for i in new]))
            for i, document in zip(new, found, strict=True):
                spans = {self.texts[i].covering(m.start, m.end) for m in document.mentions or []}
                self.mistakes[i] |= spans - self.gold[i].keys()
            log.info(f"{folder}: {sum(len(self.mistakes[i]) for i in new)} mistakes in {len(new)} documents new to it")
            self.proposed = extractor.in_batches(extractor.predict, unannotated(material.dev))
        if self.proposed is None:
            log.warning("no --set extractors=DIR: dev scores are for typing the gold spans, not for finding them")

    def _marked(self, ids: list[int], spans: list[Span], numbers: list[int]) -> list[Marked]:
        """The passes for a text's token spans."""
        if self.options.markers == "inline":
            passes = []
            for span, number in zip(spans, numbers, strict=True):
                near, (start, end) = in_context(ids, span, self.options.context, self.backbone.window - 2)
                framed = self.backbone.framed(near)
                marked, rows = term_classifier.inline_markers(framed, (start + 1, end + 1), self.e1, self.end_e1)
                passes.append(Marked(Pass(marked), [rows], [number]))
            return passes

        cut = self.backbone.windows(len(ids))
        members = defaultdict(list)
        for (start, end), number in zip(spans, numbers, strict=True):
            a, b = cut[home(cut, start, end)]
            first = max(start, a) - a + 1  # a span that no window holds is marked as far as this one goes
            members[a, b].append(((first, max(min(end, b) - a + 1, first + 1)), number))
        passes = []
        for (a, b), inside in members.items():
            for done in range(0, len(inside), SPANS_IN_A_PASS):
                some = inside[done : done + SPANS_IN_A_PASS]
                packed, positions, all_rows = term_classifier.packed_markers(
                    self.backbone.framed(ids[a:b]), [span for span, _ in some], self.e1, self.end_e1
                )
                passes.append(Marked(Pass(packed, positions, markers=2 * len(some)), all_rows, [n for _, n in some]))
        return passes

    def examples(self, rng: random.Random, mined: Tensor) -> list[Marked]:
        labels, rates = self.schema.labels, (self.options.random_negatives, self.options.near_negatives)
        examples = []
        for words, gold, mistakes in zip(self.texts, self.gold, self.mistakes, strict=True):
            wrong = sorted(mistakes | term_classifier.negatives(gold, len(words), *rates, rng))
            spans = [(words.tokens[first], words.tokens[stop]) for first, stop in [*gold, *wrong]]
            classes = [labels.index(label) for label in gold.values()] + [len(labels)] * len(wrong)
            examples += self._marked(words.ids, spans, classes)
        return examples

    def _logits(self, passes: list[Marked]) -> Tensor:
        states = self.backbone.encode([one.sequence for one in passes])
        rows, offset = [], 0
        for one in passes:
            rows.append(self.tensor(one.rows) + offset)
            offset += one.tokens
        return self.head(torch.cat(states), torch.cat(rows))

    def terms(self, batch: list[Marked]) -> int:
        return sum(len(one.numbers) for one in batch)

    def loss(self, batch: list[Marked]) -> Tensor:
        return term_classifier.loss(self._logits(batch), self.tensor([c for one in batch for c in one.numbers]))

    def _classify(self, documents: list[Document]) -> list[Document]:
        """Every span with its likeliest type, but without the rejected ones where no threshold is tuned."""
        mentions = [mention for document in documents for mention in self.given(document)]
        passes, done = [], 0
        for document in documents:
            words = self.backbone.tokenizer.split(document.text)
            spans = [words.token_span(m.start, m.end) for m in self.given(document)]
            passes += self._marked(words.ids, spans, list(range(done, done + len(spans))))
            done += len(spans)
        typed = {}
        for batch in fill(passes, lambda one: one.tokens, 4 * TOKEN_BUDGET):
            probs = self._logits(batch).softmax(dim=1)
            numbers = [number for one in batch for number in one.numbers]
            for number, (*types, none) in zip(numbers, probs.tolist(), strict=True):
                if self.options.tune_threshold or max(types) > none:
                    label = self.schema.labels[types.index(max(types))]
                    typed[number] = replace(mentions[number], label=label, score=round(max(types), 4))
        results = iter(typed.get(number) for number in range(len(mentions)))
        return [with_mentions(d, list(filter(None, [next(results) for _ in self.given(d)]))) for d in documents]

    def predict(self, documents: list[Document]) -> list[Document]:
        return confident(self._classify(documents), self.tuned["min_score"])

    def validate(self, dev: list[Document]) -> Scores:
        if self.proposed is None:  # with no wrong span in sight, dev cannot say where to reject
            spans = [with_mentions(d, [replace(m, label=TERM) for m in d.mentions or []]) for d in dev]
            thresholds = [0.3]
        else:
            spans, thresholds = self.proposed, MIN_SCORES
        found = self.in_batches(self._classify, spans)
        thresholds = thresholds if self.options.tune_threshold else [0.0]
        return self.tune("min_score", thresholds, lambda least: micro(confident(found, least), dev, "ner"))
