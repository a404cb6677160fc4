import gzip
import io
import json
import random
import sys
from pathlib import Path

import pytest
from conftest import read

import zoo
from zoo import Document, Mention, Relation, ZooError
from zoo.corpora import EXAMPLES
from zoo.document import titled
from zoo.facts import facts
from zoo.text.words import word_spans


def random_document(rng, number):
    words = ["gut", "α-Syn", "a|b", "🦠", '"q"', "e\u0301", "x\u2028y", "<i>", "1"]
    document = titled(str(number), *(" ".join(rng.choices(words, k=rng.randrange(1, 9))) for _ in range(2)))
    document.mentions, document.relations = [], []
    for segment in document.segments:
        spans = [span for span in word_spans(document.text) if segment.start <= span[0] < segment.end]
        for first, last in {tuple(sorted(rng.choices(spans, k=2))) for _ in range(3)}:
            concept = f"EX:{len(document.mentions)}"
            text = document.text[first[0] : last[1]]
            document.mentions.append(Mention(first[0], last[1], text, rng.choice(["a b", "C"]), [concept]))
    for s, o in {tuple(rng.sample(range(len(document.mentions)), 2)) for _ in range(2)}:
        concepts = {"subject": f"EX:{s}", "object": f"EX:{o}"}
        document.relations.append(Relation("acts on", {"subject": [s], "object": [o]}, concepts=concepts))
    return document


@pytest.mark.parametrize("name", ["x.jsonl", "x.json", "x.pubtator", "x.JSONL.gz", "x.json.gz", "x.PubTator.txt.gz"])
def test_round_trip(name):
    rng = random.Random(name)
    documents = [random_document(rng, number) for number in range(40)]
    zoo.write(documents, name)
    if "pubtator" in name.lower():  # it relates concepts only
        for relation in [relation for document in documents for relation in document.relations]:
            relation.level = "concept"
    assert list(zoo.read(name)) == documents
    assert [path.name for path in Path().iterdir()] == [name]
    assert Path(name).read_bytes().startswith(b"\x1f\x8b") == name.endswith(".gz")


def test_jsonl_keeps_unknown_keys_and_tells_null_from_none():
    record = {
        "id": "a",
        "text": "gut \ud83e",
        "segments": [{"name": "title", "start": 0, "end": 3, "depth": 1}],
        "mentions": [{"start": 0, "end": 3, "text": "gut", "label": "x", "concepts": [], "score": 0.0, "note": [1]}],
        "relations": [{"predicate": "p", "arguments": {"a": [0], "b": [], "c": [0]}, "evidence": [[0, 3]], "n": None}],
        "metadata": {"year": 2020},
        "label": 1,
    }
    documents = read("a.jsonl", json.dumps(record) + '\r\n\r\n{"text": "", "mentions": []}\n{"id": 7, "text": "x"}')
    assert [(d.id, d.mentions, d.relations) for d in documents[1:]] == [("2", [], None), ("7", None, None)]
    zoo.write(documents, "b.jsonl")
    assert json.loads(Path("b.jsonl").read_text().splitlines()[0]) == record


def test_text_is_unchanged(cases):
    (document,) = zoo.read(cases / "unicode.txt")
    assert (document.id, len(document.text), document.text[137:148]) == ("unicode", 149, "hippocampus")
    assert read("a.txt.gz", gzip.compress(b"\xef\xbb\xbfone\r\ntwo\n")) == [Document("a", "one\r\ntwo\n")]
    assert read("empty.txt", "") == [Document("empty", "")]


def test_pubtator_cases(cases):
    first, second = zoo.read(cases / "relations_crlf.pubtator")
    assert first.text.startswith("Inulin eases anxiety in mice. Inulin") and "\r" not in repr([first, second])
    assert [m.concepts for m in first.mentions[2:]] == [[], ["EX:201"], ["EX:203", "EX:204"], ["p|SUB|A|53|T"]]
    assert [(r.predicate, r.arguments["subject"], r.arguments["object"]) for r in first.relations] == [
        ("Negative_Correlation", [0, 3], [1]),
        ("Negative_Correlation", [0, 3], [4]),
        ("Association", [5], [4]),
    ]
    assert second.mentions[2].concepts == ["EX:206", "EX:207"]
    assert second.relations[0].concepts == {"subject": "EX:205", "object": "EX:206"}
    zoo.write([first, second], "again.pubtator")
    assert list(zoo.read("again.pubtator")) == [first, second]

    first, second = zoo.read(cases / "nul_byte.pubtator")
    assert [(m.start, m.text) for m in first.mentions] == [(0, "Kefir"), (31, "serotonin"), (48, "ileum")]


