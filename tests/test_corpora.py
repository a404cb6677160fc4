import gzip
import hashlib
import io
import json
import tarfile
from dataclasses import replace
from pathlib import Path

import pytest

import zoo
from zoo import Mention, Query
from zoo.corpora import CORPORA, GUTBRAINIE, bionne
from zoo.corpora.corpus import Corpus, File

TRAIN = b'{"1": {"metadata": {"title": "Gut"}, "entities": []}}'
DEV = b'{"2": {"metadata": {"title": "Brain"}, "entities": []}}'


@pytest.fixture
def folder(server, monkeypatch):
    """Where the corpus `toy` goes, which the local server has."""
    splits = {
        "train": File("train.json.gz", "up/train.json", hashlib.sha256(TRAIN).hexdigest()),
        "dev": File("dev.json.gz", "up/dev.json", counts=(1, 0)),
    }
    monkeypatch.setitem(CORPORA, "toy", Corpus("toy", "a test", server.url, splits))
    monkeypatch.setenv("ZOO_DATA", "data")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server.files = {"/up/train.json": TRAIN, "/up/dev.json": DEV}
    return Path("data/toy")


def test_a_corpus_is_downloaded_once(folder, server, run):
    assert run("data", "toy").out == f"{folder}\n"
    assert gzip.decompress((folder / "train.json.gz").read_bytes()) == TRAIN
    assert CORPORA["toy"].load("dev")[0].id == "2"
    run("data", "toy")
    assert server.fetched == ["/up/train.json", "/up/dev.json"]


@pytest.mark.parametrize(
    ("path", "content", "message"),
    [
        ("/up/train.json", TRAIN + b" ", "SHA-256 differs"),
        ("/up/train.json", None, "Not Found"),
        ("/up/train.json", "cut", "closed"),
        ("/up/dev.json", b"{}", "0 documents"),
        ("/up/dev.json", b"<html>Sign in</html>", "not JSON"),
    ],
)
def test_a_bad_download_leaves_nothing_behind(folder, server, run, refused, path, content, message):
    good = dict(server.files)
    if content == "cut":
        server.cut.add(path)
    else:
        server.files[path] = content
    line = refused("data", "toy")
    assert message in line and path in line
    assert [file.name for file in folder.glob("*")] == ["train.json.gz"] * ("dev" in path)
    server.files, server.cut = good, set()
    run("data", "toy")


def test_a_changed_file_and_an_unknown_corpus_are_named(folder, run, refused):
    run("data", "toy")
    (folder / "train.json.gz").write_bytes(gzip.compress(DEV))
    assert "train.json.gz: not the pinned file" in refused("data", "toy")
    assert "unknown corpus 'gut'" in refused("data", "gut")


def test_gutbrainie_is_as_pinned(data, run, monkeypatch):
    monkeypatch.setenv("ZOO_DATA", str(data))
    assert all((GUTBRAINIE.folder / file.name).exists() for file in GUTBRAINIE.files)
    run("data", "gutbrainie")
    schema = json.loads((data / "gutbrainie/schema.json").read_text())
    assert set(GUTBRAINIE.schema.labels) == set(schema["entity_labels"])
    assert GUTBRAINIE.schema.triples == tuple(sorted(map(tuple, schema["legal_triples"])))


def test_nlp_tdms_is_gathered_from_its_many_files(server, monkeypatch, refused):
    cells = [{"number": "41.0", "associatedRows": ["Ours"], "associatedColumns": ["F1"], "isBolded": True}]
    tei = "<TEI><text><body><div><head>Results</head><p>We got 41.</p></div></body></text></TEI>"
    parts = ["NER#CoNLL#F1#41", json.dumps([{"caption": "Table 1: Scores", "numberCells": cells}]), tei]
    server.files = {
        "/up/annotations/resultsAnnotation.tsv": f"a.pdf\t{parts[0]}$NER#CoNLL#P#7\nb.pdf\tx#y#z#1\n".encode(),
        "/up/pdfFile_table/a.json": parts[1].encode(),
        "/up/pdfFile_xml/a.tei.xml": tei.encode() + b" ",
    }
    file = File("all.tar.xz", "up", hashlib.sha256("\n".join(parts).encode()).hexdigest())
    monkeypatch.setitem(CORPORA, "nlp-tdms", replace(CORPORA["nlp-tdms"], origin=server.url, splits={"train": file}))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    assert "SHA-256 differs" in refused("data", "nlp-tdms")
    server.files["/up/pdfFile_xml/a.tei.xml"] = tei.encode()
    (paper,) = CORPORA["nlp-tdms"].load("train")
    cell = paper.tables[0].cells[-1]
    assert (cell.text, cell.row_headers, cell.column_headers, cell.bold) == ("41.0", ["Ours"], ["F1"], True)
    assert paper.queries == [Query(["NER", "CoNLL", "F1"], gold=["41"])] and "We got 41." in paper.text


def test_scirex_asks_for_each_element_that_the_paper_names(server, monkeypatch):
    record = {"doc_id": "a", "words": ["We", "use", "LSTMs"], "sections": [[0, 3]], "ner": [[2, 3, "Method"]]}
    result = {"Task": "NER", "Material": "CoNLL_2003", "Metric": "F1", "Method": "LSTM"}
    line = json.dumps(record | {"n_ary_relations": [result], "coref": {"LSTM": [[2, 3]], "F1": []}}).encode()
    member = tarfile.TarInfo("repository/docs/train_docs/a.json")
    member.size = len(line)
    with tarfile.open("all.tar.gz", "w:gz") as archive:
        archive.addfile(member, io.BytesIO(line))
    server.files = {"/tar.gz/1": Path("all.tar.gz").read_bytes()}
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    file = File("train.jsonl.xz", f"{server.url}/tar.gz/1", hashlib.sha256(line).hexdigest())
    (paper,) = replace(CORPORA["scirex"], splits={"train": file}).load("train")
    assert paper.queries == [Query(["NER", "CoNLL 2003", "F1", "?Method"], gold=["LSTM", "LSTMs"])]
    assert paper.mentions == [Mention(7, 12, "LSTMs", "Method")]


@pytest.mark.parametrize(
    ("name", "split", "documents", "mentions"),
    [
        ("ncbi-disease", "test", 100, 960),
        ("bionne", "test", 153, 10_314),
        ("snpphena", "train", 355, 1163),
        ("eq5d", "test", 100, 0),
        ("cohen2006", "estrogens", 368, 0),
    ],
)
def test_a_corpus_is_as_pinned(name, split, documents, mentions, data, run, monkeypatch):
    monkeypatch.setenv("ZOO_DATA", str(data))
    run("data", name)
    run("convert", f"{name}:{split}", "--output", "out.jsonl")
    found = [len(document.mentions or []) for document in zoo.read("out.jsonl")]
    assert (len(found), sum(found)) == (documents, mentions)


def test_bionne_is_gathered_from_its_many_files(server, monkeypatch):
    table = b"document_id\tentity_type\tentity_text\tentity_span\n7_en\tDISO\tgut pain\t0-8\n7_en\tANATOMY\tgut\t0-3\n"
    server.files = {"/t.tsv": table, "/train/texts/7_en.txt": b"gut pain."}
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(bionne, "TEXTS", replace(bionne.TEXTS, sha256=hashlib.sha256(b"gut pain.").hexdigest()))
    (document,) = replace(bionne.BIONNE, origin=server.url, splits={"train": File("bionne-r/t.tsv", "t.tsv")}).load(
        "train"
    )
    assert (document.text, [mention.text for mention in document.mentions]) == ("gut pain.", ["gut pain", "gut"])
