"""CoNLL: a token a line with its tag, and a blank line after each sentence. Offsets may stand between the two."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import IO, NamedTuple

from zoo.document import Document, Mention, Segment, check_span
from zoo.errors import ZooError, at
from zoo.files import parse_json
from zoo.formats import jsonl, losses
from zoo.formats.fields import expect
from zoo.formats.source import Numbered, Source, check_size
from zoo.text.sentences import sentence_starts
from zoo.text.words import word_spans

_TAG = re.compile(r"([O0])|([BIESLU])(?:[-_](.+))?", re.IGNORECASE)
_DOCUMENT = re.compile(r"-DOCSTART-|#\s*(?:doc_id|newdoc(?: id)?)\s*(?:=(.*)|$)", re.IGNORECASE)
_TEXT = "# text_json = "  # ours, where spaces between the tokens would not give the text back
_HEADER = {"token", "tokens", "word", "words"}


class Token(NamedTuple):
    line: int
    text: str
    span: tuple[int, int] | None
    prefix: str  # of its tag; "" if it has none
    label: str


def _cells(line: str) -> list[str]:
    if "\t" in line:
        return [cell for cell in (cell.strip(" ") for cell in line.split("\t")) if cell]
    cells = [cell for cell in line.split(" ") if cell]
    if len(cells) == 1 and (saved := re.fullmatch(r"(.+?)[,;](?:(\d+)[,;](\d+)[,;])?([^,;]+)", cells[0])):
        return [cell for cell in saved.groups() if cell] if _TAG.fullmatch(saved[4]) else cells  # by a spreadsheet
    return cells


def looks_like(head: str) -> bool:
    rows = [_cells(line) for line in head.splitlines()[:200] if line.strip() and not line.startswith("#")]
    tagged = [cells for cells in rows if 1 < len(cells) < 7 and re.fullmatch(r"O|[BIESLU](-.+)?", cells[-1])]
    return len(tagged) > max(0.8 * len(rows) - 2, 1)


def read(source: Source) -> Iterator[Document]:
    for row, (name, lines) in enumerate(_blocks(source), 1):
        with source.record():
            yield _document(name or f"{source.name}-{row}", lines)


def _blocks(source: Source) -> Iterator[tuple[str, Numbered]]:
    """Each document's id and lines. Until a file marks a document, each sentence is one."""
    name, marked, size, begun = "", False, 0, False
    lines: Numbered = []
    tagged = looks_like(source.head)
    for number, line in source.lines():
        start, cells = _DOCUMENT.match(line.strip()), _cells(line)
        if start or (not marked and not cells):
            if lines or name:
                yield name, lines
            name, lines, size, marked = (start and start[1] or "").strip(), [], 0, bool(start)
            continue
        is_token = len(cells) > 1 and bool(_TAG.fullmatch(cells[-1])) and not line.startswith(_TEXT)
        if not begun and number <= 5 and tagged and not is_token and not marked:
            continue  # a heading
        if not begun and len(cells) > 1 and cells[0].lower() in _HEADER and not is_token:
            continue
        if line.startswith("#") and not line.startswith(_TEXT) and not (is_token and ("\t" in line or len(cells) < 5)):
            continue
        if cells or lines:
            lines.append((number, line))
            begun = True
            check_size(size := size + len(line) + 1, f"line {lines[0][0]}")
    if lines or name:
        yield name, lines


def _token(number: int, cells: list[str]) -> Token:
    span = None
    if len(cells) > 2 and all(re.fullmatch(r"[0-9]{1,12}", cell) for cell in cells[1:3]):
        span, cells = (int(cells[1]), int(cells[2])), [cells[0], *cells[3:]]
    if len(cells) == 1:
        return Token(number, cells[0], span, "", "")
    if not (tag := _TAG.fullmatch(cells[-1])):
        raise ZooError(
            f"line {number}: the last column must be a tag such as O, B-TYPE or I-TYPE, not {cells[-1][:40]!r}"
        )
    return Token(number, cells[0], span, "O" if tag[1] else tag[2].upper(), tag[3] or "entity")


