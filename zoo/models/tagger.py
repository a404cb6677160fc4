"""The BIO tagger, and the vote of several (TWIX, section 5.2.1). It sits on any encoder's hidden states.

    W  words     D  hidden size     C  entity types     K = 2C + 1 tags: 0 is O, 2c + 1 is B-c, 2c + 2 is I-c
    B  texts in a batch     L  words in the longest

A span is (first word, last word + 1, type).
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

Span = tuple[int, int, int]
Key = TypeVar("Key", bound=Hashable)


class Tagger(nn.Module):
    def __init__(self, hidden_size: int, types: int, dropout: float = 0.1):
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        self.tags = nn.Linear(hidden_size, 2 * types + 1)

    def forward(self, words: Tensor) -> Tensor:
        """The state of each word's first token, [W, D] -> logits [W, K]."""
        return self.tags(self.dropout(words))


def to_tags(spans: Iterable[Span], words: int) -> Tensor:
    """Spans that do not overlap -> tags [W]."""
    tags = torch.zeros(words, dtype=torch.long)
    for start, end, c in spans:
        tags[start], tags[start + 1 : end] = 2 * c + 1, 2 * c + 2
    return tags


def loss(logits: Tensor, tags: Tensor) -> Tensor:
    return F.cross_entropy(logits, tags, reduction="sum") / max(len(tags), 1)


def viterbi(log_probs: Sequence[Tensor]) -> list[list[int]]:
    """For each text's [W, K], the likeliest tags in which every I-c follows B-c or I-c."""
    scores = nn.utils.rnn.pad_sequence(list(log_probs)).cpu()  # [L, B, K]; padding scores 0, so it decides nothing
    tag = torch.arange(scores.shape[2])
    inside = (tag > 0) & (tag % 2 == 0)
    allowed = ~inside | (tag[:, None] == tag) | (tag[:, None] == tag - 1)  # [K before, K after]
    transitions = torch.where(allowed, 0.0, -torch.inf)

    best = torch.where(tag == 0, 0.0, -torch.inf).expand(len(log_probs), -1)  # [B, K]: a text starts as if after O
    pointers = []
    for step in scores:
        best, before = (best[:, :, None] + transitions).max(dim=1)
        best = best + step
        pointers.append(before)
    current = best.argmax(dim=1, keepdim=True)  # [B, 1]
    path = [current]
    for before in reversed(pointers):
        path.append(current := before.gather(1, current))
    tags = torch.cat(path[::-1], dim=1)[:, 1:].tolist()
    return [row[: len(text)] for row, text in zip(tags, log_probs, strict=True)]


def to_spans(tags: Sequence[int]) -> list[Span]:
    """A valid tag sequence -> its spans."""
    spans: list[Span] = []
    for word, tag in enumerate(tags):
        if tag % 2:
            spans.append((word, word + 1, tag // 2))
        elif tag:
            spans[-1] = (spans[-1][0], word + 1, spans[-1][2])
    return spans


def vote(ballots: Sequence[Mapping[Key, float]]) -> dict[Key, float]:
    """Keep the spans that more than half of the taggers found, each with its score averaged over all taggers.

    Two majorities share a tagger, so if no tagger's spans overlap, the kept ones do not either.
    """
    scores: dict[Key, list[float]] = defaultdict(list)
    for ballot in ballots:
        for span, score in ballot.items():
            scores[span].append(score)
    return {span: sum(found) / len(ballots) for span, found in scores.items() if 2 * len(found) > len(ballots)}
