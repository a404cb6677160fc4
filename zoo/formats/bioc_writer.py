"""Documents as BioC XML or JSON, with offsets in characters. What BioC has no place for goes into `*_json` infons."""

import json
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable
from typing import IO, Any
from xml.sax.saxutils import escape, quoteattr

from zoo.document import Document, Mention, Relation, Segment
from zoo.facts import ROLES
from zoo.formats import jsonl, losses
from zoo.formats.annotations import join_ids, spans_of, split_ids
from zoo.formats.bioc import LISTS, Node

_TAGS = {key: tag for tag, key in LISTS.items()}
_ATTRIBUTES = {"annotation": ["id"], "relation": ["id"], "location": ["offset", "length"], "node": ["refid", "role"]}


def write_json(documents: Iterable[Document], file: IO[str]) -> None:
    lost: Counter[str] = Counter()
    file.write('{"source": "zoo", "date": "", "key": "", "infons": {}, "documents": [')
    for index, document in enumerate(documents):
        file.write("," * bool(index) + "\n" + jsonl.dumps(_document(document, lost)))
    file.write("\n]}\n")
    losses.report("BioC", lost)


def write_xml(documents: Iterable[Document], file: IO[str]) -> None:
    lost: Counter[str] = Counter()
    file.write('<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE collection SYSTEM "BioC.dtd">\n')
    file.write("<collection><source>zoo</source><date></date><key></key>\n")
    for document in documents:
        file.write(losses.xml_safe(_xml("document", _document(document, lost)), lost))
    file.write("</collection>\n")
    losses.report("BioC XML", lost)


def _xml(tag: str, node: Node) -> str:
    def text(value: Any) -> str:
        return escape(str(value), {"\r": "&#13;"})

    attributes, inner = _ATTRIBUTES.get(tag, []), []
    for key, value in node.items():
        if key == "infons":
            inner += [f"<infon key={quoteattr(name)}>{text(item)}</infon>" for name, item in value.items()]
        elif key in _TAGS:
            inner += [_xml(_TAGS[key], child) for child in value]
        elif key not in attributes:
            inner.append(f"<{key}>{text(value)}</{key}>")
    opening = tag + "".join(f" {name}={quoteattr(str(node[name]))}" for name in attributes)
    return f"<{opening}>{''.join(inner)}</{tag}>\n" if inner else f"<{opening}/>"


def _tiles(document: Document, lost: Counter[str]) -> list[Segment]:
    """Segments that do not overlap, and unnamed ones for any text outside them but the white space between."""
    tiles, end = [], 0
    for segment in sorted(document.segments, key=lambda s: (s.start, s.end)):
        if segment.start < end:
            lost["segments inside other segments"] += 1
            continue
        if document.text[end : segment.start].strip(" \t\r\n"):
            tiles.append(Segment("", end, segment.start))
        tiles.append(segment)
        end = segment.end
    return tiles + [Segment("", end, len(document.text))] * (end < len(document.text) or not tiles)


def _document(document: Document, lost: Counter[str]) -> Node:
    passages: list[Node] = []
    end = 0
    for tile in _tiles(document, lost):
        gap, end = document.text[end : tile.start], tile.end
        infons = ({"type": tile.name} if tile.name else {}) | (
            {"separator_json": json.dumps(gap)} if gap.strip(" ") else {}
        )
        text = document.text[tile.start : tile.end]
        passages.append(
            {"infons": infons, "offset": tile.start, "text": text, "sentences": [], "annotations": [], "relations": []}
        )
    starts = [passage["offset"] for passage in passages]
    for index, mention in enumerate(document.mentions or []):
        passages[max(bisect_right(starts, mention.start) - 1, 0)]["annotations"].append(_annotation(index, mention))
    plain = {key: value for key, value in document.metadata.items() if isinstance(value, str)}
    if other := {key: value for key, value in document.metadata.items() if key not in plain}:
        plain["metadata_json"] = json.dumps(other)
    relations = [_relation(index, relation) for index, relation in enumerate(document.relations or [])]
    return {"id": document.id, "infons": plain, "passages": passages, "annotations": [], "relations": relations}


def _infons(annotation: Mention | Relation, own: dict[str, Any]) -> dict[str, str]:
    kept = annotation.extra.get("infons")
    infons = (kept if isinstance(kept, dict) else {}) | own | {"score": annotation.score}
    return {key: v if isinstance(v, str) else json.dumps(v) for key, v in infons.items() if v is not None}


def _annotation(index: int, mention: Mention) -> Node:
    joined = join_ids(mention.concepts)
    own: dict[str, Any] = {"type": mention.label, "identifier": joined or None}
    own["concepts_json"] = mention.concepts if split_ids(joined) != mention.concepts else None
    spans = spans_of(mention)
    return {
        "id": f"T{index + 1}",
        "infons": _infons(mention, own),
        "locations": [{"offset": start, "length": end - start} for start, end in spans],
        "text": " ... ".join(mention.text[start - mention.start : end - mention.start] for start, end in spans),
    }


def _relation(index: int, relation: Relation) -> Node:
    nodes = [{"refid": f"T{i + 1}", "role": role} for role, indices in relation.arguments.items() for i in indices]
    own: dict[str, Any] = {"type": relation.predicate, "evidence_json": relation.evidence}
    own |= {"negated": relation.negated, "hedged": relation.hedged}
    concepts = relation.concepts or {}
    if set(concepts) == set(ROLES):
        own |= {"entity1": concepts["subject"], "entity2": concepts["object"]}
    if concepts and (set(concepts) != set(ROLES) or any("|" in concept for concept in concepts.values())):
        own["concepts_json"] = list(concepts.items())
    if [node["role"] for node in nodes] != [*ROLES] or len(relation.arguments) != 2:
        own["roles_json"] = list(relation.arguments)
    own["level"] = "concept" if relation.level == "concept" else None
    return {"id": f"R{index + 1}", "infons": _infons(relation, own), "nodes": nodes}
