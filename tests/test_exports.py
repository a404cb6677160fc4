"""What a literature search gives: PubMed XML, MEDLINE, RIS, CSV and JATS."""

import csv
import io
import re

import pytest
from conftest import read

import zoo
from zoo.formats.losses import title_and_abstract

ANSWERS = {
    "pubmed_inline_tags.xml": [
        (
            "90000006",
            "Effect of Bifidobacterium longum on stress.",
            "BACKGROUND: B. longum makes vitamin B9 in the gut. RESULTS: Cortisol fell and Ca2+ flux rose (p < 0.05). "
            "CONCLUSIONS: The strain may dampen TNF-α signalling.",
        ),
        ("90000007", "A letter on the vagus nerve.", ""),
    ],
    "medline_bom_crlf.nbib": [
        (
            "90000008",
            "Faecal transfer from stressed donors changes exploratory behaviour in germ-free mice.",
            "Recipients lost Akkermansia muciniphila within one week. Plasma kynurenine rose, and microglia in the "
            "amygdala became more active than in control animals.",
        ),
        (
            "90000009",
            "Fibre and migraine.",
            "Oat fibre did not change the number of migraine days over twelve weeks of follow-up.",
        ),
    ],
    "embase.ris": [
        (
            "L9000010",
            "Psyllium in irritable bowel syndrome with low mood",
            "Psyllium increased Faecalibacterium and improved mood scores.",
        ),
        ("L9000011", "Indole and the blood-brain barrier", "Indole tightened the barrier in cultured endothelium."),
        ("L9000012", "Conference note on enteric glia", ""),
    ],
    "semicolons.csv": [
        ("90000013", "Yoghurt, stress and sleep", "Cortisol fell; sleep improved by 0,5 hours."),
        ("90000014", 'The "second brain" in colitis', "Enteric neurons were lost.\nGlia were spared."),
        ("90000015", "Editorial on psychobiotics", ""),
    ],
}


def parts(documents):
    return [(d.id, *title_and_abstract(d)) for d in documents]


@pytest.mark.parametrize("name", ANSWERS)
def test_cases_under_any_name_and_line_ending(cases, name):
    assert parts(zoo.read(cases / name)) == ANSWERS[name]
    clean = (cases / name).read_text("utf-8-sig")
    for saved in (clean.replace("\n", "\r\n"), clean.replace("\n", "\r"), f"\ufeff\n\n{clean}\n \n", clean.rstrip()):
        for path in (name.upper(), "export.txt", "export"):
            assert parts(read(path, saved)) == ANSWERS[name]


@pytest.mark.parametrize("name", ["medline_bom_crlf.nbib", "embase.ris"])
def test_tags_in_lower_case_under_a_heading(cases, name):
    lowered = re.sub(r"(?m)^[A-Z0-9 ]{4}-", lambda tag: tag[0].lower(), (cases / name).read_text("utf-8-sig"))
    assert parts(read(name, f"My search, 2024\n\n{lowered}")) == ANSWERS[name]
    assert parts(read(name, lowered.replace("  - ", "\u00a0\u00a0–\u00a0"))) == ANSWERS[name]  # by a word processor


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("header", [["PMID", "Title", "Abstract"], [" pubmed_id", "ARTICLE TITLE ", "Abstract Note"]])
def test_a_table_with_any_separator_heading_and_empty_rows(delimiter, header):
    first, *rest = rows = ANSWERS["semicolons.csv"]
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter).writerows([["Title search; gut, brain"], [], header, first, [""] * 3, *rest])
    assert parts(read("a.csv", file.getvalue())) == rows


def test_a_table_keeps_the_users_columns_and_knows_a_pmid_from_a_row_number():
    first, second = read("a.tsv", 'title\tabstract\tPMID\tMy note\n"Leaky" gut\t5" tubes\t123.0\tkeep\nB\tNaN\t\t\n')
    assert parts([first, second]) == [("123", '"Leaky" gut', '5" tubes'), ("2", "B", "")]
    assert (first.metadata, second.metadata) == ({"pmid": "123", "My note": "keep"}, {"pmid": None})


def test_a_pmid_however_it_is_written(caplog):
    cells = ["1234", "1234.0", '"1,234"', "1\u202f234", "1.234E+03", "PMID: 1234", "１２３４", "#REF!"]
    documents = read("a.csv", "pmid,title,abstract\n" + "".join(f"{cell},a,b\n" for cell in cells) + "(id),,\n")
    assert [d.metadata["pmid"] for d in documents] == ["1234"] * 7 + [None] * 2
    assert "not used as one: 2" in caplog.text and "empty documents: 1" in caplog.text


def test_a_book_chapter_and_a_deletion(caplog):
    (document,) = read(
        "a.xml",
        """<PubmedArticleSet><PubmedBookArticle><BookDocument><PMID>7</PMID><Book><BookTitle>A book</BookTitle></Book>
        <ArticleTitle>A chapter</ArticleTitle><Abstract><AbstractText>&alpha;&#160;cells</AbstractText></Abstract>
        </BookDocument></PubmedBookArticle><!-- <PubmedArticle> -->
        <DeleteCitation><PMID>8</PMID><PMID>9</PMID></DeleteCitation></PubmedArticleSet>""",
    )
    assert parts([document]) == [("7", "A chapter", "α\u00a0cells")] and document.metadata["journal"] == "A book"
    assert re.search("deleted.*: 2", caplog.text)


def test_jats_in_reading_order():
    (document,) = read(
        "a.nxml",
        """<article><front><article-meta><article-id pub-id-type="pmc">5</article-id>
        <title-group><article-title>On <italic>E. coli</italic></article-title></title-group>
        <abstract><sec><title>Aim</title><p>To see.</p></sec></abstract></article-meta></front>
        <body><sec><title>Results</title><p>It grew<table-wrap><label>Table 1</label><caption><p>Growth</p></caption>
        <table><tr><th>Day</th><th>OD</th></tr><tr><td>1</td><td>0.4</td></tr></table></table-wrap> fast.</p></sec>
        </body><back><ref-list><ref>Another paper</ref></ref-list></back></article>""",
    )
    assert document.id == "PMC5"
    assert [(s.name, document.text[s.start : s.end]) for s in document.segments] == [
        ("title", "On E. coli"),
        ("abstract", "Aim: To see."),
        ("heading", "Results"),
        ("paragraph", "It grew fast."),
        ("caption", "Table 1 Growth"),
        ("table", "Day\tOD\n1\t0.4"),
    ]


@pytest.mark.parametrize(
    ("name", "count", "key", "first"),
    [
        ("pubmed_structured_inline.xml", 1, "pmid", "27797938"),
        ("pubmed_book.xml", 1, "pmid", "32150360"),
        ("medline.txt", 4, "pmid", "16403221"),
        ("pubmed_single.nbib", 1, "pmid", "28754806"),
        ("zotero.ris", 6, "doi", "10.5114/pg.2018.81081"),
        ("embase.ris", 6, "doi", "10.4103/2303-9027.138783"),
        ("endnote_ris.txt", 6, "doi", "10.2165/11586800-000000000-00000"),
        ("embase.csv", 6, "author", "Liu R., Adler D.G."),
        ("jats_tables.nxml", 1, "pmid", "18405359"),
    ],
)
def test_real_exports(data, name, count, key, first):
    documents = list(zoo.read(data / "formats" / name))
    assert (len(documents), documents[0].metadata[key]) == (count, first)
    assert all(title and abstract for _, title, abstract in parts(documents))
