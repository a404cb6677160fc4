"""Low-rank updates to frozen linear layers (LoRA: Hu et al., 2022). They go into any module.

I  a layer's inputs     O  its outputs     r  the rank
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class LowRankLinear(nn.Module):
    """x (W + BA)^T + bias. B starts at 0, so the layer starts as `linear`. W gets no gradient, which saves a third."""

    def __init__(self, linear: nn.Linear, rank: int):
        super().__init__()
        outputs, inputs = linear.weight.shape
        self.weight, self.bias = linear.weight.requires_grad_(False), linear.bias
        self.a = nn.Parameter(linear.weight.new_empty(rank, inputs).normal_(std=inputs**-0.5))  # [r, I]
        self.b = nn.Parameter(linear.weight.new_zeros(outputs, rank))  # [O, r]

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self.weight, self.bias) + F.linear(F.linear(x, self.a), self.b)

    @torch.no_grad()
    def merged(self) -> nn.Linear:
        """A plain layer that computes the same."""
        linear = nn.Linear(self.weight.shape[1], self.weight.shape[0], device="meta")
        linear.weight, linear.bias = nn.Parameter(self.weight.addmm(self.b, self.a)), self.bias
        return linear


def add_updates(module: nn.Module, rank: int) -> None:
    """Give every linear layer within the module an update."""
    for name, child in module.named_children():
        if isinstance(child, nn.Linear):
            setattr(module, name, LowRankLinear(child, rank))
        else:
            add_updates(child, rank)


def merge_updates(module: nn.Module) -> None:
    """Fold them in, after which they cost nothing."""
    for name in [name for name, _ in module.named_children()]:
        if isinstance(child := getattr(module, name), LowRankLinear):
            setattr(module, name, child.merged())
        else:
            merge_updates(child)
