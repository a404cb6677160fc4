"""Paths -> Documents: folders opened, formats recognised, and what was skipped or left out said at the end."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from zoo import files
from zoo.document import Document
from zoo.errors import ZooError, at, unknown
from zoo.formats import (
    bioc,
    bionne,
    brat,
    conll,
    docred,
    gutbrainie,
    gutbrainie_tables,
    jats,
    jsonl,
    medline,
    pubmed,
    pubtator,
    ris,
    spreadsheet,
    tdms,
    text,
)
from zoo.formats.recognise import ENDINGS, recognise
from zoo.formats.source import SHOWN, Reading, Source

READERS: dict[str, Callable[[Source], Iterator[Document]]] = {
    "jsonl": jsonl.read,
    "text": text.read,
    "pubmed": pubmed.read,
    "medline": medline.read,
    "ris": ris.read,
    "csv": spreadsheet.read,
    "jats": jats.read,
    "pubtator": pubtator.read,
    "bioc": bioc.read,
    "brat": brat.read,
    "conll": conll.read,
    "docred": docred.read,
    "bionne": bionne.read,
    "nlp-tdms": tdms.read,
    "gutbrainie": gutbrainie.read,
    "gutbrainie-table": gutbrainie_tables.read,
}
_ALIASES = {"tsv": "csv", "nbib": "medline", "bioc-xml": "bioc", "bioc-json": "bioc", "pubmed-xml": "pubmed"}
_ALIASES |= {"bionne-l": "bionne"}
_NOT_TEXT = (".xlsx", ".xls", ".ods", ".docx", ".pdf", ".zip", ".tar", ".tgz", ".xz", ".bz2")
log = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]
Item = TypeVar("Item")


class Inputs:
    """The files that some paths stand for. A mistake in the arguments shows here; iterating reads the files."""

    def __init__(
        self, paths: Iterable[PathLike], format: str | None = None, encoding: str = "utf-8", skip_bad: bool = False
    ):
        format = format and _ALIASES.get(format.lower(), format.lower())
        if format is not None and format not in READERS:
            raise unknown("input format", format, READERS)
        try:
            "".encode(encoding)
        except LookupError as error:
            raise ZooError(f"unknown encoding {encoding!r}; try utf-8, cp1252, latin-1 or utf-16") from error
        self._choices = format, encoding, skip_bad
        self.files: list[tuple[Path, str]] = []  # each with the id that a document without one gets
        self._title = ""
        given = [Path(path) for path in paths]
        pairs: set[Path] = set()  # a brat document is read once, though both of its files are named
        for path in given:
            self._title = f"{_shown(path)}: " if len(given) == 1 else ""
            if str(path) != "-" and not path.exists():
                raise ZooError(f"{path}: no such file")
            for file in _listed(path, format) if path.is_dir() else [path]:
                name = (file.parent.relative_to(path) / files.stem(file)).as_posix() if path.is_dir() else ""
                if files.ending(file) in brat.ENDINGS and format in (None, "brat"):
                    file = next(iter(brat.beside(file, ".txt")), file)
                if files.ending(file) == ".txt" and brat.beside(file, *brat.ENDINGS):
                    if file in pairs:
                        continue
                    pairs.add(file)
                self.files.append((file, name or ("1" if str(file) == "-" else files.stem(file))))

    def __iter__(self) -> Iterator[Document]:
        return self.through(lambda format, source: READERS[format](source))

    def through(self, reader: Callable[[str, Source], Iterable[Item]]) -> Iterator[Item]:
        """What `reader` makes of each file, given its format."""
        reading, count = Reading(*self._choices), 0
        for path, name in self.files:
            before = count
            with self._file(path, reading):
                if files.ending(path) in _NOT_TEXT and not reading.format:
                    raise ZooError("not a text format; unpack it, or save it as CSV or as plain text")
                with reading.open(path, name) as source:
                    for item in reader(reading.format or recognise(source), source):
                        count += 1
                        yield item
            reading.notes["files with no document"] += count == before
        if reading.skipped and not count:
            raise ZooError(f"{self._title}no record could be read; {reading.skipped} were bad")
        for what, number in (+reading.notes).items():
            log.warning(f"{self._title}{what}: {number}")
        if reading.skipped:
            named = f", of which the first {SHOWN} are named above" * (reading.skipped > SHOWN)
            log.warning(f"{self._title}skipped {reading.skipped} bad record{'s' * (reading.skipped > 1)}{named}")

    @contextmanager
    def _file(self, path: Path, reading: Reading) -> Iterator[None]:
        """Among several, a file that cannot be read on counts as one bad record."""
        try:
            with at(_shown(path)):
                yield
        except ZooError as error:
            if not reading.skip_bad or len(self.files) == 1:
                raise
            reading.skip(f"the rest of {error}")


def _shown(path: Path) -> str:
    return "standard input" if str(path) == "-" else str(path)


def _listed(folder: Path, format: str | None) -> list[Path]:
    """The files in and under a folder that have a known ending; with --from, all files if none has."""
    visible = sorted(
        path
        for path in folder.rglob("*")
        if path.is_file() and not any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)
    )
    known = [path for path in visible if files.ending(path) in ENDINGS]
    if format:
        known = [path for path in known if ENDINGS[files.ending(path)] == format] or known or visible
    if not known:
        raise ZooError(f"{folder}: holds no file with a known ending; name the files' format with --from")
    read = {*known, *(text for path in known if format == "brat" for text in brat.beside(path, ".txt"))}
    if others := [path.name for path in visible if path not in read and path.suffix != ".conf"]:
        names = ", ".join(others[:3]) + ", ..." * (len(others) > 3)
        log.warning(f"{folder}: files not read, going by their endings: {len(others)} ({names})")
    return known
