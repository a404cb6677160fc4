"""PubMed XML, as in efetch's results and the baseline files: articles, books and chapters."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from zoo.document import Document
from zoo.errors import ZooError
from zoo.formats.citation import cited, details
from zoo.formats.source import Source
from zoo.formats.xml_records import plain, records

_DELETED = "citations that the file lists as deleted; other files' copies are not removed"


def read(source: Source) -> Iterator[Document]:
    for place, record in records(source, "PubmedArticle", "PubmedBookArticle", "DeleteCitation"):
        with source.record(place):
            if record.tag == "DeleteCitation":
                source.notes[_DELETED] += len(record)
            else:
                yield _document(record)


def _first(element: Element, *paths: str) -> str:
    return next(filter(None, (plain(element.find(path)) for path in paths)), "")


def _document(record: Element) -> Document:
    citation = record.find("MedlineCitation" if record.tag == "PubmedArticle" else "BookDocument")
    if citation is None or not (pmid := _first(citation, "PMID")):
        raise ZooError("the record has no PMID")
    article = next(citation.iterfind("Article"), citation)
    sections = article.findall("Abstract/AbstractText") or citation.findall("OtherAbstract[1]/AbstractText")
    authors = [
        f"{_first(author, 'LastName', 'CollectiveName')} {_first(author, 'Initials')}".strip()
        for author in article.iterfind("AuthorList/Author")
    ]
    doi = _first(record, "*/ArticleIdList/ArticleId[@IdType='doi']", "*/Article/ELocationID[@EIdType='doi']")
    date = _first(article, "Journal/JournalIssue/PubDate", "Book/PubDate")
    return cited(
        pmid,
        _first(article, "ArticleTitle", "VernacularTitle", "Book/BookTitle"),
        " ".join(filter(None, map(_section, sections))),
        details(pmid, doi, date, _first(article, "Journal/Title", "Book/BookTitle"), authors),
    )


def _section(section: Element) -> str:
    """With its name in front, as MEDLINE has it."""
    label = section.get("Label", "").strip()
    return plain(section) if label in ("", "UNLABELLED") else f"{label}: {plain(section)}".rstrip()
