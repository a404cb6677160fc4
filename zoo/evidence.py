"""The sentences that a reader should check a relation against, and whether they deny or hedge it."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from zoo.document import Document, Mention, Relation
from zoo.text.sentences import sentence_starts

Span = tuple[int, int]
LONGEST = 2000  # characters in a sentence
_NEGATION = re.compile(
    r"\b(?:not(?! only| just)|no|neither|nor|never|cannot|fail(?:s|ed)? to|unable to|unrelated|unaffected)\b(?!-)"
    r"|n['’]t\b",
    re.IGNORECASE,
)
_HEDGE = re.compile(
    r"\b(?:may(?! \d)|might|could|would|whether|perhaps|possibl[ey]|possibility|probabl[ey]|(?:un)?likely|presumably"
    r"|potential(?:ly)?|putative(?:ly)?|suggest\w*|hypothes[ie]\w+|speculat\w+|postulat\w+|suspected|unclear|uncertain"
    r"|(?:appear|seem|tend)(?:s|ed)? to|(?:thought|believed|proposed) to)\b",
    re.IGNORECASE,
)
_CLAUSE_END = re.compile(r"[,;:]|\b(?:but|whereas|while|although|however)\b")


@dataclass(frozen=True)
class Found:
    sentences: list[Span]
    mentions: dict[str, Mention]  # for each role, the mention that stands in them
    negated: bool
    hedged: bool

    def text(self, document: Document) -> str:
        return " […] ".join(document.text[start:end] for start, end in self.sentences)


class Evidence:
    """A relation's own `evidence`, `negated` and `hedged` come first. Without them, plain rules stand in."""

    def __init__(self, document: Document):
        self.document = document

    @cached_property
    def starts(self) -> list[int]:
        """Of the sentences, and then the text's end. A sentence too long to check is cut at spaces into several."""
        text, starts = self.document.text, [0]
        for end in [*sentence_starts(self.document)[1:], len(text)]:
            while end - (start := starts[-1]) > LONGEST:
                starts.append(text.rfind(" ", start, start + LONGEST) + 1 or start + LONGEST)
            starts.append(end)
        return starts

    def of(self, relation: Relation) -> Found:
        nearest = self._nearest(relation)
        mentions = [*nearest.values()]
        own = sorted({self._sentence(m.start, m.end) for m in mentions})
        negated, hedged = relation.negated, relation.hedged
        if negated is None:
            negated = len(own) == 1 and self._denies(own[0], mentions)
        if hedged is None:
            hedged = any(self._hedges(sentence, mentions) for sentence in own)
        return Found([(a, b) for a, b in relation.evidence or []] or own, nearest, negated, hedged)

    def sentences(self, mentions: Iterable[Mention], places: Iterable[int]) -> list[list[int]]:
        """Those that hold the mentions or the characters at `places`, in order."""
        spans = [*((m.start, m.end) for m in mentions), *((place, place + 1) for place in places)]
        return [list(sentence) for sentence in sorted({self._sentence(*span) for span in spans})]

    def _sentence(self, first: int, stop: int) -> Span:
        starts, text = self.starts, self.document.text
        start, end = starts[bisect_right(starts, first) - 1], starts[bisect_left(starts, stop)]
        return start, max(start + len(text[start:end].rstrip()), stop)

    def _hedges(self, sentence: Span, mentions: list[Mention]) -> bool:
        """Whether a hedge stands in the sentence, before the end of the last argument's clause."""
        text, last = self.document.text, max(m.end for m in mentions if m.end <= sentence[1])
        clause = _CLAUSE_END.search(text, last, sentence[1])
        return bool(_HEDGE.search(text, sentence[0], clause.start() if clause else sentence[1]))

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
            cost = bisect_right(self.starts, mention.start) - bisect_right(self.starts, first), mention.start - first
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
