"""Which pairs a relation head scores, and what it is told of them. Checkpoints depend on these categories."""

import torch
from torch import Tensor

from zoo.schema import Schema

_TOKENS = torch.tensor([0, 1, 2, 3, 5, 8, 12, 20, 32, 64, 128, 256])
_SENTENCES = torch.tensor([0, 1, 2, 4])
_BETWEEN = torch.tensor([1, 2, 3, 5, 8, 16])
_MENTIONS = torch.tensor([1, 2, 4])


def legal_predicates(schema: Schema) -> Tensor:
    """[subject's label, object's label, predicate]."""
    labels, predicates = schema.labels, schema.predicates
    legal = torch.zeros(len(labels), len(labels), len(predicates), dtype=torch.bool)
    for subject, predicate, object_ in schema.triples:
        legal[labels.index(subject), labels.index(object_), predicates.index(predicate)] = True
    return legal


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


def mention_feature_sizes(labels: int) -> list[int]:
    return [labels, labels, labels**2, *feature_sizes()[:3], *feature_sizes(), 9, 4, 4]


def mention_pairs(where: Tensor, label: Tensor, name: Tensor, legal: Tensor, reach: int) -> tuple[Tensor, Tensor]:
    """The pairs [P, 2] of mentions with two names, `legal` labels and at most `reach` tokens between; their features.

    Those are the labels; the mentions' distances; their names' distances and counts; how many rivals of each stand
    between the two; and whether each is its name's first mention, and in the first sentence. Mentions are in order.
    """
    start, end, sentence, rank = where.T
    near = torch.maximum(start - end[:, None], start[:, None] - end) <= reach
    pairs = (near & legal[label][:, label] & (name[:, None] != name)).nonzero()
    labels, (low, high) = label[pairs], pairs.sort(dim=1).values.split(1, dim=1)
    so_far = torch.nn.functional.one_hot(label, len(legal)).cumsum(dim=0)  # [M, C]
    rivals = (so_far[high - 1, labels] - so_far[low, labels]).clamp(max=2)
    is_first = (name[:, None] == name).tril().sum(dim=1) == 1
    two = [(labels, len(legal)), (rivals, 3), (is_first[pairs], 2), (sentence[pairs] == 0, 2)]
    joint = torch.stack([values[:, 0] * size + values[:, 1] for values, size in two], dim=1)
    distances = distance_features(where, rank, pairs)[:, :3], distance_features(where, name, name[pairs])
    return pairs, torch.cat([labels, joint[:, :1], *distances, joint[:, 1:]], dim=1)
