"""ReSel (Zhuang et al., EMNLP 2022): retrieve a paragraph or table, then select an entity or cell in it.

A query is a tuple with one element missing. Its K known elements may come in any number and order.

    K  elements    C  components    N  candidates    V  graph nodes, the candidates first    E  edges
    F  similarities of a text to an element, semantic and lexical    T  traits that no query changes
    R  kinds of edge    D  embedding size    H  hidden size
"""

import torch
from torch import Tensor, nn


class Score(nn.Module):
    """[*, I] -> [*]: a linear term and a small network. With few queries to learn from, the linear term does most."""

    def __init__(self, inputs: int, hidden: int):
        super().__init__()
        self.wide = nn.Linear(inputs, 1, bias=False)
        self.deep = nn.Sequential(nn.Linear(inputs, hidden), nn.GELU(), nn.Linear(hidden, 1, bias=False))
        nn.init.zeros_(self.wide.weight)

    def forward(self, features: Tensor) -> Tensor:
        return (self.wide(features) + self.deep(features))[..., 0]


def over_elements(states: Tensor) -> Tensor:
    """[*, K, H] -> [*, 3H]. The minimum says whether all elements match, and the maximum whether any does."""
    return torch.cat([states.mean(dim=-2), states.amin(dim=-2), states.amax(dim=-2)], dim=-1)


def grouped_log_softmax(logits: Tensor, group: Tensor, groups: int) -> Tensor:
    """[N, *] -> [N, *]: a softmax within each of the groups that `group` [N] names."""
    index = group.view(-1, *[1] * (logits.ndim - 1)).expand_as(logits)
    empty = logits.new_zeros(groups, *logits.shape[1:])
    shifted = logits - empty.scatter_reduce(0, index, logits.detach(), "amax", include_self=False)[group]
    return shifted - empty.index_add(0, group, shifted.exp())[group].log()


class Retriever(nn.Module):
    """The first stage."""

    def __init__(self, similarities: int, traits: int, hidden: int):
        super().__init__()
        self.score = Score(3 * similarities + 1 + traits, hidden)

    def forward(self, cosine: Tensor, best: Tensor, traits: Tensor) -> Tensor:
        """Log-probabilities [C] of the components.

        cosine  [C]        of the query's and the component's embeddings
        best    [C, K, F]  each element's best match with anything in the component
        traits  [C, T]
        """
        return self.score(torch.cat([over_elements(best), cosine[:, None], traits], dim=1)).log_softmax(dim=0)


class GraphAttention(nn.Module):
    """For each element and each of the first `kinds` kinds of edge, a node attends to its neighbours of that kind."""

    def __init__(self, inputs: int, kinds: int):
        super().__init__()
        self.kinds = kinds
        self.attend = nn.Linear(inputs, kinds, bias=False)

    def forward(self, states: Tensor, edges: Tensor, nodes: int) -> Tensor:
        """[V, K, I] -> [nodes, K, R, I], for the first `nodes`. `edges` [3, E] are sources, targets and kinds."""
        source, target, kind = edges[:, (edges[1] < nodes) & (edges[2] < self.kinds)]
        slot = target * self.kinds + kind  # [E]
        logits = self.attend(states) + states.sum(dim=2, keepdim=True)  # untrained, it prefers the best match
        weights = grouped_log_softmax(logits[source, :, kind], slot, nodes * self.kinds).exp()  # [E, K]
        messages = states.new_zeros(nodes * self.kinds, *states.shape[1:])
        messages = messages.index_add(0, slot, weights[..., None] * states.index_select(0, source))
        return messages.unflatten(0, (nodes, self.kinds)).transpose(1, 2)


class GraphView(nn.Module):
    """Scores a candidate by how well its neighbours match the elements. Two layers: more would blur a table's cells.

    The second layer follows only the first `onward` kinds of edge, those whose sources have neighbours themselves.
    """

    def __init__(self, similarities: int, traits: int, kinds: int, onward: int, hidden: int):
        super().__init__()
        self.first, self.second = GraphAttention(similarities, kinds), GraphAttention(similarities, onward)
        self.score = Score(3 * (kinds + onward + 2) * similarities + traits, hidden)

    def forward(self, similarities: Tensor, edges: Tensor, traits: Tensor) -> Tensor:
        """[V, K, F], [3, E] and [N, T] -> logits [N]."""
        n = len(traits)
        near = self.first(similarities, edges, len(similarities))  # [V, K, R, F]
        best = near.amax(dim=2)  # [V, K, F]
        far = self.second(best, edges, n)  # [N, K, onward, F]
        states = torch.cat([similarities[:n], near[:n].flatten(2), best[:n], far.flatten(2)], dim=2)
        return self.score(torch.cat([over_elements(states), traits], dim=1))


class TextView(nn.Module):
    """Scores a candidate by the embeddings of the query and of the candidate with its headers or sentence."""

    def __init__(self, size: int, traits: int, hidden: int):
        super().__init__()
        self.query, self.candidate = nn.Linear(size, hidden), nn.Linear(size, hidden)
        self.score = Score(2 * hidden + 3 + traits, hidden)

    def forward(self, elements: Tensor, candidates: Tensor, traits: Tensor) -> Tensor:
        """Unit vectors [K, D] and [N, D], and [N, T] -> logits [N]."""
        q, c = self.query(elements.mean(dim=0)), self.candidate(candidates)  # [H], [N, H]
        cosines = over_elements((candidates @ elements.T)[..., None])  # [N, 3]
        return self.score(torch.cat([c, q * c, cosines, traits], dim=1))


def select(views: Tensor, component: Tensor, components: int) -> Tensor:
    """The views' logits [N, views] -> log P(candidate | its component) [N]."""
    return grouped_log_softmax(views.sum(dim=1), component, components)


def overall(retrieved: Tensor, views: Tensor, component: Tensor) -> Tensor:
    """log P(candidate) [N] across components. The logits are added, so a strong candidate lifts its component."""
    return (retrieved[component] + views.sum(dim=1)).log_softmax(dim=0)


def loss(retrieved: Tensor, views: Tensor, component: Tensor, right: Tensor, agreement: float) -> Tensor:
    """Any of the `right` [N] candidates will do, since a tuple does not say where it stands.

    retrieved  [C]         the retriever's log-probabilities
    views      [N, views]  each view's logits
    component  [N]         where each candidate is
    """
    holds = torch.zeros_like(retrieved, dtype=torch.bool).index_fill(0, component[right], True)  # [C]
    retrieval = -retrieved[holds].logsumexp(dim=0)
    selection = -overall(retrieved, views, component)[right].logsumexp(dim=0)

    # The symmetric KL divergence of the first and the last view, in the components that hold an answer, each as far
    # as the retriever believes in it.
    belief = (retrieved + retrieval).detach().exp() * holds  # [C]
    selected = grouped_log_softmax(views, component, len(retrieved))  # [N, views]
    a, b = selected[:, 0], selected[:, -1]
    disagreement = (belief[component] * (a.exp() - b.exp()) * (a - b)).sum() / 2
    return retrieval + selection + agreement * disagreement
