"""BioC, brat, CoNLL, DocRED and GutBrainIE's tables."""

import json
import random
from dataclasses import replace
from pathlib import Path

import bioc
import pytest
from bioc import biocjson
from conftest import read

import zoo
from zoo import Document, Mention, Relation, Segment
from zoo.corpora import EXAMPLES
from zoo.text.words import word_spans

PIECES = ["gut", "α-Syn", "a|b", "🦠", '"q"', "e\u0301", "<i>&amp;", "]]>", "#", "O", "-DOCSTART-", "1.", "It"]
GAPS = [" "] * 6 + ["", "  ", "\n", "\r\n", "\r", "\t", "\u00a0", "\u2028", "\n\n"]


def spans(document):
    return [(m.start, m.end, m.text, m.label) for m in document.mentions]


def awkward(rng, number):
    """Any white space, nested and discontinuous mentions, and labels and ids that formats have no room for."""
    text = rng.choice(GAPS) + "".join(rng.choice(PIECES) + rng.choice(GAPS) for _ in range(rng.randrange(4, 15)))
    words, cut = word_spans(text), sorted(rng.sample(range(len(text) + 1), 2))
    segments = rng.choice([[], [Segment("title", 0, cut[0]), Segment("abstract", cut[1], len(text))]])
    mentions = []
    for _ in range(rng.randrange(1, 5)):
        (start, inner), (second, end) = sorted(rng.choices(words, k=2))
        concepts = rng.sample(["EX:1", "D01", "p|SUB|A|53|T", "a, b", "http://example.org/x y"], rng.randrange(3))
        fragments = [[start, inner], [second, end]] if inner < second and rng.random() < 0.3 else None
        label = rng.choice(["a b", "a_b", "C", "I-x"])
        mentions.append(Mention(start, end, text[start:end], label, concepts, fragments=fragments))
    mentions.sort(key=lambda m: m.start)
    relations = [
        Relation(
            rng.choice(["acts on", "is:a"]),
            {role: [rng.randrange(len(mentions))] for role in ("subject", "object")},
            negated=rng.choice([None, True]),
            hedged=rng.choice([None, True]),
        )
        for _ in range(rng.randrange(3))
    ]
    return Document(f"{number:03}/é %41", text, segments, mentions, relations)


@pytest.fixture
def documents():
    rng = random.Random(0)
    return [awkward(rng, number) for number in range(300)]


@pytest.mark.parametrize(("name", "format"), [("a.xml", None), ("a.bioc.json.gz", None), ("a", "brat")])
def test_round_trip(documents, name, format):
    zoo.write(documents, name, format)
    assert [replace(d, segments=[]) for d in zoo.read(name)] == [replace(d, segments=[]) for d in documents]


def test_conll_round_trip_keeps_the_outer_mentions_and_counts_the_rest(documents, caplog):
    zoo.write(documents, "a.conll")
    again = list(zoo.read("a.conll"))
    assert [(d.id, d.text) for d in again] == [(d.id, d.text) for d in documents]
    for ours, theirs in zip(again, documents, strict=True):
        assert set(spans(ours)) <= set(spans(theirs))
        assert all(any(m.start < k.end and k.start < m.end for k in ours.mentions) for m in theirs.mentions)
    lost = sum(len(d.mentions) for d in documents) - sum(len(d.mentions) for d in again)
    assert f"nested or overlapping mentions: {lost}" in caplog.text
    assert f"relations: {sum(len(d.relations) for d in documents)}" in caplog.text


