"""The screeners: their equations, labels, splits, scores and ranked files."""

import csv
import json
import random
from dataclasses import replace
from itertools import product
from pathlib import Path

import pytest
import torch
from conftest import read

import zoo
from zoo import Document, Pipeline, studies, tasks
from zoo.corpora import EXAMPLE_STUDIES
from zoo.document import titled
from zoo.metrics import screening
from zoo.models import mil_screener, sentence_screener
from zoo.tasks import folds
from zoo.tasks.task import Material
from zoo.text.sentences import sentence_starts

TRAIN, DEV = (EXAMPLE_STUDIES.folder / f"studies_{split}.csv" for split in ("train", "dev"))
both = pytest.mark.parametrize("model", ["sentence-screener", "mil-screener"])


def train(data, *more, model="mil-screener"):
    return "train", "--model", model, "--preset", "debug", "--data", data, "--output", "out", *more


def test_the_models_are_their_equations():
    x, study, included = torch.randn(6, 4), torch.tensor([0, 0, 0, 1, 2, 2]), torch.tensor([1.0, 0, 1])
    mean, mil = sentence_screener.SentenceScreener(4, 2), mil_screener.MILScreener(4, 2, 3)
    for weight in [*mean.parameters(), *mil.parameters()]:
        torch.nn.init.normal_(weight)
    for b, m in product(range(3), range(2)):
        bag = x[study == b]
        each = mean.classifier(bag)[:, m].sigmoid()
        a = (mil.v(bag)[:, 3 * m : 3 * m + 3].tanh() @ mil.w[m]).softmax(dim=0)
        pooled = mil.classifier(a @ bag)[m].sigmoid()
        for method, head, p in [(sentence_screener, mean, each), (mil_screener, mil, pooled)]:
            torch.testing.assert_close(method.probabilities(*head(x, study), study)[b, m], p.mean())
            slow = -(p if included[b] else 1 - p).log().mean()
            torch.testing.assert_close(
                method.losses(*head(x, study), study, included)[b, m], slow, rtol=1e-3, atol=1e-5
            )


def test_attention_learns_which_sentence_matters():
    head, study, included = mil_screener.MILScreener(4), torch.arange(200) // 5, torch.arange(40.0) % 2
    x = torch.randn(200, 4)
    x[:, 0], x[::5, 1] = torch.arange(200) % 5 == 0, 2 * included - 1
    optimizer = torch.optim.Adam(head.parameters(), 0.05)
    for _ in range(100):
        optimizer.zero_grad()
        mil_screener.losses(*head(x, study), study, included).mean().backward()
        optimizer.step()
    assert head(x, study)[1][::5].mean() > 0.5  # level attention gives 0.2


def test_sentences_in_biomedical_text():
    sentences = [
        "E. coli and S. Typhimurium grew (p < 0.05). ",
        "Smith et al. (2020) compared Drug A vs. Placebo in the U.S. Army, e.g. Fig. 2 and No. 5. ",
        "286 mice got vitamin D. ",
        "Levels rose by approx. 0.5 mg i.p. in C. difficile carriers. ",
        "p53 fell.",
    ]
    starts = sentence_starts(Document("1", "".join(sentences)))
    assert starts == [sum(map(len, sentences[:count])) for count in range(5)]


def test_the_measures():
    scores, labels = [0.9, 0.8, 0.5, 0.5, 0.2, 0.1], [True, False, True, False, False, False]
    found = screening.measures(scores, [True] + [False] * 5, labels)
    assert found == pytest.approx(
        {"roc_auc": 6.5 / 8, "wss@95": 2 / 6 - 0.05, "precision": 1, "recall": 0.5, "f1": 2 / 3}
    )
    assert screening.least_score(range(40), [True] * 40, 0.95) == 2


@both
def test_it_ranks_and_shows_why(model, trained, run, cases):
    run("infer", DEV, "--checkpoint", trained[model], "--output", "out.jsonl")
    scores = json.loads(run("evaluate", "out.jsonl", "--gold", DEV, "--json").out)["screening"]
    assert scores["roc_auc"] == 1 and scores["f1"] > 0.8 and scores["f1_of_including_all"] == 0.5
    gold, found = list(zoo.read(DEV)), list(zoo.read("out.jsonl"))
    assert [d.id for d in found] == [d.id for d in gold]
    assert all("placebo" in d.extra["sentences"][0]["text"] for d in found if studies.label_of(d))

    pipeline = Pipeline.load(trained[model])
    assert pipeline(replace(gold[0], metadata={}, original=None)).extra["score"] == pytest.approx(
        found[0].extra["score"], abs=0.02
    )
    bare = [
        titled("t", "Patients took kefir or placebo in a blinded trial", ""),
        titled("m", "We gave kefir to mice", ""),
    ]
    first, second, empty = pipeline.stream([*bare, titled("e", "", "")])
    assert first.extra["score"] > second.extra["score"] and empty.extra["sentences"] == []


def test_no_study_is_on_both_sides_of_a_split(trained):
    documents = EXAMPLE_STUDIES.load("train")
    for number, document in enumerate(documents):
        document.metadata["doi"] = f"10.1/{number}"
    copies = [replace(d, text=d.text.upper(), metadata={"included": 1}, original=None) for d in documents[:12]]
    copies += [Document("x", f"Erratum {n}", metadata=d.metadata) for n, d in enumerate(documents[12:20])]
    everything = documents + copies
    for seed in range(20):
        fold = folds.assign(everything, [studies.label_of(d) for d in everything], seed)
        assert fold[:20] == fold[36:] and {*fold} == {*range(5)}

    task = tasks.load(trained["mil-screener"])
    with torch.no_grad():
        task.prepare(Material(everything, [], None, None))
    teaches = torch.stack([bag.teaches for bag in task.bags])
    assert teaches[:20].equal(teaches[36:]) and (~teaches).sum(dim=1).tolist() == [1] * 56
    task.options = replace(task.options, penalty=0)
    task.loss([bag for bag in task.bags if not bag.teaches[0]]).backward()  # all that validate the first member
    assert [bool(task.lexical.grad[:, m].any() | task.head.classifier.weight.grad[m].any()) for m in (0, 1)] == [
        False,
        True,
    ]


