"""What self-alignment learns from: pairs of synonyms, and the concepts that a mention is easily taken for."""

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

RIVALS, SEARCHED = 4, 40  # other concepts that are kept for a mention, and names that are searched for them
HELD_OUT = 1000


class Synonyms:
    """Concepts go by their numbers. Only mentions get rivals: parting a whole vocabulary's neighbours does harm."""

    def __init__(self, concepts: Vocabulary, aliases: Sequence[tuple[str, tuple[str, ...]]]):
        self.numbers = {concept: number for number, concept in enumerate(concepts)}
        self.names = [[*filter(None, dict.fromkeys(map(normalised, names)))] for names in concepts.values()]
        mentions = [(self.numbers[concepts.resolved(ids[0])], normalised(t)) for t, ids in aliases if len(ids) == 1]
        mentions = [(number, text) for number, text in dict.fromkeys(mentions) if text]
        for number, text in mentions:
            self.names[number] += [text] * (text not in self.names[number])
        self.mentions = [(number, text) for number, text in mentions if len(self.names[number]) > 1]
        if all(len(names) < 2 for names in self.names):
            raise ZooError("no concept has two names to learn from; zoo infer --vocabulary links without training")

    def rivals(self, lexicons: Sequence[Lexicon], embed: dense.Embed) -> Tensor:
        """[mentions, RIVALS]: the other concepts that are nearest to each, or -1."""
        found = []
        for first in progress("mining", None, "chunk", iterable=range(0, len(self.mentions), dense.CHUNK), delay=1):
            mentions = self.mentions[first : first + dense.CHUNK]
            y = embed([text for _, text in mentions])
            hits: list[list[tuple[float, int]]] = [[] for _ in mentions]
            for lexicon in lexicons:
                for near, scores, rows in zip(hits, *lexicon.vectors.search(y, SEARCHED), strict=True):
                    entries = [lexicon.entries[lexicon.names[row]] for row in rows.tolist() if row >= 0]
                    near += zip((-scores).tolist(), [self.numbers[each[0].concept] for each in entries], strict=False)
            for (own, _), near in zip(mentions, hits, strict=True):
                others = dict.fromkeys(number for _, number in sorted(near) if number != own and self.names[number])
                found.append([*others, *[-1] * RIVALS][:RIVALS])
        return torch.tensor(found, dtype=torch.long).view(-1, RIVALS)

    def groups(self, rivals: Tensor, repeats: int, rng: random.Random) -> Iterator[list[tuple[int, str]]]:
        """Two names of each concept; and each mention, `repeats` times, with a synonym and a name of a rival."""
        for own, names in enumerate(self.names):
            if len(names) > 1:
                yield [(own, name) for name in rng.sample(names, 2)]
        for (own, text), near in [*zip(self.mentions, rivals.tolist(), strict=True)] * repeats:
            wrong = [(rival, name) for rival in near if rival >= 0 for name in [rng.choice(self.names[rival])]]
            wrong = [(rival, name) for rival, name in wrong if name not in self.names[own]]
            synonym = rng.choice([name for name in self.names[own] if name != text])
            yield [(own, text), (own, synonym), *rng.sample(wrong, min(len(wrong), 1))]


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
