"""What may nest in what, and which type is a kind of which: from the training data, and from a user's file."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

import torch

from zoo import files
from zoo.errors import ZooError, at, unknown
from zoo.models.constraint_decoding import Constraints

ANY = "*"
_RULE = re.compile(r"(?i)(.+?) (is an?|may nest in|never nests in|conflicts with) (.+)")
_FORMS = "A is a B, A may nest in B, A never nests in B, A conflicts with B, group G, or mentions may (or never) cross"


class Rule(NamedTuple):
    line: int
    first: str
    verb: str
    second: str


def observed(documents: Iterable[Sequence[tuple[int, int, int]]], types: int) -> Constraints:
    """From each document's (start, end, type). What never occurs is forbidden, and what occurs once is a conflict."""
    counts: Counter[tuple[int, int]] = Counter()
    cross = False
    for spans in documents:
        reaching: list[tuple[int, int]] = []
        for start, end, inner in sorted(spans, key=lambda span: (span[0], -span[1])):
            reaching = [(stop, outer) for stop, outer in reaching if stop > start]
            counts.update((inner, outer) for stop, outer in reaching if end <= stop)
            cross |= any(end > stop for stop, _ in reaching)
            reaching.append((end, inner))
    seen = torch.tensor([counts[a, b] for a, b in product(range(types), repeat=2)]).view(types, types)
    return Constraints(torch.eye(types, dtype=torch.bool), seen > 0, seen + seen.T == 1, cross)


def _rules(path: Path) -> Iterator[Rule]:
    for number, line in enumerate(files.lines(path), 1):
        if not (line := " ".join(re.sub(r"(^|\s)#.*", "", line).split()).removesuffix(".")):
            continue
        if found := _RULE.fullmatch(line):
            yield Rule(number, found[1], found[2].lower().replace("is an", "is a"), found[3])
        elif found := re.fullmatch(r"(?i)(group) (.+)|mentions (may|never) cross", line):
            yield Rule(number, found[2] or "", (found[1] or found[3]).lower(), "")
        else:
            raise ZooError(f"line {number}: expected {_FORMS}")


def read(path: Path, labels: Sequence[str], base: Constraints) -> Constraints:
    """`base` settles what the file leaves open. A rule holds for a type's kinds too, unless a narrower one differs."""
    with at(path):
        if not (rules := list(_rules(path))):
            raise ZooError("holds no rule")
        groups = [r.first for r in rules if r.verb == "group" and r.first.casefold() not in map(str.casefold, labels)]
        nodes = [*labels, *dict.fromkeys(groups), ANY]
        numbers = {name.casefold(): n for n, name in enumerate(nodes)} | {name: n for n, name in enumerate(nodes)}

        def ends(rule: Rule) -> tuple[int, int]:
            for name in (rule.first, rule.second):
                if name not in numbers and name.casefold() not in numbers:
                    raise ZooError(f"line {rule.line}: {unknown('type', name, nodes)}")
            first, second = (numbers[n if n in numbers else n.casefold()] for n in (rule.first, rule.second))
            return first, second

        stated = [(rule, *ends(rule)) for rule in rules if rule.second]
        is_a = torch.eye(len(nodes), dtype=torch.bool)
        is_a[:, -1] = True
        for rule, child, parent in stated:
            if rule.verb == "is a":
                if is_a[parent, child]:
                    raise ZooError(f"line {rule.line}: a cycle: {rule.second} is already a {rule.first}")
                is_a |= is_a[:, child, None] & is_a[parent]

        nests, conflicts, types = base.nests.clone(), base.conflicts.clone(), len(labels)
        for inner, outer in product(range(types), repeat=2):
            apply = [(rule, a, b) for rule, a, b in stated if "nest" in rule.verb and is_a[inner, a] and is_a[outer, b]]
            narrowest = [
                rule
                for rule, a, b in apply
                if not any((c, d) != (a, b) and is_a[c, a] and is_a[d, b] for _, c, d in apply)
            ]
            if narrowest:
                nests[inner, outer] = _agreed(narrowest, f"{labels[inner]} may nest in {labels[outer]}")
                conflicts[inner, outer] = conflicts[outer, inner] = False
        for rule, a, b in stated:
            if rule.verb == "conflicts with":
                both = is_a[:types, a, None] & is_a[:types, b]
                conflicts |= both | both.T
        crossing = [rule for rule in rules if rule.verb in ("may", "never")]
        cross = _agreed(crossing, "mentions may cross") if crossing else base.cross
        ranked = any(rule.verb == "is a" for rule in rules)
        return Constraints(is_a[:-1, :-1] if ranked else base.is_a, nests, conflicts, cross)


def _agreed(rules: list[Rule], question: str) -> bool:
    first, *others = rules
    for rule in others:
        if rule.verb != first.verb:
            raise ZooError(f"line {rule.line}: contradicts line {first.line} on whether {question}")
    return first.verb.startswith("may")
