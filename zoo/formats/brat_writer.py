"""Documents as a folder that brat opens, with a configuration that declares their types."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import count, product
from pathlib import Path
from urllib.parse import quote

from zoo import files
from zoo.document import Document, Mention, Relation
from zoo.errors import ZooError
from zoo.facts import ROLES
from zoo.formats import losses
from zoo.formats.annotations import spans_of
from zoo.formats.brat import CONFIGURATION, NO_DATABASE


class _Writer:
    """What a collection's files share: the types for its configuration, and what was lost."""

    def __init__(self) -> None:
        self.lost: Counter[str] = Counter()
        self.names: dict[str, str] = {}
        self.sections: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))

    def declare(self, section: str, name: str, *details: str) -> str:
        """The name as brat allows it."""
        if name not in self.names:
            safe = re.sub(r"[^\w-]", "_", name) or "_"
            self.names[name] = next(s for n in count() if (s := safe + "_" * n) not in self.names.values())
        self.sections[section][self.names[name]].update(details)
        return self.names[name]

    def configuration(self) -> str:
        lines = [f"# {safe} stands for {json.dumps(name)}" for name, safe in self.names.items() if safe != name]
        for section in ("entities", "relations", "events", "attributes"):
            lines.append(f"[{section}]")
            lines += [f"{name}\t{', '.join(sorted(more))}".rstrip() for name, more in self.sections[section].items()]
            lines += ["<OVERLAP>\tArg1:<ENTITY>, Arg2:<ENTITY>, <OVL-TYPE>:<ANY>"] * (section == "relations")
        return "\n".join(lines) + "\n"

    def standoff(self, document: Document) -> str:
        lines: list[str] = []
        numbers: Counter[str] = Counter()

        def add(kind: str, rest: str) -> str:
            numbers[kind] += 1
            lines.append(f"{(name := kind if kind == '*' else f'{kind}{numbers[kind]}')}\t{rest}\n")
            return name

        def describe(name: str, annotation: Mention | Relation) -> None:
            attributes, notes = annotation.extra.get("attributes"), annotation.extra.get("notes")
            flags = (
                {"Negation": annotation.negated, "Hedged": annotation.hedged}
                if isinstance(annotation, Relation)
                else {}
            )
            raised = {flag: True for flag, value in flags.items() if value}
            for key, value in ((attributes if isinstance(attributes, dict) else {}) | raised).items():
                shown = "" if value is True else " " + "_".join(str(value).split())
                add("A", f"{self.declare('attributes', key, 'Arg:<ANY>')} {name}{shown}")
            for note in notes if isinstance(notes, list) else []:
                add("#", f"AnnotatorNotes {name}\t{' '.join(str(note).split())}")

        relations = document.relations or []
        triggers = {index for relation in relations for index in relation.arguments.get("trigger", [])}
        for index, m in enumerate(document.mentions or []):
            offsets = ";".join(f"{start} {end}" for start, end in spans_of(m))
            text = re.sub(r"\s", " ", " ".join(document.text[start:end] for start, end in spans_of(m)))
            name = add("T", f"{self.declare('events' if index in triggers else 'entities', m.label)} {offsets}\t{text}")
            for concept in m.concepts:
                reference = re.sub(r"[%\s]", lambda c: quote(c[0]), NO_DATABASE * (":" not in concept) + concept)
                add("N", f"Reference {name} {reference}\t{text}")
            describe(name, m)

        is_event = [len(relation.arguments.get("trigger", [])) == 1 for relation in relations]
        events = {row: f"E{n}" for n, row in enumerate((row for row, event in enumerate(is_event) if event), 1)}
        for row, relation in enumerate(relations):
            sides = {role: [f"T{index + 1}" for index in indices] for role, indices in relation.arguments.items()}
            if row in events:
                nested = relation.extra.get("events")
                for role, other in nested.items() if isinstance(nested, dict) else ():
                    sides |= {role: [events[other]]} if isinstance(other, int) and other in events else {}
                trigger, roles = sides.pop("trigger")[0], {role: re.sub(r"[^\w-]", "_", role) for role in sides}
                kind = self.declare("events", relation.predicate, *(f"{role}*:<ANY>" for role in roles.values()))
                named = "".join(f" {roles[role]}:{target}" for role, targets in sides.items() for target in targets)
                describe(add("E", f"{kind}:{trigger}{named}"), relation)
            elif list(sides) == ["members"] and sides["members"]:
                kind = self.declare("relations", relation.predicate, "Arg1:<ANY>", "Arg2:<ANY>")
                self.sections["relations"][kind].add("<REL-TYPE>:symmetric-transitive")
                add("*", " ".join([kind, *sides["members"]]))
            elif set(sides) == set(ROLES) and all(sides.values()):
                kind = self.declare("relations", relation.predicate, "Arg1:<ANY>", "Arg2:<ANY>")
                pairs = list(product(sides["subject"], sides["object"]))
                self.lost["relations between entities (now one for each pair of mentions)"] += len(pairs) > 1
                for subject, object_ in pairs:
                    describe(add("R", f"{kind} Arg1:{subject} Arg2:{object_}"), relation)
            else:
                self.lost["relations with neither a trigger nor a mention as subject and as object"] += 1
        return "".join(lines)


def write(documents: Iterable[Document], folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ZooError(f"{folder}: is in the way; brat is written to a new or empty folder")
    writer = _Writer()
    with files.writing_folder(folder) as partial:
        for document in documents:
            name = re.sub(
                r"^\.|[^\w.-]", lambda c: "".join(f"%{b:02X}" for b in c[0].encode(errors="replace")), document.id
            )
            if not 0 < len(name.encode()) < 240 or (partial / f"{name}.txt").exists():
                raise ZooError(
                    f"the id {document.id[:60]!r} is empty, too long or used twice, but brat names a file by it"
                )
            (partial / f"{name}.txt").write_bytes(document.text.encode(errors="replace"))
            if document.mentions is not None:
                (partial / f"{name}.ann").write_bytes(writer.standoff(document).encode(errors="replace"))
        (partial / CONFIGURATION).write_bytes(writer.configuration().encode(errors="replace"))
    losses.report("brat", writer.lost)
