"""`hybrid-linker`: each mention's concepts, from any vocabulary, or none."""

import json
import logging
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from pathlib import Path
from statistics import fmean
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from zoo import files
from zoo.document import Candidate, Document, Mention, relinked
from zoo.errors import ZooError
from zoo.linking import vocabulary
from zoo.linking.index import Entry
from zoo.linking.lexicon import Lexicon
from zoo.linking.vocabulary import Vocabulary
from zoo.metrics import linking
from zoo.metrics.scores import Scores
from zoo.models import hybrid_linker
from zoo.models.hybrid_linker import normalised
from zoo.schema import Schema
from zoo.tasks.backbone import Backbone, Pass
from zoo.tasks.retrieval import unlinked
from zoo.tasks.synonyms import Synonyms, held_out
from zoo.tasks.task import Material, Task, tell
from zoo.text.abbreviations import Abbreviations
from zoo.text.composites import readings
from zoo.weights import checkpoint, pretrained
from zoo.weights.pretrained import reading

VOCABULARY = "vocabulary.json"
WEIGHTS = ("cosine", "jaccard", "levenshtein", "trigrams")
# The default linker. Its weights and threshold are a judgement, not the result of a search.
ENCODER, REVISION = "sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
UNTUNED = {"cosine": 0.7, "jaccard": 0.0, "levenshtein": 0.1, "trigrams": 0.2, "min_score": 0.6}
PART = 0.8  # the least score of a composite mention's part
log = logging.getLogger(__name__)

Alias = tuple[str, tuple[str, ...]]  # a training mention's text, and its concepts
Ask = tuple[tuple[int, ...], str]  # the shelves to search, and a normalised text


class Shelf(NamedTuple):
    """The concepts of one vocabulary and type. Mentions with another label never reach one that is `tied`."""

    label: str
    tied: bool
    concepts: Vocabulary
    lexicon: Lexicon


class Found(NamedTuple):
    names: list[tuple[Shelf, str]]
    similar: Tensor  # [K, 4]


@dataclass
class Group:
    names: list[tuple[int, list[int]]]  # a concept's number, and a name's tokens

    @property
    def tokens(self) -> int:
        return sum(len(ids) for _, ids in self.names)


