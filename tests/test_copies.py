"""Each model file, copied alone into an empty folder, runs forward and backward where zoo cannot be imported."""

import runpy
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from test_layout import MODEL_FILES

T = torch.tensor


def encoder(m, x):
    config = m.EncoderConfig(20, 16, 1, 2, 8, 16)
    return m.Encoder(config)(T([1, 2, 20, 21]), [4], markers=[2], extra_words=x).hidden[:, 0].sum()


def low_rank(m, x):
    m.add_updates(model := torch.nn.Sequential(torch.nn.Linear(16, 2)), 2)
    return model(x).square().sum()


def atlop(m, x):
    rows = m.attention_rows(x[:3].view(3, 2, 8), x.view(6, 2, 8))
    return m.loss(m.ATLOP(16, 2, 8)(x, rows, T([0, 1, 2]), T([0, 1, 0]), T([[0, 1]])), T([[True, False]]))


def onepass(m, x):
    model = m.OnePass(16, 16, 2)
    vectors, rows = model.mentions(x, T([0, 3]), T([2, 4]))
    logits = model.words(x, T([0, 2, 3, 6]))[:, :3]
    return m.tag_losses([logits], [T([1, 2, 0])]).sum() + vectors.square().mean() + rows.square().mean()


def span_struct(m, x):
    spans = m.SpanStructEncoder(16, 2, m.SpanConfig(width=3, channel=4))(x)
    labels = torch.arange(len(spans.edges)) % 3
    return m.loss(spans, labels) + sum(m.coherence_losses(spans.vectors, labels[spans.kept]))


def constraint_decoding(m, x):
    rules = m.Constraints(torch.eye(2).bool(), torch.zeros(2, 2).bool(), torch.zeros(2, 2).bool())
    p = m.propagate(
        (x[:2, :3] / 10 + T([0, 5, 0]) + m.TypeProjection(16, 2)(x[:2], rules.is_a)).softmax(1), x[:2], T([0, 1]), 0.3
    )
    assert len(m.decode(T([[0, 1], [0, 2]]), p.detach(), T([0, 1]), rules, m.Weights())) == 1
    return -p[:, 1].log().sum()


def resel(m, x):
    retrieved = m.Retriever(8, 1, 4)(x[:2, 0], x[:2].view(2, 2, 8), x[:2, :1])
    graph = m.GraphView(8, 1, 2, 1, 4)(x.view(6, 2, 8), T([[4, 5, 3], [0, 1, 2], [0, 1, 0]]), x[:3, :1])
    views = torch.stack([graph, m.TextView(16, 1, 4)(x[:2], x[3:], x[3:, :1])], dim=1)
    return m.loss(retrieved, views, T([0, 0, 1]), T([True, False, False]), 0.1)


STUDY = T([0, 0, 0, 1, 1, 1])
LOSSES = {f.__name__: f for f in (encoder, low_rank, atlop, onepass, span_struct, constraint_decoding, resel)} | {
    "tagger": lambda m, x: m.loss(m.Tagger(16, 2)(x), m.to_tags([(1, 3, 1)], 6)),
    "term_extractor": lambda m, x: m.loss(m.TermExtractor(16)(x), m.to_tags([(1, 3)], 6)),
    "term_classifier": lambda m, x: m.loss(m.TermClassifier(16, 2, True)(x, T([[4, 5, 1, 2]])), T([1])),
    "dual_encoder": lambda m, x: m.loss(m.DualEncoder(True)(x[:2], x[2:]), T([0, 1, 2, 0])),
    "cross_encoder": lambda m, x: m.loss(m.CrossEncoder(16)(x, [4, 2]), T([3, 0])),
    "hybrid_linker": lambda m, x: m.loss(m.HybridLinker()(x, T([1, 2, 1, 2])), T([0, 0, 1, 1]), margin=2),
    "sentence_screener": lambda m, x: m.losses(*moved(m.SentenceScreener(16))(x, STUDY), STUDY, T([0.0, 1])).sum(),
    "mil_screener": lambda m, x: m.losses(*moved(m.MILScreener(16))(x, STUDY), STUDY, T([0.0, 1])).sum(),
}


def moved(model):
    """From its first weights, which are 0."""
    for weight in model.parameters():
        torch.nn.init.normal_(weight)
    return model


@pytest.mark.parametrize("path", MODEL_FILES, ids=lambda path: path.stem)
def test_a_copy_runs_alone(path, monkeypatch):
    for name in [name for name in sys.modules if name.partition(".")[0] == "zoo"]:
        monkeypatch.setitem(sys.modules, name, None)
    Path("alone").mkdir()
    copy = SimpleNamespace(**runpy.run_path(shutil.copy(path, "alone")))
    x = torch.randn(6, 16, requires_grad=True)
    LOSSES[path.stem](copy, x).backward()
    assert x.grad.isfinite().all() and x.grad.any()
