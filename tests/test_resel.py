"""ReSel: its equations beside slow versions, what it learns, and its commands."""

import csv
import json
import math
import random
from dataclasses import replace
from pathlib import Path

import pytest
import torch

import zoo
from zoo import Answer, Document, Mention, Query
from zoo.corpora import EXAMPLE_PAPERS
from zoo.document import check
from zoo.metrics import ranking
from zoo.models import resel
from zoo.tasks.answering import ReselTask
from zoo.text.lexical import Phrases

DEV = EXAMPLE_PAPERS.load("dev")
QUERY = "Brexate; adults; stool frequency"  # 41.0, in the first paper


def softmax(logits):
    return [math.exp(logit) / sum(map(math.exp, logits)) for logit in logits]


def pooled(states):
    """A list of each element's vector."""
    columns = list(zip(*(state.tolist() for state in states), strict=True))
    return [pool(column) for pool in (lambda c: sum(c) / len(c), min, max) for column in columns]


def randomised(module):
    for parameter in module.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    return module.requires_grad_(False)


@pytest.mark.parametrize(("elements", "links"), [(1, 30), (3, 40), (4, 0)])
def test_the_graph_view_equals_its_equations(elements, links):
    view, rng = randomised(resel.GraphView(2, 3, kinds=3, onward=2, hidden=4)), random.Random(elements)
    edges = [(rng.randrange(9), rng.randrange(9), rng.randrange(3)) for _ in range(links)]
    similarities, traits = torch.rand(9, elements, 2), torch.rand(5, 3)

    def message(layer, states, node, kind):
        sources = [states[s] for s, t, r in edges if (t, r) == (node, kind)]
        weights = softmax([float(layer.attend.weight[kind] @ state + state.sum()) for state in sources])
        return sum((weight * state for weight, state in zip(weights, sources, strict=True)), torch.zeros(2))

    def state(n, k):
        near = [[message(view.first, similarities[:, k], v, r) for r in range(3)] for v in range(9)]
        best = [torch.stack(messages).amax(dim=0) for messages in near]
        return torch.cat([similarities[n, k], *near[n], best[n], *(message(view.second, best, n, r) for r in (0, 1))])

    rows = [pooled([state(n, k) for k in range(elements)]) + traits[n].tolist() for n in range(5)]
    fast = view(similarities, torch.tensor(edges, dtype=torch.long).reshape(-1, 3).T, traits)
    torch.testing.assert_close(fast, view.score(torch.tensor(rows)))


def test_the_retriever_and_the_text_view_equal_their_equations():
    retriever, text = randomised(resel.Retriever(2, 3, 4)), randomised(resel.TextView(6, 3, 4))
    cosine, best, traits = torch.rand(5), torch.rand(5, 3, 2), torch.rand(5, 3)
    logits = [float(retriever.score(torch.tensor([*pooled(best[c]), cosine[c], *traits[c]]))) for c in range(5)]
    assert retriever(cosine, best, traits).exp().tolist() == pytest.approx(softmax(logits), abs=1e-6)

    elements, candidates = torch.randn(3, 6), torch.randn(5, 6)
    q = sum(map(text.query, elements)) / 3
    rows = [
        [*text.candidate(c), *(q * text.candidate(c)), *pooled([(c @ e)[None] for e in elements]), *own]
        for c, own in zip(candidates, traits, strict=True)
    ]
    torch.testing.assert_close(text(elements, candidates, traits), text.score(torch.tensor(rows)))


