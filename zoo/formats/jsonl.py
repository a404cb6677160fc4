"""Our own format: one JSON object a line. Keys that we do not know are kept in `extra` and written back."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields, is_dataclass
from typing import IO, Any

from zoo.document import Answer, Candidate, Cell, Document, Mention, Query, Relation, Segment, Table, check, titled
from zoo.errors import ZooError, unknown
from zoo.files import parse_json
from zoo.formats.fields import expect, get, get_list
from zoo.formats.source import Source

VERSION = "zoo_format_version"  # a line without this key is of version 1


def read(source: Source) -> Iterator[Document]:
    filled = ((number, text) for number, text in source.lines() if text.strip())
    for row, (number, text) in enumerate(filled, 1):
        with source.record(f"line {number}"):
            yield check(_document(expect(parse_json(text), dict, "each line"), row))


def write(documents: Iterable[Document], file: IO[str]) -> None:
    for document in documents:
        file.write(line(document))
        file.flush()


def line(document: Document) -> str:
    return dumps(_plain(document)) + "\n"


def dumps(value: Any) -> str:
    """JSON on one line, also for the line readers that split at U+0085, U+2028 and U+2029."""
    return re.sub("[\x85\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value, ensure_ascii=False))


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if not is_dataclass(value):
        return value
    record: dict[str, Any] = {}
    for field in fields(value):
        item = getattr(value, field.name)
        if field.name == "extra":
            record |= {key: extra for key, extra in item.items() if key not in record}
        elif field.compare and (item != field.default or (isinstance(value, Document) and not field.kw_only)):
            record[field.name] = _plain(item)
    return record


def _extra(record: dict[str, Any], kind: type) -> dict[str, Any]:
    known = {field.name for field in fields(kind) if field.compare} - {"extra"}
    for key in record.keys() - known:
        if key.strip().lower() in known - record.keys():  # kept as an extra, "Mentions" would read as no mentions
            raise ZooError(f"the key {key!r} must be spelled {key.strip().lower()!r}")
    return {key: value for key, value in record.items() if key not in known}


def _document(record: dict[str, Any], row: int) -> Document:
    if record.get(VERSION, 1) != 1:
        raise ZooError(f"has format version {record[VERSION]}; this zoo reads 1: upgrade")
    parts = {key.lower(): key for key in record if key.lower() in ("title", "abstract")}
    if "text" not in record and parts:  # a search result
        whole = titled("", *(get(record, parts.get(name, name), str, "") for name in ("title", "abstract")))
        record = {key: value for key, value in record.items() if key not in parts.values()}
        record |= {"text": whole.text, "segments": _plain(whole.segments)}
    extra = _extra(record, Document)
    text = get(record, "text", str)
    identifier = row if record.get("id") is None else record["id"]

    def each(key: str, parse: Callable[[dict[str, Any]], Any]) -> Any:
        items = get_list(record, key, dict)
        return items and [parse(item) for item in items]

    return Document(
        str(identifier) if type(identifier) is int else expect(identifier, str, "'id'"),
        text,
        [
            Segment(get(s, "name", str), get(s, "start", int), get(s, "end", int), extra=_extra(s, Segment))
            for s in get_list(record, "segments", dict) or []
        ],
        each("mentions", lambda mention: _mention(mention, text)),
        each("relations", _relation),
        get(record, "metadata", dict, {}),
        tables=each("tables", lambda table: _table(table, text)),
        queries=each("queries", _query),
        answers=each("answers", _answer),
        extra=extra,
    )


def _mention(record: dict[str, Any], text: str) -> Mention:
    start, end = get(record, "start", int), get(record, "end", int)
    candidates = get_list(record, "candidates", dict)
    return Mention(
        start,
        end,
        get(record, "text", str, text[start:end]),
        get(record, "label", str),
        get_list(record, "concepts", str) or [],
        get(record, "score", float, None),
        candidates=candidates
        and [
            Candidate(get(c, "id", str), get(c, "name", str), get(c, "score", float), extra=_extra(c, Candidate))
            for c in candidates
        ],
        fragments=get_list(record, "fragments", list),
        extra=_extra(record, Mention),
    )


def _relation(record: dict[str, Any]) -> Relation:
    arguments, concepts = get(record, "arguments", dict), get(record, "concepts", dict, None)
    level = get(record, "level", str, "mention")
    if level not in ("mention", "concept"):
        raise unknown("level", level, ["mention", "concept"])
    hedged, extra = record.get("hedged"), _extra(record, Relation)
    if not isinstance(hedged, bool | None):  # the first release kept any value under this key
        hedged, extra = None, extra | {"hedged": hedged}
    return Relation(
        get(record, "predicate", str),
        {role: get_list(arguments, role, int) or [] for role in arguments},
        get(record, "score", float, None),
        concepts=concepts and {role: get(concepts, role, str) for role in concepts},
        level=level,
        evidence=get_list(record, "evidence", list),
        negated=get(record, "negated", bool, None),
        hedged=hedged,
        extra=extra,
    )


def _table(record: dict[str, Any], text: str) -> Table:
    cells = [_cell(cell, text) for cell in get_list(record, "cells", dict) or []]
    start, end = get(record, "start", int), get(record, "end", int)
    return Table(start, end, get(record, "caption", str, ""), cells, extra=_extra(record, Table))


def _cell(record: dict[str, Any], text: str) -> Cell:
    start, end, row, column = (get(record, key, int) for key in ("start", "end", "row", "column"))
    details: dict[str, Any] = {key: get_list(record, key, str) or [] for key in ("row_headers", "column_headers")}
    details |= {key: get(record, key, bool, False) for key in ("header", "bold")}
    details |= {key: get(record, key, int, 1) for key in ("rowspan", "colspan")}
    return Cell(
        start, end, get(record, "text", str, text[start:end]), row, column, **details, extra=_extra(record, Cell)
    )


def _query(record: dict[str, Any]) -> Query:
    get(record, "elements", list)
    components = get_list(record, "components", dict)
    for component in components or []:
        component |= {key: get(component, key, int) for key in ("start", "end")}
        component["spans"] = get_list(component, "spans", list) or []
        if any([type(offset) for offset in span] != [int, int] for span in component["spans"]):
            raise ZooError("each of a component's 'spans' must be [start, end]")
    elements, gold = get_list(record, "elements", str), get_list(record, "gold", str)
    return Query(elements, gold=gold, components=components, extra=_extra(record, Query))


def _answer(record: dict[str, Any]) -> Answer:
    return Answer(
        get_list(record, "query", str) or [],
        get(record, "start", int),
        get(record, "end", int),
        get(record, "text", str),
        get(record, "score", float),
        get(record, "component", str, ""),
        get_list(record, "headers", str) or [],
        extra=_extra(record, Answer),
    )
