"""The graph, its evidence, and the files for other programs: KGX, GraphML and CSV."""

import csv
import json
import re
from pathlib import Path

import networkx
import pytest

import zoo
from zoo import Document, Mention, Relation
from zoo.evidence import Evidence
from zoo.graph import Graph, pmid_of


def stated(identifier, marked, score=None, concepts=(), predicate="affects", **details):
    """One relation, from the words in {braces} to those in [brackets]."""
    text, mentions, arguments = "", [], {"subject": [], "object": []}
    for piece in re.split(r"(\{.*?\}|\[.*?\])", marked):
        if piece[:1] in ("{", "["):
            side, piece = piece[0] == "[", piece[1:-1]
            arguments["object" if side else "subject"].append(len(mentions))
            label = "disease" if side else "chemical"
            mentions.append(Mention(len(text), len(text + piece), piece, label, [*concepts[side : side + 1]]))
        text += piece
    return Document(identifier, text, [], mentions, [Relation(predicate, arguments, score, **details)])


def rows(path, **dialect):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, **dialect))


COLLECTION = [
    stated("90000001", "A study. {Butyrate} eased [colitis].", 0.7, ["EX:1", "EX:2"]),
    stated("90000002", "{Butyric acid} did not alter [colitis].", 0.9, ["EX:1", "EX:2"]),
    stated("90000002", "{Butyric acid} did not alter [colitis].", 0.8, ["EX:1", "EX:2"]),
    stated("notes", "{Short-chain  acids} never cause [pain].", predicate="cid"),
    stated("more", "No [Pain] came from {short chain acids}.", predicate="cid"),
]


def test_graphml_merges_by_concept_or_else_by_text():
    zoo.write(COLLECTION, "a.graphml")
    graph = networkx.read_graphml("a.graphml")
    assert graph.is_directed() and (len(graph), graph.size()) == (4, 2)
    assert graph.nodes["EX:1"] == {
        "name": "Butyric acid",
        "label": "Butyric acid",
        "type": "chemical",
        "concept": "EX:1",
    }
    edge = graph.edges["EX:1", "EX:2"]
    assert (edge["documents"], edge["score"], edge["negated"], edge["negated_statements"]) == (2, 0.9, False, 1)
    assert json.loads(edge["statements"]) == [
        {"source": "PMID:90000002", "sentence": "Butyric acid did not alter colitis.", "score": 0.9, "negated": True},
        {"source": "PMID:90000001", "sentence": "Butyrate eased colitis.", "score": 0.7, "negated": False},
    ]
    assert graph.edges["text:short%20chain%20acids", "text:pain"]["negated"] is True


def test_kgx():
    zoo.write(COLLECTION, "kgx", "kgx")
    nodes, edges = (rows(f"kgx/{name}.tsv", delimiter="\t") for name in ("nodes", "edges"))
    assert [node["category"] for node in nodes] == ["biolink:ChemicalEntity", "biolink:Disease"] * 2
    assert [edge[role] for edge in edges for role in ("subject", "object")] == [node["id"] for node in nodes]
    assert [(e["predicate"], e["publications"], e["scores"], e["negations"], e["negated"]) for e in edges] == [
        ("biolink:affects", "PMID:90000002|PMID:90000001", "0.9|0.7", "true|false", "false"),
        ("biolink:causes", "", "|", "true|true", "true"),
    ]


def test_concepts_with_no_mention_and_relations_with_no_object(caplog):
    concepts = {"subject": "D1", "object": "D2"}
    relations = [Relation("CID", {}, concepts=concepts, level="concept"), Relation("event", {"trigger": []})]
    (edge,) = Graph.of([Document("1", "Gut", [], [], relations)]).edges.values()
    assert (edge.subject.name, edge.object.name, edge.sources) == ("D1", "D2", ["1"])
    assert "lack a subject or an object: 1" in caplog.text


@pytest.mark.parametrize(
    ("marked", "sentences", "negated"),
    [
        ("{A} is old. Rats got {A} for [B]. Then [B] fell.", "Rats got A for B.", False),
        ("We did not give {A}. Time passed. Then [B] fell.", "We did not give A. […] Then B fell.", False),
        ("{A} relieved ulcers but did not alter [B].", None, True),
        ("{A} did not ease pain but eased [B].", None, False),
        ("{A} eased [B] but not pain.", None, False),
        ("{A} not only eased [B].", None, False),
        ("{A} raised NO in [B].", None, False),
        ("Neither {A} nor water changed [B].", None, True),
        ("{A} wasn’t linked to [B].", None, True),
    ],
)
def test_evidence_is_the_nearest_sentences(marked, sentences, negated):
    document = stated("1", marked)
    found = Evidence(document).of(document.relations[0])
    assert (found.text(document), found.negated) == (sentences or document.text, negated)


