"""The hybrid linker: its equations, its indexes, and what it does for a user."""

import json
import math
import random
import re
import tarfile
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from conftest import read
from rapidfuzz.distance import Levenshtein

import zoo
from zoo import Candidate, Document, Mention, Pipeline, ZooError
from zoo.files import cache_folder
from zoo.linking import dense, ngrams, vocabulary
from zoo.models import hybrid_linker
from zoo.models.hybrid_linker import normalised
from zoo.tasks.hybrid import HybridTask
from zoo.text.abbreviations import Abbreviations
from zoo.text.composites import readings


def alone(text, label="DDF"):
    return Document(text, text, [], [Mention(0, len(text), text, label)])


def links(pipeline, *texts, label="DDF"):
    return [d.mentions[0].concepts for d in pipeline.stream(alone(text, label) for text in texts)]


@pytest.fixture
def load(trained):
    def load(concepts, **more):
        Path("own.json").write_text(json.dumps(concepts))
        return Pipeline.load(trained["hybrid-linker"], vocabulary="own.json", **more)

    return load


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Crohn’s  Disease, (ileal)", "crohn disease ileal"),
        ("TNF-α", "tnf alpha"),
        ("IL-1β/IFNλ", "il 1 beta ifn lambda"),
        ("Me\u0301nière Lacto\u00adbacillus", "meniere lactobacillus"),
        ("Цирроз печени; йод", "цирроз печени йод"),
        ("κολίτιδα 结肠炎 मधुमेह", "κολίτιδα 结肠炎 मधुमेह"),
    ],
)
def test_normalising_keeps_every_script(text, expected):
    assert normalised(text) == expected == normalised(expected)


def test_the_loss_is_the_multi_similarity_loss_of_the_hard_triplets():
    y, concepts = F.normalize(torch.randn(14, 3, dtype=torch.double), dim=1), torch.randint(6, (14,))
    s, total = (y @ y.T).tolist(), 0
    for a in range(14):
        triplets = [
            (p, n)
            for p, n in product(range(14), repeat=2)
            if p != a and concepts[p] == concepts[a] != concepts[n] and s[a][p] - s[a][n] < 0.2
        ]
        total += math.log(1 + sum(math.exp(-2 * (s[a][p] - 0.5)) for p in {p for p, _ in triplets})) / 2
        total += math.log(1 + sum(math.exp(50 * (s[a][n] - 0.5)) for n in {n for _, n in triplets})) / 50
    assert hybrid_linker.loss(y, concepts).item() == pytest.approx(total / 14)
    hybrid_linker.loss(y.requires_grad_(), torch.zeros(14)).backward()
    assert y.grad.isfinite().all()


def test_reranking_is_equation_1():
    rng = random.Random(0)
    for a, b in (["".join(rng.choices("ab ", k=rng.randrange(9))) for _ in "ab"] for _ in range(200)):
        assert hybrid_linker.levenshtein(a, b) == pytest.approx(Levenshtein.normalized_similarity(a, b))
    similar = hybrid_linker.similarities("colon cancer", ["colon cancers"], torch.tensor([0.9]))
    score = hybrid_linker.combined(similar, torch.tensor(hybrid_linker.PAPER_WEIGHTS))
    assert score.item() == pytest.approx(0.7 * 0.9 + 0.1 / 3 + 0.2 * 12 / 13, abs=1e-4)
    hidden, lengths = torch.randn(5, 4), torch.tensor([2, 3])
    assert hybrid_linker.HybridLinker()(hidden, lengths)[1].allclose(F.normalize(hidden[2:].mean(dim=0), dim=0))
    assert hybrid_linker.HybridLinker(first=True)(hidden, lengths).allclose(F.normalize(hidden[[0, 2]]))


