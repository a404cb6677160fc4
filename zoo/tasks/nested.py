"""`span-struct`: mentions that may nest."""

import random
from collections import Counter
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from zoo.document import Document, Mention
from zoo.errors import ZooError
from zoo.metrics.scores import Scores, micro
from zoo.models import constraint_decoding as ccd
from zoo.models import span_struct
from zoo.schema import Schema
from zoo.tasks import constraints
from zoo.tasks.backbone import Backbone
from zoo.tasks.tagging import unannotated, with_mentions, word_labels
from zoo.tasks.task import Material, Task, tell
from zoo.text.windows import windows
from zoo.text.words import Words

PASSAGE = 512  # words that the head reads at once
GROUPS = 32  # the hierarchy's nodes that are no types, at most
GRID = {  # each is tuned in turn, and keeps its value unless another is better
    "bias": [step / 2 for step in range(-4, 5)],
    "propagation": [0.0, 0.3, 0.6],
    "consistency": [0.0, 0.5, 1.0],
    "overlap": [0.0, 0.25, 0.5],
    "conflict": [0.0, 1.0, 2.0],
}


@dataclass
class Labelled:
    words: Words
    segments: Tensor  # [W]
    labels: Tensor  # [W, L]: of the span with that first word and width; 0 is none

    @property
    def tokens(self) -> int:
        return len(self.words.ids) + 2


class Scored(NamedTuple):
    """The spans that one passage kept."""

    edges: Tensor  # [K, 2] in the document's words
    p: Tensor  # [K, C + 1]
    vectors: Tensor  # [K, S]
    names: Tensor  # [K] equal for the same text, anywhere in the document


def _segments(document: Document, words: Words) -> Tensor:
    edges = sorted({edge for segment in document.segments for edge in (segment.start, segment.end)})
    return torch.bucketize(torch.tensor(words.starts).long(), torch.tensor(edges).long(), right=True)


