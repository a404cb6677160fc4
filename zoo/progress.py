"""Progress on standard error."""

import sys
from typing import Any

from tqdm import tqdm


def progress(what: str, total: float | None, unit: str, **more: Any) -> tqdm:
    """A bar that shows only if the work takes a while, and is redrawn seldom when it goes to a log."""
    interval = 0.5 if sys.stderr.isatty() else 30
    return tqdm(desc=what, total=total, unit=unit, leave=False, delay=max(interval, 2), mininterval=interval, **more)
