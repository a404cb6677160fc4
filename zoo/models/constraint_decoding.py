"""Contextual constraint decoding: any model's span scores -> the best set of mentions that breaks no rule.

`TypeProjection` adds to the logits, `propagate` smooths the probabilities, `filter_labels` removes some, and `decode`
searches. Each can be used alone. The numbers are those of the SpanStructEncoder paper's equations.

    K  spans     S  a span's size     C  types; column 0 of the scores is "no entity"
    G  nodes of the type hierarchy: the C types, then any groups     M  candidates, each a span with a type
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

LEAST_ODDS = -3.0  # a span whose log-odds are lower is no candidate


class Constraints(NamedTuple):
    is_a: Tensor  # [G, G] a node is itself, and each of its ancestors
    nests: Tensor  # [C, C] the first type may lie inside the second. Hard.
    conflicts: Tensor  # [C, C] the two types should not overlap or adjoin. Soft, and symmetric.
    cross: bool = False  # whether two mentions may overlap without nesting. Hard.


class Weights(NamedTuple):
    """Of equation 26, in log-odds."""

    bias: float = 0.0  # for each mention
    overlap: float = 0.0  # against two types on one word
    conflict: float = 1.0
    consistency: float = 0.0  # for a mention with the words and type of the one before it that has those words


class TypeProjection(nn.Module):
    """Equations 33 and 35. A type's embedding is the sum of its own and its ancestors', so relatives share theirs."""

    def __init__(self, size: int, nodes: int):
        super().__init__()
        self.embeddings = nn.Parameter(torch.zeros(nodes, size))

    def forward(self, vectors: Tensor, is_a: Tensor) -> Tensor:
        """[K, S] and the types' rows of `is_a` [C, G] -> [K, C + 1]."""
        return F.pad(vectors @ (is_a.to(vectors.dtype) @ self.embeddings).T, (1, 0))


def propagate(p: Tensor, vectors: Tensor, names: Tensor, share: float, least: float = 0.95, rounds: int = 2) -> Tensor:
    """Equations 30 to 32: a span takes `share` of its distribution `p` [K, C + 1] from the spans related to it.

    Those have its words (equal `names` [K]), or a vector whose cosine to its own is over `least`.
    """
    unit = F.normalize(vectors, dim=1)
    related = ((names[:, None] == names) | (unit @ unit.T > least)).to(p.dtype)  # [K, K], itself included
    spread = p
    for _ in range(rounds):
        spread = (1 - share) * p + share * (related @ spread) / related.sum(dim=1, keepdim=True)
    return spread


def filter_labels(p: Tensor, is_a: Tensor, gamma: float = 0.7) -> Tensor:
    """Equation 34: where a branch of the hierarchy has over `gamma`, the types off that branch get 0."""
    types = p.shape[1] - 1
    sure = p[:, 1:] @ is_a[:types].to(p.dtype) > gamma  # [K, G]
    off_branch = ~(is_a | is_a.T)[:, :types]  # [G, C]
    return p * F.pad(sure.to(p.dtype) @ off_branch.to(p.dtype) == 0, (1, 0), value=True)


def interactions(
    edges: Tensor, types: Tensor, names: Tensor, constraints: Constraints, weights: Weights
) -> list[tuple[int, int, float]]:
    """Equations 27 to 29: (i, j, what it adds to choose both), with i < j; -inf where that breaks a hard constraint.

    The candidates are in order of their start, so those that touch one follow it, and no [M, M] tensor is needed.
    """
    start, end = edges.T.contiguous()
    index = torch.arange(len(start))
    later = torch.searchsorted(start, end, right=True) - index - 1
    i = torch.repeat_interleave(later)
    j = i + 1 + torch.arange(len(i)) - (later.cumsum(0) - later)[i]
    overlap, holds, within = start[j] < end[i], end[j] <= end[i], (start[i] == start[j]) & (end[i] <= end[j])
    forbidden = (holds & within) | (holds & ~constraints.nests[types[j], types[i]])
    forbidden |= (within & ~constraints.nests[types[i], types[j]]) | (
        overlap & ~holds & ~within & (not constraints.cross)
    )
    cost = weights.overlap * (overlap & (types[i] != types[j]))
    cost = (cost + weights.conflict * constraints.conflicts[types[i], types[j]]).masked_fill(forbidden, torch.inf)
    pairs = [pair for pair in zip(i.tolist(), j.tolist(), (-cost).tolist(), strict=True) if pair[2]]

    key, order = (names * len(constraints.nests) + types).sort(stable=True)
    repeats = torch.stack([order[:-1], order[1:]], dim=1)[key[:-1] == key[1:]].tolist() if weights.consistency else []
    return pairs + [(first, second, weights.consistency) for first, second in repeats]


def beam_search(gains: Sequence[float], pairs: Sequence[tuple[int, int, float]], beam: int) -> list[int]:
    """The set with the largest sum of its members' `gains` and of its `pairs`' values.

    Candidates are taken or left in turn. Sets that differ only in members with no pair ahead are merged into the best
    of them, so the beam is spent on the choices that still matter.
    """
    earlier: list[list[tuple[int, float]]] = [[] for _ in gains]
    last = list(range(len(gains)))
    for i, j, value in pairs:
        earlier[j].append((i, value))
        last[i] = max(last[i], j)
    settled: list[set[int]] = [set() for _ in gains]
    for i, j in enumerate(last):
        settled[j].add(i)

    sets: dict[frozenset[int], tuple[float, tuple]] = {frozenset(): (0.0, ())}  # open members -> score, all members
    for j, gain in enumerate(gains):
        grown = []
        for members, (score, chain) in sets.items():
            grown.append((score, members, chain))
            if (added := gain + sum(value for i, value in earlier[j] if i in members)) > -torch.inf:
                grown.append((score + added, members | {j}, (j, chain)))
        sets = {}
        for score, members, chain in sorted(grown, key=lambda state: -state[0]):
            if len(sets) < beam:
                sets.setdefault(members - settled[j], (score, chain))
    chosen, (_, chain) = [], sets[frozenset()]
    while chain:
        j, chain = chain
        chosen.append(j)
    return chosen[::-1]


def decode(
    edges: Tensor,  # [K, 2] first word, last word + 1
    p: Tensor,  # [K, C + 1]
    names: Tensor,  # [K] equal for spans with the same words
    constraints: Constraints,
    weights: Weights,
    beam: int = 8,
) -> list[tuple[int, int]]:
    """Equation 26: the chosen (span, type), in order of their start. Tensors are on the CPU."""
    odds = p[:, 1:].log() - p[:, :1].clamp(min=1e-12).log() + weights.bias
    spans, types = (odds > LEAST_ODDS).nonzero().T
    order = edges[spans, 0].argsort(stable=True)
    spans, types = spans[order], types[order]
    pairs = interactions(edges[spans], types, names[spans], constraints, weights)
    chosen = beam_search(odds[spans, types].tolist(), pairs, beam)
    return list(zip(spans[chosen].tolist(), types[chosen].tolist(), strict=True))
