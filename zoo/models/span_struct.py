"""SpanStructEncoder: every span up to a width is a candidate, so mentions may nest and overlap.

The numbers are those of the paper's equations, which are rebuilt here from its prose. The head takes one passage's word
states from any encoder. Its time grows with the square of the passage, so give it a few hundred words at a time.

    W  words     D  the encoder's size     L  the widest span     N  spans, about WL     K  kept spans
    c  a channel's size     S = 5c  a span's size     H  attention heads     C  types; logit 0 is "no entity"
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn

APART, ADJOINS, OVERLAPS, CONTAINS, INSIDE, SAME = range(6)
DISTANCES = (1, 2, 4, 8, 16, 32, 64)  # words


@dataclass(frozen=True)
class SpanConfig:
    width: int = 12  # L
    channel: int = 64
    keep: float = 0.6  # spans that pruning keeps, for each word; 0: all
    token_graph: bool = True
    channels: bool = True  # the mean and the maximum, besides the start, the end and the width
    gate: bool = True
    span_graph: bool = True
    self_attention: bool = True


class Spans(NamedTuple):
    edges: Tensor  # [N, 2] first word, last word + 1
    coarse: Tensor  # [N, C + 1] the logits that pruning goes by
    kept: Tensor  # [K] indices into those, in order
    vectors: Tensor  # [K, S]
    logits: Tensor  # [K, C + 1]


def layout(edges: Tensor) -> Tensor:
    """[K, K]: how span i stands to span j."""
    (start, end), (other_start, other_end) = edges.T[:, :, None], edges.T
    contains, inside = (start <= other_start) & (other_end <= end), (other_start <= start) & (end <= other_end)
    gap = torch.maximum(other_start - end, start - other_end)
    return (gap <= 0).long() + (gap < 0) + contains + 2 * inside


class TokenGraph(nn.Module):
    """Equations 12 and 13: a word's state gains the mean of the words whose similarity to it is over a threshold."""

    def __init__(self, size: int, threshold: float = 0.5):
        super().__init__()
        self.threshold = threshold
        self.bilinear, self.out = nn.Linear(size, size, bias=False), nn.Linear(size, size, bias=False)
        nn.init.zeros_(self.out.weight)

    def forward(self, h: Tensor) -> Tensor:
        sim = (self.bilinear(h) @ h.T * h.shape[1] ** -0.5).sigmoid()  # [W, W]
        edges = sim * (sim > self.threshold)
        return h + self.out(edges @ h / edges.sum(dim=1, keepdim=True).clamp(min=self.threshold))


class SpanGraph(nn.Module):
    """Equations 18 to 20: bilinear attention over the spans that contain, lie in, overlap or adjoin a span."""

    def __init__(self, size: int, dropout: float):
        super().__init__()
        self.bilinear = nn.Linear(size, size, bias=False)
        self.ffn = nn.Sequential(nn.Linear(size, size), nn.GELU(), nn.Linear(size, size), nn.Dropout(dropout))
        self.norm = nn.LayerNorm(size)

    def forward(self, r: Tensor, kinds: Tensor) -> Tensor:
        neighbour = (kinds != APART) & (kinds != SAME)
        scores = (self.bilinear(r) @ r.T * r.shape[1] ** -0.5).masked_fill(~neighbour, -1e4)
        return self.norm(r + self.ffn((scores.softmax(dim=1) * neighbour) @ r))  # with no neighbour, the context is 0


class SpanAttention(nn.Module):
    """Equation 21: self-attention over all kept spans, with a bias for their distance and nesting."""

    def __init__(self, size: int, heads: int, dropout: float):
        super().__init__()
        self.heads, self.qkv = heads, nn.Linear(size, 3 * size)
        self.out, self.norm = nn.Sequential(nn.Linear(size, size), nn.Dropout(dropout)), nn.LayerNorm(size)
        self.phi = nn.Embedding((SAME + 1) * (len(DISTANCES) + 1), heads)

    def forward(self, r: Tensor, kinds: Tensor, edges: Tensor) -> Tensor:
        distance = torch.bucketize((edges[:, None, 0] - edges[:, 0]).abs(), edges.new_tensor(DISTANCES), right=True)
        phi = self.phi.weight.T[:, kinds * (len(DISTANCES) + 1) + distance]  # [H, K, K]
        q, k, v = rearrange(self.qkv(r), "k (three h d) -> three 1 h k d", three=3, h=self.heads)
        attended = F.scaled_dot_product_attention(q, k, v, phi[None])
        return self.norm(r + self.out(rearrange(attended, "1 h k d -> k (h d)")))


