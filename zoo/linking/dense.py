"""Search by meaning, with FAISS: exact for a small vocabulary, and by clusters of 8-bit vectors for a large one."""

import random
from collections.abc import Callable, Sequence
from pathlib import Path

import faiss
import numpy as np

from zoo.progress import progress

EXACT = 200_000  # names, at most
PROBED = 32  # clusters that a search reads
CHUNK = 4096
FILE = "vectors.faiss"
Embed = Callable[[Sequence[str]], np.ndarray]


def build(names: Sequence[str], embed: Embed) -> faiss.Index:
    """Vectors are made a chunk at a time: in fp32, those of two million names would take 3 GB."""
    size, clusters = embed(names[:1]).shape[1], int(1.5 * len(names) ** 0.5)
    sample = random.Random(0).sample(names, min(40 * clusters, len(names))) if len(names) > EXACT else []
    with progress("indexing", len(sample) + len(names), "name", delay=1) as bar:

        def vectors(texts: Sequence[str], first: int) -> np.ndarray:
            bar.update(len(chunk := texts[first : first + CHUNK]))
            return embed(chunk)

        index = faiss.index_factory(size, f"IVF{clusters},SQ8" if sample else "Flat", faiss.METRIC_INNER_PRODUCT)
        if sample:
            index.train(np.concatenate([vectors(sample, first) for first in range(0, len(sample), CHUNK)]))
            clustered = faiss.extract_index_ivf(index)
            clustered.nprobe = PROBED
            clustered.make_direct_map()
        for first in range(0, len(names), CHUNK):
            index.add(vectors(names, first))
    return index


def save(index: faiss.Index, folder: Path) -> None:
    with (folder / FILE).open("wb") as file:
        faiss.write_index(index, faiss.PyCallbackIOWriter(file.write))  # type: ignore[attr-defined]


def read(folder: Path) -> faiss.Index:
    with (folder / FILE).open("rb") as file:
        return faiss.read_index(faiss.PyCallbackIOReader(file.read))  # type: ignore[attr-defined]
