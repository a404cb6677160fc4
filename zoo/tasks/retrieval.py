"""`dual-encoder`: each mention's nearest concepts."""

import copy
import hashlib
import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from zoo.batching import fill
from zoo.document import Document, relinked
from zoo.errors import ZooError
from zoo.files import cache_folder, write_files
from zoo.linking import vocabulary
from zoo.linking.index import ENTRIES, ConceptIndex, Entry
from zoo.metrics import linking
from zoo.metrics.scores import Scores
from zoo.models import dual_encoder
from zoo.progress import progress
from zoo.schema import Schema
from zoo.tasks.backbone import TOKEN_BUDGET, Backbone, Pass
from zoo.tasks.context import in_context, some_of_each
from zoo.tasks.task import Material, Task, tell
from zoo.weights import checkpoint


class Text(NamedTuple):
    """A tower's input, and the range of it whose mean state is the vector."""

    ids: tuple[int, ...]
    start: int
    end: int


@dataclass
class Contrast:
    mention: Text
    entries: list[int]  # the gold text, then this mention's own negatives
    tokens: int


def unlinked(documents: list[Document]) -> list[Document]:
    return [
        replace(d, mentions=[replace(m, concepts=[], candidates=None) for m in d.mentions or []], relations=None)
        for d in documents
    ]


