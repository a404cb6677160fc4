"""BioC, as XML or JSON. A document is first put in the JSON's shape."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import Any
from xml.etree.ElementTree import Element

from zoo.document import Document, Mention, Relation, Segment, check
from zoo.errors import ZooError, at
from zoo.facts import ROLES
from zoo.files import parse_json
from zoo.formats import json_records, xml_records
from zoo.formats.annotations import WIDENED, binary, mention_at, place_concepts, settled, split_ids
from zoo.formats.fields import expect, get, get_list, number
from zoo.formats.source import Source, check_size

Node = dict[str, Any]
LISTS = {name: f"{name}s" for name in ("passage", "sentence", "annotation", "location", "relation", "node")}
_CONCEPT_KEYS = (
    "identifier",
    "cui",
    "concept_id",
    "conceptid",
    "concept",
    "mesh",
    "omim",
    "ncbi gene",
    "ncbi taxonomy",
)
_CONCEPT_PAIRS = (("entity1", "entity2"), ("role1", "role2"), ("chemical", "disease"), ("gene1", "gene2"))
_UNITS: list[Callable[[str], int]] = [  # what offsets may count: characters, UTF-8 bytes, or UTF-16 units
    len,
    lambda text: len(text.encode(errors="replace")),
    lambda text: len(text.encode("utf-16-le", errors="replace")) // 2,
]


def read(source: Source) -> Iterator[Document]:
    return settled(_documents(source))


def _documents(source: Source) -> Iterator[Document]:
    def is_record(path: json_records.JsonPath, value: Any) -> bool:  # in a collection, or by itself
        listed = path[-2:] in (("documents", None), ("PubTator3", None))
        return listed or (path in ((), (None,)) and isinstance(value, dict) and "passages" in value)

    nodes: Iterator[tuple[str, Any]]
    if source.head.lstrip()[:1] in ("{", "["):
        nodes = ((f"record {n}", node) for n, (_, node) in enumerate(json_records.records(source, is_record), 1))
    else:
        nodes = ((place, _node(element)) for place, element in xml_records.records(source, "document"))
    for row, (place, node) in enumerate(nodes, 1):
        with source.record(place):
            yield check(_document(expect(node, dict, "a document"), row, source.notes))


def _node(element: Element) -> Node:
    node: Node = {**element.attrib, "infons": {}}
    for child in element:
        if child.tag == "infon":
            node["infons"][child.get("key", "")] = child.text or ""
        elif child.tag in LISTS:
            node.setdefault(LISTS[child.tag], []).append(_node(child))
        else:
            node[child.tag] = "".join(child.itertext())
    return node


def _infons(node: Node) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in get(node, "infons", dict, {}).items() if value is not None}


def _all(node: Node, key: str) -> list[Node]:
    return get_list(node, key, dict) or []


@dataclass
class _Piece:
    """A passage's or a sentence's text, at its offset in the file's unit."""

    offset: int
    text: str
    passage: int
    separator: str  # ours: the white space before it, where that is not spaces


class _Layout:
    """The document's text, if offsets count in the given unit."""

    def __init__(self, pieces: list[_Piece], size: Callable[[str], int]):
        self.pieces, self.size, self.starts, self.gaps = pieces, size, [], []
        parts, end, cursor = [], 0, 0
        for piece in pieces:
            self.gaps.append(gap := piece.offset - end)
            check_size(cursor + gap)
            separator = piece.separator if len(piece.separator) == gap else " " * (gap if gap >= 0 else 1)
            parts += [separator, piece.text]
            self.starts.append(cursor + len(separator))
            end, cursor = piece.offset + size(piece.text), self.starts[-1] + len(piece.text)
        self.text, self.offsets = "".join(parts), [piece.offset for piece in pieces]
        self._within: dict[int, dict[int, int]] = {}

    def merit(self) -> tuple[bool, int]:
        """Passages usually follow each other after one space."""
        usual = [gap == (len(piece.separator) or 1) for gap, piece in zip(self.gaps, self.pieces, strict=True)]
        return min(self.gaps, default=0) >= 0, sum(usual)

    def character(self, offset: int) -> int:
        if not self.pieces or (index := bisect_right(self.offsets, offset) - 1) < 0:
            return offset
        text, local = self.pieces[index].text, offset - self.offsets[index]
        if self.size is len or text.isascii():
            return self.starts[index] + local
        if index not in self._within:
            self._within[index] = {units: n for n, units in enumerate(accumulate(map(self.size, text), initial=0))}
        within = self._within[index]  # an offset inside a character lands elsewhere, and fails the check of its text
        return self.starts[index] + within.get(local, len(text) + local - next(reversed(within)))

    def mention(self, annotation: Node) -> Mention:
        with at(f"annotation {annotation.get('id', '')}".strip()):
            places = [(get(p, "offset", int), get(p, "length", int)) for p in _all(annotation, "locations")]
            spans = [[self.character(offset), self.character(offset + length)] for offset, length in places]
            infons = _infons(annotation)
            label = str(infons.pop("type", "")).strip() or "entity"
            mention = mention_at(self.text, spans, get(annotation, "text", str, "") or None, label)
            key = next((key for key in _CONCEPT_KEYS if key in infons), "")
            mention.concepts = split_ids(str(infons.pop(key, "")))
            mention.concepts = _ours(infons, "concepts_json", str) or mention.concepts
            mention.score = _score(infons)
            mention.extra = {"infons": infons} if infons else {}
            return mention


def _ours(infons: dict[str, Any], key: str, kind: type) -> Any:
    """A list that our writer put in an infon."""
    return get_list({key: parse_json(str(infons.pop(key)))}, key, kind) if key in infons else None


