"""SpanStructEncoder, constraint decoding, and the constraints file."""

import json
import random
from dataclasses import replace
from itertools import combinations, pairwise, product
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F

import zoo
from zoo import Document, Mention, Pipeline, ZooError
from zoo.models import constraint_decoding as ccd
from zoo.models import span_struct
from zoo.models.span_struct import SpanConfig, SpanStructEncoder
from zoo.tasks import constraints, nested

PARTS = ["token_graph", "channels", "gate", "span_graph", "self_attention"]


def kind(a, b):
    if a == b:
        return span_struct.SAME
    if a[0] <= b[0] and b[1] <= a[1]:
        return span_struct.CONTAINS
    if b[0] <= a[0] and a[1] <= b[1]:
        return span_struct.INSIDE
    if set(range(*a)) & set(range(*b)):
        return span_struct.OVERLAPS
    return span_struct.ADJOINS if a[1] == b[0] or b[1] == a[0] else span_struct.APART


def slow_head(head, hidden, segments):
    """A word and a span at a time."""
    h, c, config = head.narrow(hidden), head.config.channel, head.config
    if graph := head.token_graph:
        rows = []
        for own in h:
            sims = [(graph.bilinear(own) @ other / (4 * c) ** 0.5).sigmoid() for other in h]
            near = [(sim, other) for sim, other in zip(sims, h, strict=True) if sim > 0.5]
            rows.append(own + graph.out(sum(s * o for s, o in near) / sum(s for s, _ in near)) if near else own)
        h = torch.stack(rows)
    x = head.channels(h).view(len(h), 4, c)
    spans = [(a, b) for a, b in combinations(range(len(h) + 1), 2) if b - a <= config.width]
    spans, r = [(a, b) for a, b in spans if segments[a] == segments[b - 1]], {}
    for a, b in spans:
        inner = torch.cat([x[a:b, 2].mean(dim=0), x[a:b, 3].amax(dim=0)]) * config.channels
        whole = torch.cat([x[a, 0], x[b - 1, 1], inner, head.widths.weight[b - a - 1]])
        r[a, b] = whole * head.gate(whole).sigmoid() if head.gate else whole
    coarse = {span: head.pruner(r[span]) for span in spans}
    kept = sorted(sorted(spans, key=lambda span: coarse[span].log_softmax(dim=0)[0])[:16])
    if graph := head.span_graph:
        new = {}
        for span in kept:
            near = [r[o] for o in kept if kind(span, o) not in (span_struct.SAME, span_struct.APART)] or [0 * r[span]]
            alpha = torch.stack([graph.bilinear(r[span]) @ other / (5 * c) ** 0.5 for other in near]).softmax(dim=0)
            new[span] = graph.norm(r[span] + graph.ffn(alpha @ torch.stack(near)))
        r = new
    if layer := head.self_attention:
        q, k, v = torch.stack([layer.qkv(r[span]).view(3, 5, c) for span in kept]).unbind(1)
        new = {}
        for i, span in enumerate(kept):
            rows = [8 * kind(span, o) + sum(abs(span[0] - o[0]) >= d for d in span_struct.DISTANCES) for o in kept]
            alpha = ((q[i] * k).sum(dim=2) / c**0.5 + layer.phi.weight[rows]).softmax(dim=0)
            new[span] = layer.norm(r[span] + layer.out((alpha[..., None] * v).sum(dim=0).flatten()))
        r = new
    return kept, torch.stack([coarse[span] + head.classifier(r[span]) for span in kept])


@pytest.mark.parametrize("off", [[], PARTS, *([part] for part in PARTS)], ids=str)
@pytest.mark.parametrize("words", [1, 14])
def test_the_head_is_its_equations(off, words):
    head = SpanStructEncoder(6, 3, SpanConfig(4, 2, **dict.fromkeys(off, False))).double().eval()
    for weight in head.parameters():
        torch.nn.init.normal_(weight, std=0.5)
    hidden, segments = torch.randn(words, 6, dtype=torch.double), (torch.arange(words) > 4).long()
    spans, (kept, logits) = head(hidden, segments), slow_head(head, hidden, segments)
    assert [*map(tuple, spans.edges[spans.kept].tolist())] == kept
    torch.testing.assert_close(spans.logits, logits)


