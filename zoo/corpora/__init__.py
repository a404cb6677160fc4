"""Named corpora: where they come from, their splits and their schema."""

from dataclasses import replace
from pathlib import Path

from zoo.corpora.bc5cdr import BC5CDR
from zoo.corpora.bionne import BIONNE
from zoo.corpora.corpus import Corpus, File
from zoo.corpora.gutbrainie import GUTBRAINIE
from zoo.corpora.ncbi_disease import NCBI_DISEASE
from zoo.corpora.nlp_tdms import NLP_TDMS
from zoo.corpora.scirex import SCIREX
from zoo.corpora.screening import COHEN2006, EQ5D
from zoo.corpora.snpphena import SNPPHENA
from zoo.errors import ZooError, unknown

EXAMPLES = Corpus(
    name="examples",
    about="a few invented, model-labelled abstracts that come with the package, for the debug preset",
    origin="",
    splits={"train": File("train.jsonl", ""), "dev": File("dev.jsonl", "")},
    vocabulary=File("concepts.json", ""),
    home=Path(__file__).parent / "examples",
)

EXAMPLE_PAPERS = replace(
    EXAMPLES,
    name="example-papers",
    about="a few invented, model-labelled papers with tables and queries, for the debug preset",
    splits={split: File(f"papers_{split}.jsonl.gz", "") for split in ("train", "dev")},
    vocabulary=None,
)

EXAMPLE_STUDIES = replace(
    EXAMPLES,
    name="example-studies",
    about="a few invented, model-labelled search results, for the debug preset",
    splits={split: File(f"studies_{split}.csv", "") for split in ("train", "dev")},
    vocabulary=None,
)

_PUBLIC = GUTBRAINIE, BC5CDR, NCBI_DISEASE, BIONNE, SNPPHENA, NLP_TDMS, SCIREX, EQ5D, COHEN2006
CORPORA = {corpus.name: corpus for corpus in (*_PUBLIC, EXAMPLES, EXAMPLE_PAPERS, EXAMPLE_STUDIES)}


def located(name: str, scratch: Path, default: str = "") -> Path:
    """The file that a path or CORPUS:SPLIT stands for. With a `default` split, a corpus's name alone will do."""
    corpus, colon, split = name.partition(":")
    if corpus not in CORPORA or not (colon or default) or (colon and Path(name).exists()):
        return Path(name)
    if (split := split or default) not in CORPORA[corpus].splits:
        raise unknown(f"split of {corpus}:", split, CORPORA[corpus].splits)
    return CORPORA[corpus].readable(split, scratch)


def vocabulary_path(name: str) -> Path:
    """The file that a corpus name or a path stands for."""
    if name not in CORPORA:
        return Path(name)
    if (file := CORPORA[name].vocabulary) is None:
        raise ZooError(f"the corpus {name!r} has no vocabulary")
    return CORPORA[name].fetch(file)
