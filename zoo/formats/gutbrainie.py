"""GutBrainIE's JSON: `{PMID: article}`, labelled or not. Its offsets count within title or abstract, end inclusive."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import product
from typing import IO, Any

from zoo.document import Document, Mention, Relation, Segment, check_span, titled
from zoo.errors import ZooError, at, unknown
from zoo.facts import ROLES, Entity, Facts, Link, facts, locate
from zoo.files import repeated_key
from zoo.formats import json_records, losses
from zoo.formats.fields import expect, get, get_list
from zoo.formats.source import Source

KEYS = {"ner": "entities", "nerd": "entities", "mre": "mention_level_relations", "cre": "concept_level_relations"}
_SIDE = {"mre": "text_span", "cre": "uri"}
_ANNOTATIONS = {"relations", *KEYS.values()}
_UNPLACED = "mention- or concept-level relations left out, as their article's `relations` and `entities` lack them"


def articles(source: Source) -> Iterator[tuple[str, dict[str, Any]]]:
    if (start := source.head.lstrip()[:20])[:1] not in ("{", "["):
        raise ZooError(f"not JSON: it starts with {start!r}" if start else "the file is empty")
    if start[0] == "[":
        raise ZooError("GutBrainIE JSON, {PMID: article}, must be an object; is this another format?")
    seen = set()
    for (identifier,), article in json_records.records(source, lambda path, value: len(path) == 1):
        with source.record(f"article {identifier}"):
            if identifier in seen:
                raise repeated_key(identifier)
            seen.add(identifier)
            yield identifier, expect(article, dict, "in GutBrainIE JSON, {PMID: article}, an article")


def has_text(article: dict[str, Any]) -> bool:
    return bool({"metadata", "title", "abstract"} & article.keys())


def read(source: Source) -> Iterator[Document]:
    for identifier, article in articles(source):
        with source.record(f"article {identifier}"):
            document = to_document(identifier, article)
            source.notes[_UNPLACED] += _add_listed_relations(document, to_facts(article))
            yield document


def to_facts(article: dict[str, Any]) -> Facts:
    """An article's tuples exactly as listed. Needs no text, so it serves submissions too."""
    result: Facts = {}
    if (entities := get_list(article, "entities", dict)) is not None:
        result["nerd"] = [_entity(entity) for entity in entities]
        result["ner"] = [entity._replace(concepts=()) for entity in result["nerd"]]
    for task, side in _SIDE.items():
        if (records := get_list(article, KEYS[task], dict)) is not None:
            keys = _link_keys(side)
            result[task] = [Link(*(get(record, key, str) for key in keys)) for record in records]
    return result


def to_document(identifier: str, article: dict[str, Any]) -> Document:
    if not has_text(article) and _ANNOTATIONS & article.keys():
        raise ZooError("has annotations but no text: a submission can only be scored, with `zoo evaluate`")
    outer = {key: value for key, value in article.items() if key not in {"metadata", *_ANNOTATIONS}}
    metadata = outer | get(article, "metadata", dict, {})
    for key in metadata:
        if key != key.strip().lower() in {"title", "abstract", "metadata", *_ANNOTATIONS}:
            raise ZooError(f"the key {key!r} must be spelled {key.strip().lower()!r}")
    if not {"title", "abstract"} & metadata.keys():
        raise ZooError("has neither 'title' nor 'abstract'")
    document = titled(identifier, get(metadata, "title", str, ""), get(metadata, "abstract", str, ""))
    document.metadata = {key: value for key, value in metadata.items() if key not in ("title", "abstract")}

    entities, relations = get_list(article, "entities", dict), get_list(article, "relations", dict)
    if entities is not None or relations:
        document.mentions = []
    mentions = [] if document.mentions is None else document.mentions
    for number, record in enumerate(entities or [], 1):
        with at(f"entity {number}"):
            mentions.append(_mention(_entity(record), document))
    if relations is not None:
        document.relations = []
        index = {(m.start, m.end, m.label): i for i, m in enumerate(mentions)}
        for number, record in enumerate(relations, 1):
            with at(f"relation {number}"):
                arguments, concepts = {}, {}
                for role in ROLES:
                    mention = _mention(_entity(record, f"{role}_"), document)
                    arguments[role] = [index.setdefault((mention.start, mention.end, mention.label), len(mentions))]
                    if arguments[role] == [len(mentions)]:  # an argument that `entities` does not list
                        mentions.append(mention)
                    if mention.concepts:
                        concepts[role] = mention.concepts[0]
                predicate = get(record, "predicate", str)
                document.relations.append(
                    Relation(predicate, arguments, concepts=concepts if len(concepts) == 2 else None)
                )
    return document


