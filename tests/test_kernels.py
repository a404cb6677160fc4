"""Each kernel against its reference: on a GPU if there is one, and otherwise in Triton's interpreter."""

import importlib
import logging
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch.utils.checkpoint import checkpoint

from zoo import Pipeline, ZooError, kernels, tasks
from zoo.corpora import EXAMPLES
from zoo.facts import facts
from zoo.kernels import cpu_attention
from zoo.kernels.checking import Checked, results
from zoo.kernels.int8 import Int8Linear
from zoo.models import atlop, encoder

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
HALF = torch.bfloat16 if DEVICE == "cuda" else torch.float16  # the interpreter's bf16 products are wrong
SEQUENCES = [([1], [0]), ([5, 70, 1, 33], [0, 0, 0, 0]), ([69, 3, 97], [8, 2, 66]), ([64, 65], [2, 2])]


def kernel(name):
    pytest.importorskip("triton")
    return importlib.import_module(f"zoo.kernels.{name}")


def same(fused, reference, *arguments, tolerance=2e-4):
    arguments = [a.to(DEVICE) if isinstance(a, torch.Tensor) else a for a in arguments]
    exact = [a.double() if isinstance(a, torch.Tensor) and a.is_floating_point() else a for a in arguments]
    for found, expected in zip(results(fused, arguments), results(reference, exact), strict=True):
        assert found.dtype == arguments[0].dtype
        torch.testing.assert_close(found.double(), expected, atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize(("lengths", "markers"), SEQUENCES)
@pytest.mark.parametrize(("size", "dtype", "tolerance"), [(24, torch.float32, 2e-4), (40, HALF, 4e-2)])
def test_attention(lengths, markers, size, dtype, tolerance):
    qkv = torch.randn(sum(lengths), 3, 2, size).to(dtype)
    same(kernel("attention").flat_attention, encoder.flat_attention, qkv, lengths, markers, tolerance=tolerance)


@pytest.mark.parametrize(("lengths", "markers"), SEQUENCES)
def test_attention_as_products(lengths, markers):
    qkv = torch.randn(sum(lengths), 3, 2, 24).bfloat16()
    found = results(cpu_attention.flat_attention, [qkv, lengths, markers])
    for ours, expected in zip(found, results(encoder.flat_attention, [qkv.float(), lengths, markers]), strict=True):
        torch.testing.assert_close(ours.float(), expected, atol=4e-2, rtol=4e-2)


@pytest.mark.parametrize(("entities", "heads", "tokens", "pairs"), [(1, 1, 1, 1), (4, 3, 300, 7), (3, 17, 5, 0)])
def test_context(entities, heads, tokens, pairs):
    a_e = torch.randn(entities, heads, tokens).softmax(dim=2)
    arguments = a_e, torch.randint(entities, (pairs, 2)), torch.randn(tokens, 10)
    same(kernel("context").localized_context, atlop.localized_context, *arguments)


def test_two_entities_that_share_no_attention_have_no_context():
    arguments = torch.eye(2)[:, None], torch.tensor([[0, 1]]), torch.randn(2, 4)
    assert not kernel("context").localized_context(*(a.to(DEVICE) for a in arguments)).any()


@pytest.mark.parametrize(("pairs", "groups", "size", "logits"), [(1, 1, 1, 1), (37, 3, 20, 4), (0, 2, 8, 3)])
def test_bilinear(pairs, groups, size, logits):
    z_s, z_o = torch.randn(pairs, 2, groups, size).unbind(1)
    same(kernel("bilinear").grouped_bilinear, atlop.grouped_bilinear, z_s, z_o, torch.randn(groups, size, size, logits))


def test_every_kernel_compiles_for_sm_80_and_sm_90():
    pytest.importorskip("triton")
    command = [sys.executable, Path(__file__).parents[1] / "kernels/compile.py"]
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(Path.cwd())}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("sm_80") == done.stdout.count("sm_90") == 9


