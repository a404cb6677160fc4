"""One encoder pass for mentions and relations: what it takes to put a tagger and ATLOP on the same unmarked text.

`OnePass.words` feeds the tagger, `likely_spans` turns its logits into mentions with probabilities, `OnePass.mentions`
gives ATLOP what its markers would, and `pool_margins` turns pairs of mentions into pairs of names.

    T  tokens    W  words       D  the encoder's size    S  the heads' size    H  attention heads, of size d = S / H
    B  texts     M  mentions    P  pairs of mentions     G  pairs of names     R  predicates
    C  entity types             K = 2C + 1 tags: 0 is O, 2c + 1 is B-c, 2c + 2 is I-c
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from einops import einsum
from torch import Tensor, nn

Span = tuple[int, int, int]  # first word, last word + 1, type


def span_means(states: Tensor, start: Tensor, end: Tensor) -> Tensor:
    """The mean of each `states[start:end]`."""
    widths = end - start
    owner = torch.repeat_interleave(widths)
    rows = torch.arange(len(owner), device=states.device) + (end - widths.cumsum(0))[owner]
    return states.new_zeros(len(start), states.shape[1]).index_add(0, owner, states[rows]) / widths[:, None]


class OnePass(nn.Module):
    def __init__(self, hidden_size: int, size: int = 384, heads: int = 6, dropout: float = 0.1):
        super().__init__()
        self.heads, self.dropout = heads, nn.Dropout(dropout)
        self.narrow = nn.Sequential(nn.Linear(hidden_size, size), nn.LayerNorm(size))  # [T, D] -> tokens [T, S]
        self.word = nn.Linear(2 * size, size)
        self.neighbours = nn.Linear(3 * size, size)
        self.mention = nn.Linear(3 * size, size)
        self.query, self.key = nn.Linear(size, size), nn.Linear(size, size)
        self.log_slopes = nn.Parameter(torch.linspace(-1.0, -4.0, heads))

    def words(self, tokens: Tensor, edges: Tensor) -> Tensor:
        """[W, S], from each word's first token, its mean and its two neighbours. Word w is `edges[w]:edges[w + 1]`."""
        x = self.word(torch.cat([tokens[edges[:-1]], span_means(tokens, edges[:-1], edges[1:])], dim=1))
        padded = F.pad(self.dropout(x), (0, 0, 1, 1))
        return x + F.gelu(self.neighbours(torch.cat([padded[:-2], padded[1:-1], padded[2:]], dim=1)))

    def mentions(self, tokens: Tensor, start: Tensor, end: Tensor) -> tuple[Tensor, Tensor]:
        """Each mention's vector [M, S] and attention [M, H, T], from its own tokens.

        Attention falls with distance, so the product of two rows starts out high and level between the two mentions.
        """
        own = torch.cat([tokens[start], tokens[end - 1], span_means(tokens, start, end)], dim=1)
        vectors = self.mention(self.dropout(own))
        q, k = self.query(vectors).unflatten(1, (self.heads, -1)), self.key(tokens).unflatten(1, (self.heads, -1))
        place = torch.arange(len(tokens), device=tokens.device)
        distance = torch.maximum(start[:, None] - place, place + 1 - end[:, None]).clamp(min=0)  # [M, T]
        scores = einsum(q, k, "m h d, t h d -> m h t") * k.shape[2] ** -0.5
        scores = scores - self.log_slopes.exp()[:, None] * distance[:, None]
        # The floor keeps the weights, and their products, out of the denormal range, where a CPU crawls.
        return vectors, scores.maximum(scores.amax(dim=2, keepdim=True).detach() - 25).softmax(dim=2)


def _chain(logits: Sequence[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
    """The forward algorithm over the valid tag sequences, in which every I-c follows B-c or I-c.

    Returns each word's tag probabilities [longest, B, K], which tag may follow which [K, K], and the share of the
    valid sequences so far that each word keeps valid [longest, B, 1]. The product of those shares is Z.
    """
    p = nn.utils.rnn.pad_sequence([text.softmax(dim=1) for text in logits])
    tag = torch.arange(p.shape[2], device=p.device)
    p = torch.where(p.sum(dim=2, keepdim=True) == 0, tag == 0, p)  # past a text's end, O is certain
    allowed = ((tag == 0) | (tag % 2 == 1) | (tag[:, None] == tag) | (tag[:, None] == tag - 1)).to(p.dtype)
    alpha = (tag == 0).to(p.dtype).expand(len(logits), -1)  # [B, K]: a text starts as if after O
    shares = [p.new_ones(len(logits), 1)]
    for step in p:
        alpha = alpha @ allowed * step
        shares.append(alpha.sum(dim=1, keepdim=True))
        alpha = alpha / shares[-1]
    return p, allowed, torch.stack(shares)[1:]


def tag_losses(logits: Sequence[Tensor], tags: Sequence[Tensor]) -> Tensor:
    """[B]: -log P(a text's tags [W] | its logits [W, K]), among the valid sequences. A CRF with no weights."""
    own = [F.cross_entropy(text, gold, reduction="sum") for text, gold in zip(logits, tags, strict=True)]
    return torch.stack(own) + _chain(logits)[2].log().sum(dim=(0, 2))


@torch.no_grad()
def likely_spans(logits: Sequence[Tensor], least: float) -> list[dict[Span, float]]:
    """For each text, the spans whose probability is over `least`: the sum over the tag sequences that hold the span."""
    p, allowed, shares = _chain(logits)
    p = F.pad(p / shares, (0, 0, 0, 0, 0, 1))  # no span goes on past the last word
    beta = torch.ones_like(p)  # the backward algorithm: what may follow each tag
    for word in reversed(range(len(p) - 2)):
        beta[word] = (p[word + 1] * beta[word + 1]) @ allowed.T

    found: list[dict[Span, float]] = [{} for _ in logits]
    first, text, c = ((p * beta)[:, :, 1::2] > least).nonzero().T  # where a span may begin
    last, inside = first, p[first, text, 2 * c + 1]
    while len(first):  # a word wider each time, for those that are still likely to reach so far
        ends = inside * beta[last, text, 0]  # what may follow O is what may follow a span's end
        for (b, *span), probability in zip(
            torch.stack([text, first, last + 1, c], 1).tolist(), ends.tolist(), strict=True
        ):
            if probability > least:
                found[b][span[0], span[1], span[2]] = probability
        last = last + 1
        inside = inside * p[last, text, 2 * c + 2]
        alive = inside * beta[last, text, 2 * c + 2] > least
        first, last, text, c, inside = first[alive], last[alive], text[alive], c[alive], inside[alive]
    return found


def pool_margins(margins: Tensor, group: Tensor) -> Tensor:
    """[P, R] -> [G, R], by log-sum-exp: the odds that two names are related are the sum of their mentions' odds."""
    empty = margins.new_zeros(int(group.max()) + 1, margins.shape[1])
    top = empty.scatter_reduce(0, group[:, None].expand_as(margins), margins.detach(), "amax", include_self=False)
    return empty.index_add(0, group, (margins - top[group]).exp()).log() + top
