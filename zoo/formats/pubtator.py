"""PubTator: `ID|t|title`, `ID|a|abstract`, then tab-separated mentions and relations between concept ids."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import IO

from zoo.document import Document, Mention, Relation, check_span, titled
from zoo.errors import ZooError, at
from zoo.facts import ROLES, links
from zoo.formats import losses

TEXT_LINE = re.compile(r"([^|\t]+)\|([taTA])\|(.*)", re.DOTALL)
_VARIANT = re.compile(r"[a-z]?\|[A-Z]+\|")  # p|SUB|A|53|T is one id, bars and all
_NO_ID = {"", "-", "-1"}
_BLANKED = str.maketrans("\t\n\r", "   ")

Numbered = list[tuple[int, str]]


def read(lines: Iterable[str], name: str) -> Iterator[Document]:
    """A file cannot say "none", so once it has shown a mention (or relation), a document without any has none."""
    held: list[Document] = []  # the documents before the first mention and the first relation, up to a limit
    seen = {"mentions": False, "relations": False}
    for block in _blocks(lines):
        held.append(_document(block))
        for key in seen:
            seen[key] |= bool(getattr(held[-1], key))
        if all(seen.values()) or len(held) > 1000:
            yield from _settled(held, seen)
            held = []
    yield from _settled(held, seen)


def _settled(documents: list[Document], seen: dict[str, bool]) -> Iterator[Document]:
    for document in documents:
        for key in seen:
            if not seen[key]:
                setattr(document, key, None)
        yield document


def _blocks(lines: Iterable[str]) -> Iterator[Numbered]:
    block: Numbered = []
    for number, line in enumerate(lines, 1):
        if line.strip():
            match = TEXT_LINE.match(line)
            if block and match and match[2] in "tT":
                yield block
                block = []
            block.append((number, line.rstrip("\r\n")))
    if block:
        yield block


def _document(block: Numbered) -> Document:
    title = TEXT_LINE.match(block[0][1])
    if not title or title[2] not in "tT":
        raise ZooError(f"line {block[0][0]}: expected a PubTator title line, ID|t|title")
    abstract = TEXT_LINE.match(block[1][1]) if len(block) > 1 else None
    if abstract and abstract[1].strip() != title[1].strip():
        raise ZooError(f"line {block[1][0]}: the abstract of {abstract[1]!r} follows the title of {title[1]!r}")
    identifier, body, rows = title[1].strip(), abstract[3] if abstract else "", block[2 if abstract else 1 :]
    try:
        return _annotated(titled(identifier, title[3], body), rows)
    except ZooError as error:
        with suppress(ZooError):  # spaces that an editor left after the title, and that the offsets do not count
            return _annotated(titled(identifier, title[3].rstrip(), body.rstrip()), rows)
        raise error


def _annotated(document: Document, rows: Numbered) -> Document:
    document.mentions, document.relations = [], []
    for number, line in rows:
        with at(f"line {number}"):
            cells = [cell.strip() for cell in line.rstrip().split("\t")]
            if len(cells) < 4:
                raise ZooError("expected a mention (ID, start, end, text, type) or a relation, separated by tabs")
            if cells[0] != document.id:
                raise ZooError(f"an annotation of {cells[0]!r} stands under document {document.id!r}")
            if re.match(r"[-+]?\d", cells[1]):
                document.mentions.append(_mention(cells, document.text))
            else:
                concepts = dict(zip(ROLES, cells[2:4], strict=True))
                extra = {"columns": cells[4:]} if cells[4:] else {}
                document.relations.append(Relation(cells[1], {}, concepts=concepts, level="concept", extra=extra))
    for relation in document.relations:
        for role, concept in (relation.concepts or {}).items():
            relation.arguments[role] = [i for i, m in enumerate(document.mentions) if concept in m.concepts]
    return document


def _mention(cells: list[str], text: str) -> Mention:
    if len(cells) < 5 or not (cells[1].isdecimal() and cells[2].isdecimal()):
        raise ZooError("a mention needs an ID, a start and an end as whole numbers, a text and a type")
    start, end = int(cells[1]), int(cells[2])
    span = text[start:end]
    check_span(text, start, end, span if span.translate(_BLANKED).strip() == cells[3] else cells[3])
    parts = [part.strip() for part in cells[5].split(",")] if cells[5:] else []
    ids = [i.strip() for part in parts for i in ([part] if _VARIANT.match(part) else re.split(r"\||(?<=\d)\+", part))]
    extra = {"columns": cells[6:]} if cells[6:] else {}
    return Mention(start, end, span, cells[4], [i for i in ids if i not in _NO_ID], extra=extra)


def write(documents: Iterable[Document], file: IO[str]) -> None:
    lost: Counter[str] = Counter()
    for document in documents:
        if not document.id.strip() or re.search(r"[|\t\r\n]", document.id):
            raise ZooError(f"the id {document.id!r} cannot stand in a PubTator file")
        title, abstract = losses.title_and_abstract(document)
        lost["line breaks and tabs (now spaces)"] += len(re.findall(r"[\t\r\n]", document.text))
        file.write(f"{document.id}|t|{title.translate(_BLANKED)}\n{document.id}|a|{abstract.translate(_BLANKED)}\n")
        mentions = document.mentions or []
        rows = []
        for m in mentions:
            ids = ("," if any("|" in concept for concept in m.concepts) else "|").join(m.concepts)
            rows.append((m.start, m.end, m.text, m.label, ids or "-", *m.extra.get("columns", [])))
        related: dict[tuple, None] = {}
        for relation in document.relations or []:
            found = list(links(relation, mentions, "cre"))
            lost["relations without two concepts"] += not found
            related |= {(x.predicate, x.subject, x.object, *relation.extra.get("columns", [])): None for x in found}
        for row in [*rows, *related]:
            file.write("\t".join(str(cell).translate(_BLANKED) for cell in (document.id, *row)) + "\n")
        file.write("\n")
    losses.report("PubTator", lost)
