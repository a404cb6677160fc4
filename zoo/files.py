"""Reading text, and writing so that a file is either whole or absent."""

import gzip
import io
import json
import os
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from zoo.errors import ZooError, first_line


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "zoo"


def ending(path: Path) -> str:
    """The file's ending in lower case, looking through `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def lines(path: Path) -> Iterator[str]:
    """The lines of a UTF-8 file, gzipped or not, with their line endings. `-` is standard input."""
    try:
        if str(path) == "-":
            yield from io.TextIOWrapper(sys.stdin.buffer, encoding="utf-8-sig", newline="")
            return
        opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
        with opener(path, "rt", encoding="utf-8-sig", newline="") as file:
            yield from file
    except UnicodeDecodeError as error:
        raise ZooError(f"not UTF-8 text (byte {error.object[error.start]:#x}); save it as UTF-8") from error
    except (OSError, EOFError, zlib.error) as error:
        raise ZooError(getattr(error, "strerror", None) or first_line(error)) from error


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for key, value in pairs:
        if key in result:  # the parser would keep the last and say nothing
            raise ZooError(f"the key {key!r} occurs twice in one JSON object")
        result[key] = value
    return result


def parse_json(source: Iterable[str]) -> Any:
    text = "".join(source)
    try:
        return json.loads(text, object_pairs_hook=_unique_keys)
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if "\n" in text.strip() else ""
        raise ZooError(f"not valid JSON at {line}column {error.colno}: {error.msg.removesuffix(' at')}") from error
    except RecursionError as error:
        raise ZooError("the JSON is nested too deeply") from error


def partial(path: Path) -> Path:
    return path.with_name(path.name + ".partial")


@contextmanager
def writing(path: Path) -> Iterator[IO[str]]:
    """Write text to `PATH.partial`, which becomes `PATH` once whole. After a failure, what was written stays there."""
    if path.is_dir():
        raise ZooError(f"{path}: is a folder; give a file name")
    path.parent.mkdir(parents=True, exist_ok=True)
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        # A lone surrogate is written as its \u escape, which JSON reads back.
        with opener(partial(path), "wt", encoding="utf-8", errors="backslashreplace", newline="") as file:
            yield file
    except BaseException:
        if partial(path).is_file() and not partial(path).stat().st_size:
            partial(path).unlink()
        raise
    partial(path).replace(path)


def write_files(folder: Path, files: dict[str, bytes]) -> None:
    """Put files into a folder, in order. None replaces an older one until all are safely on disk."""
    paths = [folder / name for name in files]
    try:
        for path, content in zip(paths, files.values(), strict=True):
            path.parent.mkdir(parents=True, exist_ok=True)
            with partial(path).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        for path in paths:
            partial(path).replace(path)
    except OSError as error:
        raise ZooError(f"{folder}: cannot write: {error.strerror}") from error
    finally:
        for path in paths:
            if partial(path).is_file():
                partial(path).unlink()
