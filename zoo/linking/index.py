"""The dual encoder's index, kept in its checkpoint: exact inner-product search over the concepts' texts."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import faiss
import numpy as np

from zoo import files
from zoo.document import Candidate
from zoo.errors import ZooError
from zoo.weights.pretrained import reading

VECTORS, ENTRIES = "index.faiss", "concepts.json"


class Entry(NamedTuple):
    concept: str
    name: str
    alias: bool  # a training mention's text, not a name from the vocabulary


class ConceptIndex:
    """Vector r stands for the entries `rows[r]`, whose texts have the same tokens. Ties go to the earlier entry."""

    def __init__(self, rows: list[list[Entry]], vectors: np.ndarray):
        self.rows = rows
        self.index = faiss.IndexFlatIP(vectors.shape[1])
        self.index.add(vectors)

    @property
    def vectors(self) -> np.ndarray:
        return self.index.reconstruct_n()

    def search(
        self, queries: np.ndarray, k: int, hide: Callable[[int, Entry], bool] = lambda query, entry: False
    ) -> list[list[Candidate]]:
        """Each query's k best concepts, a concept scoring as its best text."""
        found: list[list[Candidate]] = [[] for _ in queries]
        pending, depth = list(range(len(queries))), 8 * k
        while pending:  # one concept may have many near texts, so go deeper for the queries that are short
            scores, rows = self.index.search(queries[pending], min(depth, len(self.rows)))
            for query, row_scores, row_ids in zip(pending, scores.tolist(), rows.tolist(), strict=True):
                best: dict[str, Candidate] = {}
                for score, row in sorted(zip(row_scores, row_ids, strict=True), key=lambda hit: (-hit[0], hit[1])):
                    for entry in self.rows[row]:
                        if len(best) < k and entry.concept not in best and not hide(query, entry):
                            best[entry.concept] = Candidate(entry.concept, entry.name, round(score, 4))
                found[query] = list(best.values())
            pending = [query for query in pending if len(found[query]) < k and depth < len(self.rows)]
            depth *= 4
        return found

    def files(self) -> dict[str, bytes]:
        return {VECTORS: faiss.serialize_index(self.index).tobytes(), ENTRIES: json.dumps(self.rows).encode()}

    @classmethod
    def read(cls, folder: Path, size: int) -> "ConceptIndex":
        with reading(folder / ENTRIES):
            rows = [[Entry(*entry) for entry in row] for row in files.parse_json(files.lines(folder / ENTRIES))]
        with reading(folder / VECTORS):
            try:
                vectors = faiss.deserialize_index(np.fromfile(folder / VECTORS, np.uint8)).reconstruct_n()
            except RuntimeError as error:  # its message is a C++ signature
                raise ZooError("is not a whole FAISS index") from error
            if vectors.shape != (len(rows), size):
                raise ZooError(f"does not match {ENTRIES} and the model")
        return cls(rows, vectors)