class SpanStructEncoder(nn.Module):
    def __init__(self, hidden_size: int, types: int, config: SpanConfig | None = None, dropout: float = 0.1):
        super().__init__()
        self.config = config = config or SpanConfig()
        c, self.size = config.channel, 5 * config.channel
        self.narrow = nn.Sequential(nn.Dropout(dropout), nn.Linear(hidden_size, 4 * c), nn.GELU(), nn.LayerNorm(4 * c))
        self.token_graph = TokenGraph(4 * c) if config.token_graph else None
        self.channels, self.widths = nn.Linear(4 * c, 4 * c), nn.Embedding(config.width, c)
        self.gate = nn.Linear(self.size, self.size) if config.gate else None
        self.span_graph = SpanGraph(self.size, dropout) if config.span_graph else None
        self.self_attention = SpanAttention(self.size, 5, dropout) if config.self_attention else None
        self.pruner = nn.Linear(self.size, types + 1)
        self.pruner.bias.data[0] = 5.0  # few spans are mentions
        self.classifier = nn.Sequential(nn.Linear(self.size, self.size), nn.GELU(), nn.Linear(self.size, types + 1))

    def represent(self, h: Tensor, valid: Tensor) -> Tensor:
        """Equations 15 to 17, r [N, S]: start, end, mean, maximum and width, under a gate. `valid` is [W, L]."""
        words, widest = valid.shape
        start, end, mean, top = F.pad(self.channels(h), (0, 0, 0, widest)).chunk(4, dim=1)
        total, most, by_width = torch.zeros_like(mean[:words]), top[:words], []
        for w in range(widest):  # all spans of one width at once
            total, most = total + mean[w : w + words], most.maximum(top[w : w + words])
            inner = [total / (w + 1), most] if self.config.channels else [torch.zeros_like(most)] * 2
            width = self.widths.weight[w].expand(words, -1)
            by_width.append(torch.cat([start[:words], end[w : w + words], *inner, width], dim=1))
        r = torch.stack(by_width, dim=1).flatten(0, 1).index_select(0, valid.flatten().nonzero()[:, 0])
        return r * self.gate(r).sigmoid() if self.gate else r

    def forward(self, hidden: Tensor, segments: Tensor | None = None) -> Spans:
        """`hidden` is [W, D]. No span joins two words whose `segments` [W] differ."""
        words = torch.arange(len(hidden), device=hidden.device)
        segments = torch.zeros_like(words) if segments is None else segments
        last = words[:, None] + torch.arange(self.config.width, device=hidden.device)  # [W, L]
        valid = F.pad(segments, (0, self.config.width), value=-1)[last] == segments[:, None]
        edges = torch.stack([valid.nonzero()[:, 0], last[valid] + 1], dim=1)

        h = self.narrow(hidden)
        r = self.represent(self.token_graph(h) if self.token_graph else h, valid)
        coarse = self.pruner(r)
        count = max(round(self.config.keep * len(hidden)), 16) if self.config.keep else len(r)
        kept = (coarse[:, 1:].logsumexp(dim=1) - coarse[:, 0]).topk(min(count, len(r))).indices.sort().values

        r, kinds = r[kept], layout(edges[kept])
        if self.span_graph:
            r = self.span_graph(r, kinds)
        if self.self_attention:
            r = self.self_attention(r, kinds, edges[kept])
        return Spans(edges, coarse, kept, r, coarse[kept] + self.classifier(r))


def loss(spans: Spans, labels: Tensor) -> Tensor:
    """Summed cross-entropy, for the pruner on all spans and for the classifier on the kept ones. `labels` is [N]."""
    pruning = F.cross_entropy(spans.coarse, labels, reduction="sum")
    return pruning + F.cross_entropy(spans.logits, labels[spans.kept], reduction="sum")


def coherence_losses(vectors: Tensor, labels: Tensor, margin: float = 1.0) -> tuple[Tensor, Tensor]:
    """Equations 22 to 24, summed over a batch's mentions: the pull to their type's centroid, and the margin to others.

    Vectors are scaled to length 1, or shrinking them all would do.
    """
    r = F.normalize(vectors[labels > 0], dim=1)
    types, own = labels[labels > 0].unique(return_inverse=True)
    member = own[:, None] == torch.arange(len(types), device=own.device)  # [mentions, types in the batch]
    centroids = (member / member.sum(dim=0)).T.to(r.dtype) @ r
    distances = (r[:, None] - centroids).square().sum(dim=2)
    centre = distances[member]
    return centre.sum(), ((margin + centre[:, None] - distances).relu() * ~member).sum() / max(len(types) - 1, 1)
