"""The records of a large XML file, each parsed by itself.

So memory is that of one record, and a malformed one can be skipped. The parser never sees a DTD: no entity is fetched
or expanded, but for the named characters that HTML has too.
"""

import re
from collections.abc import Iterator
from html.entities import html5
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from zoo.errors import ZooError
from zoo.files import check_depth
from zoo.formats.source import Source, check_size

MAX_TAGS = 2_000_000  # in one record


def records(source: Source, *tags: str) -> Iterator[tuple[str, Element]]:
    """Each element with one of these tags, and its place."""
    for number, (line, text) in enumerate(_cut(source, tags), 1):
        place = f"line {line}, record {number}"
        with source.record(place):
            yield place, _parse(text, line)


def _cut(source: Source, tags: tuple[str, ...]) -> Iterator[tuple[int, str]]:
    """The text of each record, with the line that it starts on."""
    mark = re.compile(rf"<(?:!--.*?(?:-->|\Z)|!\[CDATA\[.*?(?:\]\]>|\Z)|(/?)(?:{'|'.join(tags)})(?:\s[^<>]*)?>)", re.S)
    chunks = source.chunks()
    buffer, start, position = "", 0, 0  # `start` is that of the open record, or of the text after the last one
    line, inside, ended, root = 1, False, False, None
    while True:
        found = mark.search(buffer, position)
        if not ended and (found is None or found.end() == len(buffer)):
            check_size(len(buffer) - start, f"line {line}")
            position = (found.start() if found else max(buffer.rfind("<", position), position)) - start
            chunk = next(chunks, "")
            buffer, start, ended = buffer[start:] + chunk, 0, not chunk
            continue
        if found is None:
            break
        position = found.end()
        if found[1] is None:  # a comment, or CDATA
            continue
        piece = buffer[start : found.end() if found[1] else found.start()]
        if inside:
            yield line, piece
        elif root is None:
            root = _root(piece)
        line, start = line + _line_breaks(piece), start + len(piece)
        if found[1] and not inside:
            source.refuse(f"line {line}", f"{found[0]} has no start tag")
        inside = not found[1] and not found[0].endswith("/>")

    rest = buffer[start:]
    if inside:
        yield line, rest
    elif root is None and not _root(rest):
        raise ZooError("not XML")
    elif root and not re.search(rf"</{re.escape(root)}\s*>", rest):
        source.refuse(f"line {line}", f"the file ends before </{root}>; was it cut short?")


def _root(prolog: str) -> str:
    found = re.search(r"<([A-Za-z_][\w.:-]*)", re.sub(r"(?s)<!--.*?(?:-->|\Z)", "", prolog))
    return found[1] if found else ""


def _line_breaks(text: str) -> int:
    return text.count("\n") or text.count("\r")


def _parse(text: str, line: int) -> Element:
    if text.count("<") > MAX_TAGS:
        raise ZooError(f"a record is over the limit of {MAX_TAGS:,} tags")

    def named(name: str, is_parameter: bool) -> None:
        if f"{name};" not in html5:
            raise ZooError(f"the entity &{name}; is not a standard character, and a file's own are never expanded")
        builder.data(html5[f"{name};"])

    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.UseForeignDTD()  # so that an unknown entity goes to `named`
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler, parser.SkippedEntityHandler = builder.data, named
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        cause = expat.ErrorString(error.code).replace("no element found", "the record is not closed")
        raise ZooError(f"not valid XML at line {line + error.lineno - 1}: {cause}") from error
    element = builder.close()
    check_depth(element, iter)
    return element


def plain(element: Element | None) -> str:
    """An element's text on one line, without its inline tags."""
    return "" if element is None else squeezed("".join(element.itertext()))


def squeezed(text: str) -> str:
    """XML's own white space, as single spaces. No-break and thin spaces are text."""
    text = text.replace("\n", " ").replace("\t", " ").replace("\r", " ").strip(" ")
    return re.sub("  +", " ", text) if "  " in text else text
