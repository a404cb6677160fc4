"""Typed access to the fields of a record, with errors that name the field."""

import math
import re
from typing import Any

from zoo.errors import ZooError

REQUIRED: Any = object()
_KINDS = {str: "a string", int: "a whole number", float: "a number", list: "a list", dict: "an object"}
_KINDS |= {bool: "true or false"}


def expect(value: Any, kind: type, what: str) -> Any:
    if kind is int and isinstance(value, float | str) and re.fullmatch(r"[0-9]{1,15}(\.0+)?", str(value).strip()):
        return int(float(value))  # as a data frame saves it: 12.0, or "12"
    if isinstance(value, bool) != (kind is bool) or not isinstance(value, (int, float) if kind is float else kind):
        raise ZooError(f"{what} must be {_KINDS[kind]}, not {repr(value)[:40]}")
    return value


def get(record: dict[str, Any], key: str, kind: type, default: Any = REQUIRED) -> Any:
    """`record[key]`, which must be of `kind`. A null counts as missing."""
    if record.get(key) is not None:
        return expect(record[key], kind, repr(key))
    if default is REQUIRED and key in record:
        raise ZooError(f"{key!r} must be {_KINDS[kind]}, not null")
    if default is REQUIRED:
        raise ZooError(f"{key!r} is missing (the keys are: {', '.join(list(record)[:12]) or 'none'})")
    return default


def get_list(record: dict[str, Any], key: str, kind: type) -> Any:
    """The list of `kind` under `key`, or None if there is none."""
    items = get(record, key, list, None)
    return items and [expect(item, kind, f"each item of {key!r}") for item in items]


def number(text: str, what: str) -> float:
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise ZooError(f"{what} must be a number, not {text[:40]!r}")
