"""A vocabulary file -> each concept's names, the preferred one first."""

import logging
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from zoo import files
from zoo.errors import ZooError, at, unknown
from zoo.formats import delimited
from zoo.formats.fields import expect, get_list
from zoo.formats.source import Reading, Source
from zoo.linking import obo

Vocabulary = dict[str, list[str]]
Rows = Iterator[tuple[str, str, list[str]]]  # a place in the file, a concept's id, and names of it

_IDS = ("id", "conceptid", "concept", "classid", "diseaseid", "chemicalid", "cui", "curie", "uri", "iri", "identifier")
_NAMES = ("name", "conceptname", "preferredname", "preferredlabel", "diseasename", "chemicalname", "term", "label")
_SYNONYMS = ("synonyms", "synonym", "aliases", "alias", "names")
_MEDIC = re.compile(r"([^|\s]+)(?:\|[^|\s]+)*\|\|(.*)")
log = logging.getLogger(__name__)


def _json(source: Source) -> Rows:
    concepts = expect(files.parse_json(source.chunks()), dict, "a vocabulary, {concept id: [name, ...]},")
    for concept, names in concepts.items():
        yield f"key {concept!r}", concept, [names] if isinstance(names, str) else get_list(concepts, concept, str) or []


def _table(source: Source) -> Rows:
    header = delimited.find_header(source.head, _IDS, _NAMES + _SYNONYMS)
    keys = header.keys if header else []
    ids, names = ([keys.index(key) for key in known if key in keys][:1] for known in (_IDS, _NAMES))
    synonyms = [column for column, key in enumerate(keys) if key in _SYNONYMS]
    if not header or not names + synonyms:
        raise ZooError("expected a header row with the columns id and name, and synonyms if there are any")
    for place, cells in delimited.rows(source, header):
        row = dict(zip(keys, cells, strict=False))
        if row.get("obsolete", "").lower() in ("true", "yes", "1"):
            source.notes["obsolete terms left out"] += 1
            continue
        cells += [""] * (len(keys) - len(cells))
        yield place, cells[ids[0]], [cells[c] for c in names] + [name for c in synonyms for name in cells[c].split("|")]


def _medic(source: Source) -> Rows:
    for number, line in source.lines():
        if line.strip():
            if not (found := _MEDIC.fullmatch(line.strip())):
                raise ZooError(f"line {number}: expected MEDIC's id|id||name|name; a table must end in .csv or .tsv")
            yield f"line {number}", found[1], found[2].split("|")


def _mrconso(source: Source) -> Rows:
    for number, line in source.lines():
        if line.strip():
            if len(cells := line.split("|")) < 18:
                raise ZooError(f"line {number}: has {len(cells)} fields, but a row of MRCONSO.RRF has 18")
            if cells[16] == "N":
                yield f"line {number}", cells[0], [cells[14]]
            else:
                source.notes["names left out, as UMLS marks them obsolete or suppressible"] += 1


_READERS: dict[str, Callable[[Source], Rows]] = {
    ".json": _json,
    ".obo": obo.read,
    ".csv": _table,
    ".tsv": _table,
    ".txt": _medic,
    ".rrf": _mrconso,
}


def read(path: Path) -> Vocabulary:
    names: dict[str, dict[str, None]] = {}
    with at(path):
        if not path.is_file():
            raise ZooError("no such vocabulary file or corpus")
        if files.ending(path) not in _READERS:
            raise unknown("ending of a vocabulary,", files.ending(path), _READERS)
        with files.opened(path, advice=files.SAVE_AS_UTF8) as file:
            source = Source(file, path, "vocabulary", Reading())
            for place, concept, given in _READERS[files.ending(path)](source) if source.head.strip() else []:
                if not concept:
                    raise ZooError(f"{place}: a concept has no id")
                names.setdefault(concept, {}).update(dict.fromkeys(filter(None, map(str.strip, given))))
                if not names[concept]:
                    raise ZooError(f"{place}: the concept {concept!r} has no name")
        if not names:
            raise ZooError("the vocabulary is empty")
    for what, count in source.notes.items():
        log.warning(f"{path}: {what}: {count}")
    return {concept: list(own) for concept, own in names.items()}
