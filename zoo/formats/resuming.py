"""Predictions as JSONL that a later run can go on from.

Beside `PATH.partial` lies a journal. Its first line says what made the predictions. Each other line is for a batch: the
number and digest of its input documents, and the length and digest of its output. A batch counts as done only if both
agree, so it does not matter which file a crash tore, or where.
"""

import gzip
import hashlib
import json
import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import IO

from zoo import files
from zoo.batching import document_batches
from zoo.document import Document
from zoo.errors import ZooError
from zoo.formats import jsonl
from zoo.progress import progress

VERSION = 1
AGAIN = "leave out --resume to start again, or choose another --output"
Batches = Iterable[list[Document]]
log = logging.getLogger(__name__)


def journal(path: Path) -> Path:
    return path.with_name(f"{path.name}.journal.partial")


def _encoded(documents: list[Document]) -> bytes:
    return "".join(map(jsonl.line, documents)).encode(errors="backslashreplace")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _append(file: IO[bytes], content: bytes) -> None:
    file.write(content)
    file.flush()


def _entries(file: IO[bytes]) -> Iterator[dict]:
    """Up to the first that is torn."""
    for line in file:
        try:
            entry = json.loads(line)
        except ValueError:
            return
        if not line.endswith(b"\n") or not isinstance(entry, dict):
            return
        yield entry


def _done(path: Path, documents: Iterator[Document], origin: dict[str, str]) -> tuple[int, int, int]:
    """Take the finished documents off the input. Returns their number, and the bytes to keep of output and journal."""
    partial, done = files.partial(path), (0, 0, 0)
    if not partial.is_file() or not partial.stat().st_size:
        log.info(f"{partial}: nothing to resume; starting from the first document")
        return done
    if not journal(path).is_file():
        raise ZooError(f"{partial}: {journal(path).name} is not there to say what made it; {AGAIN}")
    with partial.open("rb") as output, journal(path).open("rb") as file, progress("checking", None, "doc") as bar:
        head = next(entries := _entries(file), {"version": VERSION} | origin)
        if head.get("version") != VERSION:
            raise ZooError(f"{journal(path)}: has format version {head.get('version')}; this zoo reads 1: upgrade")
        for name in [name for name in origin if head.get(name) != origin[name]]:
            raise ZooError(f"{partial}: was made with another {name}; {AGAIN}")
        for entry in entries:
            if _digest(output.read(entry["bytes"])) != entry["output"]:
                break
            if _digest(_encoded(list(islice(documents, entry["documents"])))) != entry["input"]:
                place = f"documents {done[0] + 1} to {done[0] + entry['documents']}"
                raise ZooError(f"{partial}: was made from another input, which differs within {place}; {AGAIN}")
            done = done[0] + entry["documents"], output.tell(), file.tell()
            bar.update(entry["documents"])
    log.info(f"{partial}: resuming after {done[0]} documents")
    return done


def write(
    documents: Iterable[Document],
    predict: Callable[[Batches], Batches],
    path: Path,
    origin: dict[str, str],
    resume: bool,
) -> int:
    """Returns the number of documents. A resumed run has the batches of an uninterrupted one, so the same result."""
    files.make_room(path)
    documents, partial = iter(documents), files.partial(path)
    count, written, noted = _done(path, documents, origin) if resume else (0, 0, 0)
    inputs: deque[str] = deque()

    def batches() -> Batches:
        for batch in document_batches(documents):
            inputs.append(_digest(_encoded(batch)))
            yield batch

    def note(entry: dict) -> None:
        _append(file, f"{json.dumps(entry)}\n".encode())

    try:
        with partial.open("ab") as output, journal(path).open("ab") as file:
            output.truncate(written)
            if not file.truncate(noted):
                note({"version": VERSION} | origin)
            with progress("documents", None, "doc", initial=count) as bar:
                for batch in predict(batches()):
                    content = _encoded(batch)
                    content = gzip.compress(content, mtime=0) if path.suffix.lower() == ".gz" else content
                    _append(output, content)
                    sizes = {"documents": len(batch), "bytes": len(content)}
                    note(sizes | {"input": inputs.popleft(), "output": _digest(content)})
                    count += len(batch)
                    bar.update(len(batch))
    except BaseException:
        if count:
            log.info(f"{partial}: has the first {count} documents; --resume goes on from there")
        for leftover in [] if count else [partial, journal(path)]:
            leftover.unlink(missing_ok=True)
        raise
    partial.replace(path)
    journal(path).unlink()
    return count
