"""The `zoo` command. A user's mistake is one line on standard error, and exit status 2."""

import io
import logging
import os
import sys
from collections.abc import Sequence

from tqdm import tqdm

from zoo.cli.arguments import parser
from zoo.errors import ZooError


class _AboveTheBar(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _say(f"{'warning: ' * (record.levelno >= logging.WARNING)}{record.getMessage()}")


def _say(message: str) -> None:
    tqdm.write(" ".join(message.splitlines()), file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    log, handler = logging.getLogger("zoo"), _AboveTheBar()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        arguments = parser().parse_args(argv)
        arguments.command(arguments)
        sys.stdout.flush()
    except ZooError as error:
        _say(f"error: {error}")
        return 2
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        _say(f"error: {error.filename or 'the output'}: {error.strerror or error}")
        return 2
    except KeyboardInterrupt:
        _say("interrupted")
        return 130
    finally:
        log.removeHandler(handler)
    return 0
