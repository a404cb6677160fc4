"""The term extractor: the first half of TWIX's two-stage recogniser (section 4.2). It finds spans and gives no types.

    W  words     D  hidden size     the three tags are O, B and I

A span is (first word, last word + 1).
"""

from collections.abc import Iterable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

OUTSIDE, BEGIN, INSIDE = range(3)


class TermExtractor(nn.Module):
    def __init__(self, hidden_size: int, dropout: float = 0.1):
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        self.tags = nn.Linear(hidden_size, 3)

    def forward(self, words: Tensor) -> Tensor:
        """The state of each word's first token, [W, D] -> logits [W, 3]."""
        return self.tags(self.dropout(words))


def to_tags(spans: Iterable[tuple[int, int]], words: int) -> Tensor:
    """Spans that do not overlap -> tags [W]."""
    tags = torch.full((words,), OUTSIDE)
    for start, end in spans:
        tags[start], tags[start + 1 : end] = BEGIN, INSIDE
    return tags


def loss(logits: Tensor, tags: Tensor) -> Tensor:
    return F.cross_entropy(logits, tags, reduction="sum") / max(len(tags), 1)


def decode(log_probs: Tensor) -> list[tuple[int, int]]:
    """[W, 3] -> the spans of the likeliest tags in which I never follows O.

    The only constraint is whether the word before lay in a term, so Viterbi needs two states.
    """
    out, term = 0.0, -torch.inf  # the best score of a path that ends outside a term, and inside one
    choices = []
    for o, b, i in log_probs.tolist():
        free = max(out, term)
        choices.append((term > out, term + i > free + b))
        out, term = free + o, max(free + b, term + i)

    spans, end, in_term = [], None, term > out
    for word, (after_term, continues) in reversed(list(enumerate(choices))):
        if in_term:
            end = end or word + 1
            if continues:
                continue
            spans.append((word, end))
        end, in_term = None, after_term
    return spans[::-1]