@pytest.mark.parametrize(("name", "load"), [("a.xml", bioc.load), ("a.bioc.json", biocjson.load)])
def test_bioc_holds_any_relation_and_loads_in_its_own_library(name, load):
    documents = list(zoo.read(EXAMPLES.folder / "dev.jsonl"))
    documents[0].metadata = {"year": 2020, "journal": "J"}
    documents[0].relations += [
        Relation("event", {"a": [0, 1], "b": [], "c": [1]}, 0.5, evidence=[[0, 4]], negated=False),
        Relation("CID", {"subject": [0], "object": []}, concepts={"subject": "X|1", "object": "Y"}, level="concept"),
    ]
    zoo.write(documents, name)
    assert list(zoo.read(name)) == documents
    with Path(name).open(encoding="utf-8") as file:
        collection = load(file)
    bioc.validate(collection)
    for ours, theirs in zip(documents, collection.documents, strict=True):
        found = [a.total_span.offset for passage in theirs.passages for a in passage.annotations]
        assert (found, len(theirs.relations)) == ([m.start for m in ours.mentions], len(ours.relations))


def test_bioc_offsets_in_characters_or_bytes(cases):
    (document,) = zoo.read(cases / "bioc_char_offsets.xml")
    assert list(zoo.read(cases / "bioc_byte_offsets.xml")) == [document]
    assert document.text.startswith("α-Synuclein in the colon of ageing rats. Propionate (50 µM) lowered IFN-γ — and")
    assert [(m.start, m.end, *m.concepts) for m in document.mentions[2:]] == [
        (41, 51, "EX:103"),
        (68, 73, "EX:104"),
        (86, 98, "EX:105"),
    ]
    (relation,) = document.relations
    assert (relation.predicate, relation.arguments) == ("Negative_Correlation", {"subject": [2], "object": [3]})


def test_brat_case(cases, caplog):
    (document,) = zoo.read(cases / "brat_nested.ann")
    assert [(m.start, m.end) for m in document.mentions[:3]] == [(0, 24), (0, 14), (0, 3)]
    assert (document.mentions[5].text, document.mentions[5].fragments) == (
        "Vagal and spinal neurons",
        [[60, 65], [77, 84]],
    )
    assert [(r.predicate, *r.arguments.values()) for r in document.relations] == [
        ("Decreases", [0], [3]),
        ("Affects", [7], [5]),
    ]
    assert "covering span" in caplog.text
    zoo.write(document, "out", "brat")
    assert list(zoo.read("out")) == [document]

    Path("brat_nested.ann").write_text((cases / "brat_nested.ann").read_text(), newline="\r\n")
    assert read("brat_nested.txt", document.text.replace("\n", "\r\n")) == [document]


def test_brat_events_keep_their_roles():
    Path("a.ann").write_text(
        "T1\tProtein 0 3\tIL2\nT2\tBinding 4 9\tbinds\nT3\tProtein 10 14\tCD25\nT4\tBlock 15 18\tnot\n"
        "E1\tBinding:T2 Theme:T1 Theme2:T3\nE2\tBlock:T4 Theme:E1\n*\tEquiv T1 T3\nA1\tNegation E1\n"
    )
    (document,) = read("a.txt", "IL2 binds CD25 not")
    assert [(r.arguments, r.negated) for r in document.relations] == [
        ({"trigger": [1], "Theme": [0], "Theme2": [2]}, True),
        ({"trigger": [3], "Theme": [1]}, None),
        ({"members": [0, 2]}, None),
    ]
    zoo.write(document, "out", "brat")
    assert list(zoo.read("out")) == [document]
    with pytest.raises(zoo.ZooError, match="new or empty folder"):
        zoo.write(document, "out", "brat")


@pytest.mark.parametrize("tags", ["B-X I-X B-X O", "I-X I-X B-X O", "B-X E-X S-X O", "B-X L-X U-X O", "b-X i-X b-X o"])
@pytest.mark.parametrize("gap", ["\t", " ", " NN ", ",", ";"])
def test_conll_in_any_scheme(tags, gap):
    rows = "".join(f"{word}{gap}{tag}\r\n" for word, tag in zip(["gut", "flora", "#1", "."], tags.split(), strict=True))
    first, second = read("a.conll", f"{rows}\r\n\r\n{rows}")
    assert spans(first) == spans(second) == [(0, 9, "gut flora", "X"), (10, 12, "#1", "X")]