def test_the_coherence_losses_are_their_equations():
    vectors, labels = torch.randn(12, 4), torch.tensor([0, 1, 3, 1, 0, 3, 3, 4, 1, 0, 0, 4])
    r = F.normalize(vectors)
    centroids = {y: r[labels == y].mean(dim=0) for y in (1, 3, 4)}
    away = [
        (int(y), {z: (v - mu).square().sum() for z, mu in centroids.items()})
        for v, y in zip(r, labels, strict=True)
        if y
    ]
    centre, margin = span_struct.coherence_losses(vectors, labels)
    assert centre.isclose(sum(d[y] for y, d in away))
    assert margin.isclose(sum(max(1 + d[y] - d[z], 0) for y, d in away for z in d if z != y) / 2)
    assert span_struct.coherence_losses(vectors, 0 * labels) == (0, 0)


def legal(a, y, b, z, rules):
    return {
        span_struct.SAME: False,
        span_struct.CONTAINS: rules.nests[z, y],
        span_struct.INSIDE: rules.nests[y, z],
        span_struct.OVERLAPS: rules.cross,
    }.get(kind(a, b), True)


def random_case(rng, count, words):
    edges = sorted(rng.sample([(a, b) for a, b in combinations(range(words), 2) if b - a < 5], count))
    conflicts = torch.rand(2, 2) < 0.3
    rules = ccd.Constraints(torch.eye(2).bool(), torch.rand(2, 2) < 0.6, conflicts | conflicts.T, rng.random() < 0.3)
    weights = ccd.Weights(*(rng.random() for _ in range(4)))
    return edges, torch.randn(count, 3).mul(1.5).softmax(dim=1), torch.randint(3, (count,)), rules, weights


def test_a_wide_beam_finds_the_best_set():
    rng = random.Random(0)
    for _ in range(40):
        edges, p, names, rules, weights = random_case(rng, 5, 8)
        odds = ((p[:, 1:] / p[:, :1]).log() + weights.bias).tolist()
        candidates = [(k, y) for k, y in product(range(5), range(2)) if odds[k][y] > ccd.LEAST_ODDS]
        pair = {}
        for (k, y), (m, z) in combinations(candidates, 2):
            how = kind(edges[k], edges[m])
            value = -weights.conflict * bool(how != span_struct.APART and rules.conflicts[y, z])
            value -= weights.overlap * (how >= span_struct.OVERLAPS and y != z)
            pair[(k, y), (m, z)] = value if legal(edges[k], y, edges[m], z, rules) else -torch.inf
        for name, y in product(range(3), range(2)):
            for two in pairwise(c for c in candidates if (names[c[0]], c[1]) == (name, y)):
                pair[two] += weights.consistency
        sets = [chosen for size in range(6) for chosen in combinations(candidates, size)]
        best = max(sets, key=lambda s: sum(odds[k][y] for k, y in s) + sum(pair[two] for two in combinations(s, 2)))
        assert ccd.decode(torch.tensor(edges), p, names, rules, weights, beam=1024) == list(best)


@pytest.mark.parametrize("beam", [1, 8])
def test_no_output_breaks_a_hard_constraint(beam):
    rng = random.Random(1)
    for _ in range(30):
        edges, p, names, rules, weights = random_case(rng, 40, 25)
        rng.shuffle(edges)
        chosen = ccd.decode(torch.tensor(edges), p, names, rules, weights, beam)
        assert chosen and all(legal(edges[k], y, edges[m], z, rules) for (k, y), (m, z) in combinations(chosen, 2))


def test_propagation_filtering_and_projection():
    p = torch.tensor([[0.1, 0.9], [0.7, 0.3], [0.7, 0.3], [0.3, 0.7]])
    vectors = torch.tensor([[1.0, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, 2]])
    spread = ccd.propagate(p, vectors, torch.tensor([0, 0, 1, 2]), 0.5)
    assert spread[:, 1].tolist() == pytest.approx([0.75, 0.45, 0.4, 0.6])

    is_a = torch.eye(4).bool()
    is_a[:2, 3] = True  # types 0 and 1 are of group 3
    filtered = ccd.filter_labels(torch.tensor([[0, 0.4, 0.4, 0.2], [0, 0.8, 0.1, 0.1], [0.1, 0.3, 0.3, 0.3]]), is_a)
    assert (filtered[:, 1:] > 0).tolist() == [[True, True, False], [True, False, False], [True] * 3]
    projection = ccd.TypeProjection(1, 4)
    projection.embeddings.data = torch.tensor([[1.0], [2], [4], [8]])
    assert projection(torch.ones(1, 1), is_a[:3]).tolist() == [[0, 9, 10, 4]]


