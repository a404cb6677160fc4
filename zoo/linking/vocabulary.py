"""A vocabulary file -> each concept's names, the preferred one first."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from pathlib import Path

from zoo import files
from zoo.errors import ZooError, at, unknown
from zoo.formats import delimited
from zoo.formats.annotations import bare_id
from zoo.formats.fields import expect, get, get_list
from zoo.formats.source import Reading, Source
from zoo.linking import obo
from zoo.linking.rows import Row

Rows = Iterator[Row]
Lists = dict[str, list[str]]

_IDS = ("id", "conceptid", "concept", "classid", "diseaseid", "chemicalid", "cui", "curie", "uri", "iri", "identifier")
_NAMES = ("name", "conceptname", "preferredname", "preferredlabel", "diseasename", "chemicalname", "term", "label")
_SYNONYMS = ("synonyms", "synonym", "aliases", "alias", "names")
_ALTERNATIVES = ("altid", "altids", "alternativeids", "altdiseaseids")
_TYPES = ("entitytype", "semantictype", "type")
_MEDIC = re.compile(r"([^|\s]+(?:\|[^|\s]+)*)\|\|(.*)")
log = logging.getLogger(__name__)


class Vocabulary(Lists):
    """Each concept's names; and, for those that have any, its other ids and its entity types."""

    def __init__(
        self,
        names: Mapping[str, list[str]] | None = None,
        alternatives: Lists | None = None,
        types: Lists | None = None,
    ):
        super().__init__(names or {})
        self.alternatives, self.types = alternatives or {}, types or {}

    @cached_property
    def _owners(self) -> dict[str, str]:
        owners = {bare_id(other): c for c, others in reversed(self.alternatives.items()) for other in others}
        return owners | {bare_id(concept): concept for concept in self if bare_id(concept) != concept}

    def resolved(self, concept: str) -> str:
        """The id that stands for a concept here, given any of its ids. An unknown one stays as it is."""
        return next((c for c in (concept, bare_id(concept)) if c in self), self._owners.get(bare_id(concept), concept))

    def by_type(self) -> dict[str, "Vocabulary"]:
        """Those with no type are under ""."""
        if not self.types:
            return {"": self}
        parts: dict[str, Vocabulary] = defaultdict(lambda: Vocabulary({}, self.alternatives))
        for concept, names in self.items():
            for kind in self.types.get(concept, [""]):
                parts[kind][concept] = names
        return parts


def _json(source: Source) -> Rows:
    if isinstance(concepts := files.parse_json(source.chunks()), list):
        for number, record in enumerate(concepts, 1):
            with at(place := f"item {number}"):
                yield from _record(source, place, get(expect(record, dict, "a concept"), "id", str), record)
        return
    for concept, names in expect(concepts, dict, "a vocabulary, {concept id: [name, ...]},").items():
        place = f"key {concept!r}"
        if isinstance(names, dict):
            with at(place):
                yield from _record(source, place, concept, names)
        else:
            yield Row(place, concept, [names] if isinstance(names, str) else get_list(concepts, concept, str) or [])


def _record(source: Source, place: str, concept: str, record: dict) -> Rows:
    if get(record, "obsolete", bool, False):
        source.notes["obsolete terms left out"] += 1
        return
    names = [get(record, "name", str), *(get_list(record, "synonyms", str) or [])]
    yield Row(place, concept, names, get_list(record, "alt_ids", str) or [], get(record, "type", str, ""))


def _table(source: Source) -> Rows:
    header = delimited.find_header(source.head, _IDS, _NAMES + _SYNONYMS)
    keys = header.keys if header else []
    ids, names = ([keys.index(key) for key in known if key in keys][:1] for known in (_IDS, _NAMES))
    synonyms = [column for column, key in enumerate(keys) if key in _SYNONYMS]
    if not header or not names + synonyms:
        raise ZooError("expected a header row with the columns id and name, and synonyms if there are any")
    for place, cells in delimited.rows(source, header):
        if cells[0].startswith("#") and not any(cells[1:]):  # as below CTD's header
            continue
        row = dict(zip(keys, cells, strict=False))
        if row.get("obsolete", "").lower() in ("true", "yes", "1"):
            source.notes["obsolete terms left out"] += 1
            continue
        cells += [""] * (len(keys) - len(cells))
        given = [cells[c] for c in names] + [name for c in synonyms for name in cells[c].split("|")]
        others = [other for key in _ALTERNATIVES for other in re.findall(r"[^|,;\s]+", row.get(key, ""))]
        yield Row(place, cells[ids[0]], given, others, next((row[key] for key in _TYPES if row.get(key)), ""))


def _medic(source: Source) -> Rows:
    for number, line in source.lines():
        if line.strip():
            if not (found := _MEDIC.fullmatch(line.strip())):
                raise ZooError(f"line {number}: expected MEDIC's id|id||name|name; a table must end in .csv or .tsv")
            concept, *others = found[1].split("|")
            yield Row(f"line {number}", concept, found[2].split("|"), others)


def _mrconso(source: Source) -> Rows:
    for number, line in source.lines():
        if line.strip():
            if len(cells := line.split("|")) < 18:
                raise ZooError(f"line {number}: has {len(cells)} fields, but a row of MRCONSO.RRF has 18")
            if cells[16] == "N":
                yield Row(f"line {number}", cells[0], [cells[14]])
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
    concepts = Vocabulary()
    with at(path):
        if not path.is_file():
            raise ZooError("no such vocabulary file or corpus")
        if files.ending(path) not in _READERS:
            raise unknown("ending of a vocabulary,", files.ending(path), _READERS)
        with files.opened(path, advice=files.SAVE_AS_UTF8) as file:
            source = Source(file, path, "vocabulary", Reading())
            rows = _READERS[files.ending(path)](source) if source.head.strip() else iter(())
            for place, concept, names, others, kind in rows:
                if not concept:
                    raise ZooError(f"{place}: a concept has no id")
                for lists, given in ((concepts, names), (concepts.alternatives, others), (concepts.types, [kind])):
                    if given := [*filter(None, map(str.strip, given))]:
                        lists.setdefault(concept, []).extend(given)
                if concept not in concepts:
                    raise ZooError(f"{place}: the concept {concept!r} has no name")
        if not concepts:
            raise ZooError("the vocabulary is empty")
    for what, count in source.notes.items():
        log.warning(f"{path}: {what}: {count}")
    for lists in (concepts, concepts.alternatives, concepts.types):
        lists.update({concept: list(dict.fromkeys(own)) for concept, own in lists.items() if len(own) > 1})
    return concepts
