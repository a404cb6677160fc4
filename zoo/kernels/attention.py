"""`flat_attention` in Triton: FlashAttention-2 (Dao, 2023) over flat tokens, with the marker mask worked out in place.

A program takes one block of one sequence's tokens, for one head. Row n of `bounds` is sequence n's first token, its
length, and the length of its text. Scores are in base 2.

    T  tokens     H  heads     D  a head's size, and BLOCK_D the next power of two
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.language import tensor

from zoo.kernels.blocks import block, dot
from zoo.models.encoder import flat_attention as reference

LOG2_E = tl.constexpr(1.4426950408889634)


@triton.jit
def _sequence(bounds: tensor) -> Any:
    row = bounds + 3 * tl.program_id(0)
    return tl.load(row), tl.load(row + 1), tl.load(row + 2)


@triton.jit
def _tile(base: tensor, tokens: tensor, length: tensor, stride: tensor, D: tl.constexpr, BLOCK_D: tl.constexpr) -> Any:
    """Where one head's values of those tokens are, and which of them exist."""
    d = tl.arange(0, BLOCK_D)[None, :]
    return base + tl.program_id(2) * D + tokens[:, None] * stride + d, (tokens[:, None] < length) & (d < D)


@triton.jit
def _read(base: tensor, tokens: tensor, length: tensor, stride: tensor, D: tl.constexpr, BLOCK_D: tl.constexpr) -> Any:
    where, exists = _tile(base, tokens, length, stride, D, BLOCK_D)
    return tl.load(where, exists, 0.0)


@triton.jit
def _write(base: tensor, tokens: tensor, length: tensor, stride: tensor, values: tensor, D: tl.constexpr) -> None:
    where, exists = _tile(base, tokens, length, stride, D, values.shape[1])
    tl.store(where, values, exists)


