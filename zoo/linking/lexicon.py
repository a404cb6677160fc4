"""Names that can be searched by meaning and by spelling, and the cache of their indexes."""

import hashlib
import logging
import tempfile
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import faiss
import numpy as np
import torch
from rapidfuzz.distance import Levenshtein
from torch import Tensor

from zoo.errors import first_line
from zoo.files import cache_folder
from zoo.linking import dense
from zoo.linking.index import Entry
from zoo.linking.ngrams import NgramIndex
from zoo.models import hybrid_linker
from zoo.models.hybrid_linker import normalised

LAYOUT = 1  # of the cached files
log = logging.getLogger(__name__)


class Lexicon:
    """A row is one normalised name, and stands for the entries that have it, in the order given."""

    vectors: faiss.Index
    ngrams: NgramIndex

    def __init__(self, entries: Iterable[Entry]):
        self.entries: dict[str, tuple[Entry, ...]] = {}
        for entry in entries:
            if name := normalised(entry.name):
                self.entries[name] = (*self.entries.get(name, ()), entry)
        self.names = list(self.entries)

    def index(self, embed: dense.Embed) -> None:
        self.vectors, self.ngrams = dense.build(self.names, embed), NgramIndex.build(self.names)

    def index_once(self, embed: dense.Embed, encoder: str) -> None:
        """`encoder` tells this one from others. A folder gets its name only when whole, so a cut build is not used."""
        key = hashlib.sha256(ascii((LAYOUT, dense.EXACT, encoder)).encode())
        for name in self.names:
            key.update(f"{name}\n".encode(errors="replace"))
        folder = cache_folder() / "indexes" / key.hexdigest()[:32]
        if folder.exists():
            try:
                self.vectors, self.ngrams = dense.read(folder), NgramIndex.read(folder)
                return
            except (OSError, RuntimeError, ValueError, EOFError, zipfile.BadZipFile):
                log.warning(f"{folder}: the index is damaged, and is built again")
        self.index(embed)
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(".partial", dir=folder.parent) as scratch:
                (new := Path(scratch, "new")).mkdir()
                dense.save(self.vectors, new)
                self.ngrams.save(new)
                if folder.exists():
                    folder.replace(Path(scratch, "old"))
                new.replace(folder)
        except (OSError, RuntimeError) as error:
            log.warning(f"{folder}: the index cannot be kept for the next run: {first_line(error)}")

    def search(self, texts: Sequence[str], y: np.ndarray, k: int, ngrams: bool) -> list[tuple[list[str], Tensor]]:
        """For each normalised text, the k nearest names by its vector and k by its trigrams, in the vocabulary's order.

        Their similarities are [names, 4]: cosine, Jaccard, Levenshtein and trigrams.
        """
        found = []
        for text, vector, near in zip(texts, y, self.vectors.search(y, min(k, len(self.names)))[1], strict=True):
            rows = np.union1d(near[near >= 0], self.ngrams.search(text, k) if ngrams else near[:0])
            names = [self.names[row] for row in rows.tolist()]
            cosines = torch.from_numpy((self.vectors.reconstruct_batch(rows) * vector).sum(axis=1)).clamp(max=1)
            if text in self.entries and text not in names:  # an approximate search can miss it
                names, cosines = [*names, text], torch.cat([cosines, torch.ones(1)])
            similar = hybrid_linker.similarities(text, names, cosines, Levenshtein.normalized_similarity)
            similar = torch.cat([similar, torch.from_numpy(self.ngrams.cosines(text, names))[:, None]], dim=1)
            if text in self.entries:
                similar[names.index(text)] = 1
            found.append((names, similar))
        return found
