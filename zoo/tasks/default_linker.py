"""What `--vocabulary` uses when no checkpoint links: a sentence encoder as it comes, and a threshold for "no match"."""

import hashlib
from dataclasses import replace

import torch

from zoo.document import Document, relinked
from zoo.linking.vocabulary import Vocabulary
from zoo.schema import Schema
from zoo.tasks.backbone import Backbone
from zoo.tasks.retrieval import RetrieverTask
from zoo.weights import pretrained

ENCODER, REVISION = "sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
MIN_COSINE = 0.8  # chosen on GutBrainIE platinum, with half of the concepts taken out


class DefaultLinker(RetrieverTask):
    name = "the default linker"

    @classmethod
    def load(cls, concepts: Vocabulary) -> "DefaultLinker":
        with torch.random.fork_rng(devices=[]):
            encoder, tokenizer, origin = pretrained.load(ENCODER, revision=REVISION)
        linker = cls(Backbone(encoder, tokenizer, 128), Schema(()), cls.Options())
        linker.place(frozen=True)
        linker._index_once(linker._arrange(concepts, []), hashlib.sha256(ascii(origin).encode()))
        return linker

    def predict(self, documents: list[Document]) -> list[Document]:
        """A mention with no match keeps its candidates, and has no concept."""
        results = []
        for document in super().predict(documents):
            mentions = [
                m if m.candidates and m.candidates[0].score >= MIN_COSINE else replace(m, concepts=[])
                for m in document.mentions or []
            ]
            results.append(relinked(document, mentions))
        return results
