"""The docs' links hold, and their commands run: with the debug preset, on small stand-ins for the files they name."""

import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from test_shipped import downloaded  # noqa: F401

import zoo
from zoo.corpora import CORPORA, EXAMPLES
from zoo.weights import checkpoint

ROOT = Path(zoo.__file__).parent.parent
PAGES = [*ROOT.glob("README.md"), *ROOT.glob("*/README.md"), *ROOT.glob("docs/**/*.md")]
PAGES = {str(page.relative_to(ROOT)): page.read_text() for page in [*PAGES, checkpoint.shipped() / "README.md"]}
SCRIPTS = {name: "".join(re.findall(r"```sh\n(.*?)```", text, re.S)) for name, text in sorted(PAGES.items())}
# Bash expands the variables and loops, and prints each command in place of running it.
SHELL = f"""set -e
say() {{ printf '%s\\t' "$@"; echo; }}
zoo() {{ if [ "$1" = data ]; then echo '{EXAMPLES.folder}'; else say "$@"; fi; }}
python() {{ case $1 in train.py|infer.py) say "${{1%.py}}" "${{@:2}}";; -m) ;; *) test -f '{ROOT}'/"$1";; esac; }}
torchrun() {{ python "${{@:3}}"; }}
pip() {{ :; }}
function examples/twix.sh {{ (source '{ROOT}/examples/twix.sh' debug); }}
"""


def stand_ins(cases):
    train, dev = EXAMPLES.load("train"), EXAMPLES.load("dev")
    for name in ["mine.jsonl", "mine/a.jsonl", "mine.PubTator.txt", "CDR_TrainingSet.PubTator.txt.gz"]:
        zoo.write(train, name)
    for name in ["dev.jsonl", "mentions.jsonl", "articles.json", "CDR_DevelopmentSet.PubTator.txt.gz"]:
        zoo.write(dev, name)
    papers = CORPORA["example-papers"].load("dev")
    zoo.write([replace(paper, queries=None) for paper in papers], "papers/a.jsonl")
    rows = [",".join([paper.id, *query.elements, *query.gold]) for paper in papers for query in paper.queries]
    Path("tuples.csv").write_text("\n".join(["document,a,b,c,answer", *rows]))
    body = "<body><p>ROUGE-1 on Gigaword was 36.3.</p></body>"
    Path("paper.nxml").write_text(f"<article><front><article-meta/></front>{body}</article>")
    Path("rules.txt").write_text("mentions never cross\n")
    Path("taxa.tsv").write_text("id\tname\nT:1\tAkkermansia\n")
    Path("examples").mkdir()
    for source, names in {
        ROOT / "examples/abstract.txt": "examples/abstract.txt",
        cases / "medline_bom_crlf.nbib": "export.nbib articles.nbib",
        cases / "small_ontology.obo": "ontology.obo diseases.obo",
        EXAMPLES.folder / "studies_train.csv": "search.csv labelled-later.csv",
    }.items():
        for name in names.split():
            shutil.copy(source, name)


@pytest.mark.usefixtures("downloaded")
@pytest.mark.parametrize("page", [name for name, script in SCRIPTS.items() if script])
def test_the_commands_run(page, trained, cases, run, monkeypatch):
    stand_ins(cases)
    monkeypatch.setattr(checkpoint, "shipped", lambda: trained["onepass"])
    printed = subprocess.run(["bash", "-c", SHELL + SCRIPTS[page]], capture_output=True, text=True, check=True).stdout
    for line in dict.fromkeys(printed.splitlines()):
        line = re.sub(rf"--data\t({'|'.join(CORPORA)})\t|--backbone\t\S+\t", "", line)
        line = re.sub(rf"\t({'|'.join(CORPORA)}):dev\t", "\texamples:dev\t", line)
        argv = line.split("\t")[:-1]
        if argv[0] == "train":
            argv += ["--preset", "debug", "--set", "epochs=1", "steps=2"]
        for flag, word in zip(argv, argv[1:], strict=False):
            if flag in ("--checkpoint", "--init", "export") or "=checkpoints/" in word:
                for folder in map(Path, re.findall(r"checkpoints/[\w/-]+", word)):
                    if not folder.exists():  # trained on another page, or into a debug folder
                        shutil.copytree(trained[folder.parts[1].removesuffix("-pretrain")], folder)
        run(*argv)


@pytest.mark.parametrize("page", sorted(PAGES))
def test_the_links_hold(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), path
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings], anchor
