"""NLP-TDMS (Hou et al., ACL 2019; Apache-2.0): the results whose score is a table cell, in a split of our own."""

import random
import re
import tempfile
import urllib.error
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from zoo import formats
from zoo.corpora.corpus import Converted, File, download, packed, unpacked
from zoo.document import Document, Query
from zoo.errors import ZooError
from zoo.files import parse_json, write_files
from zoo.formats import tdms
from zoo.progress import progress

SAME_WORK = {"D18-1238": "1803.09074"}  # one paper under two titles, which must not fall on two sides
SPLITS = {"train": slice(134), "dev": slice(134, 178), "test": slice(178, None)}  # of the shuffled works


def _magnitude(text: str) -> float | None:
    return float(found[0]) if (found := re.search(r"\d*\.\d+|\d+", text)) else None


def _in_tables(queries: list[Query], tables: bytes) -> list[Query]:
    """Those whose score, going by its first number, is in a cell. Some scores are scraps of HTML."""
    cells = {_magnitude(cell["number"]) for table in parse_json(tables.decode()) for cell in table["numberCells"]}
    return [q for q in queries if q.gold and "#" not in q.gold[0] and _magnitude(q.gold[0]) in cells - {None}]


def _results(members: dict[str, bytes]) -> dict[str, list[Query]]:
    listed = tdms.results(members.get(tdms.RESULTS, b"").decode().split("\n"))
    tables = {paper: members.get(tdms.TABLES.format(paper), b"[]") for paper in listed}
    return {paper: found for paper in sorted(listed) if (found := _in_tables(listed[paper], tables[paper]))}


class _NlpTdms(Converted):
    def load(self, split: str) -> list[Document]:
        members = unpacked(self.fetch(self.splits[split]))
        results = _results(members)
        works = sorted({SAME_WORK.get(paper, paper) for paper in results})
        random.Random(13).shuffle(works)
        papers = [paper for paper in results if SAME_WORK.get(paper, paper) in works[SPLITS[split]]]
        with tempfile.TemporaryDirectory() as folder:
            names = [name.format(paper) for paper in papers for name in (tdms.TABLES, tdms.TEXT)]
            write_files(Path(folder), {name: members[name] for name in names})
            tables = [Path(folder, tdms.TABLES.format(paper)) for paper in papers]
            return [replace(d, queries=results[d.id]) for d in formats.Inputs(tables, "nlp-tdms")]

    def gather(self, file: File) -> bytes:
        def get(name: str) -> None:
            members[name] = download(f"{self.url(file)}/{quote(name)}", name)

        members: dict[str, bytes] = {}
        get(tdms.RESULTS)
        listed = [paper for paper in tdms.results(members[tdms.RESULTS].decode().split("\n")) if paper]
        for paper in progress("tables", None, "paper", iterable=listed):
            try:
                get(tdms.TABLES.format(paper))
            except ZooError as error:  # a paper may have no tables; one that should have fails the digest
                if not isinstance(error.__cause__, urllib.error.HTTPError) or error.__cause__.code != 404:
                    raise
        for paper in progress("texts", None, "paper", iterable=_results(members)):
            get(tdms.TEXT.format(paper))
        return packed(members, "w:xz")

    def content(self, path: Path) -> bytes:
        """The results, tables and texts of the papers that are used."""
        members, parts = unpacked(path), []
        for paper, queries in _results(members).items():
            parts += ["#".join([*query.elements, *(query.gold or [])]).encode() for query in queries]
            parts += [members.get(name.format(paper), b"") for name in (tdms.TABLES, tdms.TEXT)]
        return b"\n".join(parts)


NLP_TDMS = _NlpTdms(
    name="nlp-tdms",
    about="NLP papers with tables, and (task, data set, metric, score) results (Hou et al., 2019)",
    origin="https://raw.githubusercontent.com/IBM/science-result-extractor/1c59ff337d09a6c3af313c65cf1c43a5b7f89c7a",
    splits=dict.fromkeys(
        SPLITS,
        File("nlp-tdms.tar.xz", "data/NLP-TDMS", "2f4e9e3aa6409138c91fba0e725b51b8be29b530de40f502de9706d9eb5a2fc5"),
    ),
)