def test_pubtator_as_people_save_it(cases):
    clean = (cases / "relations_crlf.pubtator").read_text()
    expected = read("clean.pubtator", clean)
    for changed in ["\ufeff\n" + clean, clean.replace("\n", "\r"), clean.replace("\n\n", "\n"), clean + "\n \n\t\t\n"]:
        assert read("saved.txt", changed) == expected
    assert read("spaced.txt", clean.replace("\n", "  \n")) == expected
    assert read("pasted.txt", "1|t|a\u00a0b\n1\t0\t3\ta b\tX\n")[0].mentions[0].text == "a\u00a0b"
    by_spreadsheet = '"1|t|Gut, ""brain"""\t\t\t\t\n1|a|Axis\t\t\t\t\n1\t0\t4\t"Gut,"\tX\n||\n'
    assert read("sheet.txt", by_spreadsheet) == read("a.txt", '1|t|Gut, "brain"\n1|a|Axis\n1\t0\t4\tGut,\tX\n')
    assert read("raw.pubtator", "1|t|Only a title\n")[0].mentions is None
    assert read("some.pubtator", "1|t|None\n2|t|Gut\n2\t0\t3\tGut\tX\n")[0].mentions == []


def test_standard_input_is_recognised_by_content(monkeypatch):
    for content in ['{"text": "Gut"}\n', '{"1": {"title": "Gut"}}', '{\n"1": {"title": "Gut"}}', "1|t|Gut\n", "Gut"]:
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content.encode())))
        assert [(d.id, d.text.strip()) for d in zoo.read("-")] == [("1", "Gut")]


def article(**entity):
    entity = {"start_idx": 0, "end_idx": 2, "location": "abstract", "text_span": "Gut", "label": "x"} | entity
    return {"metadata": {"title": "A title", "abstract": "Gut flora", "year": 2020}, "entities": [entity]}


def test_gutbrainie_offsets_count_within_their_location():
    (document,) = read("a.json", json.dumps({"5": article(uri="u")}))
    assert (document.text, document.metadata, document.relations) == ("A title Gut flora", {"year": 2020}, None)
    assert document.mentions == [Mention(8, 11, "Gut", "x", ["u"])]
    assert read("b.json", json.dumps({"5": article(uri="u", start_idx="0", end_idx=2.0, location="Abstract ")})) == [
        document
    ]


def test_gutbrainie_relations_without_offsets_are_placed(caplog):
    listed = [
        {"subject_text_span": "Gut", "subject_label": "x", "predicate": "p", "object_text_span": o, "object_label": "x"}
        for o in ("Gut", "absent")
    ]
    (document,) = read("a.json", json.dumps({"5": article() | {"mention_level_relations": listed}}))
    assert document.relations == [Relation("p", {"subject": [0], "object": [0]})]
    assert "lack them: 1" in caplog.text


BAD_FILES = [
    ("a.jsonl", '{"text": "a"}\n{"text": ', "a.jsonl: line 2: not valid JSON"),
    ("a.jsonl", '{"Text": "a"}', "'Text' must be spelled 'text'"),
    ("a.jsonl", '{"body": "a"}', "'text' is missing"),
    ("a.jsonl", '{"text": null}', "'text' must be a string, not null"),
    ("a.xml", "\n", "the file is empty"),
    ("a.jsonl", "[1]", "each line must be an object"),
    ("a.jsonl", "[" * 100_000, "nested too deeply"),
    ("a.jsonl", '{"text": "ab", "mentions": [{"start": 0, "end": 1, "text": "b", "label": "x"}]}', "point at 'a'"),
    ("a.jsonl", '{"text": "ab", "mentions": [{"start": -1, "end": 2, "label": "x"}]}', "do not mark a span"),
    ("a.jsonl", '{"text": "ab", "mentions": [{"start": 0.5, "end": 2}]}', "'start' must be a whole number"),
    ("a.jsonl", '{"text": "a", "relations": [{"predicate": "p", "arguments": {"s": [0]}}]}', "there are 0 mentions"),
    ("a.json", json.dumps({"5": article(end_idx=3)}), "article 5: entity 1: the offsets of 'Gut' point at 'Gut '"),
    ("a.json", json.dumps({"5": article(location="body")}), "unknown location 'body'"),
    ("a.json", '{"5": {"title": "a"}, "5": {"title": "b"}}', "'5' occurs twice"),
    ("a.json", '{"5": {"title": "a", "Abstract": "b"}}', "must be spelled 'abstract'"),
    ("a.json", '{"5": {"entities": []}}', "can only be scored"),
    ("a.json", "// notes\n{}", "not JSON: it starts with '// notes"),
    ("a.json", "[]", "must be an object"),
    ("a.pubtator", "1|t|Gut\n1|a|x\n1\t1\t3\tGut\tX\n", "line 3: the offsets of 'Gut' point at 'ut'"),
    ("a.pubtator", "1|t|Gut\n1|a|x\n2\t0\t3\tGut\tX\n", "line 3: an annotation of '2'"),
    ("a.pubtator", "1|t|Gut\n1|a|x\n1 0 3 Gut X\n", "line 3: expected a mention"),
    ("a.txt", "1|a|x\n1|t|Gut\n", "line 1: expected a PubTator title"),
    ("a.txt", "Ménière".encode("latin-1"), "not UTF-8"),
    ("a.txt.gz", gzip.compress(b"gut" * 99)[:-9], "Compressed file ended"),
    ("a.txt.gz", "gut", "Not a gzipped file"),
    ("a.xml", "<a/>", "name it with --from"),
]


