"""`onepass`: mentions and relations from one pass of the encoder."""

import math
import random
import zlib
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zoo.document import Document, Mention, Relation
from zoo.errors import ZooError
from zoo.evidence import Evidence
from zoo.facts import ROLES, facts, links
from zoo.metrics.scores import Scores, micro
from zoo.models import atlop, onepass, tagger
from zoo.schema import Schema
from zoo.tasks import calibration
from zoo.tasks.backbone import Backbone
from zoo.tasks.pairs import legal_predicates, mention_feature_sizes, mention_pairs
from zoo.tasks.spans import chosen_mentions
from zoo.tasks.swapping import Swapper, borrowed
from zoo.tasks.tagging import end_at_segments, flat_labels, unannotated, with_mentions
from zoo.tasks.task import Material, Task, tell
from zoo.text.sentences import sentence_starts
from zoo.text.windows import windows
from zoo.text.words import Words

ANNOTATORS = 64  # rows of their embeddings: 0 is the mean one, and a name's checksum picks one of the others
PASSAGE = 8  # a passage's tokens, in reaches
LEAST_SPAN, LEAST_MARGIN = 0.02, -4.0  # what is less likely than this is no candidate
EVIDENCE = 0.25  # a sentence with this share of a pair's context weights is evidence
MIN_SCORES = [step / 20 for step in range(2, 15)]
WEIGHTS = ("per_margin", "per_mentions", "bias")  # of the calibration


@dataclass
class Annotated:
    document: Document  # its mentions are whole words, in order, and do not overlap
    words: Words
    annotator: int

    @property
    def tokens(self) -> int:
        return len(self.words.ids) + 2


class Scored(NamedTuple):
    """One passage's pairs."""

    pairs: Tensor  # [P, 2] indices of the document's mentions
    group: Tensor  # [P] the same for the same two names
    margins: Tensor  # [P, R]
    legal: Tensor  # [P, R]
    first: int  # the passage's first mention, and its first token
    offset: int
    rows: Tensor  # [M, H, T]


class Proposal(NamedTuple):
    relation: Relation
    inputs: tuple[float, float, float]  # what the calibration weighs


def _annotator(document: Document) -> int:
    return 1 + zlib.crc32(ascii(document.metadata.get("annotator")).encode()) % (ANNOTATORS - 1)


