"""The sentences that a reader should check a relation against, and whether they deny it."""

import re
from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from functools import cached_property

from zoo.document import Document, Mention, Relation
from zoo.text.sentences import sentence_starts

Span = tuple[int, int]
_NEGATION = re.compile(
    r"\b(?:not(?! only| just)|no|neither|nor|never|cannot|fail(?:s|ed)? to|unable to|unrelated|unaffected)\b(?!-)"
    r"|n['’]t\b",
    re.IGNORECASE,
)
_CLAUSE_END = re.compile(r"[,;:]|\b(?:but|whereas|while|although|however)\b")


@dataclass(frozen=True)
class Found:
    sentences: list[Span]
    mentions: dict[str, Mention]  # for each role, the mention that stands in them
    negated: bool

    def text(self, document: Document) -> str:
        return " […] ".join(document.text[start:end] for start, end in self.sentences)


class Evidence:
    """A relation's own `evidence` and `negated` come first. Without them, plain rules stand in."""

    def __init__(self, document: Document):
        self.document = document

    @cached_property
    def _starts(self) -> list[int]:
        return [*sentence_starts(self.document), len(self.document.text)]

    def of(self, relation: Relation) -> Found:
        nearest = self._nearest(relation)
        sentences = [(a, b) for a, b in relation.evidence or []] or sorted({*map(self._sentence, nearest.values())})
        negated = relation.negated
        if negated is None:
            negated = len(sentences) == 1 and self._denies(sentences[0], [*nearest.values()])
        return Found(sentences, nearest, negated)

    def _sentence(self, mention: Mention) -> Span:
        starts, text = self._starts, self.document.text
        start, end = starts[bisect_right(starts, mention.start) - 1], starts[bisect_left(starts, mention.end)]
        return start, max(start + len(text[start:end].rstrip()), mention.end)

    def _nearest(self, relation: Relation) -> dict[str, Mention]:
        """One mention for each role: those in the fewest sentences, and of those the closest together."""
        mentions = self.document.mentions or []
        placed = []
        for role, indices in relation.arguments.items():
            members = [mentions[index] for index in indices]
            cited = [m for m in members if any(a <= m.start < b for a, b in relation.evidence or [])]
            placed += [(m, role) for m in cited or members]
        roles = len({role for _, role in placed})
        latest: dict[str, Mention] = {}
        best, least = {}, None
        for mention, role in sorted(placed, key=lambda pair: pair[0].start):
            latest[role] = mention
            first = min(m.start for m in latest.values())
            cost = bisect_right(self._starts, mention.start) - bisect_right(self._starts, first), mention.start - first
            if len(latest) == roles and (least is None or cost < least):
                best, least = dict(latest), cost
        return best

    def _denies(self, sentence: Span, mentions: list[Mention]) -> bool:
        """Whether a negation stands between the arguments, or before the first one in its clause."""
        if len(mentions) < 2:
            return False
        text, ordered = self.document.text, sorted(mentions, key=lambda m: m.start)
        before = _CLAUSE_END.split(text[sentence[0] : ordered[0].start])[-1]
        between = text[ordered[0].end : ordered[-1].start]
        contrast = re.split(r"\b(?:but|whereas|although|however)\b", between)  # "did not ease A but eased B"
        scope = contrast[-1] if len(contrast) > 1 else f"{before} | {between}"
        return any(cue[0] != "NO" for cue in _NEGATION.finditer(scope))  # NO is nitric oxide