@pytest.mark.parametrize("fault", [None, "output", "gradient", "crash"])
def test_a_kernel_is_checked_once_and_a_faulty_one_is_not_used(fault, monkeypatch, caplog):
    module, calls = kernel("bilinear"), []
    fused = module.grouped_bilinear

    def perhaps_faulty(*arguments):
        calls.append(out := fused(*arguments))
        return {None: out, "output": out + 1, "gradient": 2 * out - out.detach()}[fault]

    monkeypatch.setattr(module, "grouped_bilinear", perhaps_faulty)
    checked = Checked("bilinear", atlop.grouped_bilinear)
    arguments = [torch.randn(shape, device=DEVICE) for shape in [(3, 2, 4), (3, 2, 4), (2, 4, 4, 3)]]
    with caplog.at_level(logging.WARNING):
        for _ in range(2):
            torch.testing.assert_close(checked(*arguments), atlop.grouped_bilinear(*arguments), atol=1e-4, rtol=1e-4)
    assert (len(calls), caplog.text.count("using the reference")) == ((1, 1) if fault else (3, 0))


def test_the_first_check_may_fall_within_activation_checkpointing(caplog):
    pytest.importorskip("triton")
    qkv = torch.randn(9, 3, 2, 16, device=DEVICE, requires_grad=True)
    gradients = []
    for attention in (encoder.flat_attention, Checked("attention", encoder.flat_attention)):
        out = checkpoint(attention, qkv, [4, 5], [0, 2], 0.0, use_reentrant=False)
        gradients += torch.autograd.grad(out.square().sum(), qkv)
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)
    assert "using the reference" not in caplog.text


def test_atlop_predicts_the_same_through_the_checked_kernels(trained, caplog):
    pytest.importorskip("triton")
    task, documents = tasks.load_frozen(trained["atlop"], "fp32", "reference"), EXAMPLES.load("dev")[:1]
    with torch.inference_mode():
        expected = task.predict(documents)
        kernels.fuse(task, torch.device("cuda"), False)
        assert facts(task.predict(documents)[0])["mre"] == facts(expected[0])["mre"] != []
    assert all(each.chosen for each in (kernels.ATTENTION, kernels.CONTEXT, kernels.BILINEAR))
    assert "using the reference" not in caplog.text


@pytest.mark.parametrize("lopsided", [False, True])
@torch.no_grad()
def test_int8_is_close_despite_outlying_channels_and_ignores_the_batch(lopsided):
    linear, x = torch.nn.Linear(64, 24), torch.randn(50, 64)
    if lopsided:
        x = torch.nn.functional.gelu(x)
    else:
        x[:, 3] = 5 * x[:, 3] + 60
    x[0] = 0
    plain, ours = Int8Linear(linear), Int8Linear(linear, None if lopsided else x[25:], lopsided)
    errors = [float((layer(x) - linear(x))[1:].std()) for layer in (plain, ours)]
    assert errors[1] < min(0.8 * errors[0], 0.02)
    assert ours(x[7:8]).equal(ours(x)[7:8]) and ours(x).isfinite().all()


def test_auto_is_the_fastest_that_the_cpu_has(monkeypatch):
    wide, narrow = (encoder.Encoder(encoder.EncoderConfig(4, size, layers=0)) for size in (384, 32))
    cases = [(wide, True), (wide, False), (narrow, True)]
    for has, expected in [
        ({}, "fp32 fp32 fp32"),
        ({"avx512_vnni": True}, "int8 fp32 fp32"),
        ({"avx512_vnni": True, "avx512_bf16": True}, "int8 bf16 bf16"),
    ]:
        monkeypatch.setattr(torch.cpu, "get_capabilities", has.copy)
        assert [kernels.fastest(model, torch.device("cpu"), frozen) for model, frozen in cases] == expected.split()


def test_the_flags(run, refused):
    train = "train", "--model", "tagger", "--preset", "debug", "--set", "epochs=1", "--output", "out"
    assert "in bf16" in run(*train, "--precision", "bf16", "--kernels", "reference").err
    assert "int8" in refused(*train, "--precision", "int8")
    with pytest.raises(ZooError, match="fp16"):
        Pipeline.load("out", precision="fp16")