@pytest.mark.parametrize(("name", "content", "message"), BAD_FILES, ids=[case[2] for case in BAD_FILES])
def test_a_bad_file_is_refused_with_its_place(name, content, message):
    with pytest.raises(ZooError) as error:
        read(name, content)
    assert str(error.value).startswith(f"{name}: ") and message in str(error.value)


def test_a_failed_conversion_loses_nothing(refused):
    Path("in.jsonl").write_text('{"text": "a"}\nnonsense\n')
    Path("out.jsonl").write_text("old")
    assert "in.jsonl: line 2" in refused("convert", "in.jsonl", "--output", "out.jsonl")
    assert Path("out.jsonl").read_text() == "old"
    assert json.loads(Path("out.jsonl.partial").read_text())["text"] == "a"
    assert "is an input too" in refused("convert", "in.jsonl", "--output", "./in.jsonl")
    assert "gone.txt: no such file" in refused("convert", "in.jsonl", "gone.txt")
    assert "cannot tell the format" in refused("convert", "in.jsonl", "--output", "out.doc")


def test_writers_say_what_they_cannot_hold(caplog):
    mentions = [Mention(0, 3, "a\nb", "x", ["1", "2"]), Mention(4, 5, "c", "x")]
    document = Document("1", "a\nb c", [], mentions, [Relation("p", {"subject": [0], "object": [1]})])
    for name, said in [
        ("a.pubtator", "without two concepts: 1"),
        ("a.json", "concepts of a"),
        ("a.txt", "mentions: 2"),
    ]:
        zoo.write(document, name)
        assert said in caplog.text
    assert next(zoo.read("a.pubtator")).mentions[0].text == "a b"
    with pytest.raises(ZooError, match="two documents have the id '1'"):
        zoo.write([document, document], "b.json")


def test_the_table_shows_no_control_characters(capsys):
    zoo.write(Document("1", "gut\x1b[2J", [], [Mention(0, 7, "gut\x1b[2J", "organ", score=0.5)], []), format="table")
    shown = capsys.readouterr().out
    assert "\x1b" not in shown and "0-7   gut [2J  organ  0.50" in shown and "no relations" in shown


def test_a_submission_is_four_folders_that_score_as_their_source(run):
    dev = EXAMPLES.folder / "dev.jsonl"
    run("convert", dev, "--to", "submission", "--output", "out", "--team", "lab", "--run", "7")
    names = [f"lab_{task}_7" for task in ("T611", "T612", "T621", "T622")]
    assert sorted(path.as_posix() for path in Path("out").glob("*/*")) == [
        f"out/{name}/{name}.{ending}" for name in names for ending in ("json", "meta")
    ]
    ner, nerd, mre, cre = (json.loads(Path(f"out/{name}/{name}.json").read_text())["d1"] for name in names)
    assert ner["entities"][0] == {
        "start_idx": 0,
        "end_idx": 3,
        "location": "title",
        "text_span": "5-HT",
        "label": "chemical",
    }
    assert nerd["entities"][0] == ner["entities"][0] | {"uri": "EX:3"}
    assert (list(mre), list(cre)) == (["mention_level_relations"], ["concept_level_relations"])
    scores = json.loads(run("evaluate", "out", "--gold", dev, "--json").out)
    assert [task["micro"]["f1"] for task in scores.values()] == [1, 1, 1, 1]

    Path(f"out/{names[0]}/{names[0]}.meta").write_text("filled in")
    zoo.write(zoo.read(dev), "out", "submission", team="lab", run="7")
    assert Path(f"out/{names[0]}/{names[0]}.meta").read_text() == "filled in"


@pytest.mark.parametrize(
    ("path", "counts"),
    [
        ("gutbrainie/dev.json.gz", (40, 1117, 623)),
        ("gutbrainie/train_bronze.json.gz", (749, 21357, 8165)),
        ("gutbrainie/articles-unlabelled.json", (40, 0, 0)),
        ("bc5cdr/CDR_TestSet.PubTator.txt.gz", (500, 5385 + 4424, 1066)),
        ("ncbi-disease/NCBItrainset_corpus.txt.gz", (593, 5145, 0)),
        ("formats/biored_dev10.pubtator", (10, 287, 56)),
    ],
)
def test_real_files(data, path, counts):
    documents = list(zoo.read(data / path))
    assert (
        len(documents),
        *(sum(len(getattr(d, k) or []) for d in documents) for k in ("mentions", "relations")),
    ) == counts


def test_gutbrainie_dev_survives_jsonl(data):
    original = json.loads(gzip.decompress((data / "gutbrainie/dev.json.gz").read_bytes()))
    zoo.write(zoo.read(data / "gutbrainie/dev.json.gz"), "dev.jsonl")
    zoo.write(zoo.read("dev.jsonl"), "dev.json")
    for ours, theirs in zip(json.loads(Path("dev.json").read_text()).values(), original.values(), strict=True):
        assert ours.keys() == theirs.keys()
        assert all(ours[key] == theirs[key] for key in ("metadata", "entities", "relations"))
    assert [sum(len(facts(d)[task]) for d in zoo.read("dev.jsonl")) for task in ("mre", "cre")] == [560, 450]