def test_devs_duplicates_leave_the_training_data(run):
    Path("all.csv").write_text(TRAIN.read_text() + DEV.read_text().partition("\n")[2])
    printed = run(*train("all.csv", "--dev", DEV)).err
    assert "as dev has the same study: 12" in printed and "36 training and 12 dev" in printed


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "Title;Label_Included\na;1.0\nb;0\nc;\n"),
        ("a.csv", "title,abstract,Included\na,,Yes\nb,, EXCLUDE\nc,,NA\n"),
        ("a.jsonl", '{"text": "a", "label": true}\n{"text": "b", "metadata": {"included": 0}}\n{"text": "c"}'),
        (
            "a.ris",
            "".join(f"TY  - JOUR\nTI  - t\n{line}\nER  -\n" for line in ["LB  - include", "N1  - included: no", ""]),
        ),
    ],
)
def test_labels_as_users_write_them(name, content):
    assert [*map(studies.label_of, read(name, content))] == [True, False, None]


def test_a_jsonl_record_needs_only_a_title_or_an_abstract():
    found = read("a.jsonl", '{"title": "Gut", "abstract": "Brain.", "label": 1}\n{"Abstract": "Only.", "pmid": 5}')
    assert [(d.text, studies.label_of(d)) for d in found] == [("Gut Brain.", True), (" Only.", None)]


@pytest.mark.parametrize(
    ("labels", "flags", "message"),
    [
        ("1" * 12, [], "own.csv: every labelled record is included"),
        ("10" * 6 + "2", [], "own.csv: record 13: label is '2'"),
        ("0" * 12 + "111", [], "too few labelled studies: 3 included and 12 excluded"),
        (" " * 12, [], "no record has a label"),
        ("10" * 6, ["--label", "verdict"], "--label verdict: no record has such a field"),
    ],
)
def test_labels_that_cannot_train(labels, flags, message, refused):
    Path("own.csv").write_text("title,label\n" + "".join(f"Study {n},{label}\n" for n, label in enumerate(labels)))
    assert message in refused(*train("own.csv", *flags))


def test_a_named_column_unlabelled_rows_and_a_tagger(trained, run):
    Path("own.csv").write_text(TRAIN.read_text().replace("included", "Decision") + "u,Unread,Nobody has read this.,\n")
    printed = run(*train("own.csv", "--label", "decision", "--set", f"tagger={trained['tagger']}")).err
    assert "not annotated with a label: 1" in printed and "36 training" in printed
    task = tasks.load("out")
    (bag,) = task._bags([Document("1", "Butyrate eased colitis.")])
    assert "colitis | ddf" in task.backbone.tokenizer.inner.decode(bag.ids[0]).replace(" ##", "")
    run("infer", "own.csv", "--checkpoint", "out", "--output", "ranked.csv")
    assert Path("ranked.csv").read_text().count('"Decision","zoo_rank","zoo_score","zoo_decision"') == 1
    assert "1.0000" in run("evaluate", "ranked.csv", "--gold", "own.csv", "--label", "Decision").out


def test_a_ranked_table_keeps_the_users_fields(trained, run):
    rows = [*csv.reader(DEV.read_text().splitlines())]
    rows = [
        ["Note", *rows[0][1:], "Note", "Year"],
        *([f"=n{n}", *row[1:], "-1", "1999.0"] for n, row in enumerate(rows[1:])),
    ]
    with Path("own.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=";").writerows(rows)
    run("infer", "own.csv", "--checkpoint", trained["mil-screener"], "--output", "out.csv")
    header, *ranked = csv.reader(Path("out.csv").read_text("utf-8-sig").splitlines())
    assert header == [*rows[0], "rank", "score", "decision", "sentences"]
    assert sorted(row[:6] for row in ranked) == sorted([f"'{row[0]}", *row[1:]] for row in rows[1:])
    assert [row[3] for row in ranked] == ["1"] * 4 + ["0"] * 8 and [row[6] for row in ranked] == [
        *map(str, range(1, 13))
    ]
    assert json.loads(run("evaluate", "out.csv", "--gold", "own.csv", "--json").out)["screening"]["roc_auc"] == 1


def test_ranked_ris_goes_back_into_a_reference_manager(trained, run):
    documents = list(zoo.read(DEV))
    random.Random(0).shuffle(documents)
    zoo.write(documents, "plain.ris")
    Path("own.ris").write_text(
        Path("plain.ris").read_text().replace("ER  -", "KW  - one\nKW  - two\nX9  - odd\n  wrapped\nER  -")
    )
    for source, target in [("own.ris", "once.ris"), ("once.ris", "twice.ris")]:
        run("infer", source, "--checkpoint", trained["mil-screener"], "--output", target)
    before, after = ({d.id: d.original.fields for d in zoo.read(name)} for name in ("own.ris", "twice.ris"))
    assert {
        key: [field for field in fields if not field[1].startswith("zoo ")] for key, fields in after.items()
    } == before
    assert ("X9", "odd wrapped") in before["s40"] and len(after["s40"]) == len(before["s40"]) + 4
    assert [studies.label_of(d) for d in zoo.read("twice.ris")] == [True] * 4 + [False] * 8
    assert json.loads(run("evaluate", "twice.ris", "--gold", DEV, "--json").out)["screening"]["roc_auc"] == 1
