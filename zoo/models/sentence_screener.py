"""Screening by sentences: each is classified with its study's label, and a study's probability is their mean.

Several classifiers, the members of an ensemble, can be trained at once: they are the columns of one linear layer.

    S  sentences in the batch     D  a sentence vector's size     B  studies     M  members
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class SentenceScreener(nn.Module):
    def __init__(self, size: int, members: int = 1):
        super().__init__()
        self.classifier = nn.Linear(size, members)
        for weight in self.classifier.parameters():
            nn.init.zeros_(weight)

    def forward(self, x: Tensor, study: Tensor) -> tuple[Tensor, Tensor]:
        """Each sentence's logit and its weight in its `study` [S], both [S, M]. The weights are equal."""
        logits = self.classifier(x)
        return logits, (1 / study.bincount())[study, None].expand_as(logits)


def probabilities(logits: Tensor, weights: Tensor, study: Tensor) -> Tensor:
    """[B, M]."""
    return logits.new_zeros(int(study.max()) + 1, logits.shape[1]).index_add(0, study, weights * logits.sigmoid())


def losses(logits: Tensor, weights: Tensor, study: Tensor, included: Tensor) -> Tensor:
    """[B, M]: the mean cross-entropy of each study's sentences, given `included` [B], 1 or 0."""
    each = F.binary_cross_entropy_with_logits(logits, included[study, None].expand_as(logits), reduction="none")
    return torch.zeros(len(included), logits.shape[1], device=logits.device).index_add(0, study, weights * each)
