"""The one exception for what a user can put right."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class ZooError(ValueError):
    """A bad file, name or setting. The message is one line: the file, the place and the cause."""


@contextmanager
def at(place: object) -> Iterator[None]:
    """Put `place` in front of any ZooError raised inside."""
    try:
        yield
    except ZooError as error:
        raise ZooError(f"{place}: {error}") from error.__cause__


def unknown(kind: str, name: object, choices: Iterable[str]) -> ZooError:
    return ZooError(f"unknown {kind} {name!r}; choose from: {', '.join(choices)}")


def first_line(error: BaseException) -> str:
    """Another library's message, cut to fit in ours."""
    return (str(error).strip() or type(error).__name__).splitlines()[0]
