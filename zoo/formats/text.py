"""Plain text: a file is one document, unchanged and named after the file."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import IO

from zoo.document import Document
from zoo.formats import losses


def read(lines: Iterable[str], name: str) -> Iterator[Document]:
    yield Document(name, "".join(lines))


def write(documents: Iterable[Document], file: IO[str]) -> None:
    lost: Counter[str] = Counter()
    for index, document in enumerate(documents):
        file.write("\n\n" * (index > 0) + document.text)
        lost["document boundaries"] += index > 0
        lost["mentions"] += len(document.mentions or [])
        lost["relations"] += len(document.relations or [])
    losses.report("plain text", lost)
