"""`grouped_bilinear` in Triton. Each product z_s^i W_r^i lives in registers only.

P  pairs, BLOCK at a time     K  groups of size k, and BLOCK_K the next power of two     R  logits
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.language import tensor

from zoo.kernels.blocks import block, dot
from zoo.models.atlop import grouped_bilinear as reference

PAIRS, LARGEST_GROUP = 32, 64


@triton.jit
def _tile(z: tensor, p: tensor, g: tensor, P: tensor, K: tensor, k: tensor, BLOCK_K: tl.constexpr) -> Any:
    """Where group g of those pairs is in z [P, K, k], and which of it exists."""
    i = tl.arange(0, BLOCK_K)[None, :]
    return z + (p[:, None].to(tl.int64) * K + g) * k + i, (p[:, None] < P) & (i < k)


@triton.jit
def _group(z: tensor, p: tensor, g: tensor, P: tensor, K: tensor, k: tensor, BLOCK_K: tl.constexpr) -> Any:
    where, exists = _tile(z, p, g, P, K, k, BLOCK_K)
    return tl.load(where, exists, 0.0)


@triton.jit
def _matrix(w: tensor, r: tensor, g: tensor, K: tensor, k: tensor, BLOCK_K: tl.constexpr) -> Any:
    """W_r^g, from w [R, K, k, k]."""
    return _group(w + (r * K + g) * k * k, tl.arange(0, BLOCK_K), 0, k, 1, k, BLOCK_K)


@triton.jit
def _forward(
    z_s: tensor,
    z_o: tensor,
    w: tensor,
    out: tensor,
    P: tensor,
    K: tensor,
    k: tensor,
    R: tensor,
    BLOCK_K: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    p, r = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), tl.program_id(1)
    total = tl.zeros([BLOCK, BLOCK_K], tl.float32)
    for g in range(K):
        half = dot(_group(z_s, p, g, P, K, k, BLOCK_K), _matrix(w, r, g, K, k, BLOCK_K))
        total += half * _group(z_o, p, g, P, K, k, BLOCK_K)
    tl.store(out + p * R + r, tl.sum(total, 1), p < P)


@triton.jit
def _d_other(
    z: tensor,
    w: tensor,
    d_out: tensor,
    d_z: tensor,
    P: tensor,
    K: tensor,
    k: tensor,
    R: tensor,
    BLOCK_K: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """The object's gradient from the subject; or, with each matrix transposed, the subject's from the object."""
    p, g = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), tl.program_id(1)
    own, total = _group(z, p, g, P, K, k, BLOCK_K), tl.zeros([BLOCK, BLOCK_K], tl.float32)
    for r in range(R):
        total += dot(own, _matrix(w, r, g, K, k, BLOCK_K)) * tl.load(d_out + p * R + r, p < P, 0.0)[:, None]
    where, exists = _tile(d_z, p, g, P, K, k, BLOCK_K)
    tl.store(where, total, exists)


@triton.jit
def _d_weight(
    z_s: tensor,
    z_o: tensor,
    d_out: tensor,
    d_w: tensor,
    P: tensor,
    K: tensor,
    k: tensor,
    R: tensor,
    BLOCK_K: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    r, g, total = tl.program_id(0), tl.program_id(1), tl.zeros([BLOCK_K, BLOCK_K], tl.float32)
    for first in range(0, P, BLOCK):
        p = first + tl.arange(0, BLOCK)
        weighted = _group(z_s, p, g, P, K, k, BLOCK_K) * tl.load(d_out + p * R + r, p < P, 0.0)[:, None]
        total += dot(tl.trans(weighted), _group(z_o, p, g, P, K, k, BLOCK_K))
    where, exists = _tile(d_w + (r * K + g) * k * k, tl.arange(0, BLOCK_K), 0, k, 1, k, BLOCK_K)
    tl.store(where, total, exists)


class _Bilinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, z_s: Tensor, z_o: Tensor, w: Tensor) -> Tensor:
        ctx.sizes = *z_s.shape, len(w), block(z_s.shape[2]), PAIRS
        out = z_s.new_empty(len(z_s), len(w))
        _forward[triton.cdiv(len(z_s), PAIRS), len(w)](z_s, z_o, w, out, *ctx.sizes)
        ctx.save_for_backward(z_s, z_o, w)
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        z_s, z_o, w = ctx.saved_tensors
        d_s, d_o, d_w = map(torch.empty_like, (z_s, z_o, w))
        d_out, grid = d_out.contiguous(), (triton.cdiv(len(z_s), PAIRS), z_s.shape[1])
        _d_other[grid](z_s, w, d_out, d_o, *ctx.sizes)
        _d_other[grid](z_o, w.mT.contiguous(), d_out, d_s, *ctx.sizes)
        _d_weight[w.shape[:2]](z_s, z_o, d_out, d_w, *ctx.sizes)
        return d_s, d_o, d_w


def grouped_bilinear(z_s: Tensor, z_o: Tensor, weight: Tensor) -> Tensor:
    """Groups too large for shared memory go to the reference."""
    if z_s.shape[2] > LARGEST_GROUP:
        return reference(z_s, z_o, weight)
    return _Bilinear.apply(z_s.contiguous(), z_o.contiguous(), weight.permute(3, 0, 1, 2).contiguous())
