"""The records inside one large JSON value, one at a time."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

import ijson

from zoo.errors import ZooError, at, first_line
from zoo.files import MAX_DEPTH, repeated_key, too_deep
from zoo.formats.source import Source, check_size

JsonPath = tuple[Any, ...]  # the keys that lead to a value; None for an item of a list


def records(source: Source, is_record: Callable[[JsonPath, Any], bool]) -> Iterator[tuple[JsonPath, Any]]:
    """Each finished value that `is_record`. It is handed out, and not kept in its parent."""
    events = ijson.sendable_list()
    parser = ijson.basic_parse_coro(events, use_float=True, multiple_values=True)
    parents: list[Any] = []
    keys: list[Any] = []
    count = size = 0
    for chunk in chain(filter(None, source.chunks()), [None]):
        fault = None
        try:
            parser.close() if chunk is None else parser.send(chunk.encode(errors="replace"))
        except (ijson.JSONError, UnicodeError) as error:
            fault = error
        size += len(chunk or "")
        for event, value in events:
            if event == "map_key":
                if value in parents[-1]:
                    with at(f"record {count + 1}"):
                        raise repeated_key(value)
                keys[-1] = value
            elif event in ("start_map", "start_array"):
                parents.append({} if event == "start_map" else [])
                keys.append(None)
                if len(parents) > MAX_DEPTH:
                    with at(f"record {count + 1}"):
                        raise too_deep()
            else:
                if event in ("end_map", "end_array"):
                    value, _ = parents.pop(), keys.pop()
                if len(keys) <= 3 and is_record(tuple(keys), value):
                    count, size = count + 1, 0
                    yield tuple(keys), value
                elif keys and keys[-1] is None:
                    parents[-1].append(value)
                elif keys:
                    parents[-1][keys[-1]] = value
        events.clear()
        if fault:
            raise ZooError(f"record {count + 1}: not valid JSON: {first_line(fault)}") from fault
        check_size(size, f"record {count + 1}")
