"""Search results that reviewers have screened: EQ-5D (Kertész et al.) and two of the reviews of Cohen et al., 2006."""

import csv
import io

from zoo.corpora.corpus import Converted, Corpus, File, unpacking
from zoo.document import Document, Segment, titled


class _Eq5d(Converted):
    def load(self, split: str) -> list[Document]:
        with unpacking(path := self.fetch(self.splits[split])):
            rows = csv.reader(io.StringIO(self.content(path).decode(), newline=""), delimiter="\t")
        documents = []
        for number, label, text in rows:
            title, abstract, keywords = (part.strip() for part in text.split("[SEP]"))
            document = titled(f"{split}-{number}", title, abstract)
            document.segments.append(
                Segment("keywords", len(document.text) + 1, len(document.text) + 1 + len(keywords))
            )
            document.text, document.metadata = f"{document.text} {keywords}", {"pmid": None, "included": int(label)}
            documents.append(document)
        return documents


def _file(name: str, sha256: str) -> File:
    return File(f"{name}.gz", name, sha256)


EQ5D = _Eq5d(
    name="eq5d",
    about="200 studies, and whether each reports EQ-5D data (Kertész et al.)",
    origin="https://raw.githubusercontent.com/kerteszg/eq5d_report_predictor/37fafd23db6194b5c1df90a16bdbd003eaa9fbc8"
    "/00_data_preprocessing/data",
    splits={
        "train": _file(
            "train_title_abstract_keywords.txt", "70e5a2cde8be7a46a590cfd33ad421be2adba3e124367498c4ff17d59f3dcb21"
        ),
        "test": _file(
            "test_title_abstract_keywords.txt", "604d566345f2c7d4400ad9484cf2fb81a13c7bead3bb2ded9afdc8354c01820e"
        ),
    },
    under="screening",
)

COHEN2006 = Corpus(
    name="cohen2006",
    about="two drug reviews' search results, and which were included (Cohen et al., 2006)",
    origin="https://raw.githubusercontent.com/asreview/systematic-review-datasets"
    "/0909240fec2602c3ecef82d131790d390edb33bf/datasets/Cohen_2006/output/online",
    splits={
        "estrogens": _file("Estrogens.csv", "73283554279fcb256670ef36d13ad7271e2689f40f4ada585eaa0f04cd6520ea"),
        "urinary-incontinence": _file(
            "UrinaryIncontinence.csv", "cdc2af42b63ac845caa49dcc31e0f8192d920718d7efc98a80394e689f229e8f"
        ),
    },
    under="screening",
)
