"""The dual encoder: TWIX's candidate retriever (section 4.3; Wu et al., 2020).

A mention and a concept's text are encoded apart, by two encoders or by one, and scored by a dot product. So concepts
are encoded once, and retrieval is a search for the largest inner product.

    T  tokens     D  hidden size     B  mentions     N  concept texts
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class DualEncoder(nn.Module):
    """The paper's is `DualEncoder()`. With `normalize`, scores are cosines, and need a temperature well below 1."""

    def __init__(self, normalize: bool = False, temperature: float = 1.0):
        super().__init__()
        self.normalize, self.temperature = normalize, temperature

    def pool(self, hidden: Tensor, starts: Tensor, ends: Tensor) -> Tensor:
        """y: the mean of `hidden[start:end]` for each range, [T, D] -> [B, D].

        The paper's range is one token: [E1] for a mention, and [CLS] for a concept.
        """
        sizes = ends - starts
        owner = torch.repeat_interleave(sizes)  # which range each pooled token belongs to
        tokens = starts[owner] + torch.arange(len(owner), device=hidden.device) - (sizes.cumsum(0) - sizes)[owner]
        y = hidden.new_zeros(len(sizes), hidden.shape[1]).index_add(0, owner, hidden[tokens]) / sizes[:, None]
        return F.normalize(y, dim=1) if self.normalize else y

    def forward(self, y_e: Tensor, y_c: Tensor) -> Tensor:
        """s_r(e, c) = y_e . y_c: [B, D], [N, D] -> [B, N]."""
        return y_e @ y_c.T / self.temperature


def loss(scores: Tensor, concepts: Tensor) -> Tensor:
    """L_r. Column b of `scores` [B, N] is mention b's gold text; the others, in-batch or mined, are its negatives.

    `concepts` [N] says which concept each column names. Another column for the gold concept is no negative.
    """
    gold = torch.arange(len(scores), device=scores.device)
    twins = concepts[gold, None] == concepts  # [B, N]
    twins[gold, gold] = False
    return F.cross_entropy(scores.masked_fill(twins, -torch.inf), gold)


@torch.no_grad()
def hard_negatives(y_e: Tensor, y_c: Tensor, gold: Tensor, concepts: Tensor, k: int) -> Tensor:
    """For each mention, the k nearest texts of other concepts than its `gold` [B]: indices [B, k], -1 if too few."""
    found = []
    for y, own in zip(y_e.split(256), gold.split(256), strict=True):
        scores, nearest = (y @ y_c.T).masked_fill(own[:, None] == concepts, -torch.inf).topk(min(k, len(y_c)))
        found.append(nearest.masked_fill(scores.isinf(), -1))
    return torch.cat(found)