class HybridTask(Task):
    name = "hybrid-linker"

    @dataclass(frozen=True)
    class Options:
        pooling: Literal["mean", "first"] = "mean"
        retrieved: int = 50  # names that each kind of search gives
        candidates: int = 5  # concepts that a mention keeps
        ngrams: bool = True  # search and score by character trigrams too
        aliases: bool = True  # the training mentions' texts are names too
        abbreviations: bool = True
        composites: bool = True
        no_match: bool = True  # no concept under a score chosen on dev
        alias_repeats: int = 4  # how often an epoch takes each training mention's text; it takes each concept once

    def __init__(self, backbone: Backbone, schema: Schema, options: Options):
        super().__init__(backbone, schema, options)
        if not options.retrieved or not options.candidates:
            raise ZooError("retrieved and candidates must be more than 0")
        self.head = hybrid_linker.HybridLinker(options.pooling == "first")
        self.tuned = dict(UNTUNED)
        self.concepts = Vocabulary()
        self.aliases: list[Alias] = []  # the commonest first
        self.shelves: list[Shelf] = []
        self.lists: dict[str, list[str]] = {}  # an alias's commonest concepts
        self.stale = True  # whether the weights have moved on from the shelves' indexes
        self._unserved: set[str] = set()

    @classmethod
    def untrained(cls) -> "HybridTask":
        """The default linker."""
        with torch.random.fork_rng(devices=[]):
            encoder, tokenizer, _ = pretrained.load(ENCODER, revision=REVISION)
        return cls(Backbone(encoder, tokenizer, 128), Schema(()), cls.Options())

    # Names and vectors

    def _tokens(self, texts: Sequence[str]) -> list[list[int]]:
        tokens, most = [self.backbone.tokenizer.split(text).ids for text in texts], self.backbone.window
        tell(sum(len(ids) > most for ids in tokens), f"texts whose vectors are of their first {most} tokens")
        return [self.backbone.framed(ids[:most]) for ids in tokens]

    def _vectors(self, tokens: Sequence[list[int]]) -> Tensor:
        hidden = torch.cat(self.backbone.encode([Pass(ids) for ids in tokens]))
        return self.head(hidden, self.tensor([len(ids) for ids in tokens]))

    @torch.no_grad()
    def _embed(self, texts: Sequence[str]) -> np.ndarray:
        return self._vectors(self._tokens(texts)).cpu().numpy()

    def _asked(self, document: Document) -> list[str]:
        """What is looked up for each mention."""
        texts = [
            " ".join(document.text[a:b] for a, b in m.fragments or [[m.start, m.end]]) for m in self.given(document)
        ]
        return list(map(Abbreviations(document).expanded, texts)) if self.options.abbreviations else texts

    def aliases_in(self, documents: Iterable[Document]) -> list[Alias]:
        """The commonest first, whatever their letter case."""
        found: dict[Alias, list[str]] = defaultdict(list)
        for document in documents:
            for mention, asked in zip(self.given(document), self._asked(document), strict=True):
                for text in dict.fromkeys([mention.text, asked]) if mention.concepts else []:
                    found[normalised(text), tuple(mention.concepts)].append(text)
        return [(texts[0], ids) for (_, ids), texts in sorted(found.items(), key=lambda item: -len(item[1]))]

    def _shelve(self, vocabularies: Sequence[tuple[str, Vocabulary]], aliases: Sequence[Alias]) -> None:
        """Where a name is several concepts', training's mentions and concepts lead, then preferred names."""
        self.shelves, self.stale, self.lists = [], True, {}
        for tie, whole in vocabularies:
            for label, concepts in ({tie: whole} if tie else whole.by_type()).items():
                known = [(text, [*dict.fromkeys(map(concepts.resolved, ids))]) for text, ids in aliases]
                known = [(text, ids) for text, ids in known if all(concept in concepts for concept in ids)]
                self.lists |= {normalised(text): ids for text, ids in reversed(known)}  # "A and B" may be two concepts
                used = {concept: None for _, ids in known for concept in ids}
                entries = chain(
                    (Entry(ids[0], text, True) for text, ids in known if len(ids) == 1),
                    (Entry(concept, name, False) for concept in used for name in concepts[concept]),
                    (Entry(c, name, False) for c, names in concepts.items() if c not in used for name in names[:1]),
                    (Entry(c, name, False) for c, names in concepts.items() if c not in used for name in names[1:]),
                )
                if (lexicon := Lexicon(entries)).names:
                    self.shelves.append(Shelf(label.casefold(), bool(tie), concepts, lexicon))
        if not self.shelves:
            raise ZooError("no name in the vocabulary has a letter or a digit")

    def use_vocabularies(self, vocabularies: Sequence[tuple[str, Vocabulary]], linked: Iterable[Document] = ()) -> None:
        """Each with the label that it is tied to, or "". The mentions of the `linked` documents are names too."""
        aliases = dict.fromkeys([*self.aliases, *self.aliases_in(linked)]) if self.options.aliases else {}
        self._shelve(vocabularies, list(aliases))
        encoder = [REVISION, self.options.pooling, self.backbone.window, self.backbone.precision]
        encoder += checkpoint.digests(self.folder) if self.folder else []
        for shelf in self.shelves:
            shelf.lexicon.index_once(self._embed, ascii(encoder))
        self.stale = False

    def _refresh(self) -> None:
        for shelf in self.shelves if self.stale else []:
            shelf.lexicon.index(self._embed)
        self.stale = False

    # Training

    def prepare(self, material: Material) -> None:
        aliases = self.aliases_in(material.train)
        if material.vocabulary:
            self.concepts = vocabulary.read(material.vocabulary)
        else:
            self.concepts = Vocabulary({ids[0]: [text] for text, ids in reversed(aliases) if len(ids) == 1})
        self.aliases = [a for a in aliases if all(self.concepts.resolved(i) in self.concepts for i in a[1])]
        tell(len(aliases) - len(self.aliases), "training mentions' texts left out, as the vocabulary lacks the concept")
        visible, self.held_out = (self.concepts, []) if material.dev else held_out(self.concepts)
        self._shelve([("", visible)], self.aliases if self.options.aliases else [])
        self.synonyms = Synonyms(visible, self.aliases)
        self.seen = linking.seen_names(self.resolved(material.train))

    def mine(self) -> Tensor:
        if self.synonyms.mentions:
            self._refresh()
        return self.synonyms.rivals([shelf.lexicon for shelf in self.shelves], self._embed)

    def examples(self, rng: random.Random, mined: Tensor) -> list[Group]:
        groups = list(self.synonyms.groups(mined, self.options.alias_repeats, rng))
        tokens = iter(self._tokens([name for group in groups for _, name in group]))
        return [Group([(concept, next(tokens)) for concept, _ in group]) for group in groups]

    def terms(self, batch: list[Group]) -> int:
        return sum(len(group.names) for group in batch)

    def loss(self, batch: list[Group]) -> Tensor:
        self.stale = True
        concepts, tokens = zip(*(name for group in batch for name in group.names), strict=True)
        return hybrid_linker.loss(self.gather(self._vectors(tokens)), self.gather(self.tensor(concepts)))

    def resolved(self, documents: list[Document]) -> list[Document]:
        """With the vocabulary's own ids."""
        return [
            relinked(d, [replace(m, concepts=[*map(self.concepts.resolved, m.concepts)]) for m in d.mentions or []])
            for d in documents
        ]

    def validate(self, dev: list[Document]) -> Scores:
        """The weights are the best on dev. The threshold is the highest, up to the default, that loses nothing."""
        self._refresh()
        dev = self.resolved(dev or self.held_out)
        asked, found = self._retrieve(blind := unlinked(dev))
        similar, right = [], []
        for (scope, text), gold in zip(chain(*asked), (m for d in dev for m in d.mentions or []), strict=True):
            if len(gold.concepts) == 1 and (hits := found.get((scope, normalised(text)))):
                similar.append(hits.similar[:, : 3 + self.options.ngrams])
                right.append(torch.tensor([s.lexicon.entries[n][0].concept in gold.concepts for s, n in hits.names]))
        start = [UNTUNED[name] for name in WEIGHTS] if self.options.ngrams else hybrid_linker.PAPER_WEIGHTS
        weights = torch.tensor(start)
        if similar:
            padded = nn.utils.rnn.pad_sequence(similar, True, -1), nn.utils.rnn.pad_sequence(right, True)
            weights = hybrid_linker.grid_search(*padded, weights)
        self.tuned = {name: round(w, 2) for name, w in zip(WEIGHTS, [*weights.tolist(), 0.0], strict=False)}

        results = {}
        for step in reversed(range(round(20 * UNTUNED["min_score"]) + 1)) if self.options.no_match else [0]:
            self.tuned["min_score"] = step / 20
            results[step / 20] = linking.accuracy(linked := self._linked(blind, asked, found), dev, self.seen)
            results[step / 20] |= linking.ranking(zip(linked, dev, strict=True))
            if all(m.concepts or not m.candidates for d in linked for m in d.mentions or []):
                break  # a lower one changes nothing
        self.tuned["min_score"] = max(results, key=lambda least: results[least]["accuracy"])
        return results[self.tuned["min_score"]]

    def files(self) -> dict[str, bytes]:
        names = self.concepts
        stored = {"names": names, "alternatives": names.alternatives, "types": names.types, "aliases": self.aliases}
        return {VOCABULARY: json.dumps(stored).encode()}

    def restore(self, folder: Path) -> None:
        with reading(folder / VOCABULARY):
            stored = files.parse_json(files.lines(folder / VOCABULARY))
            self.concepts = Vocabulary(stored["names"], stored["alternatives"], stored["types"])
            self.aliases = [(text, tuple(ids)) for text, ids in stored["aliases"]]

    # Prediction

    def _scope(self, label: str) -> tuple[int, ...]:
        """The shelves with the mention's label; if there is none, all that are not tied to another."""
        own = tuple(n for n, shelf in enumerate(self.shelves) if shelf.label and shelf.label == label.casefold())
        scope = own or tuple(n for n, shelf in enumerate(self.shelves) if not shelf.tied)
        if not scope and label not in self._unserved:
            self._unserved.add(label)
            log.warning(f"mentions with the label {label!r} are not linked, as no vocabulary is tied to it")
        return scope

    def _readings(self, text: str) -> list[list[str]]:
        return readings(text) if self.options.composites else []

    def _retrieve(self, documents: list[Document]) -> tuple[list[list[Ask]], dict[Ask, Found]]:
        """What each mention asks, as written; and the names near each distinct text, and each of its parts."""
        asked = [
            [(self._scope(m.label), text) for m, text in zip(self.given(d), self._asked(d), strict=True)]
            for d in documents
        ]
        wanted = {
            (scope, normalised(t)) for scope, text in chain(*asked) for t in [text, *chain(*self._readings(text))]
        }
        parts: dict[Ask, list[Found]] = defaultdict(list)
        for number, shelf in enumerate(self.shelves):
            if not (texts := sorted({text for scope, text in wanted if text and number in scope})):
                continue
            hits = shelf.lexicon.search(texts, self._embed(texts), self.options.retrieved, self.options.ngrams)
            by_text = dict(zip(texts, hits, strict=True))
            for text in filter(self.backbone.tokenizer.lacks, texts):  # unknown tokens all have one vector
                by_text[text][1][:, 0] = by_text[text][1][:, 3]
            for scope, text in wanted:
                if text and number in scope:
                    parts[scope, text].append(Found([(shelf, name) for name in by_text[text][0]], by_text[text][1]))
        return asked, {
            ask: Found([name for one in each for name in one.names], torch.cat([one.similar for one in each]))
            for ask, each in parts.items()
        }

    def _ranked(self, text: str, found: Found | None) -> list[Candidate]:
        """A concept scores as its best name. A tie goes to the name that was shelved first."""
        if not found:
            return []
        scores = hybrid_linker.combined(found.similar, torch.tensor([self.tuned[name] for name in WEIGHTS])).tolist()
        best: dict[str, Candidate] = {}
        for k in sorted(range(len(scores)), key=lambda k: -scores[k]):
            shelf, name = found.names[k]
            # Punctuation is all that tells CD4+ from CD4-.
            for entry in sorted(
                shelf.lexicon.entries[name], key=lambda e: not e.alias and e.name.lower() != text.lower()
            ):
                best.setdefault(entry.concept, _candidate(shelf.concepts, entry.concept, round(scores[k], 4)))
            if len(best) >= self.options.candidates:
                break
        return list(best.values())

    def _parts(self, scope: tuple[int, ...], text: str, found: dict[Ask, Found]) -> list[list[Candidate]]:
        """The candidates of the whole mention; or of its parts, if each of those is a good match, and a better one."""

        def ranked(text: str) -> list[Candidate]:
            return self._ranked(text, found.get((scope, normalised(text))))

        if not (whole := ranked(text)):
            return []
        ids = self.lists.get(normalised(text), []) if self.options.composites else []
        for shelf in [self.shelves[number] for number in scope if len(ids) > 1]:
            if all(concept in shelf.concepts for concept in ids):
                return [[_candidate(shelf.concepts, concept, 1.0), *whole] for concept in ids]
        split = [parts for reading in self._readings(text) if all(parts := [*map(ranked, reading)])]
        best = max(split, key=lambda parts: fmean(part[0].score for part in parts), default=[whole])
        weakest = min(part[0].score for part in best)
        return best if weakest > whole[0].score and weakest >= max(self.tuned["min_score"], PART) else [whole]

    def _linked(self, documents: list[Document], asked: list[list[Ask]], found: dict[Ask, Found]) -> list[Document]:
        parts = {ask: self._parts(*ask, found) for ask in set(chain(*asked))}

        def linked(document: Document, asks: list[Ask]) -> Iterator[Mention]:
            for mention, ask in zip(self.given(document), asks, strict=True):
                concepts = [*dict.fromkeys(p[0].id for p in parts[ask] if p[0].score >= self.tuned["min_score"])]
                candidates: dict[str, Candidate] = {}
                for candidate in filter(None, chain(*zip_longest(*parts[ask]))):
                    candidates.setdefault(candidate.id, replace(candidate))
                kept = [*candidates.values()][: max(self.options.candidates, len(concepts))]
                yield replace(mention, concepts=concepts, candidates=kept)

        return [relinked(d, list(linked(d, asks))) for d, asks in zip(documents, asked, strict=True)]

    def predict(self, documents: list[Document]) -> list[Document]:
        if not self.shelves:
            self.use_vocabularies([("", self.concepts)])
        return self._linked(documents, *self._retrieve(documents))


def _candidate(concepts: Vocabulary, concept: str, score: float) -> Candidate:
    others = concepts.alternatives.get(concept)
    return Candidate(concept, concepts[concept][0], score, extra={linking.ALTERNATIVES: others} if others else {})
