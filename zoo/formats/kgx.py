"""The graph as KGX: `nodes.tsv` and `edges.tsv`, with Biolink's categories and predicates."""

import re
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from zoo import files
from zoo.document import Document
from zoo.errors import ZooError
from zoo.formats.csv_tables import inert
from zoo.formats.delimited import key
from zoo.graph import Edge, Graph

FILES = ("nodes.tsv", "edges.tsv")
_CATEGORIES = {  # the labels of GutBrainIE, BC5CDR and BioRED that Biolink has a class for
    "ChemicalEntity": "chemical chemicalentity dietarysupplement",
    "Drug": "drug",
    "Food": "food",
    "Disease": "disease",
    "DiseaseOrPhenotypicFeature": "ddf diseaseorphenotypicfeature",
    "Gene": "gene geneorgeneproduct",
    "Protein": "protein",
    "SequenceVariant": "variant sequencevariant",
    "OrganismTaxon": "species organismtaxon bacteria animal",
    "AnatomicalEntity": "anatomy anatomicallocation",
    "Cell": "cell",
    "CellLine": "cellline",
}
_PREDICATES = {
    "affects": "affect affects influence impact",
    "causes": "cid causes",
    "associated_with": "association islinkedto",
    "positively_correlated_with": "positivecorrelation",
    "negatively_correlated_with": "negativecorrelation",
    "interacts_with": "interact druginteraction bind",
    "located_in": "locatedin",
    "part_of": "partof",
    "produced_by": "producedby",
    "subclass_of": "isa",
}
_NODES = ["id", "category", "name", "synonym", "original_type"]
_EDGES = [
    *("id", "subject", "predicate", "object", "original_predicate", "negated", "knowledge_level", "agent_type"),
    *("publications", "has_confidence_score", "sources", "supporting_text", "scores", "negations", "hedges"),
]


def _biolink(name: str, table: dict[str, str], default: str) -> str:
    return "biolink:" + next((term for term, names in table.items() if key(name) in names.split()), default)


def _cell(value: Any) -> str:
    """KGX has no quoting, and `|` separates a list's items."""
    items = value if isinstance(value, list) else [value]
    texts = ("" if item is None else str(item).lower() if isinstance(item, bool) else str(item) for item in items)
    cell = "|".join(re.sub(r"\s", " ", text).replace("|", "¦") for text in texts)
    if all(isinstance(item, float | int | None) for item in items):
        return cell
    return f"'{cell}" if cell.startswith('"') else inert(cell)  # a reader that knows quotes would strip this one


def _edge(edge: Edge) -> list[Any]:
    statements = edge.statements
    return [
        uuid.uuid5(uuid.NAMESPACE_URL, ascii((edge.subject.id, edge.predicate, edge.object.id))).urn,
        *(edge.subject.id, _biolink(edge.predicate, _PREDICATES, "related_to"), edge.object.id, edge.predicate),
        *(edge.negated, "not_provided", "not_provided" if edge.score is None else "text_mining_agent"),
        [f"PMID:{pmid}" for pmid in dict.fromkeys(s.pmid for s in statements) if pmid],
        edge.score,
        *([s.source for s in statements], [s.sentence for s in statements]),
        *([s.score for s in statements], [s.evidence.negated for s in statements]),
        [s.evidence.hedged for s in statements],
    ]


def write(documents: Iterable[Document], folder: Path) -> None:
    if folder.is_file():
        raise ZooError(f"{folder}: is a file, but KGX is a folder")
    graph = Graph.of(documents)
    with files.writing(folder / FILES[0]) as nodes, files.writing(folder / FILES[1]) as edges:
        nodes.write("\t".join(_NODES) + "\n")
        for node in graph.nodes.values():
            synonyms = [name for name in node.names if name != node.name]
            row = [node.id, _biolink(node.label, _CATEGORIES, "NamedThing"), node.name, synonyms, node.label]
            nodes.write("\t".join(map(_cell, row)) + "\n")
        edges.write("\t".join(_EDGES) + "\n")
        edges.writelines("\t".join(map(_cell, _edge(edge))) + "\n" for edge in graph.edges.values())
