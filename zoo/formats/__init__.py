"""Files <-> Documents, one format a file."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from zoo import files
from zoo.document import Document
from zoo.errors import ZooError, at, unknown
from zoo.formats import gutbrainie, jsonl, pubtator, submission, table, text

READERS = {"jsonl": jsonl.read, "gutbrainie": gutbrainie.read, "pubtator": pubtator.read, "text": text.read}
_WRITERS = {
    "jsonl": jsonl.write,
    "gutbrainie": gutbrainie.write,
    "pubtator": pubtator.write,
    "text": text.write,
    "table": table.write,
}
WRITABLE = [*_WRITERS, "submission"]
_ENDINGS = {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "gutbrainie", ".pubtator": "pubtator", ".txt": "text"}

PathLike = str | os.PathLike[str]


def read(path: PathLike, format: str | None = None) -> Iterator[Document]:
    """The documents of a file, one at a time. `-` is standard input."""
    path = Path(path)
    if format is not None and format not in READERS:
        raise unknown("input format", format, READERS)
    if path.is_dir():
        raise ZooError(f"{path}: is a folder; name its files (a submission folder is read by `zoo evaluate`)")
    if str(path) != "-" and not path.exists():
        raise ZooError(f"{path}: no such file")
    return _read(path, format)


def _read(path: Path, format: str | None) -> Iterator[Document]:
    piped = str(path) == "-"
    with at("standard input" if piped else path):
        format, lines = (format, files.lines(path)) if format else recognise(path)
        yield from READERS[format](lines, "1" if piped else Path(re.sub(r"(?i)\.gz$", "", path.name)).stem)


def recognise(path: Path) -> tuple[str, Iterator[str]]:
    """A file's format, by its ending and its first lines; and all of its lines."""
    lines = files.lines(path)
    head: list[str] = []
    filled: list[str] = []
    for line in lines:
        head.append(line)
        filled += [line] * bool(line.strip())
        if len(filled) == 5:
            break
    format = _ENDINGS.get(files.ending(path))
    first = filled[0].lstrip() if filled else ""
    if format in (None, "text", "gutbrainie") and re.match(r'\{\s*"', first) and _is_record(first):
        format = "jsonl"
    elif format in (None, "text") and any(pubtator.TEXT_LINE.match(line) for line in filled):
        format = "pubtator"
    elif format is None and not files.ending(path):
        format = "gutbrainie" if re.match(r'\{\s*("|$)', first) else "text"
    if format is None:
        raise ZooError(f"cannot tell the format from the ending; name it with --from ({', '.join(READERS)})")
    return format, chain(head, lines)


def _is_record(line: str) -> bool:
    try:
        return isinstance(files.parse_json(line).get("text"), str)
    except ZooError:
        return False


def output_format(path: PathLike | None, format: str | None) -> str:
    if format is not None:
        if format not in WRITABLE:
            raise unknown("output format", format, WRITABLE)
        if format == "submission" and path in (None, "-"):
            raise ZooError("a submission is a folder: name it with --output")
        return format
    if path is None or str(path) == "-":
        return "table" if sys.stdout.isatty() else "jsonl"
    if Path(path).name.lower().removesuffix(".gz").endswith(".pubtator.txt"):
        return "pubtator"
    if (ending := files.ending(Path(path))) not in _ENDINGS:
        raise ZooError(f"{path}: cannot tell the format from the ending; use {', '.join(_ENDINGS)}, or --to")
    return _ENDINGS[ending]


def write(
    documents: Document | Iterable[Document],
    path: PathLike | None = None,
    format: str | None = None,
    *,
    team: str = "zoo",
    run: str = "run1",
) -> None:
    """Write to a file, which appears only when whole, or to standard output. `team` and `run` name a submission."""
    format = output_format(path, format)
    documents = [documents] if isinstance(documents, Document) else documents
    if path is None or str(path) == "-":
        _WRITERS[format](documents, sys.stdout)
    elif format == "submission":
        submission.write(documents, Path(path), team, run)
    else:
        with files.writing(Path(path)) as file:
            _WRITERS[format](documents, file)
