"""JATS full text, as in PubMed Central: the title, abstracts, headings, paragraphs, captions and tables."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from zoo.document import Document, Segment
from zoo.errors import ZooError
from zoo.formats.citation import details
from zoo.formats.source import Source
from zoo.formats.xml_records import plain, records, squeezed

Block = tuple[str, str]  # a segment's name and its text
_BLOCKS = {"p", "title", "sec", "list", "list-item", "def-item", "term", "disp-quote", "statement", "fn", "caption"}
_FLOATS = {"fig", "fig-group", "table-wrap", "table-wrap-group", "boxed-text", "supplementary-material", "table"}
_UNREAD = {"ref-list", "object-id", "sec-meta", "permissions", "mml:annotation", "mml:annotation-xml", "alt-text"}


def read(source: Source) -> Iterator[Document]:
    for row, (place, article) in enumerate(records(source, "article"), 1):
        with source.record(place):
            source.notes["sub-articles left out, such as reviews and replies"] += len(article.findall("sub-article"))
            yield _document(article, source.name if row == 1 else f"{source.name}-{row}")


def _document(article: Element, name: str) -> Document:
    if (meta := article.find("front/article-meta")) is None:
        raise ZooError("not a JATS article: it has no <front> with <article-meta>")
    ids = {found.get("pub-id-type"): plain(found) for found in meta.iterfind("article-id")}
    authors = [" ".join(map(plain, n)) for n in meta.iterfind("contrib-group/contrib[@contrib-type='author']/name")]
    journal, year = (plain(article.find(f"front//{path}")) for path in ("journal-title", "pub-date/year"))
    metadata = details(ids.get("pmid", ""), ids.get("doi", ""), year, journal, authors)
    if pmc := ids.get("pmc") or ids.get("pmcid"):
        metadata["pmcid"] = f"PMC{pmc.removeprefix('PMC')}"

    titles = [*meta.iterfind("title-group/article-title"), *meta.iterfind("title-group/subtitle")]
    blocks = [("title", ": ".join(map(_line, titles)))]
    for abstract in meta.iterfind("abstract"):
        parts = [text.removesuffix(":") + ":" if kind == "heading" else text for kind, text in _blocks(abstract)]
        blocks.append(("abstract", " ".join(part for part in parts if part.lower() != "abstract:")))
    for part in article:
        if part.tag in ("body", "back", "floats-group", "floats-wrap"):
            blocks += _blocks(part)

    segments, start = [], 0
    for kind, text in (blocks := [block for block in blocks if block[1]]):
        segments.append(Segment(kind, start, start + len(text)))
        start += len(text) + 2
    identifier = metadata["pmid"] or metadata.get("pmcid") or metadata.get("doi") or name
    return Document(identifier, "\n\n".join(text for _, text in blocks), segments, metadata=metadata)


def _line(element: Element) -> str:
    return " ".join(text for _, text in _blocks(element))


def _blocks(root: Element) -> list[Block]:
    """In reading order. A figure or table that stands inside a paragraph comes after it."""
    blocks: list[Block] = []
    run: list[str] = []
    floats: list[Element] = []

    def flush(kind: str) -> None:
        if text := squeezed("".join(run)):
            blocks.append((kind, text))
        blocks.extend(block for element in floats for block in _float(element))
        run.clear()
        floats.clear()

    def walk(element: Element) -> None:
        run.append(element.text or "")
        before = ""
        for child in _read_children(element):
            if child.tag in _FLOATS:
                floats.append(child)
            elif child.tag in _BLOCKS:
                if before != "label":  # a section's or an item's number stays with its text
                    flush("paragraph")
                walk(child)
                flush("heading" if child.tag == "title" else "paragraph")
            elif child.tag == "tex-math":  # without the preamble that PubMed Central puts round each formula
                run.append(plain(child).rpartition("\\begin{document}")[2].partition("\\end{document}")[0])
            elif child.tag not in _UNREAD:
                walk(child)
                run.append(" " * (child.tag in ("label", "break")))
            run.append(child.tail or "")
            before = child.tag

    walk(root)
    flush("paragraph")
    return blocks


def _read_children(element: Element) -> list[Element]:
    """Of several forms of one formula or table, one is read."""
    if element.tag == "alternatives":
        return [child for tag in ("table", "mml:math", "tex-math") for child in element if child.tag == tag][:1]
    return list(element)


def _float(element: Element) -> list[Block]:
    if element.tag == "table":  # a line a row, with tabs between the cells
        rows = [*element.iterfind("tr"), *element.iterfind("*/tr")]
        return [("table", "\n".join("\t".join(map(_line, row)) for row in rows))]
    heading = [child for child in element if child.tag in ("label", "caption")]
    rest = Element("rest")
    rest.extend(child for child in element if child not in heading)
    caption = " ".join(map(_line, heading)).strip()
    return [("caption", caption)] * bool(caption) + _blocks(rest)
