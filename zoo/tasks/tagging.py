"""`tagger` and `term-extractor`: a tag on each word's first token."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from zoo.document import Document, Mention
from zoo.metrics.scores import Scores, micro
from zoo.models import tagger, term_extractor
from zoo.schema import Schema
from zoo.tasks.backbone import Backbone
from zoo.tasks.task import Material, Task, tell
from zoo.text.words import Words

TERM = "term"  # the extractor's only label
MIN_SCORES = [step / 20 for step in range(16)]


@dataclass
class Tagged:
    words: Words
    tags: Tensor

    @property
    def tokens(self) -> int:
        return len(self.words.ids) + 2


def word_labels(document: Document, words: Words, notes: Counter[str]) -> dict[tuple[int, int], str]:
    """The label of each gold mention, under its range of words."""
    labels: dict[tuple[int, int], str] = {}
    for mention in document.mentions or []:
        span = words.covering(mention.start, mention.end)
        if span[0] == span[1]:
            notes["training mentions left out, as they hold no word"] += 1
        elif labels.setdefault(span, mention.label) != mention.label:
            notes["training mentions left out, as their words have another label too"] += 1
        elif words.characters(*span) != (mention.start, mention.end):
            notes["training mentions moved to word boundaries"] += 1
    return labels


def flat_labels(document: Document, words: Words, notes: Counter[str]) -> dict[tuple[int, int], str]:
    """Those of them that tags can hold: where mentions overlap, the longest."""
    labels = word_labels(document, words, notes)
    taken, flat = [False] * len(words), {}
    for start, end in sorted(labels, key=lambda span: (span[0] - span[1], span)):
        if not any(taken[start:end]):
            taken[start:end] = [True] * (end - start)
            flat[start, end] = labels[start, end]
    notes["training mentions left out, as they overlap a longer one"] += len(labels) - len(flat)
    return flat


def end_at_segments(scores: Tensor, document: Document, words: Words) -> None:
    """No mention runs on into another segment: rule out the I tags of the first word after each edge."""
    for edge in {edge for segment in document.segments for edge in (segment.start, segment.end)}:
        first = words.covering(edge, edge)[1]
        scores[first : first + 1, 2::2] = -torch.inf


def with_mentions(document: Document, mentions: list[Mention]) -> Document:
    """New mentions make the old relations meaningless."""
    return replace(document, mentions=mentions, relations=None)


def confident(documents: list[Document], min_score: float) -> list[Document]:
    return [with_mentions(d, [m for m in d.mentions or [] if (m.score or 0) >= min_score]) for d in documents]


def unannotated(documents: list[Document]) -> list[Document]:
    return [replace(document, mentions=None, relations=None) for document in documents]


def vote(versions: Sequence[Document]) -> Document:
    """One document as several taggers saw it -> the mentions that most of them found."""
    ballots = [{(m.start, m.end, m.label): m.score or 0.0 for m in version.mentions or []} for version in versions]
    text = versions[0].text
    mentions = [
        Mention(start, end, text[start:end], label, score=round(score, 4))
        for (start, end, label), score in sorted(tagger.vote(ballots).items())
    ]
    return with_mentions(versions[0], mentions)


class TaggerTask(Task):
    name = "tagger"
    ballot = "typed"

    @dataclass(frozen=True)
    class Options:
        tune_threshold: bool = True  # drop the mentions under a score chosen on dev

    def __init__(self, backbone: Backbone, schema: Schema, options: Options):
        super().__init__(backbone, schema, options)
        self.labels = schema.labels
        self.head = self._head()
        self.tuned["min_score"] = 0.0

    def _head(self) -> torch.nn.Module:
        return tagger.Tagger(self.backbone.size, len(self.labels), self.backbone.encoder.config.dropout)

    def _to_tags(self, spans: dict[tuple[int, int], str], words: int) -> Tensor:
        return tagger.to_tags([(*span, self.labels.index(label)) for span, label in spans.items()], words)

    def _loss(self, logits: Tensor, tags: Tensor) -> Tensor:
        return tagger.loss(logits, tags)

    def _decode(self, log_probs: list[Tensor]) -> list[dict[tuple[int, int], str]]:
        return [{(a, b): self.labels[c] for a, b, c in tagger.to_spans(tags)} for tags in tagger.viterbi(log_probs)]

    def prepare(self, material: Material) -> None:
        notes: Counter[str] = Counter()
        self.tagged = []
        for document in material.train:
            words = self.backbone.tokenizer.split(document.text)
            self.tagged.append(Tagged(words, self._to_tags(flat_labels(document, words, notes), len(words))))
        for what, count in notes.items():
            tell(count, what)

    def examples(self, rng: random.Random, mined: Tensor) -> list[Tagged]:
        return self.tagged

    def _logits(self, texts: list[Words]) -> Tensor:
        states = self.backbone.read([words.ids for words in texts])
        return self.head(torch.cat([h[self.tensor(w.tokens[:-1]) + 1] for h, w in zip(states, texts, strict=True)]))

    def terms(self, batch: list[Tagged]) -> int:
        return sum(len(example.words) for example in batch)

    def loss(self, batch: list[Tagged]) -> Tensor:
        tags = self.tensor(torch.cat([example.tags for example in batch]))
        return self._loss(self._logits([example.words for example in batch]), tags)

    def _find(self, documents: list[Document]) -> list[Document]:
        texts = [self.backbone.tokenizer.split(document.text) for document in documents]
        log_probs = list(self._logits(texts).log_softmax(dim=1).cpu().split([len(words) for words in texts]))
        for document, words, scores in zip(documents, texts, log_probs, strict=True):
            end_at_segments(scores, document, words)
        found = []
        for document, words, scores, spans in zip(documents, texts, log_probs, self._decode(log_probs), strict=True):
            chosen = scores.gather(1, self._to_tags(spans, len(words))[:, None])[:, 0].exp().tolist()
            mentions = []
            for (first, stop), label in spans.items():
                start, end = words.characters(first, stop)
                score = round(min(chosen[first:stop]), 4)  # a mention is as sure as its least sure word
                mentions.append(Mention(start, end, document.text[start:end], label, score=score))
            found.append(with_mentions(document, mentions))
        return found

    def predict(self, documents: list[Document]) -> list[Document]:
        return confident(self._find(documents), self.tuned["min_score"])

    def validate(self, dev: list[Document]) -> Scores:
        found = self.in_batches(self._find, unannotated(dev))
        thresholds = MIN_SCORES if self.options.tune_threshold else [0.0]
        return self.tune("min_score", thresholds, lambda least: micro(confident(found, least), dev, "ner"))


class ExtractorTask(TaggerTask):
    name = "term-extractor"
    ballot = "untyped"

    @dataclass(frozen=True)
    class Options(TaggerTask.Options):
        tune_threshold: bool = False  # rejecting spans is the classifier's job

    def _head(self) -> torch.nn.Module:
        return term_extractor.TermExtractor(self.backbone.size, self.backbone.encoder.config.dropout)

    def _to_tags(self, spans: dict[tuple[int, int], str], words: int) -> Tensor:
        return term_extractor.to_tags(spans, words)

    def _loss(self, logits: Tensor, tags: Tensor) -> Tensor:
        return term_extractor.loss(logits, tags)

    def _decode(self, log_probs: list[Tensor]) -> list[dict[tuple[int, int], str]]:
        return [dict.fromkeys(term_extractor.decode(scores), TERM) for scores in log_probs]

    def validate(self, dev: list[Document]) -> Scores:
        return super().validate([with_mentions(d, [replace(m, label=TERM) for m in d.mentions or []]) for d in dev])