class OnePassTask(Task):
    name = "onepass"

    @dataclass(frozen=True)
    class Options:
        size: int = 384  # of the heads
        group_size: int = 64  # of the bilinear form's groups, and of each attention head
        reach: int = 128  # two mentions can be related if at most so many tokens lie between them
        swap: float = 0.15  # the share of a training text's names that are swapped for others
        mask: float = 0.05  # the share of its mentions' tokens that are masked
        borrow: tuple[str, ...] = ()  # more names to swap in, each CORPUS_OR_PATH:ITS_LABEL:OUR_LABEL
        annotators: bool = True  # learn each annotator's habits apart, and predict as their mean

    def __init__(self, backbone: Backbone, schema: Schema, options: Options):
        super().__init__(backbone, schema, options)
        if not schema.triples:
            raise ZooError("onepass needs relations between a subject and an object, and the training data has none")
        if not options.group_size or not options.size or options.size % options.group_size:
            raise ZooError(f"group_size, {options.group_size}, must divide size, {options.size}")
        if options.reach < 2 or max(options.swap, options.mask) > 1:
            raise ZooError("reach must be at least 2 tokens, and swap and mask at most 1")
        self.labels, self.predicates = schema.labels, schema.predicates
        size, types, dropout = options.size, len(schema.labels), backbone.encoder.config.dropout
        self.join = onepass.OnePass(backbone.size, size, size // options.group_size, dropout)
        self.tagger = tagger.Tagger(size, types, dropout)
        self.habits = nn.Parameter(torch.zeros(ANNOTATORS, 2 * types + 1))  # added to the tags' logits
        sizes = [*mention_feature_sizes(types), ANNOTATORS]
        self.atlop = atlop.ATLOP(size, len(self.predicates), options.group_size, sizes)
        nn.init.zeros_(self.atlop.features[-1].get_parameter("weight"))
        self.atlop.b_r.data[0] = 4.0  # few pairs are related
        self.legal = legal_predicates(schema)
        self.tuned = {"min_mention": 0.5, "min_relation": 0.5} | dict(zip(WEIGHTS, (1.0, 1.0, 0.0), strict=True))

    def _read(self, texts: list[Words]) -> list[Tensor]:
        return [states[1:-1] for states in self.backbone.read([words.ids for words in texts], then=self.join.narrow)]

    def _tag_logits(self, tokens: Tensor, words: Words, annotator: int = 0) -> Tensor:
        return self.tagger(self.join.words(tokens, self.tensor(words.tokens))) + self.habits[annotator]

    def _passages(self, document: Document, words: Words, tokens: Tensor, annotator: int = 0) -> Iterator[Scored]:
        """Those that have a pair. They overlap by two reaches, so that a pair and its mentions fit in one."""
        mentions, sentences, reach = document.mentions or [], sentence_starts(document), self.options.reach
        spans = [words.token_span(m.start, m.end) for m in mentions]
        for a, b in windows(len(tokens), PASSAGE * reach, 2 * reach):
            inside = range(bisect_left(spans, (a, 0)), bisect_right(spans, b, key=lambda span: span[1]))
            if len(inside) < 2:
                continue
            names: dict[tuple[str, str], int] = {}
            columns = [
                (spans[i][0] - a, spans[i][1] - a, bisect_right(sentences, m.start) - 1, i - inside.start)
                + (self.labels.index(m.label), names.setdefault((m.text, m.label), len(names)))
                for i, m in enumerate(mentions[inside.start : inside.stop], inside.start)
            ]
            table = torch.tensor(columns)
            where, label, name = table[:, :4], table[:, 4], table[:, 5]
            pairs, features = mention_pairs(where, label, name, self.legal.any(dim=2), reach)
            if not len(pairs):
                continue
            vectors, rows = self.join.mentions(tokens[a:b], *self.tensor(where[:, :2]).T)
            features = self.tensor(F.pad(features, (0, 1), value=annotator))
            logits = self.atlop.classify(tokens[a:b], vectors, rows, self.tensor(pairs), features)
            group = (name[pairs[:, 0]] * len(names) + name[pairs[:, 1]]).unique(return_inverse=True)[1]
            legal = self.legal[label[pairs[:, 0]], label[pairs[:, 1]]].to(logits.device)
            yield Scored(pairs + inside.start, self.tensor(group), atlop.margins(logits), legal, inside.start, a, rows)

    # Training

    def prepare(self, material: Material) -> None:
        notes: Counter[str] = Counter()
        self.documents = [self._learnable(document, notes) for document in material.train]
        for what, count in notes.items():
            tell(count, what)
        names = [(m.text, m.label) for document in self.documents for m in document.mentions or []]
        known = {text.lower() for text, _ in names}
        names += [name for name in borrowed(self.options.borrow, self.labels) if name[0].lower() not in known]
        self.swapper = Swapper(names)
        self.annotators = [_annotator(document) if self.options.annotators else 0 for document in material.train]

    def _learnable(self, document: Document, notes: Counter[str]) -> Document:
        """The mentions that tags can hold, and a relation for each legal pair of them within reach."""
        words = self.backbone.tokenizer.split(document.text)
        kept = sorted(flat_labels(document, words, notes).items())
        index = {entry: number for number, entry in enumerate(kept)}
        moved = [index.get((words.covering(m.start, m.end), m.label)) for m in document.mentions or []]
        mentions = [_mention(document, words, *span, label) for span, label in kept]
        relations = []
        for relation in document.relations or []:
            sides = [{moved[m] for m in relation.arguments.get(role, [])} for role in ROLES]
            pairs = [
                Relation(relation.predicate, {"subject": [s], "object": [o]})
                for s, o in product(*(sorted(m for m in side if m is not None) for side in sides))
                if (mentions[s].label, relation.predicate, mentions[o].label) in self.schema.triples
                and (mentions[s].text, mentions[s].label) != (mentions[o].text, mentions[o].label)
                and words.tokens[kept[max(s, o)][0][0]] - words.tokens[kept[min(s, o)][0][1]] <= self.options.reach
            ]
            notes["training relations left out, as they join no legal pair of two names within reach"] += not pairs
            relations += pairs
        return replace(document, mentions=mentions, relations=relations)

    def examples(self, rng: random.Random, mined: Tensor) -> list[Annotated]:
        examples = []
        for document, annotator in zip(self.documents, self.annotators, strict=True):
            document = self.swapper.swapped(document, self.options.swap, rng)
            words = self.backbone.tokenizer.split(document.text)
            for mention in document.mentions or []:
                for token in range(*words.token_span(mention.start, mention.end)):
                    if rng.random() < self.options.mask:
                        words.ids[token] = self.backbone.tokenizer.mask
            examples.append(Annotated(document, words, annotator))
        return examples

    def terms(self, batch: list[Annotated]) -> int:
        return sum(len(example.words) for example in batch)

    def loss(self, batch: list[Annotated]) -> Tensor:
        """The tags' loss, and half each of ATLOP's on pairs of mentions and on pairs of names; per word."""
        logits, tags, losses = [], [], []
        for example, tokens in zip(batch, self._read([example.words for example in batch]), strict=True):
            document, words = example.document, example.words
            spans = [(*words.covering(m.start, m.end), self.labels.index(m.label)) for m in document.mentions or []]
            logits.append(self._tag_logits(tokens, words, example.annotator))
            tags.append(self.tensor(tagger.to_tags(spans, len(words))))
            gold = [
                (r.arguments["subject"][0], r.arguments["object"][0], self.predicates.index(r.predicate))
                for r in document.relations or []
            ]
            for scored in self._passages(document, words, tokens, example.annotator):
                row = {(s, o): p for p, (s, o) in enumerate(scored.pairs.tolist())}
                positive = torch.zeros_like(scored.margins)
                positive[tuple(self.tensor([(row[s, o], r) for s, o, r in gold if (s, o) in row]).view(-1, 2).T)] = 1
                for group in (torch.arange(len(row), device=tokens.device), scored.group):
                    margins = onepass.pool_margins(scored.margins, group)
                    legal, true = (
                        torch.zeros_like(margins).index_add(0, group, flags.float()) > 0
                        for flags in (scored.legal, positive)
                    )
                    with_threshold = F.pad(margins.masked_fill(~legal, -torch.inf), (1, 0))
                    losses.append(atlop.loss(with_threshold, true) * len(margins) / 2)
        return (onepass.tag_losses(logits, tags).sum() + sum(losses)) / max(sum(map(len, tags)), 1)

    # Prediction

    def _find(self, documents: list[Document]) -> list[tuple[Words, Tensor, list[Mention]]]:
        """Each document's words, its token states, and its mentions however unsure."""
        texts = [self.backbone.tokenizer.split(document.text) for document in documents]
        states = self._read(texts)
        logits = [self._tag_logits(tokens, words).cpu() for tokens, words in zip(states, texts, strict=True)]
        for document, words, scores in zip(documents, texts, logits, strict=True):
            end_at_segments(scores, document, words)
        spans = onepass.likely_spans(logits, LEAST_SPAN)
        found = [chosen_mentions(*each, self.labels) for each in zip(documents, texts, spans, strict=True)]
        return list(zip(texts, states, found, strict=True))

    def _propose(self, document: Document, words: Words, tokens: Tensor) -> list[Proposal]:
        """For each passage, predicate and two names: the best pair of their mentions, if it has a chance."""
        mentions, evidence = document.mentions or [], Evidence(document)
        starts = evidence.starts
        word_sentence = torch.bucketize(self.tensor(words.starts), self.tensor(starts), right=True) - 1
        sentence = word_sentence.repeat_interleave(self.tensor(words.tokens).diff())  # [T]
        found: dict[tuple[int, int, int], Proposal] = {}
        for scored in self._passages(document, words, tokens):
            pooled = onepass.pool_margins(scored.margins, scored.group)[scored.group]  # [P, R]
            p, r = (scored.legal & (pooled > LEAST_MARGIN)).nonzero().T
            order = scored.margins[p, r].argsort(stable=True)
            best = {(g, r): p for p, r, g in torch.stack([p, r, scored.group[p]], dim=1)[order].tolist()}
            if not best:
                continue
            p, r = self.tensor([(p, r) for (_, r), p in best.items()]).T
            pairs = self.tensor(scored.pairs)[p]
            numbers, local = sentence[scored.offset :][: scored.rows.shape[2]].unique(return_inverse=True)
            shares = atlop.localized_context(scored.rows, pairs - scored.first, F.one_hot(local).float())
            for (s, o), predicate, margin, weights in zip(
                pairs.tolist(), r.tolist(), pooled[p, r].tolist(), shares.tolist(), strict=True
            ):
                cited = [starts[n] for n, share in zip(numbers.tolist(), weights, strict=True) if share >= EVIDENCE]
                relation = Relation(self.predicates[predicate], {"subject": [s], "object": [o]})
                relation.evidence = evidence.sentences([mentions[s], mentions[o]], cited)
                sure = math.log((mentions[s].score or 1) * (mentions[o].score or 1))
                if (s, o, predicate) not in found or margin > found[s, o, predicate].inputs[0]:
                    found[s, o, predicate] = Proposal(relation, (margin, sure, 1.0))
        return [found[key] for key in sorted(found)]

    def _related(self, document: Document, proposals: list[Proposal], least: float) -> Document:
        evidence, relations = Evidence(document), []
        for relation, inputs in proposals:
            logit = sum(self.tuned[name] * value for name, value in zip(WEIGHTS, inputs, strict=True))
            if (score := round((1 + math.tanh(logit / 2)) / 2, 4)) >= least:
                found = evidence.of(relation)
                relations.append(replace(relation, score=score, negated=found.negated, hedged=found.hedged))
        return replace(document, relations=relations)

    def predict(self, documents: list[Document]) -> list[Document]:
        results = []
        for document, (words, tokens, mentions) in zip(documents, self._find(documents), strict=True):
            document = _sure(document, mentions, self.tuned["min_mention"])
            results.append(self._related(document, self._propose(document, words, tokens), self.tuned["min_relation"]))
        return results

    def validate(self, dev: list[Document]) -> Scores:
        """From raw text. The first score is the mean of the mentions' F1 and the relations'."""
        for table in (self.habits, self.atlop.features[-1].get_parameter("weight")):
            table[0] = table[self.annotators].mean(dim=0)
        blind = unannotated(dev)
        dev = [replace(d, relations=[replace(r, level="mention") for r in d.relations or []]) for d in dev]
        found = self.in_batches(self._find, blind)

        def tagged(least: float) -> list[Document]:
            return [_sure(d, mentions, least) for d, (_, _, mentions) in zip(blind, found, strict=True)]

        ner = self.tune("min_mention", MIN_SCORES, lambda least: micro(tagged(least), dev, "ner"))
        documents = tagged(self.tuned["min_mention"])
        proposed = [self._propose(d, words, tokens) for d, (words, tokens, _) in zip(documents, found, strict=True)]
        inputs, right = [], []
        for document, proposals, gold in zip(documents, proposed, dev, strict=True):
            answers = set(facts(gold)["mre"])
            inputs += [proposal.inputs for proposal in proposals]
            right += [next(links(p.relation, document.mentions or [], "mre")) in answers for p in proposals]
        weights = calibration.fit(torch.tensor(inputs).view(-1, 3), torch.tensor(right), torch.tensor([1.0, 1.0, 0.0]))
        self.tuned |= dict(zip(WEIGHTS, weights.tolist(), strict=True))

        def related(least: float) -> list[Document]:
            return [self._related(d, proposals, least) for d, proposals in zip(documents, proposed, strict=True)]

        mre = self.tune("min_relation", MIN_SCORES, lambda least: micro(related(least), dev, "mre"))
        both = {
            f"{task}_{key}": value for task, scores in (("ner", ner), ("mre", mre)) for key, value in scores.items()
        }
        return {"f1": (ner["f1"] + mre["f1"]) / 2} | both


def _mention(document: Document, words: Words, first: int, stop: int, label: str) -> Mention:
    start, end = words.characters(first, stop)
    return Mention(start, end, document.text[start:end], label)


def _sure(document: Document, mentions: list[Mention], least: float) -> Document:
    return with_mentions(document, [mention for mention in mentions if (mention.score or 0) >= least])