class SpanStructTask(Task):
    name = "span-struct"
    ballot = "typed"
    is_a: Tensor
    nests: Tensor
    conflicts: Tensor
    cross: Tensor

    @dataclass(frozen=True)
    class Options(span_struct.SpanConfig):
        centroid: float = 0.1  # the weights of the two coherence losses
        margin: float = 0.1
        projection: bool = True  # onto the types' embeddings
        decoding: bool = True  # if not, each span is judged alone
        beam: int = 8
        constraints: str = ""  # a file; what it leaves open is as in the training data

    def __init__(self, backbone: Backbone, schema: Schema, options: Options):
        super().__init__(backbone, schema, options)
        if not (0 < options.width <= PASSAGE // 8 and options.channel and options.beam):
            raise ZooError(f"width must be from 1 to {PASSAGE // 8} words, and channel and beam more than 0")
        self.labels, types = schema.labels, len(schema.labels)
        config = span_struct.SpanConfig(**{f.name: getattr(options, f.name) for f in fields(span_struct.SpanConfig)})
        self.head = span_struct.SpanStructEncoder(2 * backbone.size, types, config, backbone.encoder.config.dropout)
        self.projection = ccd.TypeProjection(self.head.size, types + GROUPS) if options.projection else None
        # The constraints of training are saved with the weights. Unused groups are nobody's ancestors.
        self.register_buffer("is_a", torch.eye(types + GROUPS))
        for name, shape in (("nests", (types, types)), ("conflicts", (types, types)), ("cross", ())):
            self.register_buffer(name, torch.zeros(shape))
        self.given_rules: ccd.Constraints | None = None
        self.tuned = dict.fromkeys(GRID, 0.0)

    @property
    def rules(self) -> ccd.Constraints:
        own = (matrix.cpu().bool() for matrix in (self.is_a, self.nests, self.conflicts))
        return self.given_rules or ccd.Constraints(next(own), next(own), next(own), bool(self.cross))

    def use_constraints(self, path: Path) -> None:
        """For decoding only: the types' embeddings keep the hierarchy that they learnt with."""
        self.given_rules = constraints.read(path, self.labels, self.rules)

    def _passages(self, tokens: Tensor, words: Words, segments: Tensor) -> list[tuple[int, span_struct.Spans]]:
        """Each one's first word, and its spans. A word is its first and last token."""
        edges = self.tensor(words.tokens)
        hidden, found = torch.cat([tokens[edges[:-1] + 1], tokens[edges[1:]]], dim=1), []
        for a, b in windows(len(words), PASSAGE, 4 * self.options.width) if len(words) else []:
            spans = self.head(hidden[a:b], self.tensor(segments[a:b]))
            if self.projection:
                spans = spans._replace(
                    logits=spans.logits + self.projection(spans.vectors, self.is_a[: len(self.labels)])
                )
            found.append((a, spans))
        return found

    # Training

    def prepare(self, material: Material) -> None:
        notes: Counter[str] = Counter()
        self.labelled, gold, widest = [], [], self.options.width
        for document in material.train:
            words = self.backbone.tokenizer.split(document.text)
            labels, segments = torch.zeros(len(words), widest, dtype=torch.long), _segments(document, words)
            gold.append([(a, b, self.labels.index(c)) for (a, b), c in word_labels(document, words, notes).items()])
            for first, stop, c in gold[-1]:
                if stop - first > widest or segments[first] != segments[stop - 1]:
                    notes[f"training mentions left out, as they have over {widest} words or cross a segment's end"] += 1
                else:
                    labels[first, stop - first - 1] = c + 1
            self.labelled.append(Labelled(words, segments, labels))
        for what, count in notes.items():
            tell(count, what)
        rules = constraints.observed(gold, len(self.labels))
        if self.options.constraints:
            rules = constraints.read(Path(self.options.constraints), self.labels, rules)
        if (nodes := len(rules.is_a)) > len(self.is_a):
            raise ZooError(f"{self.options.constraints}: has more than {GROUPS} groups")
        self.is_a.copy_(torch.eye(len(self.is_a)))[:nodes, :nodes] = rules.is_a
        self.nests[:], self.conflicts[:], self.cross[()] = rules.nests, rules.conflicts, rules.cross

    def examples(self, rng: random.Random, mined: Tensor) -> list[Labelled]:
        return self.labelled

    def terms(self, batch: list[Labelled]) -> int:
        return sum(len(example.words) for example in batch)

    def loss(self, batch: list[Labelled]) -> Tensor:
        """Per word."""
        states = self.backbone.read([example.words.ids for example in batch])
        total, vectors, labels = 0 * states[0].sum(), [states[0].new_zeros(0, self.head.size)], [self.tensor([])]
        for example, tokens in zip(batch, states, strict=True):
            for offset, spans in self._passages(tokens, example.words, example.segments):
                first, stop = spans.edges.T
                gold = self.tensor(example.labels)[first + offset, stop - first - 1]
                total = total + span_struct.loss(spans, gold)
                vectors.append(spans.vectors)
                labels.append(gold[spans.kept])
        types, words = torch.cat(labels), self.terms(batch)
        mentions = self.gather(torch.cat(vectors)[types > 0]), self.gather(types[types > 0])
        centre, margin = span_struct.coherence_losses(*mentions)
        coherence = self.options.centroid * centre + self.options.margin * margin
        return total / max(words, 1) + coherence / self.gather(self.tensor([words])).sum().clamp(min=1)

    # Prediction

    def _score(self, documents: list[Document]) -> list[tuple[Words, list[Scored]]]:
        """Where two passages overlap, a span belongs to the one whose end is further from its start."""
        texts, found = [self.backbone.tokenizer.split(document.text) for document in documents], []
        for document, words, tokens in zip(documents, texts, self.backbone.read([w.ids for w in texts]), strict=True):
            passages = self._passages(tokens, words, _segments(document, words))
            cuts = [0, *(offset + 2 * self.options.width for offset, _ in passages[1:]), len(words)]
            numbers: dict[str, int] = {}
            scored = []
            for (offset, spans), low, high in zip(passages, cuts, cuts[1:], strict=False):
                edges = (spans.edges[spans.kept] + offset).cpu()
                own = (low <= edges[:, 0]) & (edges[:, 0] < high)
                names = [document.text[slice(*words.characters(*span))].lower() for span in edges[own].tolist()]
                numbered = torch.tensor([numbers.setdefault(name, len(numbers)) for name in names], dtype=torch.long)
                scored.append(
                    Scored(edges[own], spans.logits.softmax(dim=1).cpu()[own], spans.vectors.cpu()[own], numbered)
                )
            found.append((words, scored))
        return found

    def _decoded(self, document: Document, words: Words, scored: list[Scored], tuned: dict[str, float]) -> Document:
        if not scored:
            return with_mentions(document, [])
        share = tuned["propagation"]
        p = torch.cat([ccd.propagate(s.p, s.vectors, s.names, share) if share else s.p for s in scored])
        edges, names = torch.cat([s.edges for s in scored]), torch.cat([s.names for s in scored])
        if self.options.decoding:
            rules, weights = self.rules, ccd.Weights(*(tuned[name] for name in ccd.Weights._fields))
            chosen = ccd.decode(edges, ccd.filter_labels(p, rules.is_a), names, rules, weights, self.options.beam)
        else:
            best, types = p[:, 1:].max(dim=1)
            chosen = [(k, int(types[k])) for k in (best.log() + tuned["bias"] > p[:, 0].log()).nonzero()[:, 0].tolist()]
        mentions, places, scores = [], edges.tolist(), p.tolist()
        for k, c in chosen:
            start, end = words.characters(*places[k])
            mentions.append(
                Mention(start, end, document.text[start:end], self.labels[c], [], round(scores[k][c + 1], 4))
            )
        return with_mentions(document, sorted(mentions, key=lambda mention: (mention.start, -mention.end)))

    def predict(self, documents: list[Document]) -> list[Document]:
        return [self._decoded(d, *each, self.tuned) for d, each in zip(documents, self._score(documents), strict=True)]

    def validate(self, dev: list[Document]) -> Scores:
        found = self.in_batches(self._score, blind := unannotated(dev))

        def scores_at(name: str, value: float) -> Scores:
            tuned = self.tuned | {name: value}
            return micro([self._decoded(d, *each, tuned) for d, each in zip(blind, found, strict=True)], dev, "ner")

        self.tuned = dict.fromkeys(GRID, 0.0)
        for name in GRID if self.options.decoding else ["bias"]:
            scores = self.tune(name, sorted(GRID[name], key=abs), partial(scores_at, name))
        return scores
