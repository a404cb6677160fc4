"""How far apart two entities are, as categories for a relation head. Checkpoints depend on these edges."""

import torch
from torch import Tensor

_TOKENS = torch.tensor([0, 1, 2, 3, 5, 8, 12, 20, 32, 64, 128, 256])
_SENTENCES = torch.tensor([0, 1, 2, 4])
_BETWEEN = torch.tensor([1, 2, 3, 5, 8, 16])
_MENTIONS = torch.tensor([1, 2, 4])


def feature_sizes() -> list[int]:
    return [2 * (len(_TOKENS) + 1), 2 * (len(_SENTENCES) + 1), 2 * (len(_BETWEEN) + 1), *[len(_MENTIONS) + 1] * 2]


def distance_features(where: Tensor, entity: Tensor, pairs: Tensor) -> Tensor:
    """[P, 5]: the tokens, sentences and mentions from the subject to the object; and each one's number of mentions.

    Row m of `where` [M, 4] is a mention's first token, last token + 1, sentence and rank in the text. Distances are
    signed, and between the pair's nearest two mentions: the nearest in sentences, and of those, in tokens.
    """
    start, end, sentence, rank = where.T
    count, entities = len(where), int(entity.max()) + 1
    gap = torch.maximum(start - end[:, None], start[:, None] - end).clamp(min=0)  # [M, M]
    apart = (sentence - sentence[:, None]).abs()
    # The least key of a pair of entities is that of its nearest mentions, and its remainder says which they are.
    key = (apart * (gap.max() + 1) + gap) * count**2 + torch.arange(count**2).view(count, count)
    owner = entity[:, None] * entities + entity
    least = key.new_zeros(entities**2).scatter_reduce(0, owner.flatten(), key.flatten(), "amin", include_self=False)
    nearest = least.view(entities, entities)[pairs[:, 0], pairs[:, 1]] % count**2
    s, o = nearest // count, nearest % count

    backwards = rank[o] < rank[s]
    distances = [(gap[s, o], _TOKENS), (apart[s, o], _SENTENCES), ((rank[o] - rank[s]).abs(), _BETWEEN)]
    signed = torch.stack([2 * torch.bucketize(values, edges) + backwards for values, edges in distances], dim=1)
    return torch.cat([signed, torch.bucketize(entity.bincount(), _MENTIONS)[pairs]], dim=1)
