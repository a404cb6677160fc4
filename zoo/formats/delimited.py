"""The rows of a CSV or TSV file as spreadsheets and people save it: any usual separator, and a heading above."""

import csv
import io
import re
from collections import deque
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from zoo.formats.source import MAX_RECORD, Source, check_size

HEADING_ROWS = 100


def key(name: str) -> str:
    """A column's name, whatever its letter case, spaces and underscores."""
    return re.sub(r"[\W_]", "", name.lower())


@dataclass
class Header:
    delimiter: str
    line: int  # its last
    names: list[str]

    @property
    def keys(self) -> list[str]:
        return [key(name) for name in self.names]


def find_header(head: str, needed: Collection[str], known: Collection[str]) -> Header | None:
    """Of the first rows that name a `needed` column, the one, under any separator, that names most `known` ones."""
    best, most = None, (0, 0)
    for delimiter in ",\t;|":
        reader = csv.reader(io.StringIO(head, newline=""), delimiter=delimiter, skipinitialspace=True)
        with suppress(csv.Error):
            for cells in islice(reader, HEADING_ROWS):
                keys = {key(cell) for cell in cells if len(cell) < 100}
                merit = len(keys & {*needed, *known}), len(cells)
                if not keys.isdisjoint(needed) and merit > most:
                    best, most = Header(delimiter, reader.line_num, [cell.strip() for cell in cells]), merit
    return best


def rows(
    source: Source, header: Header, mend: Callable[[list[str]], list[str]] | None = None
) -> Iterator[tuple[str, list[str]]]:
    """The place and the cells of each row that has any. `mend` may join a row that bars in its text have cut up."""
    csv.field_size_limit(max(MAX_RECORD, csv.field_size_limit()))
    lines = islice(source.lines(), header.line, None)
    again: deque[tuple[int, str]] = deque()  # lines that a stray quote swallowed
    taken: list[tuple[int, str]] = []
    width, keys = len(header.names), header.keys

    def feed() -> Iterator[str]:
        size = 0
        while line := again.popleft() if again else next(lines, None):
            taken.append(line)
            check_size(size := size + len(line[1]) + 1, f"line {taken[0][0]}")
            yield line[1] + "\n"

    while True:
        taken.clear()
        fault = ""
        try:
            cells = next(csv.reader(feed(), delimiter=header.delimiter, skipinitialspace=True, strict=True))
        except StopIteration:
            return
        except csv.Error:
            cells, fault = [], 'a quote is not closed, or one inside a quoted cell is not doubled ("")'
        number, first = taken[0]
        if header.delimiter in "\t|" and (fault or len(cells) != width):  # such files are often not quoted at all
            plain = first.split(header.delimiter)
            plain = mend(plain) if mend and header.delimiter == "|" and len(plain) > width else plain
            if len(plain) == width:
                cells, fault = plain, ""
                again.extendleft(reversed(taken[1:]))
        if fault:
            again.extendleft(reversed(taken[1:]))
            source.refuse(f"line {number}", fault)
        cells = [cell.strip() for cell in cells]
        if any(cells[width:]):
            cause = f"{len(cells)} cells under {width} columns; quote a cell that holds {header.delimiter!r}"
            source.refuse(f"line {number}", cause)
        elif any(cells) and not (len(cells) == width and all(map(lambda c, k: key(c[:100]) == k, cells, keys))):
            yield f"line {number}", cells[:width]
