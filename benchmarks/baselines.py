"""Simple baselines made by counting in the training documents. No encoder, and no tuning."""

from collections import Counter, defaultdict
from dataclasses import replace
from itertools import permutations

from zoo import Document, Mention, Relation
from zoo.text.sentences import sentence_starts
from zoo.text.words import word_spans


def _commonest(counts: dict[str, Counter[str]]) -> dict[str, str]:
    return {key: votes.most_common(1)[0][0] for key, votes in counts.items()}


def _trigrams(text: str) -> set[str]:
    padded = f" {text} "
    return {padded[i : i + 3] for i in range(len(text))}


class Baselines:
    def __init__(self, train: list[Document], vocabulary: dict[str, list[str]]):
        labels, concepts, predicates = (defaultdict(Counter) for _ in range(3))
        for document in train:
            mentions = document.mentions or []
            for mention in mentions:
                labels[mention.text.lower()][mention.label] += 1
                concepts[mention.text.lower()].update(mention.concepts)
            for relation in document.relations or []:
                if all(relation.arguments.values()):
                    s, o = (mentions[indices[0]] for indices in relation.arguments.values())
                    predicates[s.label, o.label][relation.predicate] += 1
        self.labels, self.predicates = _commonest(labels), _commonest(predicates)
        self.concepts = {name.lower(): concept for concept, names in vocabulary.items() for name in names}
        self.concepts |= _commonest({name: votes for name, votes in concepts.items() if votes})
        self.grams = {name: _trigrams(name) for name in self.concepts}

    def tag(self, document: Document) -> Document:
        """The longest training mention at each word, with its commonest label."""
        words, mentions, done = word_spans(document.text), [], 0
        for w, (start, _) in enumerate(words):
            for _, end in reversed(words[w : w + 12]):
                text = document.text[start:end]
                if start >= done and text.lower() in self.labels:
                    mentions.append(Mention(start, done := end, text, self.labels[text.lower()]))
        return replace(document, mentions=mentions, relations=None)

    def link(self, document: Document) -> Document:
        """The name or training mention with the most similar character trigrams (Jaccard)."""

        def nearest(text: str) -> str:
            own = _trigrams(text)
            return max(
                self.grams, key=lambda name: (n := len(own & self.grams[name])) / (len(own) + len(self.grams[name]) - n)
            )

        texts = {m.text.lower() for m in document.mentions or []}
        linked = {text: self.concepts[text if text in self.concepts else nearest(text)] for text in texts}
        return replace(
            document, mentions=[replace(m, concepts=[linked[m.text.lower()]]) for m in document.mentions or []]
        )

    def relate(self, document: Document) -> Document:
        """Any two mentions in a sentence, by the commonest predicate for their labels."""
        starts, mentions = sentence_starts(document), document.mentions or []
        sentence = [sum(start <= mention.start for start in starts) for mention in mentions]
        relations = [
            Relation(self.predicates[s.label, o.label], {"subject": [i], "object": [j]})
            for (i, s), (j, o) in permutations(enumerate(mentions), 2)
            if sentence[i] == sentence[j] and s.text != o.text and (s.label, o.label) in self.predicates
        ]
        return replace(document, relations=relations)
