"""Spans with probabilities -> a document's mentions."""

from collections.abc import Mapping, Sequence

from zoo.document import Document, Mention
from zoo.models.onepass import Span
from zoo.text.words import Words


def chosen_mentions(
    document: Document, words: Words, spans: Mapping[Span, float], labels: Sequence[str]
) -> list[Mention]:
    taken, mentions = [False] * len(words), []
    for (first, stop, c), p in sorted(spans.items(), key=lambda item: (-item[1], item[0])):
        if not any(taken[first:stop]):
            taken[first:stop] = [True] * (stop - first)
            start, end = words.characters(first, stop)
            mentions.append(Mention(start, end, document.text[start:end], labels[c], score=round(p, 4)))
    return sorted(mentions, key=lambda mention: mention.start)
