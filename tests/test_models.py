"""Each model beside a slow version of its equations, written with loops."""

import itertools
import math
import random

import pytest
import torch

from zoo.models import atlop, cross_encoder, dual_encoder, tagger, term_classifier, term_extractor
from zoo.tasks.pairs import distance_features, feature_sizes


def best_valid_tags(scores):
    def valid(tags):
        return all(tag == 0 or tag % 2 or before in (tag, tag - 1) for before, tag in itertools.pairwise([0, *tags]))

    rows = scores.tolist()
    every = filter(valid, itertools.product(range(scores.shape[1]), repeat=len(rows)))
    return list(max(every, key=lambda tags: sum(row[tag] for row, tag in zip(rows, tags, strict=True))))


def test_viterbi_equals_exhaustive_search():
    texts = [torch.randn(length, 5).log_softmax(dim=1) for length in [0, 1, 2, 3, 4, 5] * 6]
    assert tagger.viterbi(texts) == [best_valid_tags(scores) for scores in texts]
    assert tagger.viterbi([torch.zeros(0, 5)]) == [[]]


def test_the_extractors_decoder_equals_exhaustive_search():
    for length in list(range(8)) * 10:
        scores = torch.randn(length, 3).log_softmax(dim=1)
        assert term_extractor.decode(scores) == [span[:2] for span in tagger.to_spans(best_valid_tags(scores))]


@pytest.mark.parametrize("seed", range(20))
def test_spans_survive_tags(seed):
    rng = random.Random(seed)
    edges = sorted(rng.sample(range(21), 10))
    spans = [(start, end, rng.randrange(2)) for start, end in itertools.pairwise(edges) if rng.random() < 0.7]
    assert tagger.to_spans(tagger.to_tags(spans, 20).tolist()) == spans
    terms = [span[:2] for span in spans]
    assert term_extractor.decode(torch.eye(3)[term_extractor.to_tags(terms, 20)]) == terms


@pytest.mark.parametrize(
    ("head", "loss"),
    [(tagger.Tagger(6, 2), tagger.loss), (term_extractor.TermExtractor(6), term_extractor.loss)],
)
def test_tagging_losses(head, loss):
    words, tags = torch.randn(4, 6), torch.tensor([0, 1, 2, 0])
    slow = -sum((head.tags.weight @ h + head.tags.bias).softmax(0)[t].log() for h, t in zip(words, tags, strict=True))
    torch.testing.assert_close(loss(head.eval()(words), tags), slow / 4)
    assert loss(head(words[:0]), tags[:0]) == 0


def test_a_vote_needs_more_than_half():
    a, b, c = {"x": 0.9, "y": 0.6}, {"x": 0.6, "z": 1.0}, {"x": 0.3, "y": 0.9}
    assert tagger.vote([a, b, c]) == pytest.approx({"x": 0.6, "y": 0.5})
    assert tagger.vote([a, b]) == pytest.approx({"x": 0.75})


def test_both_marker_layouts_point_at_the_same_tokens():
    text, spans = [10, 11, 12, 13, 14], [(1, 2), (1, 4)]
    ids, positions, rows = term_classifier.packed_markers(text, spans, -1, -2)
    assert (ids, positions) == ([*text, -1, -2, -1, -2], [0, 1, 2, 3, 4, 1, 1, 1, 3])
    for (start, end), packed in zip(spans, rows, strict=True):
        marked, inline = term_classifier.inline_markers(text, (start, end), -1, -2)
        assert [ids[r] for r in packed] == [marked[r] for r in inline] == [-1, -2, text[start], text[end - 1]]
    assert marked == [10, -1, 11, 12, 13, -2, 14]


def test_the_classifier_reads_e1_or_all_four_rows():
    hidden, rows = torch.randn(9, 6), torch.tensor([[5, 6, 1, 1], [7, 8, 1, 3]])
    paper, ours = term_classifier.TermClassifier(6, 3).eval(), term_classifier.TermClassifier(6, 3, True).eval()
    for s, row in enumerate(rows):
        torch.testing.assert_close(paper(hidden, rows)[s], paper.classes.weight @ hidden[row[0]] + paper.classes.bias)
        x = ours.mix[0].weight @ torch.cat([hidden[r] for r in row]) + ours.mix[0].bias
        torch.testing.assert_close(ours(hidden, rows)[s], ours.classes(x * (1 + torch.erf(x / math.sqrt(2))) / 2))
    logits = paper(hidden, rows)
    slow = -(logits[0].softmax(0)[3].log() + logits[1].softmax(0)[0].log()) / 2
    torch.testing.assert_close(term_classifier.loss(logits, torch.tensor([3, 0])), slow)


