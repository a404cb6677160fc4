"""What a vocabulary's reader gives."""

from collections.abc import Sequence
from typing import NamedTuple


class Row(NamedTuple):
    place: str  # in the file
    concept: str
    names: Sequence[str]
    alternatives: Sequence[str] = ()  # other ids of the concept
    type: str = ""
