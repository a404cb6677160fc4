"""Two processes, accumulation and activation checkpointing give what one plain process does."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from filelock import FileLock

import zoo
from zoo.cli import main
from zoo.corpora import EXAMPLES
from zoo.training import stepping
from zoo.training.recipes import MODELS

ROOT = Path(zoo.__file__).parent.parent
# The rates are 0, so that every step's gradient is taken at the same weights.
STILL = ["learning_rate=0", "head_learning_rate=0", "epochs=1", "batch_tokens=100000"]


def flags(model, output, *settings):
    return [
        "train",
        "--model",
        model,
        "--preset",
        "debug",
        "--stage",
        "finetune",
        "--output",
        output,
        "--set",
        *settings,
    ]


def gradients(argv):
    """Each step's loss and gradient."""
    found, call = [], stepping.Gradient.__call__

    def recorded(self, batches):
        loss = call(self, batches)
        weights = self.task.named_parameters()
        found.append({name: w.grad.clone() for name, w in weights if w.grad is not None} | {"loss": torch.tensor(loss)})
        return loss

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stepping.Gradient, "__call__", recorded)
        assert main(argv) == 0
    return found


def same(found, expected):
    assert len(found) == len(expected) > 0 and any(step["loss"] > 0 for step in expected)
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=2e-5)


def cases(folder, retriever):
    """Batches of three part unevenly, and those of one leave a process idle."""
    for model in MODELS:
        own = [f"retriever={retriever}"] * (model == "cross-encoder")
        yield model, flags(model, model, *STILL, *own, "batch_size=3", "steps=2", "accumulate=2")
    for model in ("dual-encoder", "span-struct", "tagger"):
        yield f"{model}-idle", flags(model, f"{model}-idle", *STILL, "batch_size=1", "steps=2", "checkpointing=true")
    for model in ("atlop", "onepass"):
        data = ["--data", str(folder / "lonely.jsonl"), "--dev", str(EXAMPLES.folder / "dev.jsonl")]
        yield f"{model}-no-pair", [*flags(model, f"{model}-no-pair", *STILL, "batch_size=2"), *data]


def torchrun(*argv, cwd=None):
    command = ["-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", 2, *argv]
    return subprocess.run([sys.executable, *map(str, command)], cwd=cwd, capture_output=True, text=True, timeout=400)


@pytest.fixture(scope="module")
def two(trained):
    """The folder with each case's gradients, from two processes."""
    folder = trained["tagger"].parent / "two"
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            folder.mkdir()
            related = next(document for document in EXAMPLES.load("train") if document.relations)
            lonely = replace(related, id="lonely", text=f"{related.text} ", mentions=related.mentions[:1], relations=[])
            zoo.write([related, lonely], folder / "lonely.jsonl")
            done = torchrun(__file__, folder, trained["dual-encoder"], cwd=folder)
            assert done.returncode == 0, done.stderr[-4000:]
    return folder


@pytest.mark.parametrize("name", dict(cases(Path(), "")))
def test_two_processes_give_the_gradient_of_one(name, two, trained):
    same(torch.load(two / f"{name}.pt"), gradients(dict(cases(two, trained["dual-encoder"]))[name]))


@pytest.mark.parametrize("model", ["tagger", "term-classifier", "atlop", "onepass", "resel", "mil-screener"])
def test_accumulated_batches_are_one_large_one_and_checkpointing_changes_nothing(model):
    small = flags(model, "small", *STILL, "steps=2", "batch_size=2", "accumulate=2", "checkpointing=true")
    same(gradients(small), gradients(flags(model, "large", *STILL, "steps=2", "batch_size=4")))


def test_checkpointing_repeats_the_same_dropout():
    runs = [flags("tagger", on, *STILL, "steps=1", "dropout=0.3", f"checkpointing={on}") for on in ("true", "false")]
    same(*map(gradients, runs))


def test_torchrun_trains_both_stages_as_one_process_does(run):
    argv = ["--model", "atlop", "--preset", "debug", "--set", "epochs=1", "steps=3", "--output"]
    done = torchrun(ROOT / "train.py", *argv, "two")
    assert done.returncode == 0 and done.stderr.count("the checkpoint is in") == 1, done.stderr
    run("train", *argv, "one")
    lines = (Path(name, "curves.jsonl").read_text().splitlines() for name in ("one", "two"))
    one, two = ([json.loads(line).get("loss", 0) for line in each] for each in lines)
    assert two == pytest.approx(one, rel=1e-3) and len(one) == 4


def test_inference_is_sharded_and_equal_and_a_mistake_is_said_once(trained, run):
    texts = [document.text for document in EXAMPLES.load("dev")]
    zoo.write([zoo.Document(str(n), texts[n % len(texts)]) for n in range(300)], "in.jsonl")  # three batches
    chain = ["--checkpoint", trained["tagger"], "--checkpoint", trained["atlop"]]
    run("infer", "in.jsonl", *chain, "--output", "one.jsonl")
    done = torchrun(ROOT / "infer.py", "in.jsonl", *chain)
    assert done.returncode == 0 and done.stdout == Path("one.jsonl").read_text(), done.stderr

    zoo.write([*list(zoo.read("one.jsonl"))[:200], zoo.Document("bare", "Text.")], "mixed.jsonl")
    done = torchrun(ROOT / "infer.py", "mixed.jsonl", *chain[2:], "--output", "two.jsonl")
    assert done.returncode and done.stderr.count("error: document bare has no mentions") == 1
    assert len(list(zoo.read("two.jsonl.partial", "jsonl"))) == 128


if __name__ == "__main__":  # under torchrun
    from contextlib import nullcontext

    from zoo import ranks

    with ranks.joined():
        ranks.joined = nullcontext  # one meeting for all the commands
        for case, arguments in cases(Path(sys.argv[1]), sys.argv[2]):
            steps = gradients(arguments)
            if ranks.rank():
                torch.save(steps, f"{case}.pt")
