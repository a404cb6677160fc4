"""Vocabulary files."""

from pathlib import Path

import pytest

from zoo import ZooError
from zoo.linking import vocabulary

OBO = r"""format-version: 1.2

[Term]
id: EX:1 ! a comment
name: colitis {source="x"}
synonym: "\"sore\" colon" RELATED [EX:ref]
! nothing

[Term]
id: EX:9
name: obsolete gut ache
is_obsolete: true
replaced_by: EX:2

[Term]
id: EX:2
name: pain, chronic

[Term]
id: EX:8
name: gone
is_obsolete: true

[Typedef]
id: part_of
name: part of
"""
ROWS = [("EX:1", "colitis", "N"), ("EX:1", '"sore" colon', "N"), ("EX:2", "pain, chronic", "N")]
ROWS += [("EX:2", "gut ache", "N"), ("EX:8", "gone", "O")]
FILES = {
    "a.obo": OBO,
    "a.json": '{"EX:1": ["colitis", "\\"sore\\" colon"], "EX:2": ["pain, chronic", "gut ache"]}',
    "a.csv": 'My terms\n\nName;ID;Synonyms\ncolitis;EX:1;"""sore"" colon|colitis"\npain, chronic;EX:2;gut ache\n',
    "a.tsv": "CUI\tconcept_name\tobsolete\n" + "".join(f"{c}\t{name}\t{flag == 'O'}\n" for c, name, flag in ROWS),
    "a.txt": 'EX:1|77||colitis|"sore" colon\n\nEX:2||pain, chronic|gut ache',
    "MRCONSO.RRF": "".join(f"{c}|ENG|{'|' * 12}{name}|0|{flag}||\n" for c, name, flag in ROWS),
}


def read(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return vocabulary.read(Path(name))


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("windows", [False, True])
def test_every_format_gives_the_same_concepts(name, windows, caplog):
    content = "\ufeff" + FILES[name].replace("\n", "\r\n") if windows else FILES[name]
    assert read(name, content) == {"EX:1": ["colitis", '"sore" colon'], "EX:2": ["pain, chronic", "gut ache"]}
    assert ("left out" in caplog.text) == ("gone" in content)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        *((name, "\n", "the vocabulary is empty") for name in FILES),
        ("a.obo", "[Term]\nname: x\n", "line 1: a term needs one id"),
        ("a.obo", "[Term]\nid: 1\nsynonym: x\n", "line 3: the synonym lacks its quotes"),
        ("a.obo", "[Term]\nid: 1\nwords\n", "line 3: expected a tag"),
        ("a.csv", "EX:1,colitis\n", "expected a header row"),
        ("a.csv", "id,name\n1,x\n,y\n", "line 3: a concept has no id"),
        ("a.csv", "id,name\n1\n", "line 2: the concept '1' has no name"),
        ("a.txt", "1||x\ncolitis\n", "line 2: expected MEDIC's"),
        ("a.rrf", "C1|ENG|x\n", "line 1: has 3 fields"),
        ("a.owl", "<x/>", "unknown ending"),
        ("a.csv", b"id,name\n1,caf\xe9\n", "not UTF-8 .* save it as UTF-8"),
    ],
)
def test_a_faulty_vocabulary_is_refused_with_its_place(name, content, message):
    with pytest.raises(ZooError, match=f"^{name}: {message}"):
        read(name, content)


def test_real_vocabularies_have_their_counts(data):
    paths = ["formats/uo.obo", "formats/pato_subset.obo", "ncbi-disease/TERMINOLOGY.txt.gz"]
    assert [len(vocabulary.read(data / path)) for path in paths] == [378, 105, 11_915]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.obo", "[Term]\nid: MESH:D1\nname: colitis\nalt_id: OMIM:7\n"),
        ("a.txt", "MESH:D1|OMIM:7||colitis"),
        ("a.csv", "# DiseaseName,DiseaseID,AltDiseaseIDs\n#\ncolitis,MESH:D1,OMIM:7\n"),
        ("a.json", '[{"id": "MESH:D1", "name": "colitis", "alt_ids": ["OMIM:7"]}]'),
        ("a.json", '{"MESH:D1": {"name": "colitis", "alt_ids": ["OMIM:7"]}, "X": {"name": "x", "obsolete": true}}'),
    ],
)
def test_other_ids_lead_to_the_concept(name, content):
    concepts = read(name, content)
    assert concepts == {"MESH:D1": ["colitis"]}
    assert [*map(concepts.resolved, ["D1", "7", "OMIM:7", "D2"])] == ["MESH:D1"] * 3 + ["D2"]
