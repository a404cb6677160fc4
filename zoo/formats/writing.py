"""Documents -> a file, a folder or standard output, in the format that its name or the user picks."""

import sys
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO

from zoo import files, report, studies
from zoo.document import Document
from zoo.errors import ZooError, unknown
from zoo.formats import (
    bioc_writer,
    bionne,
    brat_writer,
    conll,
    csv_tables,
    graphml,
    gutbrainie,
    jsonl,
    kgx,
    losses,
    pubtator,
    ranked,
    submission,
    table,
    text,
)
from zoo.formats.reading import PathLike

_WRITERS: dict[str, Callable[[Iterable[Document], IO[str]], None]] = {
    "jsonl": jsonl.write,
    "table": table.write,
    "html": report.write,
    "graphml": graphml.write,
    "mentions": partial(csv_tables.write, kind="mentions"),
    "relations": partial(csv_tables.write, kind="relations"),
    "answers": partial(csv_tables.write, kind="answers"),
    "pubtator": pubtator.write,
    "bioc-xml": bioc_writer.write_xml,
    "bioc-json": bioc_writer.write_json,
    "ris": ranked.write_ris,
    "conll": conll.write,
    "gutbrainie": gutbrainie.write,
    "bionne": bionne.write,
    "bionne-submission": partial(bionne.write, submission=True),
    "text": text.write,
}
_FOLDERS = ("kgx", "brat", "submission")
WRITABLE = [*_WRITERS, "csv", "tsv", "bioc", *_FOLDERS]
_ENDINGS = {  # the first that fits
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".html": "html",
    ".htm": "html",
    ".graphml": "graphml",
    ".csv": "csv",
    ".tsv": "tsv",
    ".pubtator": "pubtator",
    ".pubtator.txt": "pubtator",
    ".bioc.json": "bioc-json",
    ".bioc": "bioc-xml",
    ".xml": "bioc-xml",
    ".ris": "ris",
    ".conll": "conll",
    ".json": "gutbrainie",
    ".txt": "text",
}


def output_format(path: PathLike | None, format: str | None) -> str:
    piped = path is None or str(path) == "-"
    name = Path(path or "").name.lower().removesuffix(".gz")
    if format is None:
        if piped:
            return "table" if sys.stdout.isatty() else "jsonl"
        if format := next((format for ending, format in _ENDINGS.items() if name.endswith(ending)), None):
            return format
        raise ZooError(
            f"{path}: cannot tell the format from the ending; use {', '.join(_ENDINGS)}, "
            f"or for a folder --to {', '.join(_FOLDERS)}"
        )
    if (format := format.lower().replace("bionne-l", "bionne")) not in WRITABLE:
        raise unknown("output format", format, WRITABLE)
    if format in _FOLDERS and piped:
        raise ZooError(f"{format} is written as a folder: name it with --output")
    return ("bioc-json" if name.endswith(".json") else "bioc-xml") if format == "bioc" else format


def outputs(path: PathLike | None, format: str | None) -> list[Path]:
    """The files that `write` would replace."""
    format = output_format(path, format)
    if path is None or str(path) == "-":
        return []
    if format in ("csv", "tsv"):
        return list(csv_tables.paths(Path(path)).values())
    return [Path(path) / name for name in kgx.FILES] if format == "kgx" else [Path(path)]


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
    delimiter = "\t" if format == "tsv" or files.ending(Path(path or "")) == ".tsv" else ","
    answered = screened = False
    if format in ("csv", "tsv"):
        first = list(islice(documents := iter(documents), 1))
        documents, answered = chain(first, documents), any(document.answers is not None for document in first)
        screened = any(map(studies.verdict_of, first)) and not csv_tables.named(Path(path or ""))
    elif format not in ("jsonl", "table", "html", *csv_tables.COLUMNS):
        documents = losses.without_tables(documents, format)
    if path is None or str(path) == "-":
        if screened:
            ranked.write_table(documents, sys.stdout, delimiter)
        elif format in ("csv", "tsv"):
            csv_tables.write(documents, sys.stdout, "answers" if answered else "mentions", delimiter)
        else:
            _WRITERS[format](documents, sys.stdout)
    elif screened:
        with files.writing(Path(path)) as file:
            file.write("\ufeff")  # without it, Excel does not take the file for UTF-8
            ranked.write_table(documents, file, delimiter)
    elif format == "submission":
        submission.write(documents, Path(path), team, run)
    elif format in ("kgx", "brat"):
        (kgx if format == "kgx" else brat_writer).write(documents, Path(path))
    elif format in ("csv", "tsv"):
        csv_tables.write_files(documents, csv_tables.paths(Path(path), answered), delimiter)
    elif format in csv_tables.COLUMNS:
        csv_tables.write_files(documents, {format: Path(path)}, delimiter)
    else:
        with files.writing(Path(path)) as file:
            _WRITERS[format](documents, file)
