"""Search by spelling: the cosine between two texts' sets of character trigrams, each weighted by its rarity."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

BUCKETS = 1 << 20  # trigrams are hashed
POSTINGS = 60_000  # a search follows a text's rarest trigrams, until they have led to so many names
CHUNK = 50_000
FILE = "ngrams.npz"


def _trigrams(texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Each distinct (trigram, number of a text that has it), in that order."""
    joined = "".join(f" {text} \0" for text in texts)
    codes = np.frombuffer(joined.encode("utf-32-le", "replace"), np.uint32).astype(np.uint64)
    a, b, c = codes[:-2], codes[1:-1], codes[2:]
    whole = (a > 0) & (b > 0) & (c > 0)
    hashes = ((a << 42 | b << 21 | c) * np.uint64(0x9E3779B97F4A7C15) >> 44).astype(np.int64)
    keys = np.sort((hashes << 32 | np.cumsum(a == 0))[whole])
    keys = keys[np.diff(keys, prepend=-1) > 0]
    return keys >> 32, keys & 0xFFFFFFFF


class NgramIndex:
    """The names that have trigram g are `rows[starts[g]:starts[g + 1]]`."""

    def __init__(self, starts: np.ndarray, rows: np.ndarray, norms: np.ndarray):
        self.starts, self.rows, self.norms = starts, rows, norms

    @classmethod
    def build(cls, names: Sequence[str]) -> "NgramIndex":
        """In two passes, so that only the result is ever held whole."""
        chunks = range(0, len(names), CHUNK)
        counts = np.zeros(BUCKETS, np.int64)
        for first in chunks:
            counts += np.bincount(_trigrams(names[first : first + CHUNK])[0], minlength=BUCKETS)
        starts = np.concatenate([[0], counts.cumsum()])
        index = cls(starts, np.empty(starts[-1], np.int32), np.zeros(len(names), np.float32))
        filled = starts[:-1].copy()
        for first in chunks:
            grams, rows = _trigrams(chunk := names[first : first + CHUNK])
            counts = np.bincount(grams, minlength=BUCKETS)
            index.rows[(filled - counts.cumsum() + counts)[grams] + np.arange(len(grams))] = rows + first
            index.norms[first : first + CHUNK] = np.bincount(rows, index._weights(grams), len(chunk)) ** 0.5
            filled += counts
        return index

    def _weights(self, grams: np.ndarray) -> np.ndarray:
        """The square of the inverse document frequency."""
        return (1 + np.log((len(self.norms) + 1) / (self.starts[grams + 1] - self.starts[grams] + 1))) ** 2

    def search(self, text: str, k: int) -> np.ndarray:
        """The rows of about the k nearest names."""
        grams = _trigrams([text])[0]
        sizes = self.starts[grams + 1] - self.starts[grams]
        order = sizes.argsort(kind="stable")
        followed = order[sizes[order].cumsum() - sizes[order] < POSTINGS]
        if not sizes[followed].any():
            return np.zeros(0, np.int64)
        keys = np.concatenate([self.rows[self.starts[g] : self.starts[g + 1]] for g in grams[followed]], dtype=np.int64)
        keys = np.sort(keys << 32 | followed.repeat(sizes[followed]))  # a name, and a trigram that it shares
        firsts = np.flatnonzero(np.diff(keys >> 32, prepend=-1) > 0)
        rows = keys[firsts] >> 32
        scores = np.add.reduceat(self._weights(grams)[keys & 0xFFFFFFFF], firsts) / self.norms[rows]
        near = np.flatnonzero(scores >= np.partition(scores, -k)[-k]) if len(rows) > k else np.arange(len(rows))
        return rows[near[(-scores[near]).argsort(kind="stable")[:k]]]

    def cosines(self, text: str, names: Sequence[str]) -> np.ndarray:
        grams, rows = _trigrams([text, *names])
        weights = self._weights(grams)
        norms = np.bincount(rows, weights, len(names) + 1) ** 0.5
        shared = np.bincount(rows, weights * np.isin(grams, grams[rows == 0], kind="sort"), len(names) + 1)
        return (shared / np.maximum(norms * norms[0], 1e-9))[1:].astype(np.float32)

    def save(self, folder: Path) -> None:
        np.savez(folder / FILE, starts=self.starts, rows=self.rows, norms=self.norms)

    @classmethod
    def read(cls, folder: Path) -> "NgramIndex":
        with np.load(folder / FILE) as arrays:
            return cls(**arrays)