def test_the_grid_search_finds_the_similarity_that_matters():
    similar, start = torch.rand(300, 6, 3), torch.tensor(hybrid_linker.PAPER_WEIGHTS)
    right = F.one_hot(similar[:, :, 1].argmax(dim=1), 6).bool()
    assert hybrid_linker.grid_search(similar, right, start).tolist() == [0, 1, 0]
    assert hybrid_linker.grid_search(similar, right | True, start).allclose(start)


def test_trigram_search_agrees_with_sets(monkeypatch):
    monkeypatch.setattr(ngrams, "CHUNK", 70)
    rng = random.Random(0)
    names = ["".join(rng.choices("abcdα𝑝", k=rng.randrange(1, 12))) for _ in range(300)]
    sets = {text: {f" {text} "[i : i + 3] for i in range(len(text))} for text in [*names, "abcab", "zz"]}

    def weight(grams):
        return sum((1 + math.log(301 / (1 + sum(gram in sets[name] for name in names)))) ** 2 for gram in grams)

    index, norms = ngrams.NgramIndex.build(names), {text: weight(grams) ** 0.5 for text, grams in sets.items()}
    for text in ["abcab", *names[:4]]:
        slow = np.array([weight(sets[text] & sets[name]) / norms[text] / norms[name] for name in names])
        assert index.cosines(text, names) == pytest.approx(slow, abs=1e-5)
        assert slow[index.search(text, 3)] == pytest.approx(np.sort(slow)[::-1][:3], abs=1e-5)
    assert not len(index.search("zz", 3))


def test_a_large_vocabulary_is_searched_approximately(monkeypatch):
    monkeypatch.setattr(dense, "EXACT", 1000)
    vectors = F.normalize(torch.randn(300, 16).repeat(15, 1) + 0.3 * torch.randn(4500, 16)).numpy()
    dense.save(dense.build([*map(str, range(4500))], lambda texts: vectors[[*map(int, texts)]]), Path())
    index, exact = dense.read(Path()), np.argsort(-vectors[:50] @ vectors.T)[:, :10]
    found = index.search(vectors[:50], 10)[1]
    assert index.nlist > index.nprobe > 1 and np.mean([*map(np.isin, exact, found)]) > 0.95
    assert index.reconstruct_batch(np.arange(3)) == pytest.approx(vectors[:3], abs=0.01)


def test_a_documents_own_definitions(cases):
    (document,) = zoo.read(cases / "abbreviations.txt")
    assert Abbreviations(document).definitions == {"CD": "Coeliac disease", "MDD": "major depressive disorder"}
    text = "Short-chain fatty acids (SCFAs; n = 4) in myotonic dystrophy (DM) of mice (USA)."
    named = [Mention(*re.search(name, text).span(), name, "DDF") for name in ("myotonic dystrophy", "DM")]
    found = Abbreviations(Document("1", text, [], named))
    assert [*map(found.expanded, ["SCFA loss", "DM", "ADM", "myotonic dystrophy (DM)", "USA"])] == [
        *("Short-chain fatty acids loss", "myotonic dystrophy", "ADM", "myotonic dystrophy", "USA")
    ]


def test_composites_are_split_only_where_the_parts_match_better(load):
    assert readings("colitis, ulcerative") == readings("and") == []
    names = ["gastric ulcer", "duodenal ulcer", "head and neck cancer", "neck cancer", "head cancer", "gastric"]
    pipeline = load({name[:6]: [name] for name in names[:-1]} | {"organ": ["gastric"]})
    found = links(pipeline, "gastric and/or duodenal ulcer", "Head and neck cancer")
    assert found == [["gastri", "duoden"], ["head a"]]


