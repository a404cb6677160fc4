"""`sentence-screener` and `mil-screener`: how likely a study is to be included."""

import math
import random
import re
import zlib
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar, Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zoo import studies
from zoo.batching import fill
from zoo.document import Document
from zoo.errors import ZooError
from zoo.evidence import Evidence
from zoo.metrics import screening
from zoo.metrics.scores import Scores
from zoo.models import mil_screener, sentence_screener
from zoo.progress import progress
from zoo.schema import Schema
from zoo.tasks import folds
from zoo.tasks.backbone import Backbone
from zoo.tasks.tagging import unannotated
from zoo.tasks.task import Material, Task
from zoo.weights import checkpoint

TAGGER = "tagger"  # the folder in which a checkpoint keeps its copy
BUCKETS = 1 << 18  # words and pairs of words are hashed
SHARES = (0.5, 0.25, 0.75, 0.0, 1.0)  # of the encoder's logit, beside that of the words
SHOWN = 3
# In units of `penalty`. With a few hundred labels, attention that is free to move learns them by heart.
PENALTIES = {"lexical": 1, "classifier.weight": 5, "v.weight": 1, "w": 2000}


@dataclass
class Bag:
    spans: list[tuple[int, int]]
    ids: list[list[int]]  # each enriched sentence's tokens
    terms: list[Tensor]  # and its distinct terms
    vectors: Tensor | None = None  # a frozen encoder's, once known
    included: bool = False
    teaches: Tensor | None = None  # [M] the members that learn from it; it validates the others

    @property
    def tokens(self) -> int:
        return sum(map(len, self.ids)) + 2 * len(self.ids)


def _terms(sentence: str) -> Tensor:
    """Words, signs and neighbouring pairs of them. All numbers are one word, and all decimals another."""
    words = re.findall(r"0(?:\.0)?|[^\W\d]+|[^\w\s]", re.sub(r"\d+", "0", sentence.lower()))
    terms = [*words, *map(" ".join, pairwise(words))]
    return torch.tensor(sorted({zlib.crc32(t.encode(errors="replace")) % BUCKETS for t in terms}), dtype=torch.long)


def _mixed(views: list[Tensor], share: float) -> Tensor:
    return share * views[0] + (1 - share) * views[-1]