def _document(identifier: str, lines: Numbered) -> Document:
    sentences: list[list[Token]] = [[]]
    stated = None
    for number, line in lines:
        if line.startswith(_TEXT):
            with at(f"line {number}"):
                stated = expect(parse_json(line.removeprefix(_TEXT)), str, "the text")
        elif cells := _cells(line):
            sentences[-1].append(_token(number, cells))
        elif sentences[-1]:
            sentences.append([])
    tokens = [token for sentence in sentences for token in sentence]
    untagged = [token for token in tokens if not token.prefix]
    if 0 < len(untagged) < len(tokens):
        raise ZooError(f"line {untagged[0].line}: {untagged[0].text[:40]!r} has no tag, or a tag has no token")
    text, spans = _layout(tokens, stated)
    document = Document(identifier, text, mentions=None if untagged else [])
    for sentence in filter(None, sentences):
        document.segments.append(Segment("sentence", spans[sentence[0].line][0], spans[sentence[-1].line][1]))
        if document.mentions is not None:
            for first, last in _chunks(sentence):
                start, end = spans[first.line][0], spans[last.line][1]
                document.mentions.append(Mention(start, end, text[start:end], first.label))
    return document


def _layout(tokens: list[Token], stated: str | None) -> tuple[str, dict[int, tuple[int, int]]]:
    """The text, and the span of the token on each line. Without offsets, one space stands between tokens."""
    parts, spans, cursor = [], {}, 0
    for token in tokens:
        start, end = token.span or (cursor + bool(cursor), cursor + bool(cursor) + len(token.text))
        with at(f"line {token.line}"):
            check_size(end)
            if start < cursor:
                raise ZooError("the offsets run backwards; put `# doc_id = ID` before each document")
            if end - start != len(token.text):
                raise ZooError(f"{token.text[:40]!r} is not {end - start} characters long, as its offsets say")
            if stated is not None:
                check_span(stated, start, end, token.text)
        parts += [" " * (start - cursor), token.text]
        spans[token.line], cursor = (start, end), end
    return "".join(parts) if stated is None else stated, spans


def _chunks(sentence: list[Token]) -> list[list[Token]]:
    """Each mention's first and last token, in any of the schemes IO, IOB1, BIO, IOBES and BILOU."""
    chunks: list[list[Token]] = []
    for before, token in zip([None, *sentence], sentence, strict=False):
        if before and before.prefix in "BI" and token.prefix in "IEL" and token.label == before.label:
            chunks[-1][1] = token
        elif token.prefix != "O":
            chunks.append([token, token])
    return chunks


def write(documents: Iterable[Document], file: IO[str]) -> None:
    lost: Counter[str] = Counter()
    for document in documents:
        mentions = _flat(document, lost)
        losses.count_details(Document("", "", mentions=mentions), lost)
        lost["relations"] += len(document.relations or [])
        lost["concept ids"] += sum(len(m.concepts) for m in mentions)
        text, edges = document.text, sorted({offset for m in mentions for offset in (m.start, m.end)})
        spans = [  # words, cut where a mention starts or ends inside one
            span
            for a, b in word_spans(text)
            for span in pairwise([a, *edges[bisect_right(edges, a) : bisect_left(edges, b)], b])
        ]
        starts, tags = [start for start, _ in spans], ["O"] * len(spans)
        for m in mentions:
            first, stop = bisect_left(starts, m.start), bisect_left(starts, m.end)
            label = " ".join(m.label.split())
            tags[first:stop] = [f"{'I' if i else 'B'}-{label}" if label else "BI"[i > 0] for i in range(stop - first)]
            exact = first < stop and (spans[first][0], spans[stop - 1][1]) == (m.start, m.end)
            lost["white space at a mention's edge"] += not exact

        file.write(f"# doc_id = {' '.join(document.id.split())}\n")
        if "".join(" " * (a - end) + text[a:b] for (_, end), (a, b) in pairwise([(0, 0), *spans])) != text:
            file.write(_TEXT + jsonl.dumps(text) + "\n")
        breaks = {bisect_left(starts, start) for start in sentence_starts(document)}
        for index, ((start, end), tag) in enumerate(zip(spans, tags, strict=True)):
            file.write("\n" * (index > 0 and index in breaks and not tag.startswith("I")))
            file.write(f"{text[start:end]}\t{start}\t{end}" + f"\t{tag}" * (document.mentions is not None) + "\n")
        file.write("\n")
    losses.report("CoNLL", lost)


def _flat(document: Document, lost: Counter[str]) -> list[Mention]:
    """Of mentions that overlap, the longest."""
    taken, kept = bytearray(len(document.text)), []
    for m in sorted(document.mentions or [], key=lambda m: (m.start - m.end, m.start)):
        if taken.find(1, m.start, m.end) < 0:
            taken[m.start : m.end] = b"\1" * (m.end - m.start)
            kept.append(m)
    lost["nested or overlapping mentions"] += len(document.mentions or []) - len(kept)
    return kept
