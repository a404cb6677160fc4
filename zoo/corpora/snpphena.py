"""SNPPhenA (Bokharaeian et al., 2017), as Nourani flattened it: a row for each SNP and phenotype in a sentence."""

from zoo.corpora.corpus import Converted, File, unpacking
from zoo.document import Document, Mention, Relation, check
from zoo.errors import at


def _mention(text: str, stated: str, start: int, label: str) -> Mention:
    """A few rows are off by one, and some have no-break spaces where the sentence has plain ones."""
    stated = stated.replace("\xa0", " ")
    start = next((s for s in (start, start - 1, start + 1) if text.replace("\xa0", " ").startswith(stated, s)), start)
    return Mention(start, start + len(stated), text[start : start + len(stated)], label)


class _SnpPhenA(Converted):
    def load(self, split: str) -> list[Document]:
        """A document for each sentence."""
        with unpacking(path := self.fetch(self.splits[split])):
            _, *rows = filter(str.strip, self.content(path).decode().split("\n"))
        pairs: dict[str, list[tuple[Mention, Mention, str]]] = {}
        for row in rows:
            text, snp, snp_start, _, phenotype, start, _, label = row.split("\t")
            two = _mention(text, snp, int(snp_start), "SNP"), _mention(text, phenotype, int(start), "Phenotype")
            pairs.setdefault(text, []).append((*two, label.strip()))
        documents = []
        for number, (text, own) in enumerate(pairs.items(), 1):
            mentions = [m for _, m in sorted({(m.start, m.end, m.label): m for pair in own for m in pair[:2]}.items())]
            triples = dict.fromkeys((label, mentions.index(s), mentions.index(o)) for s, o, label in own)
            relations = [Relation(label, {"subject": [s], "object": [o]}) for label, s, o in triples]
            with at(path):
                documents.append(check(Document(f"{split}-{number}", text, [], mentions, relations)))
        return documents


SNPPHENA = _SnpPhenA(
    name="snpphena",
    about="sentences with SNPs, phenotypes and their associations (Bokharaeian et al., 2017)",
    origin="https://raw.githubusercontent.com/EsmaeilNourani/Deep-GDAE/06ecd23c1d227162713015b6c46fee0bfb87b1ed/data",
    splits={
        "train": File(
            "SNP_train_data.txt.gz",
            "SNP_train_data.txt",
            "f52f4d7e00062f5fa4b765343d4a88b819babca713848b9dd3f56253c7632b78",
        ),
        "test": File(
            "SNP_test_data.txt", "SNP_test_data.txt", "70b04116d275a074d03a55012434dfa6c31095f9a45f2511525cf44ce2f2defe"
        ),
    },
)