def test_negatives_are_inside_the_text_and_never_gold():
    gold = {(0, 1), (1, 3), (8, 10)}
    far = term_classifier.negatives(gold, 10, 50, 0, random.Random(0))
    near = term_classifier.negatives(gold, 10, 0, 50, random.Random(0))
    assert not (far | near) & gold and all(0 <= start < end <= 10 for start, end in far | near)
    assert {end - start for start, end in far} == {1, 2, 3, 4, 5}
    assert {span for span in near if span[0] > 3} == {(6, 10), (7, 10), (9, 10), (8, 9)}


def test_the_dual_encoder_masks_a_shared_concept():
    model, hidden = dual_encoder.DualEncoder(normalize=True, temperature=0.1), torch.randn(12, 5)
    ranges = [(0, 1), (1, 4), (3, 5), (5, 6), (6, 9), (9, 10), (10, 12)]
    y = model.pool(hidden, *torch.tensor(ranges).T)
    torch.testing.assert_close(y, torch.stack([(m := hidden[a:b].mean(0)) / m.norm() for a, b in ranges]))
    y_e, y_c, concepts = y[:3], y[3:], [7, 7, 8, 9]
    slow = 0
    for j in range(3):
        rivals = [k for k in range(4) if k == j or concepts[k] != concepts[j]]
        slow -= math.log(math.exp(y_e[j] @ y_c[j] / 0.1) / sum(math.exp(y_e[j] @ y_c[k] / 0.1) for k in rivals))
    assert dual_encoder.loss(model(y_e, y_c), torch.tensor(concepts)).item() == pytest.approx(slow / 3, rel=1e-4)

    mined = dual_encoder.hard_negatives(y_e, y_c, torch.tensor(concepts[:3]), torch.tensor(concepts), 3)
    for j in range(3):
        others = sorted((k for k in range(4) if concepts[k] != concepts[j]), key=lambda k: -(y_e[j] @ y_c[k]))
        assert mined[j].tolist() == [*others, -1][:3]


def test_the_cross_encoder_normalises_over_each_mentions_candidates():
    model, h = cross_encoder.CrossEncoder(4).eval(), torch.randn(5, 4)
    e = [math.exp(model.w.weight[0].detach() @ row + model.w.bias.item()) for row in h]
    slow = -(math.log(e[1] / sum(e[:2])) + math.log(e[4] / sum(e[2:]))) / 2
    assert cross_encoder.loss(model(h, [2, 3]), torch.tensor([1, 2])).item() == pytest.approx(slow, rel=1e-5)
    assert cross_encoder.pair_input([5, 6], [7], 1, 2) == ([1, 5, 6, 2, 7, 2], [0, 0, 0, 0, 1, 1])
    assert [cross_encoder.close([0.9, 0.85, 0.6], margin) for margin in (0.01, 0.1, 0.5)] == [0, 2, 3]


def slow_atlop(model, hidden, rows, opening, entity, pairs, features):
    size, k = hidden.shape[1], model.group_size
    logits = []
    for (s, o), values in zip(pairs.tolist(), features, strict=True):
        mentions = [[m for m in range(len(entity)) if entity[m] == e] for e in (s, o)]
        h_s, h_o = (sum(hidden[opening[m]].exp() for m in ms).log() for ms in mentions)
        a_s, a_o = (sum(rows[m] for m in ms) / len(ms) for ms in mentions)
        q = sum(a_s[head] * a_o[head] for head in range(rows.shape[1]))
        c = sum(weight * state for weight, state in zip(q / q.sum(), hidden, strict=True))
        extra = sum(table.weight[value] for table, value in zip(model.features, values, strict=True))
        z_s = torch.tanh(model.w_s(torch.cat([h_s, c])) + extra[:size])
        z_o = torch.tanh(model.w_o(torch.cat([h_o, c])) + extra[size:])
        groups = [(z_s[i * k : i * k + k], z_o[i * k : i * k + k], w) for i, w in enumerate(model.w_r)]
        logits.append(torch.stack([sum(a @ w[:, :, r] @ b for a, b, w in groups) + model.b_r[r] for r in range(4)]))
    return torch.stack(logits)


