"""One input file as a reader sees it: its text in bounded pieces, and what to do with a bad record."""

import io
import logging
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import IO

from zoo import files
from zoo.errors import ZooError

MAX_RECORD = 50_000_000  # characters
HEAD = 1 << 16  # the characters by which a format is recognised
SHOWN = 20  # bad records that are named one by one
log = logging.getLogger(__name__)

Numbered = list[tuple[int, str]]


def check_size(characters: int, place: str = "") -> None:
    if characters > MAX_RECORD:
        raise ZooError(f"{place}{': ' * bool(place)}a record is over the limit of {MAX_RECORD:,} characters")


@dataclass
class Reading:
    """What the files of one command share: the user's choices, and the counts that are said at the end."""

    format: str | None = None
    encoding: str = "utf-8"
    skip_bad: bool = False
    skipped: int = 0
    notes: Counter[str] = field(default_factory=Counter)

    def skip(self, message: str) -> None:
        self.skipped += 1
        if self.skipped <= SHOWN:
            log.warning(f"skipped {message}")

    @contextmanager
    def open(self, path: Path, name: str = "") -> Iterator["Source"]:
        with files.opened(path, self.encoding) as file:
            yield Source(file, path, name, self)


class Source:
    """Take the text once, by one of `chunks`, `whole`, `lines` and `blocks`. `head` can be read at any time."""

    def __init__(self, file: IO[str], path: Path, name: str, reading: Reading):
        self.path, self.name, self.reading, self.notes = path, name, reading, reading.notes
        self.head = file.read(HEAD).removeprefix("\ufeff")
        self._file = file

    @contextmanager
    def record(self, place: str = "") -> Iterator[None]:
        """Around the reading of one record: its fault gets its place, and is raised or, with --skip-bad, counted."""
        try:
            yield
        except ZooError as error:
            message = f"{place}: {error}" if place else str(error)
            if not self.reading.skip_bad:
                raise ZooError(message) from error.__cause__
            self.reading.skip(f"{self.path}: {message}")

    def refuse(self, place: str, cause: str) -> None:
        with self.record(place):
            raise ZooError(cause)

    def chunks(self) -> Iterator[str]:
        return chain([self.head], iter(lambda: self._file.read(1 << 20), ""))

    def whole(self) -> str:
        text = self.head + self._file.read(MAX_RECORD + 1)
        check_size(len(text))
        return text

    def lines(self) -> Iterator[tuple[int, str]]:
        """Numbered from 1, and without their endings."""
        rest = iter(lambda: self._file.readline(MAX_RECORD + 1), "")
        for number, line in enumerate(chain(io.StringIO(self.head + next(rest, ""), newline=""), rest), 1):
            check_size(len(line), f"line {number}")
            yield number, line.rstrip("\r\n").removeprefix("\ufeff")  # files that were joined keep their marks

    def blocks(self, starts: Callable[[str], object], opening: str, inner: str) -> Iterator[Numbered]:
        """The lines that are not blank, cut before each one that `starts` a record.

        What stands above the first record is a heading, unless it matches `inner`: a line from inside a record.
        """
        block: Numbered = []
        size, heading = 0, 0
        for number, line in self.lines():
            if starts(line):
                if block:
                    yield block
                block, size = [(number, line)], len(line)
            elif block and line.strip():
                block.append((number, line))
                check_size(size := size + len(line) + 1, f"line {block[0][0]}")
            elif re.match(inner, line):
                self.refuse(f"line {number}", f"expected {opening}")
            elif line.strip():
                heading = heading or number
        if block:
            yield block
        elif heading:
            raise ZooError(f"line {heading}: expected {opening}")
