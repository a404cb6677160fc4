"""What self-alignment learns from: pairs of synonyms, each beside a pair of a concept that is easily taken for it."""

import logging
import random
from collections import Counter
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from zoo.document import Document, Mention
from zoo.errors import ZooError
from zoo.linking import dense
from zoo.linking.lexicon import Lexicon
from zoo.linking.vocabulary import Vocabulary
from zoo.models.hybrid_linker import normalised
from zoo.progress import progress

RIVALS, SEARCHED = 4, 40  # other concepts that are kept for an anchor, and names that are searched for them
HELD_OUT = 1000


class Synonyms:
    """An anchor is a concept with several names, or a training mention's text."""

    def __init__(self, concepts: Vocabulary, aliases: Sequence[tuple[str, tuple[str, ...]]]):
        self.numbers = {concept: number for number, concept in enumerate(concepts)}
        self.names = [[*filter(None, dict.fromkeys(map(normalised, names)))] for names in concepts.values()]
        mentions = [(self.numbers[concepts.resolved(ids[0])], normalised(t)) for t, ids in aliases if len(ids) == 1]
        mentions = [(number, text) for number, text in dict.fromkeys(mentions) if text]
        for number, text in mentions:
            self.names[number] += [text] * (text not in self.names[number])
        self.anchors = [(number, names[0], False) for number, names in enumerate(self.names) if len(names) > 1]
        self.anchors += [(number, text, True) for number, text in mentions if len(self.names[number]) > 1]
        if not self.anchors:
            raise ZooError("no concept has two names to learn from; zoo infer --vocabulary links without training")

    def rivals(self, lexicons: Sequence[Lexicon], embed: dense.Embed) -> Tensor:
        found = []
        for first in progress("mining", None, "chunk", iterable=range(0, len(self.anchors), dense.CHUNK), delay=1):
            anchors = self.anchors[first : first + dense.CHUNK]
            y = embed([text for _, text, _ in anchors])
            hits: list[list[tuple[float, int]]] = [[] for _ in anchors]
            for lexicon in lexicons:
                for near, scores, rows in zip(
                    hits, *map(torch.tensor, lexicon.vectors.search(y, SEARCHED)), strict=True
                ):
                    entries = [lexicon.entries[lexicon.names[row]] for row in rows.tolist() if row >= 0]
                    near += zip((-scores).tolist(), [self.numbers[each[0].concept] for each in entries], strict=False)
            for (own, _, _), near in zip(anchors, hits, strict=True):
                others = dict.fromkeys(number for _, number in sorted(near) if number != own and self.names[number])
                found.append([*others, *[-1] * RIVALS][:RIVALS])
        return torch.tensor(found)

    def groups(self, rivals: Tensor, repeats: int, rng: random.Random) -> Iterator[list[tuple[int, str]]]:
        """Each is four names with their concepts' numbers, or fewer."""
        for (own, text, is_mention), near in zip(self.anchors, rivals.tolist(), strict=True):
            for _ in range(repeats if is_mention else 1):
                first = text if is_mention else rng.choice(self.names[own])
                group = [(own, first), (own, rng.choice([name for name in self.names[own] if name != first]))]
                if others := [number for number in near if number >= 0]:
                    names = self.names[rival := rng.choice(others)]
                    drawn = rng.sample(names, min(2, len(names)))
                    group += [(rival, name) for name in drawn if name not in self.names[own]]
                yield group


def held_out(concepts: Vocabulary) -> tuple[Vocabulary, list[Document]]:
    """In place of a dev set: the vocabulary without some synonyms, and those as mentions."""
    counts = Counter(normalised(name) for names in concepts.values() for name in names)
    spare = [(c, name) for c, names in concepts.items() for name in names[1:] if counts[normalised(name)] == 1]
    spare = [(concept, name) for concept, name in spare if normalised(name)]
    if len(spare) < 2:
        raise ZooError("the vocabulary has too few synonyms to learn from; zoo infer --vocabulary needs no training")
    held = random.Random(0).sample(spare, min(max(len(spare) // 10, 1), HELD_OUT))
    logging.getLogger(__name__).info(f"no mentions to score: holding out {len(held)} of the vocabulary's synonyms")
    hidden = set(held)
    rest = {concept: [name for name in names if (concept, name) not in hidden] for concept, names in concepts.items()}
    dev = [Document(str(n), name, [], [Mention(0, len(name), name, "", [c])]) for n, (c, name) in enumerate(held)]
    return Vocabulary(rest, concepts.alternatives, concepts.types), dev
