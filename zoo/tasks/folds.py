"""Labelled studies -> folds. A study is never divided, and its duplicates go with it."""

import random
from collections import defaultdict
from collections.abc import Sequence

from zoo import studies
from zoo.document import Document
from zoo.errors import ZooError

FOLDS = 5


def assign(documents: Sequence[Document], labels: Sequence[bool], seed: object, folds: int = FOLDS) -> list[int]:
    """Each record's fold. Every fold has both classes, in about their overall proportion."""
    groups = defaultdict(list)
    for index, leader in enumerate(studies.duplicates(documents)):
        groups[leader].append(index)
    sides = [[group for group in groups.values() if any(labels[i] for i in group) == side] for side in (False, True)]
    if len({*labels}) == 1:
        raise ZooError(
            f"all {len(labels)} labelled records are {studies.DECISIONS[labels[0]]}d; training needs both kinds"
        )
    if min(map(len, sides)) < folds:
        counts = f"{len(sides[1])} included and {len(sides[0])} excluded"
        raise ZooError(f"too few labelled studies: {counts}, without duplicates; training needs {folds} of each")
    for side in sides:
        random.Random(str(seed)).shuffle(side)
    fold = {index: number % folds for number, group in enumerate(sides[0] + sides[1]) for index in group}
    return [fold[index] for index in range(len(documents))]