def test_the_small_ontology(cases, trained):
    pipeline = Pipeline.load(trained["hybrid-linker"], vocabulary=cases / "small_ontology.obo", min_link_score=0.9)
    texts = ["regional enteritis", "celiac disease", '"nervous" bowel', "spastic colon", "zebrafish", "?"]
    assert links(pipeline, *texts) == [*([f"EX:000000{n}"] for n in (2, 3, 4, 4)), [], []]
    tied = pipeline(alone("CD")).mentions[0].candidates
    assert [(c.id, c.name, c.score) for c in tied[:2]] == [
        *(("EX:0000002", "Crohn disease", 1), ("EX:0000003", "coeliac disease", 1))
    ]
    assert len(tied) == 5 and tied[1].extra == {"alternative_ids": ["EX:0000033"]}
    (document,) = zoo.read(cases / "abbreviations.txt")
    document.mentions = [Mention(*m.span(), m[0], "DDF") for m in re.finditer("CD|MDD", document.text)]
    assert [m.concepts for m in pipeline(document).mentions] == [["EX:0000003"], ["EX:0000006"]] * 2


def test_names_that_the_encoder_cannot_tell_apart(load):
    pipeline = load({"A": ["TNF-α"], "B": ["TNF-β"], "C": ["CD4+ cell"], "D": ["CD4- cell"], "E": ["结肠炎"]})
    assert links(pipeline, "tnf β", "TNF-alpha", "cd4- cell", "结肠炎", "糖尿病") == [["B"], ["A"], ["D"], ["E"], []]


def test_a_vocabulary_tied_to_a_label(trained, caplog):
    Path("a.tsv").write_text("id\tname\nA\tcold\n")
    Path("b.tsv").write_text("CUI\tsemantic_type\tconcept_name\nB\tCHEM\tcold\nC\tANATOMY\tcold\n")

    def found(given, *labels):
        pipeline = Pipeline.load(trained["hybrid-linker"], vocabulary=given)
        return ["".join(c.id for c in pipeline(alone("cold", label)).mentions[0].candidates) for label in labels]

    assert found(["diso=a.tsv", "b.tsv"], "DISO", "ANATOMY", "other") == ["A", "C", "BC"]
    assert found({"DISO": "a.tsv"}, "DISO", "CHEM") == ["A", ""] and "'CHEM' are not linked" in caplog.text


def test_an_index_is_built_once_and_never_trusted_in_part(load, monkeypatch, caplog):
    concepts = {"A": ["zinc"], "B": ["iron"]}

    def interrupted(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ngrams.NgramIndex, "save", interrupted)
        load(concepts)
    assert not list((cache_folder() / "indexes").iterdir())
    first = load(concepts)(alone("zinc salt"))
    with monkeypatch.context() as patch:
        patch.setattr(dense, "build", interrupted)
        assert load(concepts)(alone("zinc salt")) == first
        with pytest.raises(KeyboardInterrupt):
            load(concepts | {"C": ["tin"]})
    for path in list(cache_folder().glob("indexes/*/*")):
        path.write_bytes(path.read_bytes()[:60])
        assert load(concepts)(alone("zinc salt")) == first
    assert caplog.text.count("damaged") == 2 and len(list((cache_folder() / "indexes").iterdir())) == 1


def test_it_learns_from_a_vocabulary_alone(run, refused):
    """A concept's names share a code that spelling does not show, among words that mislead."""
    rng, words = random.Random(0), ["alpha", "gamma", "kappa", "sigma", "omega"]
    concepts = {
        c: [f"{rng.choice(words)} {rng.choice(code)}" for _ in range(30)] for c, code in enumerate(["ab", "cd", "ef"])
    }
    Path("own.json").write_text(json.dumps(concepts))
    command = ["train", "--model", "hybrid-linker", "--preset", "debug", "--vocabulary", "own.json", "--output", "out"]
    assert "holding out" in run(*command, "--set", "epochs=60", "learning_rate=0.01").err
    task = zoo.tasks.load("out")
    y = task._embed([f"{word} {letter}" for word, letter in [("alpha", "a"), ("omega", "b"), ("alpha", "c")]])
    assert y[0] @ y[1] > y[0] @ y[2] and task.concepts == vocabulary.read(Path("own.json"))
    Path("own.json").write_text('{"A": ["zinc"]}')
    assert "too few synonyms" in refused(*command)


