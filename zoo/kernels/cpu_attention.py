"""`flat_attention` as two bf16 matrix products, for a CPU with AVX-512 BF16 and no AMX.

There, torch's fused attention makes no use of the bf16 instructions, and its matrix products do.
"""

from collections.abc import Sequence
from itertools import groupby

import torch
import torch.nn.functional as F
from torch import Tensor

from zoo.models.encoder import flat_attention as reference

SHORT = 64  # tokens: under this, the fused kernel is the faster
BUCKET = 32  # each new matrix shape costs a kernel and its memory


def _one(qkv: Tensor, markers: int, dropout: float) -> Tensor:
    """[L, 3, H, d] -> [L, D]."""
    length, text = len(qkv), len(qkv) - markers
    q, k, v = F.pad(qkv.permute(1, 2, 0, 3), (0, 0, 0, -length % BUCKET)).contiguous()  # each [H, L', d]
    scores = (q * q.shape[2] ** -0.5) @ k.mT
    with torch.no_grad():  # a weight of 0 passes no gradient anyway
        scores[:, :, length:] = -torch.inf
        if markers:
            pair = (torch.arange(scores.shape[1]) - text) // 2
            scores[:, :, text:length].masked_fill_(pair[:, None] != pair[text:length], -torch.inf)
    return (F.dropout(scores.softmax(dim=2), dropout) @ v)[:, :length].transpose(0, 1).flatten(1)


def flat_attention(qkv: Tensor, lengths: Sequence[int], markers: Sequence[int], dropout: float = 0.0) -> Tensor:
    runs = [list(run) for _, run in groupby(zip(lengths, markers, strict=True), lambda shape: shape[0] < SHORT)]
    outputs = []
    for part, run in zip(qkv.bfloat16().split([sum(length for length, _ in run) for run in runs]), runs, strict=True):
        own_lengths, own_markers = map(list, zip(*run, strict=True))
        if own_lengths[0] < SHORT:
            outputs.append(reference(part, own_lengths, own_markers, dropout))
        else:
            outputs += [_one(one, m, dropout) for one, m in zip(part.split(own_lengths), own_markers, strict=True)]
    return torch.cat(outputs)
