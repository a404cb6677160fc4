"""DocRED's JSON: tokenised sentences, entities as sets of mentions, and relations between entities."""

from collections.abc import Iterator
from typing import Any

from zoo.document import Document, Mention, Relation, Segment, check
from zoo.errors import ZooError
from zoo.formats import json_records
from zoo.formats.fields import expect, get, get_list
from zoo.formats.source import Source


def read(source: Source) -> Iterator[Document]:
    def is_record(path: json_records.JsonPath, value: Any) -> bool:  # in a list, or one a line
        return path == (None,) or (not path and isinstance(value, dict))

    for row, (_, record) in enumerate(json_records.records(source, is_record), 1):
        with source.record(f"record {row}"):
            yield check(_document(expect(record, dict, "a document"), row))


def _item(items: list[Any], index: int, what: str) -> Any:
    if not 0 <= index < len(items):
        raise ZooError(f"there is no {what} {index}: there are {len(items)}, counted from 0")
    return items[index]


def _document(record: dict[str, Any], row: int) -> Document:
    get(record, "sents", list)
    sentences = [[expect(token, str, "a token") for token in s] for s in get_list(record, "sents", list)]
    text = " ".join(token for sentence in sentences for token in sentence)
    document = Document(get(record, "title", str, "") or str(row), text, metadata={"pmid": None})
    spans: list[list[tuple[int, int]]] = []  # of each sentence's tokens
    start = 0
    for sentence in sentences:
        spans.append([])
        for token in sentence:
            spans[-1].append((start, start + len(token)))
            start += len(token) + 1
    document.segments = [Segment("sentence", tokens[0][0], tokens[-1][1]) for tokens in spans if tokens]

    if (vertices := get_list(record, "vertexSet", list)) is None:
        return document
    document.mentions, entities = [], []
    for number, vertex in enumerate(vertices):
        concept = f"{document.id}#{number}"  # which says what corefers, and names nothing outside the document
        entities.append((concept, list(range(len(document.mentions), len(document.mentions) + len(vertex)))))
        for mention in vertex:
            tokens = _item(spans, get(expect(mention, dict, "a mention"), "sent_id", int), "sentence")
            if len(pos := get_list(mention, "pos", int) or []) != 2:
                raise ZooError("a mention's 'pos' must be its first token and the one after its last")
            start, end = _item(tokens, pos[0], "token")[0], _item(tokens, pos[1] - 1, "token")[1]
            document.mentions.append(Mention(start, end, text[start:end], get(mention, "type", str), [concept]))

    if (labels := get_list(record, "labels", dict)) is not None:
        document.relations = []
        for label in labels:
            (head, subjects), (tail, objects) = (_item(entities, get(label, side, int), "entity") for side in "ht")
            cited = [_item(spans, number, "sentence") for number in get_list(label, "evidence", int) or []]
            document.relations.append(
                Relation(
                    get(label, "r", str),
                    {"subject": [*subjects], "object": [*objects]},
                    concepts={"subject": head, "object": tail},
                    level="concept",
                    evidence=[[tokens[0][0], tokens[-1][1]] for tokens in cited if tokens] or None,
                )
            )
    return document
