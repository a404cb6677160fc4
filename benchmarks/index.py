"""The hybrid linker's search at two million names: time, recall against exact search, and memory.

    python benchmarks/index.py

The vectors are made up, with the size of the default encoder's: 2,000 topics, a concept around its topic, and four
names around their concept. A mention is one more name of a concept. A name is three made-up words and its number.
"""

import argparse
import random
from collections.abc import Sequence

import numpy as np
from timing import hardware, median, peak, seconds

from zoo.linking.index import Entry
from zoo.linking.lexicon import Lexicon
from zoo.progress import progress

SIZE, TOPICS, QUERIES = 384, 2000, 500
DIRECTIONS = np.random.default_rng(0).standard_normal((3, 9973, SIZE), dtype=np.float32)


def vectors(numbers: np.ndarray, concepts: np.ndarray) -> np.ndarray:
    """Two names of a concept have a cosine near .8, and two concepts of a topic near .35."""

    def own(keys: np.ndarray, table: np.ndarray) -> np.ndarray:
        return (table[keys % 9973] + table[keys % 9967, ::-1]) / 2**0.5

    x = 0.35**0.5 * DIRECTIONS[0, concepts % TOPICS] + 0.45**0.5 * own(concepts, DIRECTIONS[1])
    x += 0.2**0.5 * own(numbers, DIRECTIONS[2])
    return x / np.linalg.norm(x, axis=1, keepdims=True)


def embed(names: Sequence[str]) -> np.ndarray:
    numbers = np.array([name.rpartition(" ")[2] for name in names], dtype=int)
    return vectors(numbers, numbers // 4)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--names", type=int, default=2_000_000)
    rng, syllables = random.Random(0), [a + b for a in "bcdglmnprstv" for b in "aeiou"]
    words = ["".join(rng.choices(syllables, k=rng.randint(2, 4))) for _ in range(50_000)]
    lexicon = Lexicon(
        Entry(f"C{number // 4}", f"{' '.join(rng.choices(words, k=3))} {number}", False)
        for number in range(parser.parse_args().names)
    )
    names, texts = lexicon.names, [" ".join(rng.choices(words, k=3)) for _ in range(QUERIES)]
    print(f"{hardware()}; built in {seconds(lambda: lexicon.index(embed)):.0f} s")
    queries = vectors(len(names) + np.arange(QUERIES), np.random.default_rng(1).integers(len(names) // 4, size=QUERIES))
    spent = median(lambda: [lexicon.search([t], y[None], 50, True) for t, y in zip(texts, queries, strict=True)])
    print(
        f"{1000 * spent / QUERIES:.2f} ms a mention, by vectors and trigrams, with similarities; peak {peak():.2f} GB"
    )

    found, scores, exact = lexicon.vectors.search(queries, 50)[1], np.zeros((QUERIES, 0)), np.zeros((QUERIES, 0), int)
    for first in progress("exact search", None, "chunk", iterable=range(0, len(names), 20_000)):
        new = queries @ embed(names[first : first + 20_000]).T
        best = np.argpartition(-new, 50)[:, :50]
        scores, exact = np.hstack([scores, np.take_along_axis(new, best, 1)]), np.hstack([exact, first + best])
    exact = np.take_along_axis(exact, np.argsort(-scores), 1)
    for k in (1, 5, 50):
        recall = np.mean([np.isin(want[:k], got).mean() for want, got in zip(exact, found, strict=True)])
        print(f"of exact search's first {k}, among the 50 retrieved: {recall:.3f}")


if __name__ == "__main__":
    main()
