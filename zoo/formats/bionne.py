"""BioNNE's tables: a mention a row, with its spans and perhaps its UMLS concept. The texts are files of their own."""

import csv
import re
import tarfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO

from zoo import files
from zoo.document import Candidate, Document, Mention
from zoo.errors import ZooError, at, first_line
from zoo.formats import delimited, losses
from zoo.formats.annotations import WIDENED, join_ids, mention_at, spans_of, split_ids
from zoo.formats.csv_tables import inert
from zoo.formats.fields import expect
from zoo.formats.source import Source, check_size

STAND_IN = "stand_in_text"  # in the metadata of a document whose text is only its mentions, in their places
ARCHIVE, NO_CONCEPT, RANKS = "texts.tar.gz", "CUILESS", 5
_COLUMNS = {"documentid": "id", "spans": "spans", "entityspan": "spans", "text": "text", "entitytext": "text"}
_COLUMNS |= {"entitytype": "label", "umlscui": "concept", "prediction": "concept", "rank": "rank"}

Row = dict[str, str]


def find_header(head: str) -> delimited.Header | None:
    header = delimited.find_header(head, ["spans", "entityspan"], _COLUMNS)
    return header if header and "documentid" in header.keys else None


def read(source: Source) -> Iterator[Document]:
    if (header := find_header(source.head)) is None:
        raise ZooError("no header names the columns document_id and spans")
    rows: dict[str, list[tuple[str, Row, list[list[int]]]]] = defaultdict(list)
    for place, cells in delimited.rows(source, header):
        with source.record(place):
            row = {_COLUMNS[key]: cell for key, cell in zip(header.keys, cells, strict=False) if key in _COLUMNS}
            if not row.get("id") or not re.fullmatch(r"\d{1,9}-\d{1,9}(, ?\d{1,9}-\d{1,9})*", row.get("spans", "")):
                raise ZooError("expected a document_id, and spans such as 22-28 or 472-476,492-500")
            spans = [[int(start), int(end)] for start, end in re.findall(r"(\d+)-(\d+)", row["spans"])]
            if "entityspan" in header.keys and spans[0][0] > spans[0][1]:  # BioNNE-R flattens discontinuous mentions
                source.notes["mentions left out, as they end before they start"] += 1
            else:
                rows[row["id"]].append((place, row, spans))
    texts = _texts_beside(source, set(rows))
    for identifier, own in rows.items():
        source.notes[f"documents with no ID.txt or {ARCHIVE} nearby, read as their mentions alone"] += (
            identifier not in texts and "rank" not in header.keys
        )
        text = texts[identifier] if identifier in texts else _stand_in(own)
        mentions: dict[object, Mention] = {}
        for place, row, spans in own:
            with source.record(place):
                stated = row.get("text", "").removeprefix("'" * (inert(row.get("text", "")[1:]) == row.get("text")))
                flattened = "entityspan" in header.keys and text[spans[0][0] :][:1] in stated
                mention = mention_at(text, spans, None if flattened else stated or None, row.get("label", ""))
                mention.extra = {"spans": spans} if spans != sorted(spans) else {}  # their order is part of the key
                source.notes[WIDENED] += len(spans) > 1 and "rank" not in row
                mention.concepts = [c for c in split_ids(row.get("concept", "")) if c.upper() != NO_CONCEPT]
                if "rank" in row:  # a submission: a row for each candidate, and no names or scores
                    rank, ids = expect(row["rank"], int, "the rank"), mention.concepts
                    mention = mentions.setdefault(row["spans"], mention)
                    ranked = [*(mention.candidates or []), *(Candidate(i, "", 1 / max(rank, 1)) for i in ids)]
                    mention.candidates = sorted(ranked, key=lambda candidate: -candidate.score)
                    mention.concepts = [candidate.id for candidate in mention.candidates[:1]]
                else:
                    mentions[place] = mention
        metadata = {} if identifier in texts else {STAND_IN: True}
        yield Document(identifier, text, [], list(mentions.values()), None, metadata)


def _texts_beside(source: Source, wanted: set[str]) -> dict[str, str]:
    """From ID.txt in the table's folder, or anywhere under `texts` there; or from the archive of that folder."""
    texts, folder = {}, source.path.parent
    if str(source.path) == "-":
        return {}
    for path in [*folder.glob("*.txt"), *(folder / "texts").rglob("*.txt")]:
        if path.stem in wanted:
            with at(path), source.reading.open(path) as beside:
                texts[path.stem] = beside.whole()
    if wanted - texts.keys() and (folder / ARCHIVE).is_file():
        try:
            with tarfile.open(folder / ARCHIVE) as archive:
                for member in archive:
                    if (name := files.stem(Path(member.name))) in wanted and (file := archive.extractfile(member)):
                        check_size(member.size, member.name)
                        texts.setdefault(name, file.read().decode(source.reading.encoding))
        except (tarfile.TarError, OSError, EOFError, UnicodeError) as error:
            raise ZooError(f"{ARCHIVE}: cannot be read: {first_line(error)}") from error
    return texts


def _stand_in(rows: list[tuple[str, Row, list[list[int]]]]) -> str:
    check_size(size := max(end for _, _, spans in rows for _, end in spans))
    characters = [" "] * size
    for _, row, spans in rows:
        words = row.get("text") or ""
        words = words[1:] if inert(words[1:]) == words else words
        for start, end in spans:
            part, words = words[: max(end - start, 0)], words[end - start + 1 :]
            characters[start : start + len(part)] = part
    return "".join(characters)


def placed_in(document: Document, other: Document) -> Document:
    """The same spans in another version of the text. A submission has no labels, so it takes those of `other`."""
    labels = {str(spans_of(m)): m.label for m in other.mentions or []}
    mentions = [
        replace(m, text=other.text[m.start : m.end], label=m.label or labels.get(str(spans_of(m)), ""))
        for m in document.mentions or []
    ]
    return replace(document, text=other.text, mentions=mentions)


def _in_order(mention: Mention) -> list[list[int]]:
    given = mention.extra.get("spans")
    return sorted(
        spans_of(mention), key=lambda span: given.index(span) if isinstance(given, list) and span in given else 0
    )


def write(documents: Iterable[Document], file: IO[str], submission: bool = False) -> None:
    lost: Counter[str] = Counter()
    writer = csv.writer(file, delimiter="\t", lineterminator="\n")
    columns = ["spans", "rank", "prediction"] if submission else ["text", "entity_type", "spans", "UMLS_CUI"]
    writer.writerow(["document_id", *columns])
    for document in documents:
        lost["relations"] += len(document.relations or [])
        lost["documents with no mention"] += not document.mentions
        rows: list[tuple] = []
        for m in document.mentions or []:
            parts = _in_order(m)
            spans = ",".join(f"{start}-{end}" for start, end in parts)
            ranked = [*dict.fromkeys([*m.concepts, *(candidate.id for candidate in m.candidates or [])])]
            if submission:
                rows += [(spans, rank, concept) for rank, concept in enumerate(ranked[:RANKS], 1)]
                lost["mentions with no candidate"] += not ranked
            else:
                text = " ".join(document.text[start:end] for start, end in parts)
                rows.append((re.sub(r"\s", " ", text), m.label, spans, join_ids(m.concepts) or NO_CONCEPT))
                lost["candidates (--to bionne-submission writes them)"] += len(ranked) - len(m.concepts)
        writer.writerows(map(inert, (document.id, *row)) for row in (dict.fromkeys(rows) if submission else rows))
    losses.report("BioNNE's table", lost)
