"""`onepass`: its parts beside slow versions, its training texts, and what a reader gets from it."""

import io
import itertools
import math
import random
from collections import defaultdict
from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F

import zoo
from zoo import Document, Mention, Pipeline, Relation, tasks
from zoo.corpora import EXAMPLES
from zoo.document import check
from zoo.facts import facts
from zoo.formats import table
from zoo.metrics.scores import micro
from zoo.models import onepass, tagger
from zoo.tasks import calibration
from zoo.tasks.pairs import mention_feature_sizes, mention_pairs
from zoo.tasks.spans import chosen_mentions
from zoo.tasks.swapping import Swapper, borrowed
from zoo.weights import tiny


@pytest.fixture
def pipeline(trained):
    return Pipeline.load(trained["onepass"], precision="fp32")


def valid_sequences(logits):
    """Each valid tag sequence, and its probability among them."""
    weights = {
        tags: sum((logits[word, tag] for word, tag in enumerate(tags)), logits[:0].sum()).exp()
        for tags in itertools.product(range(logits.shape[1]), repeat=len(logits))
        if all(tag == 0 or tag % 2 or before in (tag, tag - 1) for before, tag in itertools.pairwise([0, *tags]))
    }
    total = sum(weights.values())
    return {tags: weight / total for tags, weight in weights.items()}


def test_the_tag_loss_equals_a_sum_over_all_sequences():
    logits = [torch.randn(words, 5, dtype=torch.double, requires_grad=True) for words in (3, 0, 1, 4)]
    tags = [(1, 2, 3), (), (3,), (0, 3, 4, 4)]
    ours = onepass.tag_losses(logits, [torch.tensor(gold, dtype=torch.long) for gold in tags])
    slow = torch.stack([-valid_sequences(text)[gold].log() for text, gold in zip(logits, tags, strict=True)])
    torch.testing.assert_close(ours, slow)
    torch.testing.assert_close(torch.autograd.grad(ours.sum(), logits), torch.autograd.grad(slow.sum(), logits))


@pytest.mark.parametrize("least", [0.0, 0.1])
def test_a_spans_probability_is_that_of_the_sequences_that_hold_it(least):
    logits = [2 * torch.randn(words, 5, dtype=torch.double) for words in (4, 0, 1, 3)]
    logits[0][2, 2::2] = -torch.inf  # a segment starts here
    for text, found in zip(logits, onepass.likely_spans(logits, least), strict=True):
        slow = defaultdict(float)
        for tags, probability in valid_sequences(text).items():
            for span in tagger.to_spans(tags):
                slow[span] += probability.item()
        assert found == pytest.approx({span: p for span, p in slow.items() if p > least})


def test_words_and_mentions_equal_their_equations():
    head, tokens = onepass.OnePass(10, 8, 2).eval(), torch.randn(9, 8)
    edges = [0, 1, 4, 5, 9]
    x = [head.word(torch.cat([tokens[a], tokens[a:b].mean(0)])) for a, b in itertools.pairwise(edges)]
    near = [torch.zeros(8), *x, torch.zeros(8)]
    slow = [own + F.gelu(head.neighbours(torch.cat(near[w : w + 3]))) for w, own in enumerate(x)]
    torch.testing.assert_close(head.words(tokens, torch.tensor(edges)), torch.stack(slow))

    spans = [(4, 7), (0, 1), (5, 9)]
    vectors, rows = head.mentions(tokens, *torch.tensor(spans).T)
    for (a, b), vector, row in zip(spans, vectors, rows, strict=True):
        torch.testing.assert_close(vector, head.mention(torch.cat([tokens[a], tokens[b - 1], tokens[a:b].mean(0)])))
        for h, part in enumerate([slice(0, 4), slice(4, 8)]):
            scores = [
                head.query(vector)[part] @ head.key(token)[part] / 2
                - head.log_slopes[h].exp() * min(abs(t - own) for own in range(a, b))
                for t, token in enumerate(tokens)
            ]
            torch.testing.assert_close(row[h], torch.stack(scores).softmax(0))


