"""JATS full text, as in PubMed Central: the title, abstracts, headings, paragraphs, captions and tables."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from zoo.document import Cell, Document
from zoo.errors import ZooError
from zoo.formats import blocks as full_text
from zoo.formats.blocks import Block
from zoo.formats.citation import details
from zoo.formats.fields import expect
from zoo.formats.source import Source
from zoo.formats.xml_records import plain, records, squeezed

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
    blocks = [Block("title", ": ".join(map(_line, titles)))]
    for abstract in meta.iterfind("abstract"):
        parts = [b.text.removesuffix(":") + ":" if b.name == "heading" else b.text for b in _blocks(abstract)]
        blocks.append(Block("abstract", " ".join(part for part in parts if part.lower() != "abstract:")))
    for part in article:
        if part.tag in ("body", "back", "floats-group", "floats-wrap"):
            blocks += _blocks(part)
    identifier = metadata["pmid"] or metadata.get("pmcid") or metadata.get("doi") or name
    return full_text.joined(identifier, blocks, metadata)


def _line(element: Element) -> str:
    return squeezed(" ".join(block.text for block in _blocks(element)))


def _blocks(root: Element) -> list[Block]:
    """In reading order. A figure or table that stands inside a paragraph comes after it."""
    blocks: list[Block] = []
    run: list[str] = []
    floats: list[Element] = []

    def flush(kind: str) -> None:
        if text := squeezed("".join(run)):
            blocks.append(Block(kind, text))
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
    if element.tag == "table":
        parts = [*element.iterfind("thead"), element, *element.iterfind("tbody"), *element.iterfind("tfoot")]
        rows = [[_cell(cell, part.tag == "thead") for cell in row] for part in parts for row in part.iterfind("tr")]
        return [full_text.table(rows, "")]
    heading = [child for child in element if child.tag in ("label", "caption")]
    rest = Element("rest")
    rest.extend(child for child in element if child not in heading)
    caption = " ".join(map(_line, heading)).strip()
    inner = [block._replace(caption=block.caption or caption) for block in _blocks(rest)]
    return [Block("caption", caption)] * bool(caption) + inner


def _cell(cell: Element, in_head: bool) -> Cell:
    rowspan, colspan = (max(expect(cell.get(name) or 1, int, f"a cell's {name}"), 1) for name in ("rowspan", "colspan"))
    text, header = _line(cell), in_head or cell.tag == "th"
    bold = bool(text) and any(plain(part) and text.startswith(plain(part)) for part in cell.iter("bold"))
    return Cell(0, 0, text, 0, 0, header=header, bold=bold, rowspan=rowspan, colspan=colspan)
