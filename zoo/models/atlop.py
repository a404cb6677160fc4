"""ATLOP: document-level relation extraction with adaptive thresholding and localized context pooling.

Zhou, Huang, Ma and Huang, AAAI 2021. The head takes one document's hidden states and attention from any encoder.

    T  tokens       D  hidden size      H  attention heads, of size d
    M  mentions     E  entities         P  ordered pairs of entities
    K  groups of size k, with Kk = D    R  predicates; logit 0 is the threshold class TH, so there are R + 1
"""

from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from einops import einsum
from torch import Tensor, nn


def insert_markers(
    ids: Sequence[int], spans: Sequence[tuple[int, int]], markers: Sequence[tuple[int, int]]
) -> tuple[list[int], list[int]]:
    """Put `markers[m]` before and after `ids[start:end]` of each mention. Returns the ids, and where each one opens."""
    events = []  # at one place: closing markers (inner first), then opening ones (outer first)
    for m, (start, end) in enumerate(spans):
        events += [(start, 1, -end, m), (end, 0 if end > start else 2, -start, m)]
    marked: list[int] = []
    opening, done = [0] * len(spans), 0
    for place, kind, _, m in sorted(events):
        marked += ids[done:place]
        done = place
        if kind == 1:
            opening[m] = len(marked)
        marked.append(markers[m][kind != 1])
    return [*marked, *ids[done:]], opening


def attention_rows(queries: Tensor, keys: Tensor) -> Tensor:
    """The last layer's attention for the mentions alone: their queries [M, H, d], all keys [T, H, d] -> [M, H, T]."""
    return (einsum(queries, keys, "m h d, t h d -> m h t") * keys.shape[2] ** -0.5).softmax(dim=2)


def pool_entities(states: Tensor, rows: Tensor, entity: Tensor) -> tuple[Tensor, Tensor]:
    """h_e [E, D], the log-sum-exp of the entity's mention states; and A_e [E, H, T], the mean of their attention."""
    counts = entity.bincount()  # [E]
    empty = states.new_zeros(len(counts), states.shape[1])
    top = empty.scatter_reduce(0, entity[:, None].expand_as(states), states.detach(), "amax", include_self=False)
    h_e = empty.index_add(0, entity, (states - top[entity]).exp()).log() + top
    a_e = rows.new_zeros(len(counts), *rows.shape[1:]).index_add(0, entity, rows) / counts[:, None, None]
    return h_e, a_e


def localized_context(a_e: Tensor, pairs: Tensor, hidden: Tensor) -> Tensor:
    """c^(s,o) [P, D]: the hidden states, weighted by what subject and object both attend to.

    The sum over heads is a matrix product between entities, so no [P, H, T] tensor is made.
    """
    subjects, s = pairs[:, 0].unique(return_inverse=True)
    objects, o = pairs[:, 1].unique(return_inverse=True)
    q = einsum(a_e[subjects], a_e[objects], "s h t, o h t -> s o t")[s, o]  # [P, T]
    return q / q.sum(dim=1, keepdim=True).clamp(min=1e-30) @ hidden


def grouped_bilinear(z_s: Tensor, z_o: Tensor, weight: Tensor) -> Tensor:
    """The sum over groups i of z_s^i W_r^i z_o^i: [P, K, k], [P, K, k], [K, k, k, R + 1] -> [P, R + 1]."""
    return (einsum(z_s, weight, "p g i, g i j r -> p g j r") * z_o[..., None]).sum(dim=(1, 2))


class ATLOP(nn.Module):
    """`features` is our addition: the number of values of each categorical feature of a pair (types, distance...).

    Their embeddings are added inside both tanh. Leave it empty for the paper's model.
    """

    def __init__(
        self,
        hidden_size: int,
        predicates: int,
        group_size: int = 64,
        features: Sequence[int] = (),
        context: Callable[[Tensor, Tensor, Tensor], Tensor] = localized_context,
        bilinear: Callable[[Tensor, Tensor, Tensor], Tensor] = grouped_bilinear,
    ):
        super().__init__()
        if hidden_size % group_size:
            raise ValueError(f"the group size, {group_size}, must divide the hidden size, {hidden_size}")
        self.group_size, self.context, self.bilinear = group_size, context, bilinear
        self.w_s = nn.Linear(2 * hidden_size, hidden_size)
        self.w_o = nn.Linear(2 * hidden_size, hidden_size)
        self.features = nn.ModuleList(nn.Embedding(values, 2 * hidden_size) for values in features)
        for table in self.features.parameters():
            nn.init.normal_(table, std=0.1)
        bound = (hidden_size * group_size) ** -0.5
        shape = hidden_size // group_size, group_size, group_size, predicates + 1
        self.w_r = nn.Parameter(torch.empty(shape).uniform_(-bound, bound))
        self.b_r = nn.Parameter(torch.zeros(predicates + 1))

    def forward(
        self,
        hidden: Tensor,  # [T, D]
        rows: Tensor,  # [M, H, T] the last layer's attention from each mention's opening marker
        opening: Tensor,  # [M] where that marker is
        entity: Tensor,  # [M] each mention's entity, 0 to E - 1; list a mention twice if it has two
        pairs: Tensor,  # [P, 2] subject and object entity
        features: Tensor | None = None,  # [P, len(features)]
        chunk: int = 1024,  # pairs at a time
    ) -> Tensor:  # [P, R + 1]
        if not len(pairs):
            return self.b_r.expand(0, -1)
        return self.classify(hidden, *pool_entities(hidden[opening], rows, entity), pairs, features, chunk)

    def classify(
        self, hidden: Tensor, h_e: Tensor, a_e: Tensor, pairs: Tensor, features: Tensor | None = None, chunk: int = 1024
    ) -> Tensor:
        """The logits of one pair or more, from the entities' vectors [E, D] and attention [E, H, T]."""
        logits = []
        for first in range(0, len(pairs), chunk):
            part = pairs[first : first + chunk]
            c = self.context(a_e, part, hidden)
            subject = self.w_s(torch.cat([h_e[part[:, 0]], c], dim=1))
            object_ = self.w_o(torch.cat([h_e[part[:, 1]], c], dim=1))
            z = torch.cat([subject, object_], dim=1)  # [P, 2D]
            if features is not None:
                for table, values in zip(self.features, features[first : first + chunk].T, strict=True):
                    z = z + table(values)
            z_s, z_o = z.tanh().unflatten(1, (2, -1, self.group_size)).unbind(1)
            logits.append(self.bilinear(z_s, z_o, self.w_r) + self.b_r)
        return torch.cat(logits)


def loss(logits: Tensor, positive: Tensor) -> Tensor:
    """The adaptive-thresholding loss, averaged over pairs. `positive` [P, R] is true for a pair's predicates.

    A predicate that a pair cannot have may be given the logit -inf.
    """
    is_positive = F.pad(positive, (1, 0), value=False)  # [P, R + 1]
    is_negative = F.pad(~positive, (1, 0), value=False)
    # L1: each true predicate, against the true predicates and TH.
    l1 = -logits.masked_fill(is_negative, -torch.inf).log_softmax(dim=1).masked_fill(~is_positive, 0).sum()
    # L2: TH, against the false predicates and itself.
    l2 = -logits.masked_fill(is_positive, -torch.inf).log_softmax(dim=1)[:, 0].sum()
    return (l1 + l2) / max(len(logits), 1)


def margins(logits: Tensor) -> Tensor:
    """[P, R]: how far each predicate scores above its pair's threshold. The paper predicts those above 0."""
    return logits[:, 1:] - logits[:, :1]
