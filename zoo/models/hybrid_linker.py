"""The hybrid linker: dense retrieval, then re-ranking by meaning and spelling together (VerbaNex AI, BioNNE-L 2025).

Mentions and a vocabulary's names go through one encoder, which is trained as SapBERT is (Liu et al., 2021): to pull a
concept's synonyms together. The nearest names are then scored again, by a weighted sum of similarities.

    T  tokens     D  hidden size     N  texts     B  mentions     K  candidate names of a mention
    S  similarities: cosine, Jaccard, Levenshtein, and any that the caller adds
"""

import re
import unicodedata
from collections.abc import Callable, Sequence
from itertools import product

import torch
import torch.nn.functional as F
from torch import Tensor, nn

PAPER_WEIGHTS = (0.7, 0.1, 0.2)


def _spelled(letter: re.Match[str]) -> str:
    return f" {unicodedata.name(letter[0]).split()[-1].lower().replace('lamda', 'lambda')} "


def normalised(text: str) -> str:
    """Lower-case words of letters and digits, in any script. A lone Greek letter is spelled out: TNF-α is TNF alpha."""
    text = re.sub(r"['’]s\b", "", text.casefold())
    if text.isascii():
        return " ".join(re.findall(r"[a-z0-9]+", text))
    text = re.sub(r"(?<=[a-z])[\u0300-\u036f]+", "", unicodedata.normalize("NFKD", text).casefold())  # Latin accents
    text = re.sub(r"(?<![α-ω\u0300-\u036f])[α-ω](?![α-ω\u0300-\u036f])", _spelled, text)
    kinds = [(char, unicodedata.category(char)) for char in unicodedata.normalize("NFC", text)]
    return " ".join("".join(char if kind[0] in "LNM" else " " for char, kind in kinds if kind != "Cf").split())


class HybridLinker(nn.Module):
    """It has no weights of its own. The paper pools with `first=True`; sentence encoders want the mean."""

    def __init__(self, first: bool = False):
        super().__init__()
        self.first = first

    def forward(self, hidden: Tensor, lengths: Tensor) -> Tensor:
        """The texts' states, end to end [T, D], and their lengths [N] -> unit vectors [N, D]."""
        if self.first:
            return F.normalize(hidden[lengths.cumsum(0) - lengths], dim=1)
        sums = hidden.new_zeros(len(lengths), hidden.shape[1]).index_add(0, torch.repeat_interleave(lengths), hidden)
        return F.normalize(sums, dim=1)


def jaccard(a: str, b: str) -> float:
    """Of the two sets of words."""
    ours, theirs = set(a.split()), set(b.split())
    return len(ours & theirs) / max(len(ours | theirs), 1)


def levenshtein(a: str, b: str) -> float:
    """1, less the edit distance over the longer length."""
    row = list(range(len(b) + 1))
    for i, char in enumerate(a, 1):
        above, row = row, [i]
        for j, other in enumerate(b):
            row.append(min(above[j] + (char != other), above[j + 1] + 1, row[j] + 1))
    return 1 - row[-1] / max(len(a), len(b), 1)


def similarities(
    mention: str, names: Sequence[str], cosines: Tensor, edits: Callable[[str, str], float] = levenshtein
) -> Tensor:
    """[K, 3], for normalised texts."""
    spelling = torch.tensor([(jaccard(mention, name), edits(mention, name)) for name in names]).view(-1, 2)
    return torch.cat([cosines[:, None], spelling], dim=1)


def combined(similar: Tensor, weights: Tensor) -> Tensor:
    """Equation 1, [..., S] -> [...]. Rounded, so that noise in the last bits does not settle a tie."""
    return (similar * weights).sum(dim=-1).round(decimals=4)


def grid_search(similar: Tensor, right: Tensor, start: Tensor, steps: int = 10) -> Tensor:
    """The weights [S], summing to 1, that put a `right` [B, K] name first most often; of those, the nearest to `start`.

    `similar` is [B, K, S]; pad it with -1. Of two names with one score, the earlier is first.
    """
    grid = torch.tensor([w for w in product(range(steps + 1), repeat=len(start)) if sum(w) == steps]) / steps
    grid = grid[(grid - start).square().sum(dim=1).argsort(stable=True)]
    hits = [right.gather(1, combined(similar, weights).argmax(dim=1, keepdim=True)).sum() for weights in grid]
    return grid[torch.stack(hits).argmax()]


def loss(
    y: Tensor, concepts: Tensor, margin: float = 0.2, alpha: float = 2.0, beta: float = 50.0, offset: float = 0.5
) -> Tensor:
    """Self-alignment: the multi-similarity loss (Wang et al., 2019) of names `y` [N, D] with their `concepts` [N].

    Only hard pairs count: those of a triplet whose negative is within `margin` of being nearer than its positive.
    """
    s = y @ y.T  # [N, N]
    same = concepts[:, None] == concepts
    positive, negative = same & ~torch.eye(len(y), dtype=torch.bool, device=y.device), ~same
    furthest = s.masked_fill(~positive, torch.inf).amin(dim=1, keepdim=True)
    nearest = s.masked_fill(~negative, -torch.inf).amax(dim=1, keepdim=True)
    positive, negative = positive & (s < nearest + margin), negative & (s > furthest - margin)

    def soft_count(exponents: Tensor, pairs: Tensor) -> Tensor:
        return F.pad(exponents.masked_fill(~pairs, -torch.inf), (1, 0)).logsumexp(dim=1)  # log(1 + sum of exp)

    pull, push = soft_count(-alpha * (s - offset), positive) / alpha, soft_count(beta * (s - offset), negative) / beta
    return (pull + push).mean()
