"""brat's standoff: `NAME.txt`, with its annotations in `NAME.ann` (or BioNLP's `NAME.a1` and `NAME.a2`)."""

import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from zoo import files
from zoo.document import Document, Mention, Relation
from zoo.errors import ZooError, at
from zoo.formats.annotations import WIDENED, binary, mention_at
from zoo.formats.source import Source

ENDINGS = (".ann", ".a1", ".a2")
CONFIGURATION = "annotation.conf"
_SPAN = re.compile(r"(\S+)\s+(\d{1,12}\s+\d{1,12}(?:\s*;\s*\d{1,12}\s+\d{1,12})*)(?:\s(.*))?")
NO_DATABASE = "concept:"  # brat wants DATABASE:ID
_RENAMED = re.compile(r"# (\S+) stands for (\".*\")")  # our comment in the configuration
_NEGATION = ("negation", "negated")

Line = tuple[str, str, str]  # its place, its id, and the rest


def beside(path: Path, *endings: str) -> list[Path]:
    """The files of the same name with these endings."""
    names = [[f"{files.stem(path)}{e}{gz}" for e in (end, end.upper()) for gz in ("", ".gz")] for end in endings]
    found = [next(filter(Path.is_file, map(path.with_name, forms)), None) for forms in names]
    return [file for file in found if file]


def read(source: Source) -> Iterator[Document]:
    standoff = beside(source.path, ".ann") or beside(source.path, ".a1", ".a2")
    if not standoff or files.ending(source.path) in ENDINGS:
        raise ZooError("brat needs NAME.txt and NAME.ann side by side")
    text, lines = source.whole(), []
    with source.record():
        for path in standoff:
            with at(path.name), source.reading.open(path) as annotations:
                for number, line in enumerate(re.split(r"\r\n?|\n", annotations.whole()), 1):
                    if line.strip():
                        identifier, rest = [*line.split(maxsplit=1), ""][:2]
                        lines.append((f"{path.name}, line {number}", identifier.upper(), rest))
        names = _renamed(source.path.with_name(CONFIGURATION))
        text, mentions = _mentions(text, [line for line in lines if re.match(r"T\S*\d", line[1])], names)
        relations = _relations([line for line in lines if line[1] not in mentions], mentions, names)
        source.notes[WIDENED] += sum(bool(m.fragments) for m in mentions.values())
        yield Document(unquote(source.name), text, [], list(mentions.values()), relations)


def _renamed(configuration: Path) -> dict[str, str]:
    lines = configuration.read_text("utf-8", errors="replace").splitlines() if configuration.is_file() else []
    with at(CONFIGURATION):
        return {found[1]: files.parse_json(found[2]) for found in map(_RENAMED.fullmatch, lines) if found}


def _mentions(text: str, lines: list[Line], names: dict[str, str]) -> tuple[str, dict[str, Mention]]:
    """With the text that the offsets count in: an editor or git may since have changed its line endings."""
    unix, faults = re.sub(r"\r\n?", "\n", text), []
    for version in dict.fromkeys([text, unix, unix.replace("\n", "\r\n"), "\ufeff" + text]):
        mentions: dict[str, Mention] = {}
        try:
            for place, identifier, rest in lines:
                with at(place):
                    if not (found := _SPAN.fullmatch(rest)):
                        raise ZooError("expected a span: T1, a tab, TYPE START END, a tab, and its text")
                    if identifier in mentions:
                        raise ZooError(f"{identifier} is defined twice")
                    spans = [[int(offset) for offset in part.split()] for part in found[2].split(";")]
                    label = names.get(found[1], found[1])
                    mentions[identifier] = mention_at(version, spans, (found[3] or "").strip() or None, label)
            return version, mentions
        except ZooError as error:
            faults.append((len(mentions), error))
    raise max(faults, key=lambda fault: fault[0])[1]


def _relations(lines: list[Line], mentions: dict[str, Mention], names: dict[str, str]) -> list[Relation]:
    """Relations, events and equivalences; then what the other lines say of them and of the mentions."""
    index = {identifier: number for number, identifier in enumerate(mentions)}
    statements = [line for line in lines if line[1][0] in "RE*"]
    row = {identifier: number for number, (_, identifier, _) in enumerate(statements)}
    triggers = {name: rest.split()[0].rpartition(":")[2].upper() for _, name, rest in statements if rest.strip()}

    def mention(target: str) -> int:
        """An event stands for its trigger."""
        if (name := triggers.get(target.upper(), target.upper())) not in index:
            raise ZooError(f"{target[:40]!r} is no span or event of this document")
        return index[name]

    relations = []
    for place, identifier, rest in statements:
        with at(place):
            kind, *words = rest.split() or [""]
            named = [(role, target) for role, _, target in (word.rpartition(":") for word in words)]
            if identifier[0] == "E" and ":" in kind:
                kind, _, trigger = kind.rpartition(":")
                relation = Relation(kind, {"trigger": [mention(trigger)]})
                for role, target in named:
                    relation.arguments.setdefault(role, []).append(mention(target))
                    if target.upper() in row:
                        relation.extra.setdefault("events", {})[role] = row[target.upper()]
            elif identifier[0] == "R" and len(named) == 2:
                first, second = ((role, [mention(target)]) for role, target in named)
                relation = binary(kind, first, second)
            elif identifier == "*" and words:
                relation = Relation(kind, {"members": [mention(word) for word in words]})
            else:
                raise ZooError("expected R1 TYPE Arg1:T1 Arg2:T2, or E1 TYPE:T1 ROLE:T2 ...")
            relation.predicate = names.get(kind, kind)
            relations.append(relation)

    annotated: dict[str, Mention | Relation] = {name: relations[number] for name, number in row.items()} | {**mentions}
    for place, identifier, rest in lines:
        if identifier[0] not in "RE*":
            with at(place):
                _attach(identifier, rest, annotated)
    return relations


def _attach(identifier: str, rest: str, annotated: dict[str, Mention | Relation]) -> None:
    kind, name, value = [*rest.split(maxsplit=2), "", "", ""][:3]
    target, value = annotated.get(name.upper()), value.strip()
    if identifier[0] == "#":  # a note, or a comment
        if target:
            target.extra.setdefault("notes", []).append(value)
    elif identifier[0] not in "AMN" or target is None:
        raise ZooError(
            f"expected a line T, R, E, A, M, N, * or # that names this document's ids, not {identifier[:20]!r}"
        )
    elif identifier[0] == "N" and isinstance(target, Mention) and value:
        target.concepts.append(unquote(value.split()[0]).removeprefix(NO_DATABASE))
    elif isinstance(target, Relation) and kind.lower() in _NEGATION:
        target.negated = value.lower() not in ("false", "no", "0")
    elif isinstance(target, Relation) and (kind, value) == ("Hedged", ""):
        target.hedged = True
    else:
        target.extra.setdefault("attributes", {})[kind] = value or True
