"""BC5CDR (Li et al., Database 2016; a US government work), from the copy in Verga's repository."""

from zoo.corpora.corpus import Corpus, File


def _file(part: str, sha256: str) -> File:
    name = f"CDR_{part}Set.PubTator.txt.gz"
    return File(name, name, sha256)


BC5CDR = Corpus(
    name="bc5cdr",
    about="chemicals, diseases, and which chemical induces which disease (Li et al., 2016)",
    origin="https://raw.githubusercontent.com/patverga/bran/32378da8ac339393d9faa2ff2d50ccb3b379e9a2/data/cdr",
    splits={
        "train": _file("Training", "7afcec134e3d4871e74b0398d92850d3c9ac94c0bdc780003f2d60184c012bd8"),
        "dev": _file("Development", "9e18d8e700168887a7919e62f67ac2ce2357e3f409a48ee992906abdd80fe3e5"),
        "test": _file("Test", "a3c48d5f35bdfce20c2371778abedc9fd24d1da092207072e5181ad53c8d0e2f"),
    },
)