DOCRED = {
    "title": "Kefir",
    "sents": [["Kefir", "is", "a", "drink", "."], ["It", "has", "lactic", "acid"]],
    "vertexSet": [
        [{"sent_id": 0, "pos": [0, 1], "type": "FOOD"}, {"sent_id": 1, "pos": [0, 1], "type": "FOOD"}],
        [{"sent_id": 1, "pos": [2, 4], "type": "CHEM"}],
    ],
    "labels": [{"h": 0, "t": 1, "r": "P527", "evidence": [1]}],
}


def test_docred():
    (document,) = read("a.json", json.dumps([DOCRED]))
    assert spans(document) == [(0, 5, "Kefir", "FOOD"), (19, 21, "It", "FOOD"), (26, 37, "lactic acid", "CHEM")]
    (relation,) = document.relations
    assert (relation.arguments, relation.evidence) == ({"subject": [0, 1], "object": [2]}, [[19, 37]])
    with pytest.raises(zoo.ZooError, match="record 2: there is no entity 2"):
        read("a.json", json.dumps([DOCRED, DOCRED | {"labels": [{"h": 0, "t": 2, "r": "P"}]}]))


def test_a_gutbrainie_table_takes_its_texts_from_beside_it():
    table = "pmid\tstart_idx\tend_idx\tlocation\ttext_span\tlabel\n5\t0\t2\tabstract\tGut\tx\n"
    with pytest.raises(zoo.ZooError, match="article 5: no text"):
        read("entities.tsv", table)
    Path("articles.csv").write_text("pmid|title|author|journal|year|abstract\n5|A title|A|J|2020|Gut | flora\n")
    (document,) = read("entities.tsv", table)
    assert (document.text, spans(document)) == ("A title Gut | flora", [(8, 11, "Gut", "x")])


@pytest.mark.parametrize(
    ("name", "model"),
    [("a.xml", "atlop"), ("a.bioc.json", "dual-encoder"), ("a.pubtator", "atlop"), ("a.conll", "tagger")]
    + [("brat", "atlop"), ("docred.json", "atlop")],
)
def test_each_is_training_and_gold_data(run, name, model):
    if name == "docred.json":
        records = [DOCRED | {"title": f"K{n}", "sents": [*DOCRED["sents"], [str(n)]]} for n in range(4)]
        Path(name).write_text(json.dumps(records))
    else:
        zoo.write(zoo.read(EXAMPLES.folder / "train.jsonl"), name, "brat" if name == "brat" else None)
    run("train", "--model", model, "--preset", "debug", "--data", name, "--output", "model")
    run("infer", name, "--checkpoint", "model", "--output", "found.jsonl")
    scores = json.loads(run("evaluate", "found.jsonl", "--gold", name, "--json").out)
    assert scores[{"atlop": "cre", "dual-encoder": "nerd", "tagger": "ner"}[model]]["micro"]["f1"] > 0.3


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("formats/biored_dev10.bioc.xml", (10, 287, 56)),
        ("formats/biored_dev10.bioc.json", (10, 287, 56)),
        ("formats/craft_fulltext.bioc.xml", (1, 40, 0)),
        ("formats/craft_fulltext.bioc.json", (1, 40, 0)),
        ("formats/brat", (2, 54, 6 + 15 + 2)),
        ("formats/ncbi_dev100.conll", (100, 91, 0)),
        ("formats/offsets.conll", (1, 9, 0)),
        ("formats/redocred_dev10.json", (10, 284, 349)),
    ],
)
def test_real_corpora_and_their_round_trips(data, name, counts):
    def shape(documents):
        return [(d.id, d.text, sorted(spans(d)), len(d.relations or [])) for d in documents]

    found = shape(documents := list(zoo.read(data / name)))
    assert (len(found), sum(len(d[2]) for d in found), sum(d[3] for d in found)) == counts
    for path in ("a.xml", "a.bioc.json", "a.jsonl"):
        zoo.write(documents, path)
        assert shape(zoo.read(path)) == found
    zoo.write(documents, "brat", "brat")
    assert sorted(d[:3] for d in shape(zoo.read("brat"))) == sorted(d[:3] for d in found)
