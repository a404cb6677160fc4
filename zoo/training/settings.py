"""A recipe's row and the user's `--set KEY=VALUE` -> checked settings."""

import math
import re
from collections.abc import Sequence
from typing import Any, Literal, get_args, get_origin, get_type_hints

from zoo.errors import ZooError, at, unknown
from zoo.training.recipes import Recipe, Row

_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def resolve(row: Row, assignments: Sequence[str], options: type) -> tuple[Recipe, Any]:
    """The trainer's recipe, and the model's options."""
    general, own = get_type_hints(Recipe), get_type_hints(options)
    kinds, values = general | own, dict(row)
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        with at(f"--set {assignment}"):
            if not equals:
                raise ZooError("expected KEY=VALUE")
            if key not in kinds:
                raise unknown("setting", key, sorted(kinds))
            values[key] = _parse(text, kinds[key])
    recipe = Recipe(**{key: value for key, value in values.items() if key in general})
    for key in ("warmup", "dropout", "attention_dropout", "average"):
        if getattr(recipe, key) >= 1:
            raise ZooError(f"{key} must be less than 1")
    if not recipe.accumulate:
        raise ZooError("accumulate must be 1 or more")
    fold = re.fullmatch(r"(\d+)/(\d+)", recipe.holdout)
    if recipe.holdout and not (fold and 1 <= int(fold[1]) <= int(fold[2]) > 1):
        raise ZooError(f"holdout must be a fold and a number of folds, such as 1/5, not {recipe.holdout!r}")
    return recipe, options(**{key: value for key, value in values.items() if key not in general})


def _parse(text: str, kind: Any) -> Any:
    if get_origin(kind) is Literal or kind is bool:
        choices = _TRUTH if kind is bool else {str(choice): choice for choice in get_args(kind)}
        if text.lower() not in choices:
            raise unknown("value", text, choices)
        return choices[text.lower()]
    if get_origin(kind) is tuple:
        return tuple(filter(None, text.split(",")))
    if kind is str:
        return text
    try:
        value = kind(text)
    except ValueError:
        value = -1
    if not 0 <= value < math.inf:
        raise ZooError(f"expected a {'whole ' * (kind is int)}number, 0 or more")
    return value