@triton.jit
def _scores(q: tensor, k: tensor, i: tensor, j: tensor, length: tensor, text: tensor, D: tl.constexpr) -> Any:
    """Query i sees key j if that is text, or if the two are markers of one pair."""
    i, j = i[:, None], j[None, :]
    sees = (j < text) | ((j < length) & (i >= text) & ((i - text) // 2 == (j - text) // 2))
    return tl.where(sees, dot(q, tl.trans(k)) * (LOG2_E * D**-0.5), -1e30)


@triton.jit
def _forward(
    qkv: tensor,
    bounds: tensor,
    out: tensor,
    lse: tensor,
    H: tensor,
    D: tl.constexpr,
    BLOCK_D: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    first, length, text = _sequence(bounds)
    start, size = tl.program_id(1) * BLOCK, H * D
    if start >= length:
        return
    qkv, i = qkv + first * 3 * size, start + tl.arange(0, BLOCK)
    q = _read(qkv, i, length, 3 * size, D, BLOCK_D)
    top, total = tl.full([BLOCK], -1e30, tl.float32), tl.zeros([BLOCK], tl.float32)
    mixed = tl.zeros([BLOCK, BLOCK_D], tl.float32)
    for keys in range(0, tl.maximum(text, tl.minimum(start + BLOCK + 1, length)), BLOCK):  # no later pair is seen
        j = keys + tl.arange(0, BLOCK)
        s = _scores(q, _read(qkv + size, j, length, 3 * size, D, BLOCK_D), i, j, length, text, D)
        higher = tl.maximum(top, tl.max(s, 1))
        p, shrink = tl.exp2(s - higher[:, None]), tl.exp2(top - higher)
        v = _read(qkv + 2 * size, j, length, 3 * size, D, BLOCK_D)
        top, total, mixed = higher, total * shrink + tl.sum(p, 1), mixed * shrink[:, None] + dot(p, v)
    _write(out + first * size, i, length, size, mixed / total[:, None], D)
    tl.store(lse + (first + i) * H + tl.program_id(2), top + tl.log2(total), i < length)


@triton.jit
def _backward(
    qkv: tensor,
    bounds: tensor,
    d_out: tensor,
    lse: tensor,
    delta: tensor,  # [T, H] the sum of out * d_out
    d_qkv: tensor,
    H: tensor,
    D: tl.constexpr,
    BLOCK_D: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """The block's tokens as keys, and then as queries, so that no two programs write to one place."""
    first, length, text = _sequence(bounds)
    start, size = tl.program_id(1) * BLOCK, H * D
    if start >= length:
        return
    qkv, d_qkv, d_out = qkv + first * 3 * size, d_qkv + first * 3 * size, d_out + first * size
    lse, delta = lse + first * H + tl.program_id(2), delta + first * H + tl.program_id(2)
    own = start + tl.arange(0, BLOCK)

    k = _read(qkv + size, own, length, 3 * size, D, BLOCK_D)
    v = _read(qkv + 2 * size, own, length, 3 * size, D, BLOCK_D)
    d_k, d_v = tl.zeros([BLOCK, BLOCK_D], tl.float32), tl.zeros([BLOCK, BLOCK_D], tl.float32)
    for queries in range(0, length, BLOCK):
        i = queries + tl.arange(0, BLOCK)
        q, d_o = _read(qkv, i, length, 3 * size, D, BLOCK_D), _read(d_out, i, length, size, D, BLOCK_D)
        p = tl.exp2(_scores(q, k, i, own, length, text, D) - tl.load(lse + i * H, i < length, 0.0)[:, None])
        d_s = p * (dot(d_o, tl.trans(v)) - tl.load(delta + i * H, i < length, 0.0)[:, None])
        d_k, d_v = d_k + dot(tl.trans(d_s), q), d_v + dot(tl.trans(p), d_o)
    _write(d_qkv + size, own, length, 3 * size, d_k * D**-0.5, D)
    _write(d_qkv + 2 * size, own, length, 3 * size, d_v, D)

    q, d_o = _read(qkv, own, length, 3 * size, D, BLOCK_D), _read(d_out, own, length, size, D, BLOCK_D)
    own_lse, own_delta = tl.load(lse + own * H, own < length, 0.0), tl.load(delta + own * H, own < length, 0.0)
    d_q = tl.zeros([BLOCK, BLOCK_D], tl.float32)
    for keys in range(0, tl.maximum(text, tl.minimum(start + BLOCK + 1, length)), BLOCK):
        j = keys + tl.arange(0, BLOCK)
        k = _read(qkv + size, j, length, 3 * size, D, BLOCK_D)
        v = _read(qkv + 2 * size, j, length, 3 * size, D, BLOCK_D)
        p = tl.exp2(_scores(q, k, own, j, length, text, D) - own_lse[:, None])
        d_q += dot(p * (dot(d_o, tl.trans(v)) - own_delta[:, None]), k)
    _write(d_qkv, own, length, 3 * size, d_q * D**-0.5, D)


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, qkv: Tensor, bounds: Tensor, longest: int) -> Tensor:
        tokens, _, heads, size = qkv.shape
        rows = 64 if qkv.element_size() * size <= 128 else 32  # for the tiles to fit in shared memory
        ctx.grid, ctx.sizes = (len(bounds), triton.cdiv(longest, rows), heads), (heads, size, block(size), rows)
        out, lse = qkv.new_empty(tokens, heads * size), qkv.new_empty(tokens, heads, dtype=torch.float32)
        _forward[ctx.grid](qkv, bounds, out, lse, *ctx.sizes)
        ctx.save_for_backward(qkv, bounds, out, lse)
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor, None, None]:
        qkv, bounds, out, lse = ctx.saved_tensors
        delta, d_qkv = (out.float() * d_out).view(*lse.shape, -1).sum(dim=2), torch.empty_like(qkv)
        _backward[ctx.grid](qkv, bounds, d_out.contiguous(), lse, delta, d_qkv, *ctx.sizes, num_stages=2)
        return d_qkv, None, None


@lru_cache(maxsize=1)  # every layer asks for the same
def _bounds(lengths: tuple[int, ...], markers: tuple[int, ...], device: torch.device) -> Tensor:
    rows = [(a, n, n - m) for a, n, m in zip(accumulate(lengths, initial=0), lengths, markers, strict=False)]
    with torch.inference_mode(False):  # training may ask next
        return torch.tensor(rows, dtype=torch.int32, device=device)


def flat_attention(qkv: Tensor, lengths: Sequence[int], markers: Sequence[int], dropout: float = 0.0) -> Tensor:
    """Dropout, and a batch too large for 32-bit offsets, go to the reference."""
    if dropout or qkv.numel() >= 2**31:
        return reference(qkv, lengths, markers, dropout)
    return _Attention.apply(qkv.contiguous(), _bounds(tuple(lengths), tuple(markers), qkv.device), max(lengths))
