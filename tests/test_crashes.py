"""Kills and full disks lose and double nothing."""

import multiprocessing
import os
import random
import resource
import shutil
import signal
import sys
from pathlib import Path

import pytest
import torch

import zoo
from zoo.cli import main
from zoo.corpora import EXAMPLES
from zoo.formats import resuming
from zoo.training import trainer

CHILDREN = multiprocessing.get_context("forkserver")
CHILDREN.set_forkserver_preload(["torch._dynamo", "matplotlib.figure", "pytest", "zoo.training.run", "zoo.pipeline"])
TRAIN = ["train", "--model", "dual-encoder", "--preset", "debug", "--set", "epochs=3", "steps=2", "dropout=0.1"]
MOMENTS = {"write", "flush", "fsync", "replace", "unlink", "truncate", "open", "linear", "run_backward"}


def child(argv, folder, kill_at, disk, counted):
    """Dies at its `kill_at`th call that writes or computes, before or after it. No file may pass `disk` bytes."""
    os.chdir(folder)
    torch.set_num_threads(1)
    trainer.SAVE_EVERY = 0
    sys.stderr = open(os.devnull, "w")  # noqa: SIM115, PTH123
    if disk:
        resource.setrlimit(resource.RLIMIT_FSIZE, (disk, disk))

    def watch(frame, event, function):
        if event.startswith("c_") and function.__name__ in MOMENTS:
            counted.value += 1
            if counted.value == kill_at:
                os.kill(os.getpid(), signal.SIGKILL)

    sys.setprofile(watch)
    status = main(argv)
    sys.setprofile(None)
    sys.exit(status)


def attempt(argv, kill_at=0, disk=0):
    """The exit status, and how many moments there were."""
    counted = CHILDREN.RawValue("i", 0)
    process = CHILDREN.Process(target=child, args=([*map(str, argv)], Path.cwd(), kill_at, disk, counted))
    process.start()
    process.join()
    return process.exitcode, counted.value


def content(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def twenty_kills(argv):
    """`argv(folder)` is killed and run again until it ends, and then anew, until it has been killed twenty times."""
    status, moments = attempt(argv("whole"))
    assert status == 0
    rng, kills = random.Random(0), 0
    while kills < 20:
        while status := attempt(argv("cut"), rng.randint(1, moments * 2 // 3) * (kills < 20))[0]:
            assert status == -signal.SIGKILL
            kills += 1
        assert content("cut") == content("whole")
        shutil.rmtree("cut")


@pytest.fixture
def infer(trained):
    texts = [document.text for document in EXAMPLES.load("dev")]
    zoo.write([zoo.Document(str(n), texts[n % len(texts)][:40]) for n in range(400)], "in.jsonl")  # four batches
    return lambda output: ["infer", "in.jsonl", "--checkpoint", trained["tagger"], "--resume", "--output", output]


def test_twenty_kills_in_training():
    twenty_kills(lambda folder: [*TRAIN, "--output", folder])
    assert Path("whole/curves.jsonl").read_text().count("\n") == 3 * (2 + 1)
    assert Path("whole/curves.png").read_bytes().startswith(b"\x89PNG")


def test_twenty_kills_in_inference(infer):
    twenty_kills(lambda folder: infer(f"{folder}/out.jsonl"))
    assert [document.id for document in zoo.read("whole/out.jsonl")] == [*map(str, range(400))]


def test_a_full_disk_in_training(run):
    _, moments = attempt([*TRAIN, "--output", "whole"])
    size = Path("whole/model.safetensors").stat().st_size
    assert attempt([*TRAIN, "--output", "cut"], disk=50)[0] == 2  # the curves do not fit
    assert attempt([*TRAIN, "--output", "cut"], kill_at=moments // 2)[0] == -signal.SIGKILL
    assert attempt([*TRAIN, "--output", "cut"], disk=size)[0] == 2  # the state does not
    assert "resuming" in run(*TRAIN, "--output", "cut").err and content("cut") == content("whole")


@pytest.mark.parametrize("name", ["out.jsonl", "out.jsonl.gz"])
def test_a_full_disk_in_inference(name, infer, run):
    run(*infer(f"whole/{name}"))
    assert attempt(infer(f"cut/{name}"), disk=Path("whole", name).stat().st_size * 3 // 4)[0] == 2
    assert "resuming after 256 documents" in run(*infer(f"cut/{name}")).err and content("cut") == content("whole")
    assert len(list(zoo.read(f"cut/{name}"))) == 400


@pytest.fixture
def cut(infer, refused):
    """A run that a bad record stopped after two batches. The record is mended."""
    lines = Path("in.jsonl").read_text().splitlines(keepends=True)
    Path("in.jsonl").write_text("".join([*lines[:300], "{\n", *lines[301:]]))
    assert "line 301" in refused(*infer("out.jsonl"))
    Path("in.jsonl").write_text("".join(lines))
    return infer("out.jsonl")


@pytest.mark.parametrize("torn", ["out.jsonl.partial", "out.jsonl.journal.partial"])
def test_either_file_may_be_torn(torn, cut, infer, run):
    os.truncate(torn, Path(torn).stat().st_size - 1)
    assert "resuming after 128 documents" in run(*cut).err
    assert "nothing to resume" in run(*infer("whole.jsonl")).err
    assert Path("out.jsonl").read_bytes() == Path("whole.jsonl").read_bytes() and not list(Path().glob("*.partial"))


def test_another_runs_output_is_refused_and_left_alone(cut, trained, run, refused):
    before, text = Path("out.jsonl.partial").read_bytes(), Path("in.jsonl").read_text()
    assert "another model" in refused(*cut, "--checkpoint", trained["atlop"])
    assert "another least score" in refused(*cut, "--min-score", "0.5")
    assert "another precision" in refused(*cut, "--precision", "int8")
    for other in (text.replace('"id": "200"', '"id": "x"'), "".join(text.splitlines(keepends=True)[:200])):
        Path("in.jsonl").write_text(other)
        assert "another input, which differs within documents 129 to 256" in refused(*cut)
    journal = resuming.journal(Path("out.jsonl"))
    journal.write_text(journal.read_text().replace('"version": 1', '"version": 2'))
    assert "upgrade" in refused(*cut)
    assert Path("out.jsonl.partial").read_bytes() == before
    assert "starting again" in run(*[word for word in cut if word != "--resume"]).err
    Path("out.jsonl").rename("out.jsonl.partial")
    assert "is not there" in refused(*cut)
    assert "needs a JSONL file" in refused(*cut, "--output", "out.html")
