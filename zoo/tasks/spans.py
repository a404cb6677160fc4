"""Spans with probabilities -> a document's mentions."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from zoo.document import Document, Mention
from zoo.models.onepass import Span
from zoo.text.words import Words


def chosen_mentions(
    document: Document, words: Words, spans: Mapping[Span, float], labels: Sequence[str]
) -> list[Mention]:
    """The likeliest spans that do not overlap. Those with one text get one label: the likeliest over all of them.

    A mention's score is the probability of its span, times that label's share of the text's probability.
    """
    taken, places = [False] * len(words), defaultdict(list)
    for first, stop, _ in sorted(spans, key=lambda span: (-spans[span], span)):
        if not any(taken[first:stop]):
            taken[first:stop] = [True] * (stop - first)
            start, end = words.characters(first, stop)
            each_label = [spans.get((first, stop, c), 0.0) for c in range(len(labels))]
            places[document.text[start:end].lower()].append((start, end, each_label))
    mentions = []
    for same in places.values():
        votes = [sum(column) for column in zip(*(each_label for _, _, each_label in same), strict=True)]
        label, share = labels[votes.index(max(votes))], max(votes) / sum(votes)
        for start, end, each_label in same:
            score = round(sum(each_label) * share, 4)
            mentions.append(Mention(start, end, document.text[start:end], label, score=score))
    return sorted(mentions, key=lambda mention: mention.start)
