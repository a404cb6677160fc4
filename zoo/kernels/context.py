"""`localized_context` in Triton. A program makes one pair's weights; their product with the states is torch's.

E  entities     H  heads     T  tokens     P  pairs
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.language import tensor

from zoo.kernels.blocks import block

BLOCK_T = 256


@triton.jit
def _tiles(pairs: tensor, t: tensor, H: tensor, T: tensor, BLOCK_H: tl.constexpr) -> Any:
    """Where the subject's and the object's attention to those tokens are in a_e, and which of it exists."""
    pair, h = pairs + 2 * tl.program_id(0), tl.arange(0, BLOCK_H)[:, None]
    return (tl.load(pair) * H + h) * T + t[None, :], (tl.load(pair + 1) * H + h) * T + t[None, :], (h < H) & (t < T)


@triton.jit
def _forward(
    a_e: tensor, pairs: tensor, q: tensor, sums: tensor, H: tensor, T: tensor, BLOCK_H: tl.constexpr, B: tl.constexpr
) -> None:
    q, total = q + tl.program_id(0).to(tl.int64) * T, tl.zeros([B], tl.float32)
    for first in range(0, T, B):
        t = first + tl.arange(0, B)
        s, o, exists = _tiles(pairs, t, H, T, BLOCK_H)
        both = tl.sum(tl.load(a_e + s, exists, 0.0).to(tl.float32) * tl.load(a_e + o, exists, 0.0), 0)
        tl.store(q + t, both, t < T)
        total += both
    tl.store(sums + tl.program_id(0), tl.maximum(tl.sum(total, 0), 1e-30))


@triton.jit
def _backward(
    a_e: tensor,
    pairs: tensor,
    d_q: tensor,
    d_sums: tensor,
    d_a: tensor,
    H: tensor,
    T: tensor,
    BLOCK_H: tl.constexpr,
    B: tl.constexpr,
) -> None:
    p, t = tl.program_id(0).to(tl.int64), tl.program_id(1) * B + tl.arange(0, B)
    s, o, exists = _tiles(pairs, t, H, T, BLOCK_H)
    d = (tl.load(d_q + p * T + t, t < T, 0.0) + tl.load(d_sums + p))[None, :]
    tl.atomic_add(d_a + s, d * tl.load(a_e + o, exists, 0.0), exists, sem="relaxed")
    tl.atomic_add(d_a + o, d * tl.load(a_e + s, exists, 0.0), exists, sem="relaxed")


class _Weights(torch.autograd.Function):
    """q [P, T] in fp32, and the sum of each row."""

    @staticmethod
    def forward(ctx: Any, a_e: Tensor, pairs: Tensor) -> tuple[Tensor, Tensor]:
        _, heads, tokens = a_e.shape
        q, sums = (a_e.new_empty(len(pairs), size, dtype=torch.float32) for size in (tokens, 1))
        ctx.sizes = heads, tokens, block(heads), BLOCK_T
        _forward[(len(pairs),)](a_e, pairs, q, sums, *ctx.sizes)
        ctx.save_for_backward(a_e, pairs)
        return q, sums

    @staticmethod
    def backward(ctx: Any, d_q: Tensor, d_sums: Tensor) -> tuple[Tensor, None]:
        a_e, pairs = ctx.saved_tensors
        d_a, grid = torch.zeros_like(a_e, dtype=torch.float32), (len(pairs), triton.cdiv(a_e.shape[2], BLOCK_T))
        _backward[grid](a_e, pairs, d_q.contiguous(), d_sums.contiguous(), d_a, *ctx.sizes)
        return d_a.to(a_e.dtype), None


def localized_context(a_e: Tensor, pairs: Tensor, hidden: Tensor) -> Tensor:
    q, sums = _Weights.apply(a_e.contiguous(), pairs.contiguous())
    return (q @ hidden.float() / sums).to(hidden.dtype)
