"""Named corpora: where they come from, their splits and their schema."""

from pathlib import Path

from zoo.corpora.corpus import Corpus, File
from zoo.corpora.gutbrainie import GUTBRAINIE
from zoo.errors import ZooError

EXAMPLES = Corpus(
    name="examples",
    about="a few invented, model-labelled abstracts that come with the package, for the debug preset",
    origin="",
    splits={"train": File("train.jsonl", ""), "dev": File("dev.jsonl", "")},
    vocabulary=File("concepts.json", ""),
    home=Path(__file__).parent / "examples",
)

CORPORA = {corpus.name: corpus for corpus in (GUTBRAINIE, EXAMPLES)}


def vocabulary_path(name: str) -> Path:
    """The file that a corpus name or a path stands for."""
    if name not in CORPORA:
        return Path(name)
    if (file := CORPORA[name].vocabulary) is None:
        raise ZooError(f"the corpus {name!r} has no vocabulary")
    return CORPORA[name].fetch(file)
