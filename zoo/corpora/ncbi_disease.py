"""NCBI Disease (Doğan, Leaman and Lu, 2014; public domain), with the MEDIC vocabulary (Davis et al., 2012)."""

from dataclasses import replace

from zoo.corpora.corpus import Converted, File
from zoo.document import Document

_CORPUS = "spyysalo/ncbi-disease/5a266c6fc76fb2b5184cfa397ff0a5ecdb133aec/original-data"
_MEDIC = "jennydsuza9/disorder-normalizer/b48bf4f7a03a5f1deb6bf9d4e9585387265e45af/ncbi-data"


class _NcbiDisease(Converted):
    def load(self, split: str) -> list[Document]:
        """All mentions are one type, as in published figures. Each keeps the corpus's own under `class`."""
        return [
            replace(d, mentions=[replace(m, label="Disease", extra={"class": m.label}) for m in d.mentions or []])
            for d in super().load(split)
        ]


def _file(name: str, folder: str, sha256: str) -> File:
    return File(name, f"{folder}/{name.removesuffix('.gz')}", sha256)


NCBI_DISEASE = _NcbiDisease(
    name="ncbi-disease",
    about="disease mentions, linked to MeSH and OMIM through the MEDIC vocabulary (Doğan et al., 2014)",
    origin="https://raw.githubusercontent.com",
    splits={
        "train": _file(
            "NCBItrainset_corpus.txt.gz",
            f"{_CORPUS}/train",
            "f311381b28a6d0f641f57f4a963bb83619c2bdec5cd9caabb1381f894d5db817",
        ),
        "dev": _file(
            "NCBIdevelopset_corpus.txt",
            f"{_CORPUS}/devel",
            "02db559974624ae9cbe6cd95d64d953e6926bb63afb6b25b63e53bd8b41a4b55",
        ),
        "test": _file(
            "NCBItestset_corpus.txt",
            f"{_CORPUS}/test",
            "61c8050bf6979ef7b943ec1158dfc03b651ea3367d4c37356f9de4841e85c9a3",
        ),
    },
    vocabulary=_file("TERMINOLOGY.txt.gz", _MEDIC, "4cee49829be79b7b71492ad275ea9373250446f15bbf485d728bde39dbffa156"),
    linked=("train",),
)
