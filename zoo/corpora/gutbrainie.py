"""GutBrainIE, the 2025 collection (Martinelli et al., Findings of EACL 2026; MIT licence)."""

from itertools import product

from zoo.corpora.corpus import Corpus, File
from zoo.schema import Schema

_HOSTS = ["animal", "human"]
_INTAKE = ["chemical", "dietary supplement", "drug", "food"]
_FLORA = ["bacteria", "microbiome"]
_RULES = [  # subjects, predicate, objects
    (_INTAKE, "administered", _HOSTS),
    (["DDF"], "affect", ["DDF"]),
    (["DDF"], "change abundance", _FLORA),
    (["drug"], "change effect", ["DDF"]),
    (_FLORA + _INTAKE, "change expression", ["gene"]),
    (["microbiome"], "compared to", ["microbiome"]),
    (_INTAKE, "impact", _FLORA),
    (["bacteria", "chemical", "dietary supplement", "food"], "influence", ["DDF"]),
    (["DDF", "chemical"], "interact", ["chemical"]),
    (["bacteria"], "interact", ["bacteria", "chemical", "drug"]),
    (["drug"], "interact", ["chemical", "drug"]),
    (["DDF"], "is a", ["DDF"]),
    (["microbiome"], "is linked to", ["DDF"]),
    (["anatomical location", "chemical", *_FLORA], "located in", _HOSTS),
    (["chemical", "microbiome"], "located in", ["anatomical location"]),
    (["bacteria"], "part of", ["microbiome"]),
    (["chemical"], "part of", ["chemical"]),
    (["chemical"], "produced by", ["microbiome"]),
    (["DDF"], "strike", ["anatomical location"]),
    (["DDF"], "target", _HOSTS),
    ([*_HOSTS, "microbiome"], "used by", ["biomedical technique"]),
]
_TRIPLES = sorted((s, predicate, o) for subjects, predicate, objects in _RULES for s, o in product(subjects, objects))
_LABELS = sorted({label for s, _, o in _TRIPLES for label in (s, o)} | {"statistical technique"})
SCHEMA = Schema(tuple(_LABELS), tuple(_TRIPLES))


def _train(quality: str, counts: tuple[int, int], sha256: str | None = None) -> File:
    path = f"Annotations/Train/{quality}_quality/json_format/train_{quality}.json"
    return File(f"train_{quality}.json.gz", path, sha256, counts)


GUTBRAINIE = Corpus(
    name="gutbrainie",
    about="gut-brain abstracts: 13 entity types, concepts, 17 predicates (Martinelli et al., 2026)",
    origin="https://raw.githubusercontent.com/MMartinelli-hub/GutBrainIE/61b284b8c7444e26a4f65a2716cc7d69945e04c2",
    splits={
        "platinum": _train("platinum", (111, 3638), "0e1e3492818aa4c9da891742ccac20924946d23e80c19e65b856ccea37316bbf"),
        # No digest of upstream's bytes is on record for these three, so they are checked by their content.
        "gold": _train("gold", (208, 5192)),
        "silver": _train("silver", (499, 15275)),
        "bronze": _train("bronze", (749, 21357)),
        "dev": File(
            "dev.json.gz",
            "Annotations/Dev/json_format/dev.json",
            "461b9c74e87c3e158948b694a3618e4550d606af843f729b1f27ab0a603461ca",
        ),
    },
    vocabulary=File(
        "concepts.json.gz",
        "Train/NEL/definitions/uri_definitions.json",
        "8b0c0366df9959443047509416b6ca1af197191fb3c2568d42f986e5ae07cf51",
    ),
    schema=SCHEMA,
    linked=("gold", "platinum"),
)
