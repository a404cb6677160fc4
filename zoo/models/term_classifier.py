"""The term classifier: the second half of TWIX's two-stage recogniser (section 4.2). It types a span or rejects it.

The paper puts [E1] and [/E1] into the text, one encoder pass a span (`inline_markers`). Packed markers let all of a
text's spans ride in one pass (`packed_markers`; Zhong and Chen, 2021; Ye et al., 2022).

    T  tokens     D  hidden size     S  spans     C  entity types; class C is "not an entity"

A span is (first token, last token + 1). Both layouts give each span four rows of the hidden states: its [E1], its
[/E1], and its first and last token.
"""

import random
from collections.abc import Collection, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

Span = tuple[int, int]
Rows = tuple[int, int, int, int]


def inline_markers(ids: Sequence[int], span: Span, e1: int, end_e1: int) -> tuple[list[int], Rows]:
    """before [E1] span [/E1] after"""
    start, end = span
    return [*ids[:start], e1, *ids[start:end], end_e1, *ids[end:]], (start, end + 1, start + 1, end)


def packed_markers(
    ids: Sequence[int], spans: Sequence[Span], e1: int, end_e1: int
) -> tuple[list[int], list[int], list[Rows]]:
    """text [E1] [/E1] [E1] [/E1] ..., each marker at the position of its span's end. Returns ids, positions, rows."""
    positions = [*range(len(ids)), *(position for start, end in spans for position in (start, end - 1))]
    rows = [(len(ids) + 2 * s, len(ids) + 2 * s + 1, start, end - 1) for s, (start, end) in enumerate(spans)]
    return [*ids, *[e1, end_e1] * len(spans)], positions, rows


def packed_mask(tokens: int, spans: int) -> Tensor:
    """[T + 2S, T + 2S], true where a row may attend to a column: for an encoder that takes a dense mask."""
    pair = torch.cat([torch.full((tokens,), -1), torch.arange(2 * spans) // 2])
    return (pair == -1) | (pair[:, None] == pair)


class TermClassifier(nn.Module):
    """The paper reads the [E1] state alone. With `boundaries`, all four rows are read, through a hidden layer."""

    def __init__(self, hidden_size: int, types: int, boundaries: bool = False, dropout: float = 0.1):
        super().__init__()
        self.rows = 4 if boundaries else 1
        self.dropout = nn.Dropout(dropout)
        self.mix = nn.Sequential(nn.Linear(4 * hidden_size, hidden_size), nn.GELU()) if boundaries else nn.Identity()
        self.classes = nn.Linear(hidden_size, types + 1)

    def forward(self, hidden: Tensor, rows: Tensor) -> Tensor:
        """hidden [T, D], rows [S, 4] -> logits [S, C + 1]."""
        return self.classes(self.mix(self.dropout(hidden[rows[:, : self.rows]].flatten(1))))


def loss(logits: Tensor, classes: Tensor) -> Tensor:
    return F.cross_entropy(logits, classes, reduction="sum") / max(len(classes), 1)


def negatives(
    gold: Collection[Span], words: int, random_rate: float, near_rate: float, rng: random.Random
) -> set[Span]:
    """Word spans that are no entity, at so many per gold span.

    Random ones have 1 to 5 words, as in the paper. A near miss is a gold span with one end moved by a word or two.
    """
    spans = set()
    for start, end in sorted(gold):
        for _ in range(int(random_rate + rng.random())):
            first = rng.randrange(words)
            spans.add((first, min(first + rng.randint(1, 5), words)))
        for _ in range(int(near_rate + rng.random())):
            shift = rng.choice([-2, -1, -1, 1, 1, 2])
            spans.add(rng.choice([(start + shift, end), (start, end + shift)]))
    return {(start, end) for start, end in spans if 0 <= start < end <= words and (start, end) not in gold}