class SentenceTask(Task):
    name = "sentence-screener"
    method: ClassVar[Any] = sentence_screener
    Head: ClassVar[Any] = sentence_screener.SentenceScreener
    idf: Tensor
    centre: Tensor

    @dataclass(frozen=True)
    class Options:
        tagger: str = "shipped"  # a checkpoint; none; or given, for the documents' own mentions
        frozen: bool = True  # the encoder. If it learns, there is one member, and a fifth of the studies validate it
        repeats: int = 2  # a frozen encoder has five members for each, one for each fold of another shuffle
        words: bool = True  # a second classifier, on each sentence's TF-IDF
        pooling: Literal["mean", "first"] = "mean"
        penalty: float = 0.05  # on a frozen encoder's heads: times their squared weights, over twice the studies
        draws: int = 4000  # a frozen encoder's epoch repeats the studies until it has so many
        recall: float = 0.95  # what the threshold aims at

    def __init__(self, backbone: Backbone, schema: Schema, options: Options):
        super().__init__(backbone, schema, options)
        if not options.repeats or not 0 < options.recall <= 1:
            raise ZooError("repeats must be more than 0, and recall over 0 and at most 1")
        self.members = folds.FOLDS * options.repeats if options.frozen else 1
        self.head = self.Head(backbone.size, self.members)
        buckets = BUCKETS * options.words
        self.lexical = nn.Parameter(torch.zeros(buckets, self.members))
        self.lexical_bias = nn.Parameter(torch.zeros(self.members))
        self.register_buffer("centre", torch.zeros(backbone.size))  # of a frozen encoder's training sentences
        self.register_buffer("idf", torch.zeros(buckets))
        backbone.frozen = options.frozen
        self.tuned = {"encoder_share": 1.0, "min_score": 0.5}
        self.bundled: dict[str, bytes] = {}

    def _bags(self, documents: list[Document]) -> list[Bag]:
        """A record with no text has one empty sentence."""
        if self.options.tagger != "given":
            documents = self.helpers[0].predict(unannotated(documents)) if self.helpers else unannotated(documents)
        bags = []
        for document in documents:
            text, mentions = document.text, sorted(document.mentions or [], key=lambda mention: mention.start)
            starts = [mention.start for mention in mentions]
            spans = [
                (a, a + len(text[a:b].rstrip())) for a, b in pairwise(Evidence(document).starts) if text[a:b].strip()
            ]
            sentences = []
            for a, b in spans or [(0, 0)]:
                own = dict.fromkeys(
                    f"{m.text}|{m.label}" for m in mentions[bisect_left(starts, a) : bisect_left(starts, b)]
                )
                sentences.append(text[a:b] + f" [ENTS: {'; '.join(own)}]" * bool(own))
            bags.append(
                Bag(spans, [self.backbone.tokenizer.split(s).ids for s in sentences], [*map(_terms, sentences)])
            )
        if self.options.frozen:
            self.backbone.eval()
            for bag, vectors in zip(bags, self._vectors(bags).split([len(bag.ids) for bag in bags]), strict=True):
                bag.vectors = F.normalize(vectors, dim=1)
        return bags

    def _vectors(self, bags: Sequence[Bag]) -> Tensor:
        if known := [bag.vectors for bag in bags if bag.vectors is not None]:
            return torch.cat(known)
        states = self.backbone.read([ids for bag in bags for ids in bag.ids])
        return torch.stack([h[0] if self.options.pooling == "first" else h.mean(dim=0) for h in states])

    def _sentences(self, bags: Sequence[Bag]) -> tuple[list[Tensor], Tensor, Tensor]:
        """The logits [S, M] from the encoder, and perhaps from the words; the weights [S, M]; each one's study [S]."""
        study = torch.repeat_interleave(self.tensor([len(bag.ids) for bag in bags]))
        logits, weights = self.head(self._vectors(bags) - self.centre, study)
        if not self.options.words:
            return [logits], weights, study
        each = [terms for bag in bags for terms in bag.terms]
        terms, sizes = self.tensor(torch.cat(each)), self.tensor([len(terms) for terms in each])
        sentence, idf = torch.repeat_interleave(sizes), self.idf[terms]
        norms = idf.new_zeros(len(each)).index_add(0, sentence, idf**2).sqrt().clamp(min=1e-6)
        sums = F.embedding_bag(
            terms, self.lexical, sizes.cumsum(0) - sizes, mode="sum", per_sample_weights=idf / norms[sentence]
        )
        return [logits, sums + self.lexical_bias], weights, study

    # Training

    def prepare(self, material: Material) -> None:
        labels = [bool(studies.label_of(document)) for document in material.train]
        shuffles = range(self.options.repeats if self.options.frozen else 1)
        fold = torch.tensor([folds.assign(material.train, labels, (torch.initial_seed(), n)) for n in shuffles])
        teaches = (fold.T[:, :, None] != torch.arange(folds.FOLDS)).flatten(1)[:, : self.members]  # [studies, M]
        if self.options.tagger not in ("none", "given"):
            self._take_tagger(material)
        self.bags, self.dev = self.in_batches(self._bags, material.train), self.in_batches(self._bags, material.dev)
        for bag, label, row in zip(self.bags, labels, teaches | (bool(self.dev) and self.members == 1), strict=True):
            bag.included, bag.teaches = label, row
        for bag, document in zip(self.dev, material.dev, strict=True):
            bag.included, bag.teaches = bool(studies.label_of(document)), torch.zeros(self.members, dtype=torch.bool)
        if self.options.frozen:
            self.centre[:] = self._vectors(self.bags).mean(dim=0)
        if self.options.words:
            counts = torch.cat([torch.cat(bag.terms).unique() for bag in self.bags]).bincount(minlength=BUCKETS)
            self.idf[:] = (1 + ((1 + len(self.bags)) / (1 + counts)).log()) * (counts > 1)
        self.balance = [len(labels) / 2 / labels.count(side) for side in (False, True)]

    def _take_tagger(self, material: Material) -> None:
        self.helpers = [tagger := material.load(self.options.tagger)]
        if not tagger.ballot and tagger.name != "onepass":
            raise ZooError(f"{self.options.tagger}: a {tagger.name} finds no mentions; name a tagger, or none")
        names = checkpoint.TOKENIZER, checkpoint.WEIGHTS, checkpoint.CONFIG
        self.bundled = {f"{TAGGER}/{name}": Path(tagger.folder or "", name).read_bytes() for name in names}

    def examples(self, rng: random.Random, mined: Tensor) -> list[Bag]:
        useful = [bag for bag in self.bags if bag.teaches is not None and bag.teaches.any()]
        return useful * (max(math.ceil(self.options.draws / len(useful)), 1) if self.options.frozen else 1)

    def loss(self, batch: list[Bag]) -> Tensor:
        """The classes weigh the same. The two classifiers learn apart, and `validate` chooses how to mix them."""
        views, weights, study = self._sentences(batch)
        included = self.tensor([bag.included for bag in batch]).float()
        counts = torch.stack([bag.teaches * self.balance[bag.included] for bag in batch if bag.teaches is not None])
        loss = sum((self.method.losses(z, weights, study, included) * counts.to(z.device)).mean() for z in views)
        own = {"lexical": self.lexical, **dict(self.head.named_parameters())}
        squares = sum(PENALTIES.get(name, 0) * weight.square().sum() for name, weight in own.items())
        return loss + self.options.frozen * self.options.penalty * squares / (2 * len(self.bags) * self.members)

    def validate(self, dev: list[Document]) -> Scores:
        """With no dev set, each study is scored by the members that did not learn from it."""
        bags = self.dev or [bag for bag in self.bags if bag.teaches is not None and not bag.teaches.all()]
        unseen = ~torch.stack([bag.teaches for bag in bags if bag.teaches is not None])
        batches = progress("validating", None, "batch", iterable=[*fill(bags, lambda bag: bag.tokens, 16_000)], delay=1)
        found, labels = [*map(self._sentences, batches)], [bag.included for bag in bags]

        def scores(share: float) -> list[float]:
            p = torch.cat([self.method.probabilities(_mixed(views, share), *rest) for views, *rest in found]).cpu()
            return [round(score, 6) for score in ((p * unseen).sum(dim=1) / unseen.sum(dim=1)).tolist()]

        share = max(SHARES if self.options.words else [1.0], key=lambda s: screening.roc_auc(scores(s), labels))
        least = screening.least_score(best := scores(share), labels, self.options.recall)
        self.tuned = {"encoder_share": share, "min_score": least}
        return screening.measures(best, [score >= least for score in best], labels)

    def files(self) -> dict[str, bytes]:
        return self.bundled

    def helper_folders(self) -> list[str]:
        return [] if self.options.tagger in ("none", "given") else [TAGGER]

    # Prediction

    def predict(self, documents: list[Document]) -> list[Document]:
        bags = self._bags(documents)
        views, weights, study = self._sentences(bags)
        logits = _mixed(views, self.tuned["encoder_share"])
        scores = self.method.probabilities(logits, weights, study).mean(dim=1).tolist()
        parts = (weights * logits.sigmoid()).mean(dim=1).split([len(bag.ids) for bag in bags])
        results = []
        for document, bag, score, own in zip(documents, bags, scores, parts, strict=True):
            shares = zip(bag.spans, (own / own.sum().clamp(min=1e-12)).tolist(), strict=False)
            sentences = [
                {"start": a, "end": b, "text": document.text[a:b], "weight": round(weight, 4)}
                for (a, b), weight in sorted(shares, key=lambda pair: -pair[1])[:SHOWN]
            ]
            results.append(
                studies.screened(document, round(score, 6), round(score, 6) >= self.tuned["min_score"], sentences)
            )
        return results


class MilTask(SentenceTask):
    name = "mil-screener"
    method: ClassVar[Any] = mil_screener
    Head: ClassVar[Any] = mil_screener.MILScreener
