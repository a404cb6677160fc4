"""Our encoder beside other runtimes, on the same weights and GutBrainIE's 40 dev abstracts.

    python benchmarks/peers.py forward       # bert-base on each abstract's first 512 tokens
    python benchmarks/peers.py extraction    # the shipped model from file to file, beside a forward pass alone

A peer gets batches sorted by length, of whichever size is the fastest for it. The error is the distance of the last
hidden states from fp32's, over the spread of those.
"""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import torch
import transformers
from timing import hardware, in_rounds, median
from torch import Tensor, nn

import zoo
from zoo.corpora import GUTBRAINIE
from zoo.kernels import has_bf16, has_int8
from zoo.schema import Schema
from zoo.tasks.backbone import Backbone, Pass, default_device
from zoo.tasks.task import Task
from zoo.weights import checkpoint, pretrained

BERT, DEVICE = "google-bert/bert-base-uncased", default_device()
TYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "int8": torch.int8}
FLOAT = "bf16" if has_bf16(DEVICE) else "fp32"  # the faster one here
OURS = [FLOAT, *["int8"] * has_int8(DEVICE)]
Runtime = Callable[[Tensor, Tensor], Tensor]  # ids and mask [N, L] -> [N, L, D]


class Plain(nn.Module):
    def __init__(self, name: str, **settings: object):
        super().__init__()
        self.model = transformers.AutoModel.from_pretrained(name, add_pooling_layer=False, **settings)
        self.eval()

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        return self.model(ids, mask).last_hidden_state


def in_transformers(name: str, **settings: object) -> Iterator[tuple[str, Runtime]]:
    for attention in ("sdpa", "eager"):
        model = Plain(name, dtype=TYPES[FLOAT], attn_implementation=attention, **settings)
        yield f"transformers {FLOAT} {attention}", model.to(DEVICE)


def in_runtimes(folder: str, samples: list[list[int]]) -> Iterator[tuple[str, Runtime]]:
    import nncf
    import onnxruntime
    import openvino
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.transformers.optimizer import optimize_model

    ids, axes = torch.ones(2, 8, dtype=torch.long), {name: {0: "n", 1: "l"} for name in ("ids", "mask")}
    for attention in ("sdpa", "eager"):
        model, path = Plain(BERT, attn_implementation=attention), f"{folder}/{attention}.onnx"
        torch.onnx.export(model, (ids, ids.tril()), path, input_names=[*axes], dynamic_axes=axes, dynamo=False)
    optimize_model(f"{folder}/eager.onnx", "bert", 12, 768).save_model_to_file(f"{folder}/fp32.onnx")
    quantize_dynamic(
        f"{folder}/fp32.onnx", f"{folder}/int8.onnx", per_channel=True, extra_options={"DefaultTensorType": 1}
    )

    def through(run: Callable, ids: Tensor, mask: Tensor) -> Tensor:
        return torch.from_numpy(run({"ids": ids.numpy(), "mask": mask.numpy()})[0])

    for precision in ("fp32", "int8"):
        session = onnxruntime.InferenceSession(f"{folder}/{precision}.onnx", providers=["CPUExecutionProvider"])
        yield f"ONNX Runtime {precision}", partial(through, partial(session.run, None))
    model = openvino.Core().read_model(f"{folder}/sdpa.onnx")
    yield f"OpenVINO {FLOAT}", partial(through, openvino.compile_model(model, "CPU"))
    data = nncf.Dataset([{"ids": ids.numpy(), "mask": mask.numpy()} for ids, mask in padded(samples, 1)])
    model = nncf.quantize(model, data, model_type=nncf.ModelType.TRANSFORMER, subset_size=len(samples))
    yield "OpenVINO int8, calibrated by NNCF", partial(through, openvino.compile_model(model, "CPU"))


def padded(texts: list[list[int]], size: int) -> Iterator[tuple[Tensor, Tensor]]:
    for first in range(0, len(texts), size):
        ids = nn.utils.rnn.pad_sequence([torch.tensor(text) for text in texts[first : first + size]], True, -1)
        yield ids.clamp(min=0).to(DEVICE), (ids >= 0).long().to(DEVICE)


