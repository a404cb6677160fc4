"""Files <-> Documents, one format a file."""

from collections.abc import Iterator

from zoo.document import Document
from zoo.formats.reading import READERS, Inputs, PathLike
from zoo.formats.writing import WRITABLE, outputs, write

__all__ = ["READERS", "WRITABLE", "Inputs", "outputs", "read", "write"]


def read(
    path: PathLike, format: str | None = None, *, encoding: str = "utf-8", skip_bad: bool = False
) -> Iterator[Document]:
    """The documents of a file or a folder, one at a time. `-` is standard input."""
    return iter(Inputs([path], format, encoding, skip_bad))
