"""Reading text, and writing so that a file is either whole or absent."""

import gzip
import hashlib
import io
import json
import os
import shutil
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from zoo.errors import ZooError, first_line

MAX_DEPTH = 100  # levels of JSON or XML
NAME_ENCODING = "name its encoding with --encoding, such as cp1252 or utf-16"
SAVE_AS_UTF8 = "save it as UTF-8"  # for the files that --encoding does not apply to


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "zoo"


def ending(path: Path) -> str:
    """The file's ending in lower case, looking through `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def stem(path: Path) -> str:
    """The file's name without its ending, or `.gz`."""
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


@contextmanager
def opened(path: Path, encoding: str = "utf-8", advice: str = NAME_ENCODING) -> Iterator[IO[str]]:
    """A text file, gzipped or not, with its line endings as they are. `-` is standard input."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        if str(path) == "-":
            yield io.TextIOWrapper(sys.stdin.buffer, encoding=encoding, newline="")
        else:
            with opener(path, "rt", encoding=encoding, newline="") as file:
                yield file
    except UnicodeError as error:
        near = ""
        if isinstance(error, UnicodeDecodeError):
            near = f" at {repr(error.object[max(error.start - 20, 0) : error.start + 10])[1:]}"
        raise ZooError(f"not {encoding.upper()} text{near}; {advice}") from error
    except (OSError, EOFError, zlib.error) as error:
        raise ZooError(getattr(error, "strerror", None) or first_line(error)) from error


def lines(path: Path) -> Iterator[str]:
    """The lines of a UTF-8 file, with or without a byte-order mark."""
    with opened(path, advice=SAVE_AS_UTF8) as file:
        yield file.readline().removeprefix("\ufeff")
        yield from file


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def repeated_key(key: str) -> ZooError:
    """A JSON parser would keep the last and say nothing."""
    return ZooError(f"the key {key!r} occurs twice in one JSON object")


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for key, value in pairs:
        if key in result:
            raise repeated_key(key)
        result[key] = value
    return result


def too_deep() -> ZooError:
    return ZooError(f"nested too deeply: the limit is {MAX_DEPTH} levels")


def check_depth(root: Any, children: Callable[[Any], Iterable[Any]]) -> None:
    level = [root]
    for _ in range(MAX_DEPTH):
        if not (level := [child for node in level for child in children(node)]):
            return
    raise too_deep()


def _containers(value: Any) -> list[Any]:
    return [item for item in (value.values() if isinstance(value, dict) else value) if isinstance(item, dict | list)]


def parse_json(source: Iterable[str]) -> Any:
    text = source if isinstance(source, str) else "".join(source)
    try:
        value = json.loads(text, object_pairs_hook=_unique_keys)
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if "\n" in text.strip() else ""
        raise ZooError(f"not valid JSON at {line}column {error.colno}: {error.msg.removesuffix(' at')}") from error
    except RecursionError as error:
        raise too_deep() from error
    except ValueError as error:  # ours, or a number of thousands of digits
        raise ZooError(first_line(error)) from error
    if isinstance(value, dict | list):
        check_depth(value, _containers)
    return value


def partial(path: Path) -> Path:
    return path.with_name(path.name + ".partial")


def make_room(path: Path) -> None:
    if path.is_dir():
        raise ZooError(f"{path}: is a folder; give a file name")
    path.parent.mkdir(parents=True, exist_ok=True)


@contextmanager
def writing(path: Path) -> Iterator[IO[str]]:
    """Write text to `PATH.partial`, which becomes `PATH` once whole. After a failure, what was written stays there."""
    make_room(path)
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


@contextmanager
def writing_folder(folder: Path) -> Iterator[Path]:
    """As `writing`, for a folder that is new or empty."""
    scratch = partial(folder.absolute())
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(parents=True)
    yield scratch
    scratch.replace(folder.absolute())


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
