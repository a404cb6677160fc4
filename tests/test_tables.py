"""Tables in documents, and files of queries."""

import json
import random
from pathlib import Path

import pytest
from conftest import read

import zoo
from zoo import Cell, Query, ZooError
from zoo.document import check
from zoo.formats import blocks, queries
from zoo.text.values import value


def article(table):
    wrap = f"<table-wrap><label>Table 1</label><caption><p>Doses.</p></caption><table>{table}</table></table-wrap>"
    title = "<title-group><article-title>T</article-title></title-group>"
    return f"<article><front><article-meta>{title}</article-meta></front><body>{wrap}</body></article>"


def headers(table):
    (document,) = read("a.nxml", article(table))
    return {c.text: (c.row_headers, c.column_headers) for c in check(document).tables[0].cells if not c.header}


def test_merged_cells_and_header_rows_are_resolved():
    assert headers("""
        <thead><tr><th rowspan="2">Drug</th><th rowspan="2">Dose</th><th colspan="2">Pain</th></tr>
        <tr><th>before</th><th>after</th></tr></thead><tbody><tr><td colspan="4">Adults</td></tr>
        <tr><td rowspan="2">A</td><td>low</td><td>1</td><td>2</td></tr><tr><td>high</td><td colspan="2">3</td></tr>
        </tbody>""") == {
        "1": (["Adults", "A", "low"], ["Pain", "before"]),
        "2": (["Adults", "A", "low"], ["Pain", "after"]),
        "3": (["Adults", "A", "high"], ["Pain", "before", "after"]),
    }


def test_a_ragged_table_keeps_every_cell():
    rows = [["", "x", "y"], ["A", "1"], [], ["B", "2", "3", "4"]]
    table = "".join(f"<tr>{''.join(f'<td>{text}</td>' for text in row)}</tr>" for row in rows)
    assert headers(table) == {"1": (["A"], ["x"]), "2": (["B"], ["x"]), "3": (["B"], ["y"]), "4": (["B"], [])}


@pytest.mark.parametrize(("span", "message"), [('colspan="9999999999"', "over the limit"), ('rowspan="x"', "rowspan")])
def test_a_bad_span_is_refused(span, message):
    with pytest.raises(ZooError, match=message):
        read("a.nxml", article(f"<tr><td {span}>a</td></tr>"))


@pytest.mark.parametrize("seed", range(40))
def test_any_table_is_slices_of_the_text_and_survives_jsonl(seed):
    rng = random.Random(seed)

    def cell():
        spans = {name: rng.choice([1, 1, 1, 2, 5]) for name in ("rowspan", "colspan")}
        return Cell(0, 0, rng.choice(["", "1.5", "β 😀", "a"]), 0, 0, header=rng.random() < 0.2, **spans)

    rows = [[Cell(0, 0, "first", 0, 0)], *([cell() for _ in range(rng.randrange(5))] for _ in range(rng.randrange(6)))]
    document = check(blocks.joined("1", [blocks.Block("title", "T"), blocks.table(rows, "c")], {}))
    cells = document.tables[0].cells
    assert [(c.row, c.text) for c in cells] == [(r, c.text) for r, row in enumerate(rows) for c in row]
    assert len({(c.row, c.column) for c in cells}) == len(cells)
    zoo.write(document, "a.jsonl")
    assert list(zoo.read("a.jsonl")) == [document]


def test_the_sample_articles_tables(data, trained, run):
    path = data / "formats/jats_tables.nxml"
    (document,) = zoo.read(path)
    assert [(t.cells[-1].row + 1, len(t.cells)) for t in document.tables] == [(9, 45), (9, 27), (9, 36), (22, 132)]
    printed = run("infer", path, "--checkpoint", trained["resel"], "--query", "OHIP; mean", "--to", "jsonl").out
    assert len(json.loads(printed)["answers"]) == 10


@pytest.mark.parametrize(
    ("a", "b", "same"),
    [("41.0*", "41", True), ("−3", "-3.0", True), ("1,024", "1024", True), ("CoNLL-03", "conll 03", True)]
    + [
        ("12,5", "12.5", True),
        ("0,125", ".125", True),
        ("1.25E+01", "12.5", True),
        ("１２", "12", True),
        ("2e−3", "2", False),
    ]
    + [("ROUGE-1", "1", False), ("-3", "3", False), ("β", "α", False), ("+", "-", False)],
)
def test_when_two_texts_are_one_answer(a, b, same):
    assert (value(a) == value(b)) == same


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("q.csv", "document,drug,outcome,answer\nd1,A,pain,1\nd1,A,pain,2\n"),
        ("q.csv", "\ufeffMy tuples;;;\r\n\r\nDocument;Drug;Outcome;ANSWER\r\nd1;A;pain;1\r\n;;;\r\nd1; A ;pain;2"),
        ("q.TSV", "answer\tquery\tpmid\n1\tA; pain\td1\n2\tA;pain\td1\n"),
        ("q.csv", "answer,document,drug,outcome\n1,d1,A,pain\n2,d1,A,pain\n"),
    ],
)
def test_tuples_as_people_save_them(name, content):
    Path(name).write_bytes(content.encode())
    assert queries.read(Path(name)) == {"d1": [Query(["A", "pain"], gold=["1", "2"])]}


def test_a_list_of_queries_and_its_mistakes():
    Path("q.txt").write_bytes(b"\xef\xbb\xbfa; b, c\r\n\r\nd\te;\r\n")
    assert queries.read(Path("q.txt")) == {"": [Query(["a", "b, c"]), Query(["d", "e"])]}
    for name, content, message in [
        ("q.txt", "\n", "holds no query"),
        ("q.txt", "a\n?\n", "line 2: a query is empty"),
        ("q.json", '[["a"]]', "JSON"),
        ("q.csv", "a,b\n", "no header"),
    ]:
        Path(name).write_text(content)
        with pytest.raises(ZooError, match=message):
            queries.read(Path(name))
