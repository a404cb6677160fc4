"""Screening as multiple-instance learning: a study is a bag of sentences, pooled by attention (Ilse et al., 2018).

The classifier is linear, so classifying the pooled vector is pooling the sentences' logits. Done that way round, each
sentence's part in the decision can be shown. Several members of an ensemble can be trained at once.

    S  sentences in the batch     D  a sentence vector's size     B  studies     M  members     A  attention's size
"""

import torch
import torch.nn.functional as F
from einops import einsum
from torch import Tensor, nn


def _sums(values: Tensor, study: Tensor) -> Tensor:
    return values.new_zeros(int(study.max()) + 1, values.shape[1]).index_add(0, study, values)


class MILScreener(nn.Module):
    def __init__(self, size: int, members: int = 1, attention_size: int = 16):
        super().__init__()
        self.v = nn.Linear(size, members * attention_size)
        self.w = nn.Parameter(torch.zeros(members, attention_size))  # so that attention starts out level
        self.classifier = nn.Linear(size, members)
        for weight in self.classifier.parameters():
            nn.init.zeros_(weight)

    def forward(self, x: Tensor, study: Tensor) -> tuple[Tensor, Tensor]:
        """Each sentence's logit, and a = softmax(w tanh(V x)) within its `study` [S]: both [S, M]."""
        scores = einsum(self.v(x).tanh().unflatten(1, self.w.shape), self.w, "s m a, m a -> s m")
        top = _sums(scores, study).scatter_reduce(
            0, study[:, None].expand_as(scores), scores, "amax", include_self=False
        )
        raised = (scores - top.detach()[study]).exp()
        return self.classifier(x), raised / _sums(raised, study)[study]


def probabilities(logits: Tensor, weights: Tensor, study: Tensor) -> Tensor:
    """[B, M]."""
    return _sums(weights * logits, study).sigmoid()


def losses(logits: Tensor, weights: Tensor, study: Tensor, included: Tensor) -> Tensor:
    """[B, M]: each bag's cross-entropy, given `included` [B], 1 or 0."""
    pooled = _sums(weights * logits, study)
    return F.binary_cross_entropy_with_logits(pooled, included[:, None].expand_as(pooled), reduction="none")
