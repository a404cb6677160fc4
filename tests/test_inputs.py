"""What holds for every reader: folders, encodings, bad records and limits."""

import gzip
import json
import tracemalloc
from pathlib import Path

import pytest
from conftest import read

import zoo
from zoo import ZooError
from zoo.formats import source


def article(pmid, title="Gut"):
    citation = f"<PMID>{pmid}</PMID><Article><ArticleTitle>{title}</ArticleTitle></Article>"
    return f"<PubmedArticle><MedlineCitation>{citation}</MedlineCitation></PubmedArticle>\n"


def pubmed(*articles, prolog=""):
    return f"{prolog}<PubmedArticleSet>\n{''.join(articles)}</PubmedArticleSet>"


def passage(identifier, offset=0):
    return {"id": identifier, "passages": [{"offset": offset, "text": "Gut"}]}


def ids(printed):
    return [json.loads(line)["id"] for line in printed.out.splitlines()]


BAD_IN_THE_MIDDLE = [
    ("a.xml", pubmed(article(1), article(2, "a < b"), article(3)), "line 3, record 2: not valid XML"),
    ("a.xml", pubmed(article(1), article(""), article(3)), "line 3, record 2: the record has no PMID"),
    ("a.xml", pubmed(article(1), article(2)[:40], article(3)), "record 2: not valid XML"),
    ("a.nbib", "PMID- 1\nTI  - a\n\nPMID- x\nTI  - b\n\nPMID- 3\nTI  - c\n", "line 4: the PMID must be a number"),
    ("a.ris", "TY  - JOUR\nTI  - a\nER  -\nTY  - JOUR\nTI  - b\nTY  - JOUR\nTI  - c\nER  -\n", "line 4: the record"),
    ("a.csv", "pmid,title,abstract\n1,a,b\n2,a,b,c\n3,a,b\n", "line 3: 4 cells under 3 columns"),
    ("a.csv", 'pmid,title,abstract\n1,a,b\n2,"a,b\n3,a,b\n', "line 3: a quote is not closed"),
    ("a.csv", "pmid,title,abstract\n1,a,b\n3.7E+07,a,b\n3,a,b\n", "line 3: a spreadsheet has rounded the PMID"),
    ("a.jsonl", '{"text": "a"}\n{"text": \n{"text": "c"}\n', "line 2: not valid JSON"),
    ("a.pubtator", "1|t|a\n2|t|b\n2\t0\t1\tx\tX\n3|t|c\n", "line 3: the offsets"),
    ("a.json", '{"1": {"title": "a"}, "2": {"title": 5}, "3": {"title": "c"}}', "article 2: "),
    ("a.json", json.dumps({"documents": [passage("1"), passage("2", "x"), passage("3")]}), "record 2: 'offset'"),
    ("a.conll", "# doc_id = 1\na\tO\n# doc_id = 2\na\tO\nb\tNN\n# doc_id = 3\nc\tO\n", "line 5: the last column"),
]


@pytest.mark.parametrize(("name", "content", "message"), BAD_IN_THE_MIDDLE, ids=[c[2] for c in BAD_IN_THE_MIDDLE])
def test_a_bad_record_stops_the_run_unless_it_is_skipped(run, refused, name, content, message):
    Path(name).write_text(content)
    error = refused("convert", name, "--output", "out.jsonl")
    assert error.startswith(f"error: {name}: ") and message in error
    printed = run("convert", name, "--skip-bad")
    assert ids(printed) == ["1", "3"] and message in printed.err and "skipped 1 bad record\n" in printed.err


def test_a_folder_is_read_in_order_and_says_what_it_leaves(run, refused):
    Path("in/more").mkdir(parents=True)
    Path("in/a.xml.gz").write_bytes(gzip.compress(pubmed(article(1)).encode()))
    Path("in/b.xml").write_text(pubmed(article(2), article(3))[:-30])
    for name in ("more/c.txt", ".hidden.txt", "figure.png"):
        Path("in", name).write_text("Gut")
    assert "b.xml: line 3" in refused("convert", "in")
    printed = run("convert", "in", "--skip-bad")
    assert ids(printed) == ["1", "2", "more/c"] and "figure.png" in printed.err and "skipped 1 " in printed.err


