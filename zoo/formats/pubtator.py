"""PubTator: `ID|t|title`, `ID|a|abstract`, then tab-separated mentions and relations between concept ids."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import IO

from zoo.document import Document, Mention, Relation, check_span, titled
from zoo.errors import ZooError, at
from zoo.facts import ROLES, links
from zoo.formats import losses
from zoo.formats.annotations import join_ids, place_concepts, settled, split_ids
from zoo.formats.fields import expect
from zoo.formats.source import Numbered, Source

TEXT_LINE = re.compile(r"([^|\t]+)\|([tawjy])\|(.*)", re.DOTALL | re.IGNORECASE)
_DETAILS = {"w": "author", "j": "journal", "y": "year"}  # GutBrainIE's text layout adds these lines
_BLANKED = str.maketrans("\t\n\r", "   ")


def read(source: Source) -> Iterator[Document]:
    return settled(_documents(source))


def _starts(line: str) -> bool:
    return bool((match := TEXT_LINE.match(line)) and match[2] in "tT")


def _documents(source: Source) -> Iterator[Document]:
    for block in source.blocks(_starts, "a PubTator title line, ID|t|title", r"[^|\t]+(\|[aA]\||\t\d+\t)"):
        with source.record():
            yield _document(block)


def _unquoted(line: str) -> str:
    """A spreadsheet quotes a cell that holds a comma or a quote."""
    cells = line.split("\t")
    return "\t".join(c[1:-1].replace('""', '"') if re.fullmatch(r'".*"', c) else c for c in cells)


def _document(block: Numbered) -> Document:
    block = [(number, line.rstrip("\t")) for number, line in block if line.strip(" \t|,;")]
    if any(line[0] == '"' for _, line in block):
        block = [(number, _unquoted(line)) for number, line in block]
    parts: dict[str, str] = {}
    identifier = block[0][1].partition("|")[0].strip()
    for number, line in block:
        if not (match := TEXT_LINE.match(line)):
            break
        if match[1].strip() != identifier or match[2].lower() in parts:
            raise ZooError(f"line {number}: a stray |{match[2]}| line of {match[1]!r} in document {identifier!r}")
        parts[match[2].lower()] = match[3]
    title, body, rows = parts["t"], parts.get("a", ""), block[len(parts) :]
    try:
        document = _annotated(titled(identifier, title, body), rows)
    except ZooError as error:
        try:  # spaces that an editor left after the title, and that the offsets do not count
            document = _annotated(titled(identifier, title.rstrip(), body.rstrip()), rows)
        except ZooError:
            raise error from None
    document.metadata = {name: parts[key].strip() for key, name in _DETAILS.items() if key in parts}
    return document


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
    return place_concepts(document)


def _mention(cells: list[str], text: str) -> Mention:
    if len(cells) < 5:
        raise ZooError("a mention needs an ID, a start, an end, a text and a type")
    start, end = expect(cells[1], int, "a mention's start"), expect(cells[2], int, "a mention's end")
    span = text[start:end]
    check_span(text, start, end, span if span.split() == cells[3].split() else cells[3])
    extra = {"columns": cells[6:]} if cells[6:] else {}
    return Mention(start, end, span, cells[4], split_ids("".join(cells[5:6])), extra=extra)


def _columns(annotation: Mention | Relation) -> list[str]:
    columns = annotation.extra.get("columns")
    return [str(cell) for cell in columns] if isinstance(columns, list) else []


def write(documents: Iterable[Document], file: IO[str]) -> None:
    lost: Counter[str] = Counter()
    for document in documents:
        if not document.id.strip() or re.search(r"[|\t\r\n]", document.id):
            raise ZooError(f"the id {document.id!r} cannot stand in a PubTator file")
        title, abstract = losses.title_and_abstract(document)
        lost["line breaks and tabs (now spaces)"] += len(re.findall(r"[\t\r\n]", document.text))
        file.write(f"{document.id}|t|{title.translate(_BLANKED)}\n{document.id}|a|{abstract.translate(_BLANKED)}\n")
        mentions = document.mentions or []
        losses.count_details(document, lost)
        rows = [(m.start, m.end, m.text, m.label, join_ids(m.concepts) or "-", *_columns(m)) for m in mentions]
        related: dict[tuple, None] = {}
        for relation in document.relations or []:
            found = list(links(relation, mentions, "cre"))
            lost["relations without two concepts"] += not found
            related |= {(x.predicate, x.subject, x.object, *_columns(relation)): None for x in found}
        for row in [*rows, *related]:
            file.write("\t".join(str(cell).translate(_BLANKED) for cell in (document.id, *row)) + "\n")
        file.write("\n")
    losses.report("PubTator", lost)
