"""A vocabulary file: JSON, `{concept id: [name, ...]}`."""

from pathlib import Path

from zoo import files
from zoo.errors import ZooError, at
from zoo.formats.fields import expect, get_list

Vocabulary = dict[str, list[str]]


def read(path: Path) -> Vocabulary:
    with at(path):
        if not path.is_file():
            raise ZooError("no such vocabulary file or corpus")
        if files.ending(path) != ".json":
            raise ZooError("a vocabulary is a .json file, {concept id: [name, ...]}")
        concepts = expect(files.parse_json(files.lines(path)), dict, "a vocabulary, {concept id: [name, ...]},")
        vocabulary = {}
        for concept, names in concepts.items():
            names = [names] if isinstance(names, str) else get_list(concepts, concept, str) or []
            vocabulary[concept] = list(dict.fromkeys(name.strip() for name in names if name.strip()))
            if not vocabulary[concept]:
                raise ZooError(f"the concept {concept!r} has no name")
        if not vocabulary:
            raise ZooError("the vocabulary is empty")
    return vocabulary