def test_from_overrides_the_content(run):
    Path("a.txt").write_text("7|t|Gut\n")
    assert (ids(run("convert", "a.txt")), ids(run("convert", "a.txt", "--from", "text"))) == (["7"], ["a"])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "title,abstract\nMénière,\n"),
        ("a.xml", pubmed(article(1, "Ménière"), prolog='<?xml version="1.0" encoding="UTF-8"?>')),
        ("a.json", '{"1": {"title": "Ménière"}}'),
        ("a.ris", "TY  - JOUR\nTI  - Ménière\nER  -\n"),
    ],
)
def test_another_encoding_must_be_named(run, refused, name, content, encoding):
    Path(name).write_text(content, encoding)
    assert "--encoding" in refused("convert", name, "--skip-bad")
    assert json.loads(run("convert", name, "--encoding", encoding).out)["text"] == "Ménière "
    assert "unknown encoding" in refused("convert", name, "--encoding", "klingon")


def test_entities_are_neither_expanded_nor_fetched(server):
    Path("secret").write_text("secret")
    server.files["/x"] = b"fetched"
    laughs = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    outer = f'<!ENTITY file SYSTEM "{Path("secret").absolute().as_uri()}"><!ENTITY web SYSTEM "{server.url}/x">'
    prolog = f'<!DOCTYPE PubmedArticleSet SYSTEM "{server.url}/x" [<!ENTITY e0 "ha">{laughs}{outer}]>'
    for name in ("e9", "file", "web"):
        with pytest.raises(ZooError, match=f"&{name}; .* never expanded"):
            read("a.xml", pubmed(article(1, f"&{name};"), prolog=prolog))
    assert [d.id for d in read("a.xml", pubmed(article(1), prolog=prolog))] == ["1"] and not server.fetched


@pytest.mark.parametrize(
    ("name", "start", "piece"),
    [
        ("a.txt", "", "a"),
        ("a.jsonl", '{"text": "', "a"),
        ("a.json", '{"1": {"title": "', "a"),
        ("a.xml", "<PubmedArticleSet><PubmedArticle>", "a"),
        ("a.csv", 'title,abstract\na,"', "a" * 99 + "\n"),
        ("a.ris", "TY  - JOUR\n", "a" * 99 + "\n"),
        ("a.conll", "", "a" * 99 + "\tO\n"),
    ],
)
def test_an_endless_record_is_refused(monkeypatch, name, start, piece):
    monkeypatch.setattr(source, "MAX_RECORD", 100_000)
    with pytest.raises(ZooError, match="over the limit of 100,000 characters"):
        read(name, start + piece * (3_000_000 // len(piece)))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.xml", pubmed(article(1, "<i>" * 5000 + "</i>" * 5000)), "limit is 100 levels"),
        ("a.json", '{"1": ' + "[" * 100_000, "limit is 100 levels"),
        ("a.json", json.dumps({"documents": [passage("1", 10**12)]}), "over the limit"),
        ("a.conll", f"a\t{10**11}\t{10**11 + 1}\tO\n", "over the limit"),
        ("a.xml", pubmed(article(1)).removesuffix("</PubmedArticleSet>"), "cut short"),
        ("a.csv", "name,year\na,1\n", "names a column title, abstract or text"),
        ("a.csv", "title,Title\na,b\n", "2 columns are named"),
        ("a.xlsx", "PK", "save it as CSV"),
        ("a.ann", "T1\tX 0 1\ta\n", "side by side"),
    ],
    ids=range(9),
)
def test_what_cannot_be_read_is_refused_with_the_cause(name, content, message):
    with pytest.raises(ZooError, match=message):
        read(name, content)


def test_records_may_straddle_the_pieces_that_are_read(monkeypatch):
    content = pubmed(*(article(n, "<![CDATA[</PubmedArticle>]]> é") + "<!-- <PubmedArticle> -->" for n in range(5)))
    for size in range(1, 40):
        pieces = [content[start : start + size] for start in range(0, len(content), size)]
        monkeypatch.setattr(source.Source, "chunks", lambda _, pieces=pieces: iter(pieces))
        assert [d.text for d in read("a.xml", content)] == ["</PubmedArticle> é "] * 5


def test_memory_does_not_grow_with_the_file():
    def peak(records):
        Path("a.xml").write_text(pubmed(*[article(1, "gut " * 2000)] * records))
        tracemalloc.start()
        zoo.write(zoo.read("a.xml"), "a.jsonl")
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(2000) < 1.2 * peak(500)