def test_the_loss_equals_its_equations():
    retrieved, views = torch.randn(3).log_softmax(dim=0), torch.randn(7, 2)
    home, right = [0, 0, 1, 1, 1, 2, 2], [1, 3, 4]
    chance = retrieved.exp().tolist()
    joint = softmax([math.log(chance[c]) + sum(views[n].tolist()) for n, c in enumerate(home)])
    expected = -math.log(chance[0] + chance[1]) - math.log(sum(joint[n] for n in right))
    for c in (0, 1):
        p, q = (softmax([float(views[n, view]) for n in range(7) if home[n] == c]) for view in (0, 1))
        divergence = sum(a * math.log(a / b) + b * math.log(b / a) for a, b in zip(p, q, strict=True)) / 2
        expected += 0.7 * divergence * chance[c] / (chance[0] + chance[1])
    marked = torch.tensor([n in right for n in range(7)])
    assert float(resel.loss(retrieved, views, torch.tensor(home), marked, 0.7)) == pytest.approx(expected, abs=1e-5)
    inner = resel.select(views, torch.tensor(home), 3).exp()[2:5]
    assert inner.tolist() == pytest.approx(softmax(views[2:5].sum(dim=1).tolist()), abs=1e-6)


@pytest.mark.parametrize("seed", range(10))
def test_the_longest_common_substring_is_the_longest(seed):
    rng = random.Random(seed)
    text, *others = ("".join(rng.choices("abé", k=rng.randrange(first, 9))) for first in [1] + [0] * 8)
    parts = [text[a:b] for a in range(len(text)) for b in range(a, len(text) + 1)]
    longest = [max(len(part) for part in parts if part in other) / len(text) for other in others]
    assert Phrases(others).similarities(text)[:, 1].tolist() == pytest.approx(longest)


def test_it_learns(trained, run):
    run("train", "--model", "resel", "--preset", "debug", "--output", "idle", "--set", "head_learning_rate=0")
    idle, learnt = (json.loads((Path(name) / "config.json").read_text())["dev"] for name in ("idle", trained["resel"]))
    assert idle["accuracy"] < 0.5 and learnt["accuracy"] > 0.9


@pytest.fixture
def ask(trained):
    pipeline = zoo.Pipeline.load(trained["resel"])
    return lambda document, *queries: check(pipeline(replace(document, queries=[Query([*q]) for q in queries])))


def test_answers_are_the_best_ten_across_components(ask):
    answers = ask(DEV[0], QUERY.split("; ")).answers
    first = answers[0]
    assert (first.text, first.component, first.headers) == ("41.0", "table 2", ["Brexate", "Stools per day"])
    assert len({a.text for a in answers}) == 10 and len({a.component for a in answers}) > 1
    assert [a.score for a in answers] == sorted((a.score for a in answers), reverse=True)


def test_elements_come_in_any_order_and_number(ask):
    forward, backward = (ask(DEV[0], QUERY.split("; ")[::step]).answers for step in (1, -1))
    assert [a.score for a in forward] == pytest.approx([a.score for a in backward], abs=1e-3)
    assert len(ask(DEV[0], ["Pain"], ["a", "b", "c", "d", "e", "?"]).answers) == 20


def test_prediction_never_sees_the_gold_answer(trained):
    pipeline = zoo.Pipeline.load(trained["resel"])
    misled = replace(DEV[0], queries=[replace(query, gold=["96"]) for query in DEV[0].queries])
    assert pipeline(misled) == pipeline(DEV[0]) and all(query.gold is None for query in pipeline(misled).queries)


def test_a_document_is_embedded_once(ask, monkeypatch):
    embed, seen = ReselTask.embed, []
    monkeypatch.setattr(ReselTask, "embed", lambda self, texts: seen.append(texts) or embed(self, texts))
    ask(DEV[0], ["Pain"], ["Weight"])
    ask(DEV[0], ["Brexate"])
    assert seen[1:] == [["Pain", "Weight"], ["Brexate"]]


def test_texts_without_tables_or_candidates(ask, caplog):
    text = "Brexate cut pain by 12.5% in mice."
    (answer,) = ask(Document("1", text), ["pain"]).answers
    assert (answer.text, answer.component, answer.headers) == ("12.5%", "paragraph 1", [])
    named = Document("1", text, [], [Mention(0, 7, "Brexate", "drug"), Mention(29, 33, "mice", "animal")])
    assert [a.text for a in ask(named, ["pain", "?Drug"]).answers] == ["Brexate"]
    assert ask(named, ["pain", "?gene"]).answers == [] and "no mention labelled 'gene'" in caplog.text
    for text in ("", "Nothing to count."):
        assert ask(Document("1", text), ["pain"]).answers == []
    assert "no table cell, mention or number" in caplog.text