@pytest.mark.parametrize(
    ("marked", "hedged"),
    [
        ("{A} may ease [B].", True),
        ("These results suggest that, in rats, {A} eases [B].", True),
        ("The effect of {A} on [B] is unclear.", True),
        ("{A} eased [B], which may matter.", False),
        ("In May 2020, {A} eased [B].", False),
        ("It might rain. {A} eased [B].", False),
        ("We gave {A}. It could ease [B].", True),
    ],
)
def test_a_hedge_counts_up_to_the_end_of_the_arguments_clause(marked, hedged):
    document = stated("1", marked)
    assert Evidence(document).of(document.relations[0]).hedged == hedged


@pytest.mark.parametrize("filler", ["word ", "x"])
def test_a_text_with_no_sentences_is_not_cited_whole(filler):
    document = stated("1", filler * 9100 + " {A} did not ease [B] " + filler * 9100)
    found = Evidence(document).of(document.relations[0])
    assert "A did not ease B" in found.text(document) and len(found.text(document)) <= 2000 and found.negated


def test_a_users_own_value_for_hedged_is_kept():
    zoo.write([document := stated("1", "{A} eased [B].", extra={"hedged": "a little"})], "own.jsonl")
    assert list(zoo.read("own.jsonl")) == [document]


def test_a_relations_own_evidence_and_negation_come_first():
    document = stated("1", "See this. {A} did not alter [B].", evidence=[[0, 9]], negated=False)
    found = Evidence(document).of(document.relations[0])
    assert (found.text(document), found.negated) == ("See this.", False)


def test_only_a_pmid_is_linked_to_pubmed():
    assert [pmid_of(Document(name, ""), 0) for name in ("1", "90000001", "PMID-8", "L9")] == [
        None,
        "90000001",
        "8",
        None,
    ]
    assert pmid_of(Document("90000001", "", metadata={"pmid": None}), 0) is None
    assert pmid_of(Document("10000", ""), 9999) is None


def test_users_text_stays_text(cases):
    text = (cases / "literal_markup.txt").read_text() + '\0\t"|'
    mentions = [Mention(0, 8, "=SUM(A1)", "@x", ["+1"]), Mention(93, len(text), text[93:], '"<b>')]
    document = Document("-1", text, [], mentions, [Relation("=1<2", {"subject": [0], "object": [1]})])
    zoo.write(document, "a.csv")
    zoo.write(document, "kgx", "kgx")
    tables = [rows("a.csv"), rows("a.relations.csv"), *(rows(path, delimiter="\t") for path in Path("kgx").iterdir())]
    assert sorted(map(len, tables)) == [1, 1, 2, 2]
    assert not [cell for table in tables for row in table for cell in row.values() if cell.startswith(tuple("=+-@"))]
    assert (tables[0][0]["mention"], tables[1][0]["evidence"][:20]) == ("'=SUM(A1)", f"'{text[:19]}")

    zoo.write(document, "a.graphml")
    graph = networkx.read_graphml("a.graphml")
    assert [name[:25] for _, name in graph.nodes(data="name")] == ["=SUM(A1)", "<script>striatum</script>"]
    assert [predicate for _, _, predicate in graph.edges(data="predicate")] == ["=1<2"]


def test_which_tables_a_name_gets(run, refused):
    zoo.write(COLLECTION, "in.jsonl")
    run("convert", "in.jsonl", "--output", "relations.tsv")
    run("convert", "in.jsonl", "--output", "mentions.csv")
    assert sorted(path.name for path in Path().iterdir()) == ["in.jsonl", "mentions.csv", "relations.tsv"]
    assert [row["negated"] for row in rows("relations.tsv", delimiter="\t")] == ["false"] + ["true"] * 4
    assert [rows("mentions.csv")[0][key] for key in ("start", "end", "mention")] == ["9", "17", "Butyrate"]
    Path("a.relations.csv").write_text("title\nGut\n")
    assert "is an input too" in refused("convert", "a.relations.csv", "--output", "a.csv")
