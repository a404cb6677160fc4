"""Progress on standard error: a bar on a terminal, and a line every half minute in a log."""

import sys
import time
from typing import Any

from tqdm import tqdm

shown = True  # false in all but one of torchrun's processes


class _Lines(tqdm):
    def __init__(self, **settings: Any):
        self.due = time.monotonic() + 10
        super().__init__(**settings)

    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        if msg is None and time.monotonic() > self.due:
            self.due = time.monotonic() + 30
            print(self, file=sys.stderr, flush=True)

    def clear(self, nolock: bool = False) -> None:
        """A line that is written stays."""


def progress(what: str, total: float | None, unit: str, **more: Any) -> tqdm:
    kind = tqdm if sys.stderr.isatty() else _Lines
    return kind(desc=what, total=total, unit=unit, leave=False, **(more if shown else more | {"disable": True}))
