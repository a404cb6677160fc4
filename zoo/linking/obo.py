"""The names of an OBO ontology's terms."""

import re
from collections import defaultdict
from collections.abc import Iterator

from zoo.errors import ZooError
from zoo.formats.source import Source
from zoo.linking.rows import Row

_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*)"')
_PLAIN = re.compile(r"((?:[^\\]|\\.)*?)(?:\s+\{[^{}]*=[^{}]*\})?(?:\s+!.*)?")  # before qualifiers and a comment
_LINE = re.compile(r"([\w-]+)\s*:\s*(.*)")


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", lambda found: " " if found[1] in "ntW" else found[1], text)


def _terms(source: Source) -> Iterator[tuple[int, dict[str, list[str]]]]:
    """Each [Term]'s line, and the values of the tags that we use."""
    for (first, kind), *lines in source.blocks(lambda line: line.lstrip().startswith("["), "[Term]", r"id\s*:"):
        if kind.strip().lower() != "[term]":
            continue
        tags = defaultdict(list)
        for number, line in lines:
            if (line := line.strip()).startswith("!"):
                continue
            if not (found := _LINE.fullmatch(line)):
                raise ZooError(f"line {number}: expected a tag, a colon and a value")
            tag = "synonym" if found[1].lower().endswith("synonym") else found[1].lower()  # OBO 1.0: exact_synonym
            if tag in ("id", "alt_id", "name", "synonym", "is_obsolete", "replaced_by"):
                if not (value := _QUOTED.match(found[2]) if tag == "synonym" else _PLAIN.fullmatch(found[2])):
                    raise ZooError(f"line {number}: the {tag} lacks its quotes, or ends in a backslash")
                tags[tag].append(_unescaped(value[1]))
        yield first, tags


def read(source: Source) -> Iterator[Row]:
    """An obsolete term is no concept. If one live term replaces it, its names and ids go to that."""
    live, replaced = set(), []
    for number, tags in _terms(source):
        if len(tags["id"]) != 1:
            raise ZooError(f"line {number}: a term needs one id, and this has {len(tags['id'])}")
        names = tags["name"] + tags["synonym"]
        if "true" in map(str.lower, tags["is_obsolete"]):
            names = [name.removeprefix("obsolete ") for name in names]
            replaced.append((f"line {number}", tags["replaced_by"], names, tags["id"] + tags["alt_id"]))
        elif names:
            live.add(tags["id"][0])
            yield Row(f"line {number}", tags["id"][0], names, tags["alt_id"])
        else:
            source.notes["terms left out, as they have no name"] += 1
    for place, heirs, names, ids in replaced:
        if len(heirs) == 1 and heirs[0] in live:
            yield Row(place, heirs[0], names, ids)
        else:
            source.notes["obsolete terms left out"] += 1