def _add_listed_relations(document: Document, listed: Facts) -> int:
    """Where an article has no `relations`, place its offset-free ones. Returns how many were left out."""
    mentions, unplaced = document.mentions or [], 0
    # Bronze's offset-free lists hold stale and illegal triples, so `relations` has the last word.
    settled = {"mre": document.relations is not None, "cre": bool(document.relations)}
    for task in [task for task in _SIDE if task in listed]:
        document.relations = document.relations or []
        implied = set(facts(document)[task])
        for link in [link for link in dict.fromkeys(listed[task]) if link not in implied]:
            sides = {"subject": link[:2], "object": link[3:]}
            arguments = {
                role: [
                    i
                    for i, m in enumerate(mentions)
                    if m.label == label and name in ([m.text] if task == "mre" else m.concepts)
                ]
                for role, (name, label) in sides.items()
            }
            if settled[task]:
                unplaced += 1
            elif task == "cre":
                concepts = {"subject": link.subject, "object": link.object}
                document.relations.append(Relation(link.predicate, arguments, concepts=concepts, level="concept"))
            elif all(arguments.values()):
                document.relations.append(Relation(link.predicate, arguments))
            else:
                unplaced += 1
    return unplaced


def _entity(record: dict[str, Any], prefix: str = "") -> Entity:
    uri = get(record, f"{prefix}uri", str, "")
    return Entity(
        get(record, f"{prefix}location", str).strip().lower(),
        get(record, f"{prefix}start_idx", int),
        get(record, f"{prefix}end_idx", int) + 1,
        get(record, f"{prefix}text_span", str),
        get(record, f"{prefix}label", str),
        (uri,) if uri else (),
    )


def _mention(entity: Entity, document: Document) -> Mention:
    segments = {segment.name: segment for segment in document.segments}
    if entity.location not in segments:
        raise unknown("location", entity.location, segments)
    home = segments[entity.location]
    check_span(document.text[home.start : home.end], entity.start, entity.end, entity.text)
    return Mention(home.start + entity.start, home.start + entity.end, entity.text, entity.label, [*entity.concepts])


def _link_keys(side: str) -> tuple[str, ...]:
    return f"subject_{side}", "subject_label", "predicate", f"object_{side}", "object_label"


def _record(entity: Entity, prefix: str = "") -> dict[str, Any]:
    record = {
        "start_idx": entity.start,
        "end_idx": entity.end - 1,
        "location": entity.location,
        "text_span": entity.text,
        "label": entity.label,
    } | ({"uri": entity.concepts[0]} if entity.concepts else {})
    return {prefix + key: value for key, value in record.items()}


def to_article(document: Document, lost: Counter[str]) -> dict[str, Any]:
    title, abstract = losses.title_and_abstract(document)
    segments: list[Segment] = titled("", title, abstract).segments
    article: dict[str, Any] = {"metadata": document.metadata | {"title": title, "abstract": abstract}}
    losses.count_details(document, lost)
    entities = [locate(mention, segments) for mention in document.mentions or []]
    if document.mentions is not None:
        article["entities"] = [_record(entity) for entity in entities if entity.location]
        lost["mentions that run from title into abstract"] += len(entities) - len(article["entities"])
        lost["further concepts of a mention"] += sum(len(entity.concepts[1:]) for entity in entities)
    if document.relations is not None:
        article["relations"] = []
        for relation in document.relations:
            if set(relation.arguments) != set(ROLES):
                lost["roles other than subject and object"] += len(set(relation.arguments) - set(ROLES))
            if relation.level == "mention":
                sides = [[entities[i] for i in relation.arguments.get(role, [])] for role in ROLES]
                for role, side in zip(ROLES, sides, strict=True):
                    if concept := (relation.concepts or {}).get(role):
                        side[:] = [entity._replace(concepts=(concept,)) for entity in side]
                article["relations"] += [
                    _record(s, "subject_") | {"predicate": relation.predicate} | _record(o, "object_")
                    for s, o in product(*sides)
                    if s.location and o.location
                ]
        listed = facts(document)
        for task, side_key in _SIDE.items():
            if task == "mre" or listed[task] or any(entity.concepts for entity in entities):
                article[KEYS[task]] = [dict(zip(_link_keys(side_key), link, strict=True)) for link in listed[task]]
    return article


def keyed(documents: Iterable[Document], lost: Counter[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each document as an article, under an id that must be its own."""
    seen = set()
    for document in documents:
        if document.id in seen:
            raise ZooError(f"two documents have the id {document.id!r}, but GutBrainIE JSON needs each id once")
        seen.add(document.id)
        yield document.id, to_article(document, lost)


def write(documents: Iterable[Document], file: IO[str]) -> None:
    lost: Counter[str] = Counter()
    opening = "{"
    for identifier, article in keyed(documents, lost):
        file.write(f"{opening}\n{json.dumps(identifier)}: {json.dumps(article, ensure_ascii=False)}")
        opening = ","
    file.write("{}\n" if opening == "{" else "\n}\n")
    losses.report("GutBrainIE JSON", lost)
