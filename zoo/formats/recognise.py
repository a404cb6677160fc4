"""Which format a file is in: by its content where that is unmistakable, and else by its ending."""

import re

from zoo import files
from zoo.errors import ZooError
from zoo.formats import bionne, brat, conll, gutbrainie_tables, medline, pubtator, ris, spreadsheet
from zoo.formats.source import Source

ENDINGS = {
    **dict.fromkeys([".jsonl", ".ndjson"], "jsonl"),
    **dict.fromkeys([".nbib", ".medline"], "medline"),
    **dict.fromkeys([".csv", ".tsv", ".tab"], "csv"),
    **dict.fromkeys([".conll", ".iob", ".bio"], "conll"),
    **dict.fromkeys(brat.ENDINGS, "brat"),
    ".json": "gutbrainie",
    ".pubtator": "pubtator",
    ".ris": "ris",
    ".nxml": "jats",
    ".bioc": "bioc",
    ".xml": "",
    ".txt": "text",
}
_XML = {
    "pubmed": r"<Pubmed(Book)?Article(Set)?[\s/>]",
    "bioc": r"<collection[\s/>]|<document>\s*<id>",
    "jats": r"<article-meta[\s>]|<journal-meta[\s>]|<pmc-articleset",
}
_JSON = {
    "bioc": r'"(passages|documents|PubTator3)"\s*:\s*\[',
    "nlp-tdms": r'"(numberCells|mergedAllColumns)"\s*:\s*\[',
    "docred": r'"(vertexSet|sents)"\s*:\s*\[',
}


def recognise(source: Source) -> str:
    ending = files.ending(source.path)
    by_ending, head = ENDINGS.get(ending), source.head.lstrip()
    if by_ending == "brat" or (by_ending == "text" and brat.beside(source.path, *brat.ENDINGS)):
        return "brat"
    if head.startswith("<") and (format := _first_match(_XML, head)):
        return format
    if re.match(r'\[\s*\{|\{\s*("|$)', head):
        if _is_our_record(head):
            return "jsonl"
        if (format := _first_match(_JSON, head)) or (not ending and head[0] == "{"):
            return format or "gutbrainie"
    if by_ending not in ("jsonl", "gutbrainie", "") and (format := _by_lines(source.head, by_ending)):
        return format
    if by_ending or not ending:
        return by_ending or "text"
    if not head:
        raise ZooError("the file is empty")
    if ending == ".xml":
        raise ZooError("not PubMed XML, JATS or BioC by its first lines; if it is one of them, name it with --from")
    raise ZooError("cannot tell the format from the ending or the content; name it with --from")


def _first_match(patterns: dict[str, str], head: str) -> str | None:
    found = [(match.start(), name) for name, pattern in patterns.items() if (match := re.search(pattern, head))]
    return min(found)[1] if found else None


def _is_our_record(head: str) -> bool:
    line = re.split(r"[\r\n]", head, maxsplit=1)[0]
    try:
        return line[0] == "{" and isinstance(files.parse_json(line).get("text"), str)
    except ZooError:  # such as a line that is longer than the head
        return bool(re.match(r'\{\s*("id"\s*:[^{\[]*?)?"text"\s*:\s*"', line))


def _by_lines(head: str, by_ending: str | None) -> str | None:
    header = spreadsheet.find_header(head) if by_ending in (None, "text", "csv") else None
    lines = [line for line in re.split(r"[\r\n]+", head) if line.strip()][:30]
    if by_ending in (None, "text", "csv") and bionne.find_header(head):
        return "bionne"
    if by_ending == "csv" and header:
        return "gutbrainie-table" if gutbrainie_tables.find_header(head) else "csv"
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        if (found := pubtator.TEXT_LINE.match(line)) and found[2] in "taTA":
            return "pubtator"
        for name, start in (("medline", medline.START), ("ris", ris.START)):
            if start.match(line) and re.match(r"\s*[A-Za-z][A-Za-z0-9]{1,3}\s*[-–](\s|$)", following):
                return name
    if gutbrainie_tables.find_header(head):
        return "gutbrainie-table"
    if conll.looks_like(head):
        return "conll"
    known = {name for names in spreadsheet.COLUMNS.values() for name in names}
    if header and len(known.intersection(header.keys)) > 1 and header.line <= 10:
        return "csv"
    return None
