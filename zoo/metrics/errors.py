"""What kind of mistake each wrong prediction is. Every false positive and false negative is in exactly one."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from zoo.facts import Entity, Fact, Link

Test = Callable[[Any, Any], bool]


def _overlap(a: Entity, b: Entity) -> bool:
    return a.location == b.location and a.start < b.end and b.start < a.end


def _sides(link: Link) -> tuple[str, str]:
    return link.subject, link.object


def _contained(a: Link, b: Link) -> bool:
    return a.kind == b.kind and all(x in y or y in x for x, y in zip(_sides(a), _sides(b), strict=True))


# A wrong prediction is paired with an answer that was missed, by the first test that any such pair passes.
_SPAN: list[tuple[str, Test]] = [
    ("type", lambda a, b: a[:3] == b[:3]),
    ("boundary", lambda a, b: _overlap(a, b) and a.label == b.label),
    ("boundary", _overlap),
]
_PAIR: list[tuple[str, Test]] = [
    ("type", lambda a, b: _sides(a) == _sides(b)),
    ("direction", lambda a, b: _sides(a) == _sides(b)[::-1]),
]
_TESTS: dict[str, list[tuple[str, Test]]] = {
    "ner": _SPAN,
    "nerd": [("concept", lambda a, b: a[:5] == b[:5]), *_SPAN],
    "mre": [*_PAIR, ("boundary", _contained)],
    "cre": _PAIR,
}


def kinds(task: str) -> list[str]:
    return [*dict.fromkeys(kind for kind, _ in _TESTS[task]), "missed", "spurious"]


def errors(
    task: str, predicted: Sequence[Fact], gold: Sequence[Fact]
) -> Iterator[tuple[str, Fact | None, Fact | None]]:
    """One document's mistakes: the kind, the prediction and the answer."""
    right = set(predicted) & set(gold)
    wrong, missed = ([fact for fact in dict.fromkeys(facts) if fact not in right] for facts in (predicted, gold))
    for kind, test in _TESTS[task]:
        unpaired = []
        for ours in wrong:
            if (index := next((i for i, theirs in enumerate(missed) if test(ours, theirs)), None)) is None:
                unpaired.append(ours)
            else:
                yield kind, ours, missed.pop(index)
        wrong = unpaired
    yield from (("missed", None, theirs) for theirs in missed)
    yield from (("spurious", ours, None) for ours in wrong)
