"""Plain text: a file is one document, unchanged and named after the file."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import IO

from zoo.document import Document
from zoo.formats import losses
from zoo.formats.source import Source


def read(source: Source) -> Iterator[Document]:
    yield Document(source.name, source.whole())


def write(documents: Iterable[Document], file: IO[str]) -> None:
    lost: Counter[str] = Counter()
    for index, document in enumerate(documents):
        file.write("\n\n" * (index > 0) + document.text)
        lost["document boundaries"] += index > 0
        lost["mentions"] += len(document.mentions or [])
        lost["relations"] += len(document.relations or [])
    losses.report("plain text", lost)
