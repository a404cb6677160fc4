"""A document as ReSel's graph, with all that can be computed before a query is known."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from zoo.components import Component, components
from zoo.document import Document
from zoo.tasks.traits import Traits
from zoo.text.lexical import MEASURES, Phrases
from zoo.text.sentences import sentence_starts
from zoo.text.values import number_in, value

SIMILARITIES = 1 + MEASURES  # the cosine, then the lexical ones
SAME, SENTENCE, ROW, COLUMN, CAPTION, CITATION = range(KINDS := 6)  # an edge's kind says what its source is
ONWARD = 2  # only sources of the first two kinds have neighbours themselves
_TABLE_NAME = re.compile(r"(?i)\btab(?:les?|\.)\s*(\d+|[IVX]+\b)")


class Paper:
    """The nodes are the N candidates, then the P distinct phrases, then one for each value that recurs.

    A phrase is a header, caption, heading, sentence or name. Cells of one row or column meet at their header, and the
    candidates of one sentence at that sentence, so the edges grow as the candidates do.
    """

    def __init__(self, document: Document, embed: Callable[[list[str]], Tensor]):
        every = components(document)
        self.components = [component for component in every if component.places]
        self.places = [place for component in self.components for place in component.places]
        self.values = [value(place.text) for place in self.places]
        self._ids: dict[str, int] = {}
        self._text, self._starts = document.text, [*sentence_starts(document), len(document.text)]
        self._citing = defaultdict(list)
        for component in [c for c in every if not c.table and not c.name.startswith("caption")]:
            for found in _TABLE_NAME.finditer(document.text, component.start, component.end):
                self._citing[found[1]].append(self._sentence(found.start(), component))

        sentences, own, around, inside = [], [], [], set()
        for c, component in enumerate(self.components):
            shared = self._context(component)
            inside |= {(c, 1, phrase) for phrase in [*self._sentences(component), *(p for _, p in shared)]}
            for place in component.places:
                sentence = "" if place.cell else self._sentence(place.start, component)
                near = [(SENTENCE, self._id(sentence))] if sentence else []
                if place.cell:
                    near += [(ROW, self._id(header)) for header in place.cell.row_headers]
                    near += [(COLUMN, self._id(header)) for header in place.cell.column_headers]
                own.append(self._id(place.text if number_in(place.text) is None else ""))
                around.append(near + shared)
                inside |= {(c, 0, phrase) for kind, phrase in [(ROW, own[-1]), *near] if kind != SENTENCE}
                sentences.append(sentence)

        self.texts = list(self._ids)
        self.phrases = Phrases(self.texts)
        self.vectors = embed(self.texts) if self.texts else torch.zeros(0, 0)  # [P, D]; zero for the phrase ""
        self.own = torch.tensor(own, dtype=torch.long)  # [N], each candidate's phrase
        self.traits = Traits(document, every).table(sentences)  # [2, N, T]
        self.component = torch.tensor([c for c, component in enumerate(self.components) for _ in component.places])
        self.inside = torch.tensor(sorted(inside), dtype=torch.long).reshape(-1, 3).T  # component, is context, phrase
        self.edges, self.hubs = self._edges(own, around)
        self.nearest = torch.tensor(  # candidate, phrase
            [(n, p) for n, near in enumerate(around) for kind, p in [(ROW, own[n]), *near] if kind != CITATION]
        ).reshape(-1, 2)

    def _id(self, phrase: str) -> int:
        return self._ids.setdefault(phrase.strip(), len(self._ids))

    def _sentence(self, offset: int, component: Component) -> str:
        index = bisect_right(self._starts, offset)
        return self._text[max(self._starts[index - 1], component.start) : min(self._starts[index], component.end)]

    def _sentences(self, component: Component) -> list[int]:
        inner = self._starts[bisect_right(self._starts, component.start) : bisect_left(self._starts, component.end)]
        return [] if component.table else [self._id(self._sentence(s, component)) for s in (component.start, *inner)]

    def _context(self, component: Component) -> list[tuple[int, int]]:
        """What all of a component's candidates share: its caption or heading, and the sentences that cite a table."""
        if component.table is None:
            return [(CAPTION, self._id(component.heading))] * bool(component.heading)
        name = _TABLE_NAME.match(component.table.caption)
        citing = dict.fromkeys(self._citing[name[1]] if name else [])
        return [(CAPTION, self._id(component.table.caption)), *((CITATION, self._id(text)) for text in citing)]

    def _edges(self, own: list[int], around: list[list[tuple[int, int]]]) -> tuple[Tensor, int]:
        first, same = len(own), defaultdict(list)
        edges = {(first + phrase, n, kind) for n, near in enumerate(around) for kind, phrase in near}
        named = [n for n, place in enumerate(self.places) if place.label]
        edges |= {(n, first + phrase, SAME) for n in named for kind, phrase in around[n] if kind == SENTENCE}
        for n, key in enumerate(self.values):
            same[key].append(n)
        groups = [members for members in same.values() if len(members) > 1]
        for hub, members in enumerate(groups, first + len(self._ids)):
            edges |= {(hub, n, SAME) for n in members}
            edges |= {(first + phrase, hub, kind) for n in members for kind, phrase in around[n]}
        return torch.tensor(sorted(edges), dtype=torch.long).reshape(-1, 3).T, len(groups)

    def similarities(self, elements: list[str], vectors: Tensor) -> Tensor:
        """Of each phrase to each element, [P, K, F]."""
        lexical = torch.stack([torch.from_numpy(self.phrases.similarities(element)) for element in elements], dim=1)
        return torch.cat([(self.vectors @ vectors.T)[..., None], lexical], dim=2)

    def nodes(self, similarities: Tensor) -> Tensor:
        """[P, K, F] -> [V, K, F]"""
        return F.pad(torch.cat([similarities[self.own], similarities]), (0, 0, 0, 0, 0, self.hubs))

    def best(self, similarities: Tensor) -> Tensor:
        """Each element's best match in each component: among its headers and names, then its context. [C, K, 2F]"""
        component, is_context, phrase = self.inside
        best = greatest(similarities[phrase], 2 * component + is_context, 2 * len(self.components))
        return torch.cat([best[0::2], best[1::2]], dim=2)

    def labelled(self, labels: Sequence[str]) -> Tensor:
        """[N, labels], one-hot."""
        return torch.tensor([[place.label == label for label in labels] for place in self.places], dtype=torch.float32)

    @cached_property
    def component_vectors(self) -> Tensor:
        return self._pooled(self.inside[2], self.inside[0], len(self.components))

    def candidate_vectors(self) -> Tensor:
        return self._pooled(self.nearest[:, 1], self.nearest[:, 0], len(self.places))

    def _pooled(self, phrase: Tensor, owner: Tensor, owners: int) -> Tensor:
        """The direction of the mean of each owner's phrases; `owner` is in order."""
        return F.normalize(
            F.embedding_bag(phrase, self.vectors, torch.searchsorted(owner.contiguous(), torch.arange(owners)))
        )


def greatest(values: Tensor, group: Tensor, groups: int) -> Tensor:
    index = group.view(-1, *[1] * (values.ndim - 1)).expand_as(values)
    return values.new_zeros(groups, *values.shape[1:]).scatter_reduce(0, index, values, "amax")
