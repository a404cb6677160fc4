"""SciREX (Jain et al., ACL 2020; Apache-2.0): papers without their tables, so a query asks for a named entity."""

import io
import lzma
import tarfile
from collections import defaultdict
from itertools import accumulate
from pathlib import Path
from typing import Any

from zoo.corpora.corpus import Converted, File, download, unpacking
from zoo.document import Document, Mention, Query, Segment
from zoo.files import parse_json

ROLES = ("Task", "Material", "Metric", "Method")


def _document(record: dict[str, Any]) -> Document:
    """The clusters give the right answers, and nothing else: they mark the entities that are in a tuple."""
    words, (title, *_) = record["words"], record["sections"]
    text, starts = " ".join(words), [0, *accumulate(len(word) + 1 for word in words)]

    def span(first: int, stop: int) -> tuple[int, int, str]:
        return starts[first], starts[stop] - 1, text[starts[first] : starts[stop] - 1]

    gold: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for result in record["n_ary_relations"]:
        names = {role: " ".join(result[role].replace("_", " ").split()) for role in ROLES}
        for missing in ROLES:
            if cluster := record["coref"].get(result[missing]):
                elements = tuple(f"?{role}" if role == missing else names[role] for role in ROLES)
                gold[tuple(filter(None, elements))] += [names[missing], *(span(*place)[2] for place in cluster)]
    return Document(
        record["doc_id"],
        text,
        [Segment("title" if s == title else "paragraph", *span(*s)[:2]) for s in record["sections"] if s[0] < s[1]],
        [Mention(*span(first, stop), label) for first, stop, label in record["ner"]],
        metadata={"pmid": None},
        queries=[Query([*elements], gold=list(dict.fromkeys(texts))) for elements, texts in gold.items()],
    )


class _SciRex(Converted):
    def load(self, split: str) -> list[Document]:
        with unpacking(path := self.fetch(self.splits[split])):
            return [_document(parse_json(line.decode())) for line in self.content(path).splitlines()]

    def url(self, file: File) -> str:
        return file.path

    def gather(self, file: File) -> bytes:
        content = download(file.path, file.name)
        if "/tar.gz/" in file.path:  # the repository, with a file for each paper
            with unpacking(file.path), tarfile.open(fileobj=io.BytesIO(content)) as archive:
                members = [member for member in archive if "/docs/train_docs/" in member.name]
                papers = {member.name: paper.read() for member in members if (paper := archive.extractfile(member))}
            content = b"\n".join(papers[name] for name in sorted(papers))
        return lzma.compress(content, preset=1)

    def content(self, path: Path) -> bytes:
        return b"\n".join(filter(None, map(bytes.strip, lzma.decompress(path.read_bytes()).splitlines())))


SCIREX = _SciRex(
    name="scirex",
    about="machine-learning papers with mentions, and (task, data set, metric, method) results (Jain et al., 2020)",
    origin="",
    splits={
        "train": File(
            "train.jsonl.xz",
            "https://codeload.github.com/allenai/SciREX/tar.gz/7daad660fe94f504433590b7a781cfabe1e179c6",
            "decc4ed70410d4c9b89c1ee735be7a7bd7f03704a8143d755ac38b7749749433",
        ),
        "dev": File(
            "dev.jsonl.xz",
            "https://raw.githubusercontent.com/agnxsh/Scirex-to-S2ORC_local_machine_support/"
            "483090b1dbaebebd646ff2a652fef6dba6d4b9c8/release_data/dev.jsonl",
            "b18738f3b9f6823d85b16cac8f4ad2a474d8e293cc36fd2a3128d82f9e25b9ad",
        ),
    },
)