def batched(runtime: Runtime, texts: list[list[int]]) -> Callable[[], list[Tensor]]:
    def run(texts: list[list[int]], size: int) -> list[Tensor]:
        rows = [row for batch in padded(texts, size) for row in runtime(*batch)]
        return [row[: len(text)] for row, text in zip(rows, texts, strict=True)]

    sizes, some = ((1, 4), texts[16:24]) if DEVICE.type == "cpu" else ((8, 20, 40), texts)
    return partial(run, texts, min(sizes, key=lambda size: median(partial(run, some, size), 1)))


def products_alone(precision: str, tokens: int) -> Callable[[], object]:
    """As much arithmetic as bert-base's linear layers, in one shape and with nothing between: the hardware's limit."""
    x, weight = (torch.ones(rows, 768, device=DEVICE, dtype=TYPES[precision]) for rows in (2048, 3072))
    product = partial(torch._int_mm if precision == "int8" else torch.mm, x, weight.T)
    return lambda: [product().shape for _ in range(round(3 * 12 * tokens / len(x)))]


@torch.no_grad()
def forward() -> None:
    tokenizer = pretrained.load(BERT).tokenizer
    texts, samples = (
        sorted(([tokenizer.cls, *tokenizer.split(d.text).ids[:510], tokenizer.sep] for d in documents), key=len)
        for documents in (GUTBRAINIE.load("dev"), GUTBRAINIE.load("gold")[:16])
    )

    def ours(precision: str) -> Callable[[], list[Tensor]]:
        task = Task(Backbone(*pretrained.load(BERT)[:2], 512), Schema(()), None).place(precision, frozen=True)
        return partial(task.backbone.encode, [Pass(text) for text in texts])

    exact, works = torch.cat(ours("fp32")()), {f"ours {precision}": ours(precision) for precision in OURS}
    with tempfile.TemporaryDirectory() as folder:
        peers = [*in_transformers(BERT), *(in_runtimes(folder, samples) if DEVICE.type == "cpu" else [])]
    works |= {name: batched(runtime, texts) for name, runtime in peers}
    spread = (exact - exact.mean(dim=0)).norm()
    errors = {name: f"{(torch.cat(work()) - exact).norm() / spread:.3f}" for name, work in works.items()}
    works |= {f"{precision} products alone": products_alone(precision, len(exact)) for precision in OURS}
    print(f"{len(exact)} tokens\n| bert-base | abstracts/s | error |\n| --- | --- | --- |")
    for name, spent in in_rounds(works).items():
        print(f"| {name} | {len(texts) / spent:.1f} | {errors.get(name, '')} |")


@torch.no_grad()
def extraction() -> None:
    dev = [replace(document, mentions=None, relations=None) for document in GUTBRAINIE.load("dev")]
    config = checkpoint.read_config(checkpoint.shipped())
    name, layers = config["backbone"]["name"], config["encoder"]["layers"]
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    texts = sorted(tokenizer([d.text for d in dev], truncation=True, max_length=512)["input_ids"], key=len)
    works = {way: batched(runtime, texts) for way, runtime in in_transformers(name, num_hidden_layers=layers)}
    with tempfile.TemporaryDirectory() as folder:
        zoo.write(dev, source := f"{folder}/in.jsonl")

        def whole(pipeline: zoo.Pipeline) -> None:
            zoo.write(pipeline.stream(zoo.read(source)), f"{folder}/out.jsonl")

        works |= {f"ours {each}, file to file": partial(whole, zoo.Pipeline.load(precision=each)) for each in OURS}
        for way, spent in in_rounds(works).items():
            print(f"{way}: {len(dev) / spent:.1f} abstracts/s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", choices=["forward", "extraction"])
    work = {"forward": forward, "extraction": extraction}[parser.parse_args().work]
    transformers.logging.set_verbosity_error()
    print(hardware())
    work()
