"""The cross-encoder: TWIX's candidate reranker (section 4.3; Logeswaran et al., 2019).

It reads a mention's context and a candidate's text together. That costs an encoder pass a candidate, so `close` picks
out the candidates that are worth one.

    P  mention-candidate pairs     D  hidden size     B  mentions     K  candidates of the mention that has most
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def pair_input(marked: Sequence[int], concept: Sequence[int], cls: int, sep: int) -> tuple[list[int], list[int]]:
    """x(e, c) = [CLS] before [E1] mention [/E1] after [SEP] concept text [SEP]. Returns ids and token types."""
    return [cls, *marked, sep, *concept, sep], [0] * (len(marked) + 2) + [1] * (len(concept) + 1)


class CrossEncoder(nn.Module):
    def __init__(self, hidden_size: int, dropout: float = 0.1):
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        self.w = nn.Linear(hidden_size, 1)

    def forward(self, h: Tensor, counts: Sequence[int]) -> Tensor:
        """The pairs' [CLS] states [P, D], `counts[b]` of them for mention b -> log p(c | e) [B, K], -inf if absent."""
        s_ce = self.w(self.dropout(h))[:, 0]  # [P]
        rows = nn.utils.rnn.pad_sequence(list(s_ce.split(list(counts))), batch_first=True, padding_value=-torch.inf)
        return rows.log_softmax(dim=1)


def loss(log_probs: Tensor, gold: Tensor) -> Tensor:
    """Softmax cross-entropy over each mention's candidates; `gold` [B] is the right one's column."""
    return F.nll_loss(log_probs, gold)


def close(scores: Sequence[float], margin: float) -> int:
    """How many of a retriever's candidates, best first, to rerank: those within `margin` of the best, if several."""
    count = sum(scores[0] - score < margin for score in scores)
    return count if count > 1 else 0
