"""What the annotated formats share: concept ids, discontinuous mentions, roles, and "none" against "not annotated"."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from zoo.document import Document, Mention, Relation, check_span
from zoo.facts import ROLES

WIDENED = "discontinuous mentions, which models and scores take as their covering span (`fragments` keeps the parts)"
_VARIANT = re.compile(r"[a-z]?\|[A-Z]+\|")  # p|SUB|A|53|T is one id, bars and all
_NO_ID = {"", "-", "-1"}
_PAIRS = [ROLES, ("arg1", "arg2"), ("entity1", "entity2"), ("source", "target"), ("head", "tail")]
_LOOK_AHEAD = 1000  # documents


def split_ids(text: str) -> list[str]:
    parts = [part.strip() for part in text.split(",")]
    ids = [i.strip() for part in parts for i in ([part] if _VARIANT.match(part) else re.split(r"\||(?<=\d)\+", part))]
    return [i for i in ids if i not in _NO_ID]


def bare_id(concept: str) -> str:
    """Corpora and vocabularies write MeSH's and OMIM's ids with and without the prefix."""
    return concept.removeprefix("MESH:").removeprefix("OMIM:")


def join_ids(ids: list[str]) -> str:
    return ("," if any("|" in i for i in ids) else "|").join(ids)


def mention_at(text: str, spans: list[list[int]], stated: str | None, label: str) -> Mention:
    """The mention at these spans, which must hold the `stated` text; a file may write its white space otherwise."""
    parts = [text[start:end] for start, end in spans]
    for (start, end), part in zip(spans, parts, strict=True):
        check_span(text, start, end, part or stated or "")
    start, end = min(spans)[0], max(end for _, end in spans)
    if stated is not None:
        in_order = [text[a:b] for a, b in sorted(spans)]
        forms = [*(gap.join(order) for gap in ("", "...", "…") for order in (parts, in_order)), text[start:end]]
        if "".join(stated.split()) not in ("".join(form.split()) for form in forms):
            check_span(text, start, end, stated)
    return Mention(start, end, text[start:end], label, fragments=sorted(spans) if len(spans) > 1 else None)


def spans_of(mention: Mention) -> list[list[int]]:
    return mention.fragments or [[mention.start, mention.end]]


def binary(predicate: str, first: tuple[str, list[int]], second: tuple[str, list[int]]) -> Relation:
    """A relation from a subject to an object, whatever the file calls them. Names that say more are kept."""
    roles = first[0].lower(), second[0].lower()
    if roles[::-1] in _PAIRS:
        first, second = second, first
    plain = roles in _PAIRS or roles[::-1] in _PAIRS or roles[0] == roles[1]
    extra = {} if plain else {"roles": [first[0], second[0]]}
    return Relation(predicate, {"subject": first[1], "object": second[1]}, extra=extra)


def place_concepts(document: Document) -> Document:
    """Give each relation between concepts, as its arguments, all the mentions of those concepts."""
    mentions = defaultdict(list)
    for index, mention in enumerate(document.mentions or []):
        for concept in dict.fromkeys(mention.concepts):
            mentions[concept].append(index)
    for relation in document.relations or []:
        if not relation.arguments:
            relation.arguments = {role: [*mentions[concept]] for role, concept in (relation.concepts or {}).items()}
    return document


def settled(documents: Iterable[Document]) -> Iterator[Document]:
    """For a format that cannot say "not annotated": a file that shows no mention (or relation) is taken as such."""
    held: list[Document] = []
    mentions = relations = False

    def release() -> Iterator[Document]:
        for d in held:
            yield replace(d, mentions=d.mentions if mentions else None, relations=d.relations if relations else None)
        held.clear()

    size = 0
    for document in documents:
        held.append(document)
        mentions, relations = mentions or bool(document.mentions), relations or bool(document.relations)
        size += len(document.text)
        if (mentions and relations) or len(held) > _LOOK_AHEAD or size > 20_000 * _LOOK_AHEAD:
            yield from release()
            size = 0
    yield from release()
