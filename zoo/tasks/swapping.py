"""Training texts with other names in them, so that a tagger learns from context and spelling, not from a list."""

import random
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

from zoo import formats
from zoo.corpora import CORPORA
from zoo.document import Document
from zoo.errors import ZooError, at, unknown

Name = tuple[str, str]  # a mention's text and label


def borrowed(sources: Iterable[str], labels: Sequence[str]) -> Iterator[Name]:
    """The names that each SOURCE:ITS_LABEL:OUR_LABEL stands for. A source is a file, or a corpus's training split."""
    for source in sources:
        with at(f"borrow={source}"):
            if source.count(":") < 2:
                raise ZooError("expected a corpus or a file, its label and ours, such as bc5cdr:Disease:DDF")
            place, theirs, ours = source.rsplit(":", 2)
            if ours not in labels:
                raise unknown("label", ours, labels)
            if corpus := CORPORA.get(place):
                documents = [d for split in corpus.training_splits for d in corpus.load(split)]
            else:
                documents = list(formats.read(place))
            mentions = [mention for document in documents for mention in document.mentions or []]
            if theirs not in (found := sorted({mention.label for mention in mentions})):
                raise unknown(f"label of {place}:", theirs, found)
        yield from ((mention.text, ours) for mention in mentions if mention.label == theirs)


def _kind(name: Name) -> tuple[str, bool]:
    """An abbreviation stands in for an abbreviation only."""
    text, label = name
    return label, " " not in text and sum(map(str.isupper, text)) > 1


class Swapper:
    def __init__(self, names: Iterable[Name]):
        """Each distinct name is as likely to be drawn as any other of its kind, which favours the rare ones."""
        self.pools: dict[tuple[str, bool], list[str]] = defaultdict(list)
        for name in sorted(set(names)):
            self.pools[_kind(name)].append(name[0])

    def swapped(self, document: Document, rate: float, rng: random.Random) -> Document:
        """A share of the names replaced, each at all of its mentions. Mentions keep their labels and order."""
        mentions = document.mentions or []
        ordered = sorted(mentions, key=lambda m: m.start)
        fixed, reached = set(), 0  # a name that overlaps another stays
        for mention, following in zip(ordered, [*(m.start for m in ordered[1:]), len(document.text)], strict=False):
            if mention.start < reached or mention.end > following:
                fixed.add((mention.text, mention.label))
            reached = max(reached, mention.end)
        new = {
            name: rng.choice(self.pools[_kind(name)])
            for name in dict.fromkeys((m.text, m.label) for m in ordered)
            if rng.random() < rate and name not in fixed and self.pools[_kind(name)]
        }
        edits = [(m.start, m.end, new[m.text, m.label]) for m in ordered if (m.text, m.label) in new]
        ends = [0, *(end for _, end, _ in edits)]
        growth = [0, *accumulate(len(name) - (end - start) for start, end, name in edits)]
        parts = [document.text[done:start] + name for done, (start, _, name) in zip(ends, edits, strict=False)]
        text = "".join(parts) + document.text[ends[-1] :]

        def moved(start: int, end: int) -> dict:
            return {key: at + growth[bisect_right(ends, at) - 1] for key, at in (("start", start), ("end", end))}

        return replace(
            document,
            text=text,
            segments=[replace(segment, **moved(segment.start, segment.end)) for segment in document.segments],
            mentions=[replace(m, text=new.get((m.text, m.label), m.text), **moved(m.start, m.end)) for m in mentions],
        )