def rules_of(text):
    Path("rules.txt").write_bytes(text.encode())
    base = constraints.observed([[(0, 3, 0), (0, 1, 1), (5, 6, 2)]], 3)
    return constraints.read(Path("rules.txt"), ["DDF", "body part", "drug"], base)


def test_a_narrower_rule_wins_and_the_data_settle_the_rest():
    assert rules_of("mentions may cross").nests.nonzero().tolist() == [[1, 0]]
    text = (
        "\ufeff# mine\r\ngroup thing\r\n\r\nDrug IS A thing.\r\nbody  part is a thing\r\nthing may nest in *  # all\r\n"
    )
    rules = rules_of(text + "drug never nests in thing\r\ndrug conflicts with ddf")
    assert rules.nests.int().tolist() == [[0, 0, 0], [1, 1, 1], [1, 0, 0]] and not rules.cross
    assert rules.conflicts.nonzero().tolist() == [[0, 2], [2, 0]] and rules.is_a[:, 3].tolist() == [0, 1, 1, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("drug is a DDF\nDDF is a body part\n\nbody part is a drug", "line 4: a cycle"),
        ("drug is a drug", "line 1: a cycle"),
        ("\ndrugs may nest in DDF", "line 2: unknown type 'drugs'"),
        ("drug may nest in DDF\ndrug never nests in DDF", "line 2: contradicts line 1"),
        ("drug may nest in *\n* never nests in DDF", "line 2: contradicts line 1 on whether drug may nest in DDF"),
        ("mentions may cross\nmentions never cross", "line 2: contradicts line 1"),
        ("drug < DDF", "line 1: expected A is a B"),
        ("# nothing", "holds no rule"),
    ],
)
def test_a_faulty_constraints_file_is_refused_with_its_place(text, message):
    with pytest.raises(ZooError, match=f"^rules.txt: {message}"):
        rules_of(text)


def test_it_learns_nested_mentions_that_the_pipeline_can_use(run, trained, monkeypatch):
    rng, documents = random.Random(0), []
    for number in range(40):
        before, organ = rng.choice(["We saw ", "Mice had ", ""]), rng.choice(["gut", "colon", "liver"])
        whole = f"{organ} {rng.choice(['pain', 'tissue damage'])}"
        mentions = [
            Mention(len(before), len(before + name), name, label)
            for name, label in [(whole, "DDF"), (organ, "chemical")]
        ]
        documents.append(Document(str(number), f"{before}{whole} on day {number}.", [], mentions))
    zoo.write(documents, "own.jsonl")
    run(
        "train",
        "--model",
        "span-struct",
        "--preset",
        "debug",
        "--data",
        "own.jsonl",
        "--output",
        "out",
        "--set",
        "batch_size=4",
    )
    assert json.loads(Path("out/config.json").read_text())["dev"]["f1"] == 1

    def found(*folders, text="We saw gut tissue damage on day 3.", **more):
        return [mention.text for mention in Pipeline.load(*folders, **more)(text).mentions]

    assert found("out", "out", trained["hybrid-linker"], trained["atlop"]) == ["gut", "gut tissue damage"]
    Path("flat.txt").write_text("* never nests in *")
    assert len(found("out", constraints="flat.txt")) == 1
    text = " ".join(document.text for document in documents[:12])
    whole = found("out", text=text)
    monkeypatch.setattr(nested, "PASSAGE", 50)
    parts = Pipeline.load("out")(text).mentions
    assert len({(m.start, m.end) for m in parts}) == len(parts) == pytest.approx(len(whole), abs=4)
    assert Pipeline.load("out")(replace(documents[0], mentions=None)) == Pipeline.load("out")(documents[0])
