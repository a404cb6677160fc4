"""A named corpus: its pinned files, and how they reach the user's disk."""

import gzip
import hashlib
import http.client
import io
import logging
import lzma
import os
import tarfile
import tempfile
import urllib.request
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tqdm import tqdm

from zoo import formats
from zoo.document import Document
from zoo.errors import ZooError, first_line
from zoo.files import cache_folder, write_files
from zoo.schema import Schema

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class File:
    """One upstream file. `sha256` is of its corpus's `content`; `counts` are its documents and mentions."""

    name: str
    path: str
    sha256: str | None = None
    counts: tuple[int, int] | None = None


@dataclass(frozen=True)
class Corpus:
    name: str
    about: str
    origin: str  # a file's address is this, a slash, and its path
    splits: dict[str, File]
    vocabulary: File | None = None
    schema: Schema | None = None  # None: whatever the training split uses
    home: Path | None = None  # for a corpus that comes with the package
    linked: tuple[str, ...] = ()  # the training splits whose mentions have concepts
    under: str = ""  # a folder of the data folder that holds this corpus's

    @property
    def folder(self) -> Path:
        return self.home or Path(os.environ.get("ZOO_DATA") or cache_folder() / "data") / self.under / self.name

    @property
    def files(self) -> list[File]:
        return list(dict.fromkeys([*self.splits.values(), *filter(None, [self.vocabulary])]))

    @property
    def training_splits(self) -> list[str]:
        return [split for split in self.splits if split not in ("dev", "test")]

    def load(self, split: str) -> list[Document]:
        return list(formats.read(self.fetch(self.splits[split])))

    def fetch(self, file: File) -> Path:
        """Where the file is on disk, after downloading it if need be."""
        path = self.folder / file.name
        if not path.exists():
            url = self.url(file)
            log.info(f"downloading {url}")
            content = self.gather(file)
            with tempfile.TemporaryDirectory() as scratch:
                write_files(Path(scratch), {file.name: content})
                if fault := self.fault_in(Path(scratch) / file.name, file):
                    raise ZooError(f"{url}: the download is not the pinned file ({fault}); nothing was kept")
            write_files(self.folder, {file.name: content})
        return path

    def url(self, file: File) -> str:
        return f"{self.origin}/{file.path}"

    def gather(self, file: File) -> bytes:
        """The file as it is kept on disk, from upstream."""
        content = download(url := self.url(file), file.name)
        return gzip.compress(content, mtime=0) if file.name.endswith(".gz") and not url.endswith(".gz") else content

    def content(self, path: Path) -> bytes:
        """What a file's digest is of."""
        return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()

    def fault_in(self, path: Path, file: File) -> str | None:
        """Why the file at `path` is not the pinned one, if it is not."""
        try:
            with unpacking(path):
                content = self.content(path)
            if file.sha256 and hashlib.sha256(content).hexdigest() != file.sha256:
                return "its SHA-256 differs"
            if file.counts:
                mentions = [len(document.mentions or []) for document in formats.read(path)]
                if (len(mentions), sum(mentions)) != file.counts:
                    return f"it has {len(mentions)} documents and {sum(mentions)} mentions, not {file.counts}"
        except ZooError as error:
            return str(error).removeprefix(f"{path}: ")
        return None

    def readable(self, split: str, scratch: Path) -> Path:
        """A file of the split that `zoo.read` opens."""
        return self.fetch(self.splits[split])


class Converted(Corpus):
    """One whose documents are not those of a file as it stands."""

    def readable(self, split: str, scratch: Path) -> Path:
        formats.write(self.load(split), path := scratch / f"{self.name}-{split}.jsonl")
        return path


@contextmanager
def unpacking(place: object) -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error, lzma.LZMAError, tarfile.TarError) as error:
        raise ZooError(f"{place}: cannot unpack: {first_line(error)}") from error


def packed(members: dict[str, bytes], mode: Literal["w:gz", "w:xz"]) -> bytes:
    """A tar archive of these files."""
    with tarfile.open(fileobj=(whole := io.BytesIO()), mode=mode) as archive:
        for name, content in members.items():
            (member := tarfile.TarInfo(name)).size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return whole.getvalue()


def unpacked(path: Path) -> dict[str, bytes]:
    with unpacking(path), tarfile.open(path) as archive:
        return {member.name: file.read() for member in archive if (file := archive.extractfile(member))}


def download(url: str, name: str) -> bytes:
    try:
        with urllib.request.urlopen(url, timeout=60) as response:
            with tqdm(total=response.length, desc=name, unit="B", unit_scale=True, leave=False, delay=1) as bar:
                chunks = []
                while chunk := response.read(1 << 16):
                    chunks.append(chunk)
                    bar.update(len(chunk))
            if response.length:
                raise ConnectionError(f"the connection closed {response.length} bytes early")
            return b"".join(chunks)
    except (OSError, http.client.HTTPException) as error:
        cause = getattr(error, "reason", None) or first_line(error)
        raise ZooError(f"cannot download {url}: {cause}; or set ZOO_DATA to a folder that has the corpus") from error