def _score(infons: dict[str, Any]) -> float | None:
    return number(score, "a score") if (score := str(infons.pop("score", "")).strip()) else None


def _document(node: Node, row: int, notes: Counter[str]) -> Document:
    get(node, "passages", list)
    passages = _all(node, "passages")
    pieces = []
    for index, passage in enumerate(passages):
        whole = get(passage, "text", str, "")
        for part in [passage] if whole else _all(passage, "sentences") or [passage]:
            separator = expect(parse_json(str(_infons(part).get("separator_json", '""'))), str, "a separator")
            pieces.append(_Piece(get(part, "offset", int), get(part, "text", str, ""), index, separator))
    pieces.sort(key=lambda piece: piece.offset)
    scopes = [[passage, *_all(passage, "sentences")] for passage in passages] + [[node]]
    annotations = [(scope, a) for scope, parts in enumerate(scopes) for p in parts for a in _all(p, "annotations")]
    placed = [(scope, a) for scope, a in annotations if a.get("locations")]
    notes["annotations left out, as they have no location"] += len(annotations) - len(placed)

    units = _UNITS if not all(piece.text.isascii() for piece in pieces) else _UNITS[:1]
    faults = []
    for layout in sorted((_Layout(pieces, size) for size in units), key=_Layout.merit, reverse=True):
        mentions: list[Mention] = []
        try:
            mentions.extend(layout.mention(annotation) for _, annotation in placed)
            break
        except ZooError as error:
            faults.append((len(mentions), error))
    else:
        raise max(faults, key=lambda fault: fault[0])[1]
    notes[WIDENED] += sum(bool(m.fragments) for m in mentions)

    ids: dict[tuple[int | None, str], int] = {}  # some files count their annotations anew in each passage
    for index, (scope, annotation) in enumerate(placed):
        ids[scope, str(annotation.get("id"))] = ids[None, str(annotation.get("id"))] = index
    relations = []
    for scope, parts in enumerate(scopes):
        for record in [record for part in parts for record in _all(part, "relations")]:
            with at(f"relation {record.get('id', '')}".strip()):
                relation = _relation(record, lambda name, scope=scope: ids.get((scope, name), ids.get((None, name))))
            notes["relations left out, as their arguments are neither annotations nor concept ids"] += relation is None
            relations += [relation] if relation else []

    identifier = ("" if node.get("id") is None else str(node["id"]).strip()) or str(row)
    metadata = dict(get(node, "infons", dict, {}))
    metadata |= expect(parse_json(str(metadata.pop("metadata_json", "{}"))), dict, "the metadata")
    first = _infons(passages[0]) if passages else {}
    if "article-id_pmid" in first or "article-id_pmc" in first:  # PubMed Central's own number is no PMID
        metadata.setdefault("pmid", first.get("article-id_pmid"))
    return place_concepts(Document(identifier, layout.text, _segments(passages, layout), mentions, relations, metadata))


def _segments(passages: list[Node], layout: _Layout) -> list[Segment]:
    names = [str(_infons(passage).get("type", "")).strip() for passage in passages]
    names = [name.lower() if name.lower() in ("title", "abstract") else name for name in names]
    if names == ["", ""] and layout.gaps == [0, 1]:
        names = ["title", "abstract"]
    segments: dict[int, Segment] = {}
    for piece, start in zip(layout.pieces, layout.starts, strict=True):
        if names[piece.passage] or len(passages) > 1:
            segment = segments.setdefault(piece.passage, Segment(names[piece.passage] or "passage", start, start))
            segment.end = start + len(piece.text)
    return list(segments.values())


def _concept(value: Any) -> str:
    """PubTator 3 gives an object, or TYPE|ID."""
    value = value.get("identifier", "") if isinstance(value, dict) else value
    return re.sub(r"^[A-Z][A-Za-z]+\|(?=.)", "", str(value).strip())


def _relation(record: Node, mention: Callable[..., int | None]) -> Relation | None:
    infons = _infons(record)
    predicate = str(infons.pop("type", None) or infons.pop("relation", None) or "related").strip()
    pair = next((keys for keys in _CONCEPT_PAIRS if all(key in infons for key in keys)), ())
    concepts = {role: _concept(infons.pop(key)) for role, key in zip(ROLES, pair, strict=False)}
    concepts = dict(_ours(infons, "concepts_json", list) or concepts)
    nodes = [] if "role1" in pair else _all(record, "nodes")  # PubTator 3's nodes are no annotation ids
    found = [(str(node.get("role") or ""), mention(str(node.get("refid")))) for node in nodes]
    named = [(role, index) for role, index in found if index is not None]
    roles = _ours(infons, "roles_json", str)
    if len(named) < len(found) or not (named or concepts or roles):
        return None
    if roles is None and len(named) == 2:
        relation = binary(predicate, (named[0][0], [named[0][1]]), (named[1][0], [named[1][1]]))
    else:
        relation = Relation(predicate, {role: [] for role in roles or []})
        for role, index in named:
            relation.arguments.setdefault(role, []).append(index)
    relation.concepts, relation.score = concepts or None, _score(infons)
    relation.level = "concept" if infons.pop("level", "") == "concept" or not (named or roles) else "mention"
    relation.evidence = _ours(infons, "evidence_json", list)
    if "negated" in infons:
        relation.negated = str(infons.pop("negated")).lower() in ("true", "yes", "1")
    if str(infons.get("hedged")).lower() in ("true", "false"):
        relation.hedged = str(infons.pop("hedged")).lower() == "true"
    relation.extra |= {"infons": infons} if infons else {}
    return relation
