"""Turn a parsing library's failures into errors that users can act on."""

from collections.abc import Iterator
from contextlib import contextmanager

from amodal.errors import InputError


@contextmanager
def library_errors(kind: str) -> Iterator[None]:
    try:
        yield
    except (InputError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in lazrs is no Exception
        reason = str(error).strip().partition("\n")[0][:200] or type(error).__name__
        raise InputError(f"it is cut short, damaged or not valid {kind} ({reason})") from error
