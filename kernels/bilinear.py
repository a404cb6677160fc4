"""The grouped bilinear classifier beside its reference and the original's outer product: 992 pairs, 18 logits.

python kernels/bilinear.py
"""

import torch
from measure import compare, gpu
from torch import Tensor

from zoo.kernels import bilinear
from zoo.models import atlop


def outer(z_s: Tensor, z_o: Tensor, weight: Tensor) -> Tensor:
    return (z_s[..., None] * z_o[:, :, None]).flatten(1) @ weight.flatten(0, 2)


if __name__ == "__main__":
    with gpu():
        arguments = torch.randn(992, 12, 64), torch.randn(992, 12, 64), torch.randn(12, 64, 64, 18)
    ways = {"reference": atlop.grouped_bilinear, "outer product": outer, "kernel": bilinear.grouped_bilinear}
    compare("992 pairs", ways, *arguments)