class RetrieverTask(Task):
    name = "dual-encoder"

    @dataclass(frozen=True)
    class Options:
        towers: Literal[1, 2] = 1
        context: int = 0  # tokens on each side of the mention; with none, each distinct text is encoded once
        pooling: Literal["mean", "marker"] = "mean"  # of the mention's or name's tokens; or [E1] and [CLS]
        entries: Literal["names", "joined"] = "names"  # a vector for each name, or one for a concept's names joined
        aliases: bool = True  # the training mentions' texts are names too
        normalize: bool = True
        temperature: float = 0.05
        random_negatives: int = 0  # for each mention, besides the batch's other concepts
        mined_negatives: int = 2
        per_name: int = 1  # how many mentions with one text and concept an epoch takes; 0: all
        candidates: int = 5  # how many a mention keeps

    def __init__(self, backbone: Backbone, schema: Schema, options: Options):
        super().__init__(backbone, schema, options)
        if not options.temperature or not options.candidates:
            raise ZooError("temperature and candidates must be more than 0")
        self.second = copy.deepcopy(backbone) if options.towers == 2 else None
        self.marks = backbone.add_markers(["[", "]"]) if options.context or options.pooling == "marker" else []
        self.head = dual_encoder.DualEncoder(options.normalize, options.temperature)
        self.index: ConceptIndex | None = None  # None whenever the weights have moved on

    def _mention_texts(self, document: Document) -> list[Text]:
        mentions, split = self.given(document), self.backbone.tokenizer.split
        words = split(document.text) if self.options.context else None
        texts = []
        for mention in mentions:
            ids = words.ids if words else split(mention.text).ids
            span = words.token_span(mention.start, mention.end) if words else (0, len(ids))
            near, (start, end) = in_context(ids, span, self.options.context, self.backbone.window - 2)
            if self.marks:
                near = [*near[:start], self.marks[0], *near[start:end], self.marks[1], *near[end:]]
            first = start + 1 + bool(self.marks)
            rows = (start + 1, start + 2) if self.options.pooling == "marker" else (first, first + max(end - start, 1))
            texts.append(Text(tuple(self.backbone.framed(near)), *rows))
        return texts

    def _concept_texts(self, entries: Sequence[Entry]) -> list[Text]:
        tokens = [self.backbone.tokenizer.split(entry.name).ids for entry in entries]
        most = self.backbone.window
        tell(sum(len(ids) > most for ids in tokens), f"concept texts cut to {most} tokens")
        framed = [tuple(self.backbone.framed(ids[:most])) for ids in tokens]
        marker = self.options.pooling == "marker"
        return [Text(ids, 0, 1) if marker else Text(ids, 1, max(len(ids) - 1, 2)) for ids in framed]

    def _embed(self, tower: Backbone, texts: Sequence[Text]) -> Tensor:
        """[len(texts), D]. Each distinct text is encoded once."""
        distinct = sorted(set(texts), key=lambda text: (len(text.ids), text))
        vectors = [torch.zeros(0, tower.size, device=tower.device)]
        with progress("encoding", len(distinct), "text", disable=len(distinct) < 2000) as bar:
            for batch in fill(distinct, lambda text: len(text.ids), TOKEN_BUDGET):
                hidden = torch.cat(tower.encode([Pass(list(text.ids)) for text in batch]))
                lengths, starts, ends = self.tensor([(len(text.ids), text.start, text.end) for text in batch]).T
                offsets = lengths.cumsum(0) - lengths
                vectors.append(self.head.pool(hidden, offsets + starts, offsets + ends))
                bar.update(len(batch))
        row = {text: index for index, text in enumerate(distinct)}
        return torch.cat(vectors)[self.tensor([row[text] for text in texts])]

    def _arrange(self, concepts: vocabulary.Lists, aliases: list[Entry]) -> dict[Text, list[Entry]]:
        """The index's rows. Aliases come first, so a text that the training data has linked is linked the same way."""
        entries = [entry for entry in aliases if entry.concept in concepts]
        for concept, names in concepts.items():
            texts = ["; ".join(names)] if self.options.entries == "joined" and names else names
            entries += [Entry(concept, text, False) for text in texts]
        rows: dict[Text, dict[tuple[str, bool], Entry]] = defaultdict(dict)
        for text, entry in zip(self._concept_texts(entries), entries, strict=True):
            rows[text].setdefault((entry.concept, entry.alias), entry)
        return {text: list(row.values()) for text, row in rows.items()}

    def _indexed(self, rows: dict[Text, list[Entry]]) -> ConceptIndex:
        with torch.no_grad():
            return ConceptIndex(
                list(rows.values()), self._embed(self.second or self.backbone, list(rows)).cpu().numpy()
            )

    def prepare(self, material: Material) -> None:
        linked = [m for d in material.train for m in d.mentions or [] if m.concepts]
        concepts: vocabulary.Lists = {concept: [] for m in linked for concept in m.concepts}
        if material.vocabulary:
            concepts = vocabulary.read(material.vocabulary)
        tell(sum(len(m.concepts) > 1 for m in linked), "training mentions left out, as they have several concepts")
        single = [m for m in linked if len(m.concepts) == 1]
        tell(sum(m.concepts[0] not in concepts for m in single), "training mentions whose concept the vocabulary lacks")
        common = Counter(Entry(m.concepts[0], m.text, True) for m in single).most_common()
        aliases = [entry for entry, _ in common if self.options.aliases or not material.vocabulary]
        self.rows = self._arrange(concepts, aliases)
        self.entries = [(r, text, entry) for r, (text, row) in enumerate(self.rows.items()) for entry in row]
        self.named: dict[str, list[int]] = defaultdict(list)  # a concept's entries
        for number, (_, _, entry) in enumerate(self.entries):
            self.named[entry.concept].append(number)
        self.concept_ids = torch.tensor([self.named[entry.concept][0] for _, _, entry in self.entries])

        self.mentions = [
            (text, mention)
            for document in material.train
            for text, mention in zip(self._mention_texts(document), self.given(document), strict=True)
            if len(mention.concepts) == 1 and mention.concepts[0] in self.named
        ]
        if not self.mentions:
            raise ZooError("no training mention is linked to exactly one concept of the vocabulary")
        self.seen = linking.seen_names(material.train)

    def mine(self) -> Tensor:
        """[mentions, some]: the entries of other concepts that are now nearest to each training mention."""
        if not self.options.mined_negatives:
            return torch.zeros(len(self.mentions), 0, dtype=torch.long)
        self.index = self.index or self._indexed(self.rows)
        y_c = torch.from_numpy(self.index.vectors)[[row for row, _, _ in self.entries]]
        y_e = self._embed(self.backbone, [text for text, _ in self.mentions]).cpu()
        gold = torch.tensor([self.named[mention.concepts[0]][0] for _, mention in self.mentions])
        return dual_encoder.hard_negatives(y_e, y_c, gold, self.concept_ids, 4 * self.options.mined_negatives)

    def examples(self, rng: random.Random, mined: Tensor) -> list[Contrast]:
        groups = defaultdict(list)
        for number, (_, mention) in enumerate(self.mentions):
            groups[mention.text.lower(), mention.concepts[0]].append(number)
        examples = []
        for number in some_of_each(groups.values(), self.options.per_name, rng):
            text, mention = self.mentions[number]
            own = self.named[mention.concepts[0]]
            # A text equal to the mention teaches nothing. Names and aliases are drawn equally often.
            others = [n for n in own if self.entries[n][2].name.lower() != mention.text.lower()] or own
            alias = rng.random() < 0.5
            gold = rng.choice([n for n in others if self.entries[n][2].alias == alias] or others)
            hard = [n for n in mined[number].tolist() if n >= 0]
            chosen = [gold, *rng.sample(hard, min(self.options.mined_negatives, len(hard)))]
            chosen += rng.choices(range(len(self.entries)), k=self.options.random_negatives)
            examples.append(Contrast(text, chosen, len(text.ids) + sum(len(self.entries[n][1].ids) for n in chosen)))
        return examples

    def loss(self, batch: list[Contrast]) -> Tensor:
        self.index = None
        columns = [example.entries[0] for example in batch] + [n for example in batch for n in example.entries[1:]]
        mentions, concepts = [example.mention for example in batch], [self.entries[n][1] for n in columns]
        if self.second:
            y_e, y_c = self._embed(self.backbone, mentions), self._embed(self.second, concepts)
        else:
            y_e, y_c = self._embed(self.backbone, mentions + concepts).split([len(mentions), len(concepts)])
        y_c, ids = (  # all processes' gold texts first, and then their other negatives
            torch.cat([self.gather(rows[: len(batch)]), self.gather(rows[len(batch) :])])
            for rows in (y_c, self.tensor(self.concept_ids[columns]))
        )
        return dual_encoder.loss(self.head(self.gather(y_e), y_c), ids)

    def retrieve(self, documents: list[Document], k: int, hide_own: bool = False) -> list[Document]:
        """`hide_own` leaves out the alias that a training mention itself gave, unless its concept has no other text."""
        assert self.index is not None
        texts = [text for document in documents for text in self._mention_texts(document)]
        queries = self._embed(self.backbone, texts).cpu().numpy()
        if hide_own:
            own = [mention.text.lower() for document in documents for mention in self.given(document)]
            sizes = Counter(entry.concept for row in self.index.rows for entry in row)
            found = self.index.search(
                queries, k, lambda q, entry: entry.alias and entry.name.lower() == own[q] and sizes[entry.concept] > 1
            )
        else:
            found = self.index.search(queries, k)
        ranked = iter(found)
        linked = []
        for document in documents:
            pairs = [(mention, next(ranked)) for mention in self.given(document)]
            mentions = [replace(m, concepts=[c.id for c in best[:1]], candidates=best) for m, best in pairs]
            linked.append(relinked(document, mentions))
        return linked

    def predict(self, documents: list[Document]) -> list[Document]:
        return self.retrieve(documents, self.options.candidates)

    def validate(self, dev: list[Document]) -> Scores:
        self.index = self._indexed(self.rows)
        return linking.accuracy(self.in_batches(self.predict, unlinked(dev)), dev, self.seen)

    def files(self) -> dict[str, bytes]:
        assert self.index is not None
        return self.index.files()

    def restore(self, folder: Path) -> None:
        self.index = ConceptIndex.read(folder, self.backbone.size)

    def use_vocabulary(self, concepts: vocabulary.Lists) -> None:
        """Search other concepts than those of training. Their vectors are cached, by weights and texts."""
        assert self.index is not None and self.folder is not None
        aliases = [entry for row in self.index.rows for entry in row if entry.alias]
        rows = self._arrange(concepts, aliases)
        if list(rows.values()) == self.index.rows:
            return
        with (self.folder / checkpoint.WEIGHTS).open("rb") as weights:
            key = hashlib.file_digest(weights, "sha256")
        key.update(ascii((rows, self.options, self.backbone.precision)).encode())
        folder = cache_folder() / "indexes" / key.hexdigest()[:32]
        if (folder / ENTRIES).exists():  # the last file to be written
            self.restore(folder)
        else:
            self.index = self._indexed(rows)
            write_files(folder, self.index.files())