def test_the_command_shows_and_writes_answers(trained, run):
    zoo.write(DEV[0], "paper.jsonl")
    command = ["infer", "paper.jsonl", "--checkpoint", trained["resel"], "--query", QUERY]
    shown = run(*command, "--to", "table").out
    assert ">>41.0<<" in shown and "Table 2. Outcomes in adults." in shown and "Fenoprex" in shown
    run(*command, "--query", "=1+1", "--output", "out.csv")
    rows = list(csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines()))
    assert (rows[0]["answer"], rows[0]["rank"], rows[10]["query"], len(rows)) == ("41.0", "1", "'=1+1", 20)
    run(*command, "--output", "out.jsonl")
    assert json.loads(Path("out.jsonl").read_text())["answers"][0]["text"] == "41.0"
    assert "answers: 10" in run("convert", "out.jsonl", "--output", "out.pubtator").err


def test_mistakes_in_asking_are_named(trained, refused):
    command = ["infer", "--text", "Pain fell by 3.", "--checkpoint"]
    for query, message in [("", "empty"), (" ; ;", "empty"), ("a; ?b; ?c", "several ?"), ("a" * 2001, "limit")]:
        assert message in refused(*command, trained["resel"], "--query", query)
    assert "has no query" in refused(*command, trained["resel"])
    assert "needs a resel checkpoint" in refused(*command, trained["tagger"], "--query", "pain")
    assert "unknown view 'grph'" in refused("train", "--model", "resel", "--preset", "debug", "--set", "views=grph")
    assert "queries" in refused("train", "--model", "resel", "--preset", "debug", "--data", "examples")


def test_own_documents_and_tuples_train_and_score(run):
    papers = EXAMPLE_PAPERS.load("train")
    zoo.write([replace(paper, queries=None) for paper in papers], "papers.jsonl")
    rows = [",".join([paper.id, *query.elements, *query.gold]) for paper in papers for query in paper.queries]
    Path("tuples.csv").write_text("\n".join(["document,drug,group,outcome,answer", *rows]))
    asked = ["--queries", "tuples.csv"]
    run("train", "--model", "resel", "--preset", "debug", "--data", "papers.jsonl", *asked, "--output", "own")
    run("infer", "papers.jsonl", "--checkpoint", "own", *asked, "--output", "out.jsonl")
    scores = json.loads(run("evaluate", "out.jsonl", "--gold", "papers.jsonl", *asked, "--json").out)["answers"]
    assert scores["queries"] == len(rows) and scores["overall"]["accuracy"] > 0.8
    assert "Hit@3" in run("evaluate", "out.jsonl", "--gold", "example-papers:train").out


def test_ranks_are_scored_at_each_stage():
    text = "It was 1 or 2.\n\nThen 3 and 4.0."
    gold = Document("1", text, queries=[Query(["a"], gold=["4"]), Query(["b"], gold=["1"])])
    components = [{"start": 0, "end": 14, "spans": [[7, 8]]}, {"start": 16, "end": 31, "spans": [[27, 30], [21, 22]]}]
    answers = [Answer(["a"], a, b, text[a:b], 0.1, "", []) for a, b in [(7, 8), (12, 13), (27, 30)]]
    scores = ranking.score(
        [(Document("1", text, queries=[Query(["a"], components=components)], answers=answers), gold)]
    )
    expected = {"overall": [0, 1 / 6, 0, 0.5, 0.5], "retrieval": [0, 0.25, 0.5, 0.5, 0.5], "selection": [0.5] * 5}
    for stage, values in expected.items():
        assert [*scores[stage].values()][:5] == pytest.approx(values)
