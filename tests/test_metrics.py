import json
from pathlib import Path

import pytest

import zoo
from zoo import Mention, Relation
from zoo.document import titled
from zoo.facts import Entity
from zoo.metrics import linking, official


def document(*spans, relations=None, identifier="1"):
    result = titled(identifier, "Kefir eased colitis", "in aged mice")
    result.mentions = [Mention(a, b, result.text[a:b], label, list(concepts)) for a, b, label, *concepts in spans]
    result.relations = relations and [Relation(p, {"subject": [s], "object": [o]}) for s, p, o in relations]
    return result


@pytest.fixture
def evaluate(run):
    def evaluate(predicted, gold, *flags):
        zoo.write(predicted, "predicted.jsonl")
        zoo.write(gold, "gold.jsonl")
        return json.loads(run("evaluate", "predicted.jsonl", "--gold", "gold.jsonl", "--json", *flags).out)

    return evaluate


def test_the_two_protocols_on_a_worked_example(evaluate):
    gold = document((0, 5, "food", "K"), (12, 19, "DDF", "C"), (23, 32, "animal", "M"), relations=[(0, "influence", 1)])
    spans = (0, 5, "drug", "K"), (12, 19, "DDF", "X"), (23, 32, "animal", "M"), (28, 32, "animal", "M")
    predicted = document(*spans, relations=[(0, "change effect", 1), (1, "target", 2)])
    exact = evaluate(predicted, gold)
    assert exact["ner"]["micro"] == pytest.approx({"precision": 2 / 4, "recall": 2 / 3, "f1": 4 / 7})
    assert exact["ner"]["macro"] == pytest.approx({"precision": 1.5 / 4, "recall": 2 / 4, "f1": (1 + 2 / 3) / 4})
    assert [exact[task]["micro"]["f1"] for task in ("nerd", "mre", "cre")] == pytest.approx([2 / 7, 0, 0])
    # Gold has no drug, and "mice" lies inside "aged mice": neither counts against the prediction.
    lenient = evaluate(predicted, gold, "--protocol", "gutbrainie")
    assert lenient["ner"]["micro"] == pytest.approx({"precision": 1, "recall": 2 / 3, "f1": 0.8})


def test_only_the_tasks_that_gold_allows_and_a_missing_document_costs_recall(evaluate, run, cases):
    gold = [document((0, 5, "food")), document((0, 5, "food"), identifier="2")]
    scores = evaluate(gold[0], gold)
    assert list(scores) == ["ner"] and scores["ner"]["micro"]["recall"] == 0.5
    pubtator = cases / "relations_crlf.pubtator"
    assert list(json.loads(run("evaluate", pubtator, "--gold", pubtator, "--json").out)) == ["ner", "nerd", "cre"]


def test_overlaps_are_resolved_as_the_official_scorer_does():
    def kept(*spans):
        return [e[1:3] for e in official.without_overlaps([Entity("title", a, b, "", "x") for a, b in spans])]

    assert kept((0, 5), (4, 8)) == [(0, 5), (4, 8)]
    assert kept((3, 8), (0, 5)) == [(0, 5)]
    assert kept((0, 5), (3, 10), (8, 16), (20, 21)) == [(8, 16), (20, 21)]


def test_what_cannot_be_scored_is_refused(refused, cases):
    zoo.write(document((0, 5, "food")), "gold.jsonl")
    other = titled("1", "Another", "text")
    for predicted, message in [
        (document((0, 5, "yoghurt")), "document 1: unknown label 'yoghurt'"),
        (document((0, 5, "food"), relations=[(0, "likes", 0)]), "unknown predicate 'likes'"),
        (document((0, 5, "food"), identifier="9"), "document 9: the gold file has no such document"),
        (other, "text differs"),
        ([document(), document((0, 5, "food"))], "two different documents have the id '1'"),
    ]:
        zoo.write(predicted, "p.jsonl")
        assert message in refused("evaluate", "p.jsonl", "--gold", "gold.jsonl", "--protocol", "gutbrainie")
    assert "has no labels" in refused("evaluate", "p.jsonl", "--gold", cases / "short_texts.jsonl")
    Path("empty").mkdir()
    assert "holds no file" in refused("evaluate", "empty", "--gold", "gold.jsonl")


def test_linking_accuracy_splits_seen_from_unseen():
    gold = document((0, 5, "food", "K"), (12, 19, "DDF", "C"), (23, 32, "animal", "M"), (28, 32, "animal"))
    ours = document((0, 5, "food", "K"), (12, 19, "DDF"), (23, 32, "animal", "M"), (28, 32, "animal", "M"))
    seen = linking.seen_names([document((0, 5, "food", "K"), (12, 19, "DDF", "other"))])
    assert linking.accuracy([ours], [gold], seen) == pytest.approx({"accuracy": 2 / 3, "seen": 1, "unseen": 0.5})


def test_every_official_figure(data, run):
    folder = data / "gutbrainie/scorer"
    for name, expected in json.loads((folder / "official_scores.json").read_text()).items():
        printed = run("evaluate", folder / name, "--gold", folder / expected["gold"], "--protocol=gutbrainie", "--json")
        ours = json.loads(printed.out)[expected["task"].lower().replace("-", "")]
        for average in ("micro", "macro"):
            assert ours[average] == pytest.approx(expected[average], abs=1e-6), name


def test_each_error_has_one_kind_and_an_example(evaluate, run):
    spans = (0, 5, "food", "K"), (12, 19, "DDF", "C"), (23, 32, "animal", "M"), (20, 22, "x"), (6, 8, "x", "E")
    gold = document(*spans, relations=[(0, "p", 1), (1, "p", 2), (0, "p", 2)])
    spans = (0, 5, "drug", "K"), (12, 19, "DDF", "other"), (28, 32, "animal", "M"), (9, 11, "x"), (6, 8, "x", "E")
    scores = evaluate(document(*spans, relations=[(1, "p", 0), (1, "p", 2), (3, "p", 4)]), gold)
    counts = {task: {kind: e["count"] for kind, e in scores[task]["errors"].items()} for task in scores}
    assert counts["ner"] == {"type": 1, "boundary": 1, "missed": 1, "spurious": 1}
    assert counts["nerd"] == counts["ner"] | {"concept": 1}
    assert counts["mre"] == {"type": 0, "direction": 1, "boundary": 1, "missed": 1, "spurious": 1}
    assert scores["ner"]["classes"]["x"] == {"precision": 0.5, "recall": 0.5, "f1": 0.5, "gold": 2, "predicted": 2}
    shown = run("evaluate", "predicted.jsonl", "--gold", "gold.jsonl").out
    assert "boundary: 1\n  1: predicted 'mice' (animal); gold 'aged mice' (animal) in 'Kefir eased" in shown


def test_the_interval_is_that_of_a_proportion_of_documents(evaluate):
    """Half of 100 documents are right: the standard error is 0.05, however many mentions each has."""
    spans = (0, 5, "food"), (12, 19, "DDF"), (23, 32, "animal")
    gold = [document(*spans, identifier=str(n)) for n in range(100)]
    intervals = evaluate(gold[:50], gold)["ner"]["intervals"]
    assert intervals["recall"] == pytest.approx([0.5 - 1.96 * 0.05, 0.5 + 1.96 * 0.05], abs=0.015)
    assert intervals["precision"] == [1, 1]
