"""BioNNE's English nested entities, as in its relation task (NEREL-BIO: Loukachevitch et al., 2023)."""

import re
from pathlib import Path

from zoo.corpora.corpus import Corpus, File, download, packed, unpacked
from zoo.progress import progress

TEXTS = File("bionne-r/texts.tar.gz", "", "e33abc063ccdfbb64ac49083da71efcaa2921b50e00d18d24303e43665b441b5")


class _BioNne(Corpus):
    """Upstream has a file for each text. They are kept as one archive beside the tables, where the reader looks."""

    @property
    def files(self) -> list[File]:
        return [*super().files, TEXTS]

    def fetch(self, file: File) -> Path:
        super().fetch(TEXTS)
        return super().fetch(file)

    def _names(self) -> list[str]:
        tables = {split: self.content(Corpus.fetch(self, file)).decode() for split, file in self.splits.items()}
        return sorted({f"{s}/texts/{i}.txt" for s, table in tables.items() for i in re.findall(r"(?m)^\d+_en", table)})

    def gather(self, file: File) -> bytes:
        if file != TEXTS:
            return super().gather(file)
        names = progress("texts", None, "text", iterable=self._names())
        return packed({name: download(f"{self.origin}/{name}", name) for name in names}, "w:gz")

    def content(self, path: Path) -> bytes:
        if path.name != Path(TEXTS.name).name:
            return super().content(path)
        texts = unpacked(path)
        return b"\n".join(texts.get(name, b"") for name in self._names())


def _file(split: str, ending: str, sha256: str) -> File:
    return File(f"bionne-r/eng-{split}-ent{ending}", f"{split}/eng-{split}-ent.tsv", sha256)


BIONNE = _BioNne(
    name="bionne",
    about="nested entities of 8 types in PubMed abstracts (Loukachevitch et al., 2023)",
    origin="https://raw.githubusercontent.com/nerel-ds/NEREL-BIO/a7d0d16043850166a4e378190e53968fc4a2ab72"
    "/BioNNE-R/data/en",
    splits={
        "train": _file("train", ".tsv", "2605f33d0b490537383eb8629abfff7217f32c8e4c45350a79bc6e2a5750adbc"),
        "dev": _file("dev", ".tsv", "f76211b2e4408c6a12874b43193af01da8985ae430bcdd410acfbaf45f2a3fe5"),
        "test": _file("test", ".tsv.gz", "8d9baa60ba1e78f8dbfd93307741e5ac2f8f402d99eb8dcfbdb32fdb677f7a89"),
    },
)
