"""The graph as GraphML, for Cytoscape, Gephi and networkx."""

import json
from collections import Counter
from collections.abc import Iterable
from typing import IO, Any
from xml.sax.saxutils import escape, quoteattr

from zoo.document import Document
from zoo.formats import losses
from zoo.graph import Graph

_KEYS = {
    "node": {"name": "string", "label": "string", "type": "string", "concept": "string"},
    "edge": {"predicate": "string", "documents": "int", "score": "double", "negated": "boolean"}
    | {"negated_statements": "int", "sources": "string", "statements": "string"},
}


def write(documents: Iterable[Document], file: IO[str]) -> None:
    graph = Graph.of(documents)
    lost: Counter[str] = Counter()

    def element(tag: str, attributes: dict[str, str], data: dict[str, Any]) -> None:
        opening = "".join(f" {name}={quoteattr(value)}" for name, value in attributes.items())
        inner = "".join(f'<data key="{k}">{escape(str(v))}</data>' for k, v in data.items() if v is not None)
        file.write(losses.xml_safe(f"<{tag}{opening}>{inner}</{tag}>\n", lost))

    file.write('<?xml version="1.0" encoding="UTF-8"?>\n<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n')
    for scope, keys in _KEYS.items():
        for name, kind in keys.items():
            element("key", {"id": name, "for": scope, "attr.name": name, "attr.type": kind}, {})
    file.write('<graph edgedefault="directed">\n')
    for node in graph.nodes.values():  # Gephi and yEd show `label`
        element(
            "node",
            {"id": node.id},
            {"name": node.name, "label": node.name, "type": node.label, "concept": node.concept},
        )
    for number, edge in enumerate(graph.edges.values(), 1):
        statements = [
            {"source": s.source, "sentence": s.sentence, "score": s.score, "negated": s.evidence.negated}
            | ({"hedged": True} if s.evidence.hedged else {})
            for s in edge.statements
        ]
        data = {
            "predicate": edge.predicate,
            "documents": len(edge.sources),
            "score": edge.score,
            "negated": str(edge.negated).lower(),
            "negated_statements": edge.denials,
            "sources": "|".join(edge.sources),
            "statements": json.dumps(statements, ensure_ascii=False),
        }
        element("edge", {"id": f"e{number}", "source": edge.subject.id, "target": edge.object.id}, data)
    file.write("</graph>\n</graphml>\n")
    losses.report("GraphML", lost)