def slow_threshold_loss(logits, positive):
    total = 0
    for row, truth in zip(logits.exp(), positive.tolist(), strict=True):
        true, false = ([row[r + 1] for r in range(3) if truth[r] is value] for value in (True, False))
        total = total - sum((e / (sum(true) + row[0])).log() for e in true) - (row[0] / (sum(false) + row[0])).log()
    return total / len(logits)


def test_atlop_equals_its_equations_in_outputs_and_gradients():
    model = atlop.ATLOP(8, 3, group_size=4, features=[2, 5]).double()
    hidden = torch.randn(11, 8, dtype=torch.double, requires_grad=True)
    rows = torch.randn(5, 2, 11, dtype=torch.double).softmax(dim=2).requires_grad_()
    pairs = torch.tensor([[0, 1], [2, 0], [1, 0], [2, 1], [0, 2]])
    features = torch.stack([torch.randint(2, (5,)), torch.randint(5, (5,))], dim=1)
    inputs = hidden, rows, torch.tensor([1, 3, 4, 7, 9]), torch.tensor([0, 1, 0, 2, 0]), pairs, features
    positive = torch.tensor([[0, 0, 0], [1, 0, 0], [1, 0, 1], [1, 1, 1], [0, 0, 0]]).bool()

    fast, slow = model(*inputs, chunk=2), slow_atlop(model, *inputs)
    torch.testing.assert_close(fast, slow)
    losses = atlop.loss(fast, positive), slow_threshold_loss(slow, positive)
    torch.testing.assert_close(*losses)
    torch.testing.assert_close(*(torch.autograd.grad(loss, [hidden, rows, *model.parameters()]) for loss in losses))
    torch.testing.assert_close(atlop.margins(fast)[1, 2], fast[1, 3] - fast[1, 0])


def test_atlop_with_no_pair_no_shared_attention_or_an_illegal_predicate():
    model, hidden = atlop.ATLOP(8, 3, group_size=4), torch.randn(2, 8)
    apart, two = torch.eye(2)[:, None], torch.arange(2)
    none = atlop.loss(model(hidden, apart[:0], two[:0], two[:0], torch.zeros(0, 2).long()), torch.zeros(0, 3).bool())
    none.backward()
    assert none == 0
    logits = model(hidden, apart, two, two, two[None]).masked_fill(torch.tensor([0, 0, 1, 0]).bool(), -torch.inf)
    atlop.loss(logits, torch.tensor([[True, False, False]])).backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


def test_markers_nest_and_adjoin():
    spans, markers = [(0, 1), (0, 3), (3, 4), (2, 2)], ["()", "[]", "<>", "{}"]
    marked, opening = atlop.insert_markers("abcde", spans, markers)
    assert "".join(marked) == "[(a)b{}c]<d>e"
    assert [marked[place] for place in opening] == list("([<{")


def test_distances_are_between_the_nearest_mentions():
    where = torch.tensor([[0, 2, 1, 0], [30, 31, 2, 1], [40, 42, 2, 2], [43, 44, 3, 3]])  # start, end, sentence, rank
    features = distance_features(where, torch.tensor([0, 1, 0, 1]), torch.tensor([[0, 1], [1, 0]]))
    # Mentions 1 and 2: 9 tokens apart (bucket 6), in one sentence, with none between; the last bit is the direction.
    assert features.tolist() == [[13, 1, 1, 1, 1], [12, 0, 0, 1, 1]]
    far = distance_features(torch.tensor([[0, 1, 0, 0], [900, 901, 90, 90]]), torch.arange(2), torch.tensor([[1, 0]]))
    assert (far[0, :3] + 1).tolist() == feature_sizes()[:3]