def test_checkpoint_none_only_links(trained, run, refused, cases, monkeypatch):
    monkeypatch.setattr(HybridTask, "untrained", lambda: zoo.tasks.load(trained["hybrid-linker"]))
    zoo.write(alone("Crohn disease", "mine"), "in.jsonl")
    run(
        "infer", "in.jsonl", "--checkpoint", "none", "--vocabulary", cases / "small_ontology.obo", "--output", "a.jsonl"
    )
    assert [(m.label, m.concepts) for m in next(zoo.read("a.jsonl")).mentions] == [("mine", ["EX:0000002"])]
    assert "give it a --vocabulary" in refused("infer", "in.jsonl", "--checkpoint", "none")
    assert "hybrid linker" in refused("infer", "in.jsonl", "--checkpoint", trained["tagger"], "--min-link-score", "0.5")


def test_accuracy_at_k_with_other_ids_and_no_match(run):
    def document(rows):
        return Document("1", "abcde", [], [Mention(i, i + 1, "abcde"[i], "x", *row[:1]) for i, row in enumerate(rows)])

    zoo.write(document([[["OMIM:7"]], [["B"]], [["A"]], [["A", "B"]], [[]]]), "gold.jsonl")
    ours = document([[["A"]], [["A"]], [[]], [["B", "A"]], [["A"]]])
    for mention in ours.mentions:
        mention.candidates = [Candidate("A", "a", 0.9, extra={"alternative_ids": ["7"]}), Candidate("B", "b", 0.8)]
    zoo.write(ours, "ours.jsonl")
    scores = json.loads(run("evaluate", "ours.jsonl", "--gold", "gold.jsonl", "--json").out)["nerd"]
    assert scores["linking"] == {"acc@1": 0.5, "acc@5": 0.75, "mrr": 0.625, "mentions": 4}
    assert scores["micro"]["f1"] == 0.4


TABLE = "document_id\ttext\tentity_type\tspans\tUMLS_CUI\n"
TABLE += "7_en\tinjury lung\tDISO\t15-21,0-4\tC1\n7_en\t-OH\tCHEM\t22-25\tCUILESS\n"


@pytest.mark.parametrize("texts", ["none", "beside", "archive"])
def test_bionne_tables(texts, run):
    text = "lung and heart injury -OH."
    Path("7_en.txt").write_text(text)
    if texts == "archive":
        with tarfile.open("texts.tar.gz", "w:gz") as archive:
            archive.add("7_en.txt", "texts/dev/7_en.txt")
    if texts != "beside":
        Path("7_en.txt").unlink()
    (document,) = read("gold.tsv", TABLE)
    assert document.text == ("lung           injury -OH" if texts == "none" else text)
    assert [(m.fragments, m.concepts) for m in document.mentions] == [([[0, 4], [15, 21]], ["C1"]), (None, [])]
    zoo.write(document, "again.tsv", "bionne")
    assert Path("again.tsv").read_text() == TABLE.replace("-OH", "'-OH") and list(zoo.read("again.tsv")) == [document]

    document.mentions[0].concepts, document.mentions[0].candidates = ["C2"], [Candidate(c, "", 1) for c in ("C2", "C1")]
    zoo.write(document, "out/run.tsv", "bionne-submission")
    assert Path("out/run.tsv").read_text().splitlines()[1:] == ["7_en\t15-21,0-4\t1\tC2", "7_en\t15-21,0-4\t2\tC1"]
    scores = json.loads(run("evaluate", "out/run.tsv", "--gold", "gold.tsv", "--json").out)["nerd"]["linking"]
    assert (scores["acc@1"], scores["mrr"]) == (0, 0.5)
    with pytest.raises(ZooError, match="line 3: expected a document_id, and spans"):
        read("bad.tsv", TABLE.replace("22-25", "22"))