def test_the_odds_of_two_names_are_the_sum_of_their_mentions():
    margins, group = 50 * torch.randn(5, 3), torch.tensor([1, 0, 1, 2, 1])
    slow = torch.stack([margins[group == g].logsumexp(0) for g in range(3)])
    torch.testing.assert_close(onepass.pool_margins(margins, group), slow)


@pytest.mark.parametrize("seed", range(5))
def test_pairs_are_legal_within_reach_and_count_their_rivals(seed):
    rng = random.Random(seed)
    edges = sorted(rng.sample(range(80), 24))
    where = [(a, b, a // 20, rank) for rank, (a, b) in enumerate(zip(edges[::2], edges[1::2], strict=True))]
    name = torch.tensor([rng.randrange(6) for _ in where]).unique(return_inverse=True)[1]
    label, legal = name % 3, torch.tensor([[1, 1, 0], [0, 1, 1], [1, 0, 0]]).bool()
    pairs, features = mention_pairs(torch.tensor(where), label, name, legal, 15)
    assert pairs.tolist() == [
        [s, o]
        for s, o in itertools.product(range(12), repeat=2)
        if name[s] != name[o] and legal[label[s], label[o]] and where[max(s, o)][0] - where[min(s, o)][1] <= 15
    ]
    assert ((features >= 0) & (features < torch.tensor(mention_feature_sizes(3)))).all()
    for (s, o), rivals in zip(pairs.tolist(), features[:, -3].tolist(), strict=True):
        between = label[min(s, o) + 1 : max(s, o)].tolist()
        assert divmod(rivals, 3) == (min(between.count(label[s]), 2), min(between.count(label[o]), 2))


def test_one_text_gets_one_label_and_mentions_never_overlap():
    document = Document("1", "Kefir milk, kefir")
    words = tiny.build([]).tokenizer.split(document.text)
    spans = {(0, 1, 0): 0.5, (0, 1, 1): 0.3, (0, 2, 0): 0.2, (3, 4, 1): 0.8}
    found = chosen_mentions(document, words, spans, ["drug", "food"])
    assert [(m.text, m.label, m.score) for m in found] == [("Kefir", "food", 0.55), ("kefir", "food", 0.55)]


def test_calibration_finds_the_true_weights_and_survives_one_class():
    inputs, true = F.pad(torch.randn(4000, 2), (0, 1), value=1), torch.tensor([0.5, 2.0, -1.0])
    fitted = calibration.fit(inputs, torch.rand(4000) < (inputs @ true).sigmoid(), torch.zeros(3))
    assert fitted.tolist() == pytest.approx(true.tolist(), abs=0.15)
    assert calibration.fit(inputs[:5], torch.ones(5), torch.zeros(3)).abs().max() < 3
    assert calibration.fit(inputs[:0], torch.ones(0), true).tolist() == true.tolist()


@pytest.mark.parametrize("rate", [0, 0.5, 1])
def test_swapped_names_keep_their_offsets_labels_and_identity(rate):
    documents, rng = EXAMPLES.load("train"), random.Random(0)
    swapper = Swapper((f"new {m.text}", m.label) for document in documents for m in document.mentions)
    changed = []
    for old in documents:
        new = check(swapper.swapped(old, rate, rng))
        both = list(zip(old.mentions, new.mentions, strict=True))
        assert len({(a.text, a.label, b.text, b.label) for a, b in both}) == len({(a.text, a.label) for a, _ in both})
        assert all(a.label == b.label for a, b in both) and new.segments[-1].end == len(new.text)
        restored = new.text
        for a, b in sorted(both, key=lambda pair: -pair[1].start):
            restored = restored[: b.start] + a.text + restored[b.end :]
        assert restored == old.text
        changed += [a.text != b.text for a, b in both]
    assert sum(changed) / len(changed) == pytest.approx(rate, abs=0.15)


def test_a_nested_name_stays_and_an_abbreviation_gets_another():
    mentions = [Mention(0, 9, "gut flora", "x"), Mention(0, 3, "gut", "x"), Mention(11, 13, "GF", "x")]
    swapper = Swapper([("other words", "x"), ("ABC", "x")])
    assert swapper.swapped(Document("1", "gut flora (GF)", [], mentions), 1, random.Random(0)).text == "gut flora (ABC)"


def test_names_are_borrowed_under_our_label(cases):
    path = cases / "relations_crlf.pubtator"
    assert set(borrowed([f"{path}:Chemical:drug"], ["drug"])) == {("Inulin", "drug"), ("Rifaximin", "drug")}
    for source, message in [("x", "expected a corpus"), ("examples:DDF:y", "label 'y'"), ("examples:z:drug", "'z'")]:
        with pytest.raises(zoo.ZooError, match=message):
            list(borrowed([source], ["drug"]))


def test_it_learns_both_and_never_sees_gold(pipeline):
    dev = EXAMPLES.load("dev")
    found = list(pipeline.stream(replace(d, mentions=None, relations=None) for d in dev))
    assert micro(found, dev, "ner")["f1"] > 0.9 and micro(found, dev, "mre")["f1"] > 0.8
    assert list(pipeline.stream(dev)) == found
    assert [facts(pipeline(document)) for document in dev] == [facts(document) for document in found]


def test_every_relation_has_a_score_its_sentences_and_flags(pipeline):
    for document in map(check, pipeline.stream(EXAMPLES.load("dev"))):
        for relation in document.relations:
            assert 0 < relation.score <= 1 and None not in (relation.negated, relation.hedged)
            for (index,) in relation.arguments.values():
                mention = document.mentions[index]
                assert any(a <= mention.start and mention.end <= b for a, b in relation.evidence)


def test_the_context_weights_choose_the_evidence(trained, monkeypatch):
    task = tasks.load(trained["onepass"])
    mentions = task.join.mentions

    def looking_at_the_start(*arguments):
        vectors, rows = mentions(*arguments)
        return vectors, F.one_hot(torch.tensor(0), rows.shape[2]).float().expand_as(rows)

    monkeypatch.setattr(task.join, "mentions", looking_at_the_start)
    task.tuned["min_relation"] = 0
    with torch.no_grad():
        found = task.predict([Document("1", f"See this.\n\n{d.text}") for d in EXAMPLES.load("dev")])
    assert {tuple(relation.evidence[0]) for document in found for relation in document.relations} == {(0, 9)}


def test_a_long_text_has_relations_to_its_end_and_each_once(pipeline):
    texts = [document.text for document in EXAMPLES.load("dev")] * 8
    joined = pipeline(" ".join(texts))
    assert len(joined.mentions) == pytest.approx(sum(len(d.mentions) for d in pipeline.stream(texts)), rel=0.15)
    assert max(r.evidence[-1][1] for r in joined.relations) > len(joined.text) - 2 * len(texts[-1])
    assert len({(r.predicate, str(r.arguments)) for r in joined.relations}) == len(joined.relations)


def test_min_score_leaves_out_relations_only(trained, pipeline, run, refused):
    dev, flags = (
        EXAMPLES.folder / "dev.jsonl",
        ["--checkpoint", trained["onepass"], "--precision", "fp32", "--min-score"],
    )
    every = list(pipeline.stream(zoo.read(dev)))
    scores = sorted(relation.score for document in every for relation in document.relations)
    least = scores[len(scores) // 2]
    run("infer", dev, "--output", "sure.jsonl", *flags, least)
    kept = [replace(d, relations=[r for r in d.relations if r.score >= least]) for d in every]
    assert list(zoo.read("sure.jsonl")) == kept != every
    for bad in (50, -1, math.nan):
        assert "from 0 to 1" in refused("infer", dev, *flags, bad)


def test_the_terminal_shows_evidence_and_flags():
    mentions = [Mention(7, 11, "Zinc", "drug"), Mention(25, 29, "gout", "DDF")]
    relation = Relation("eases", {"subject": [0], "object": [1]}, 0.5, evidence=[[7, 30]], negated=True, hedged=True)
    table.write([Document("1", "Title. Zinc may not ease gout.", [], mentions, [relation])], shown := io.StringIO())
    assert shown.getvalue().splitlines()[-4:] == [
        "  Zinc     eases      gout    0.50   [1]       negated, hedged",
        "",
        "  [1] Zinc may not ease gout.",
        "",
    ]
