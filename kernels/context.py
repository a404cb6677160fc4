"""Localized context pooling beside its reference and the original's gather: all pairs of 32 entities, 512 tokens.

python kernels/context.py
"""

import torch
from measure import compare, gpu
from torch import Tensor

from zoo.kernels import context
from zoo.models import atlop


def gathered(a_e: Tensor, pairs: Tensor, hidden: Tensor) -> Tensor:
    q = (a_e[pairs[:, 0]] * a_e[pairs[:, 1]]).mean(dim=1)
    return q / q.sum(dim=1, keepdim=True) @ hidden


if __name__ == "__main__":
    with gpu():
        arguments = torch.randn(32, 12, 512).softmax(dim=2), (1 - torch.eye(32)).nonzero(), torch.randn(512, 768)
    ways = {"reference": atlop.localized_context, "gathered": gathered, "kernel": context.localized_context}
    compare("992 pairs", ways, *arguments)
