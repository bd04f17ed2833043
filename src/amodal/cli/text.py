"""Printing that keeps file names as text: no markup, no wrapping, no control characters."""

import sys

import typer


def say(line: str) -> None:
    """A line of the answer, on standard output."""
    typer.echo(_printable(line))


def note(line: str) -> None:
    """A line of progress or an error, on standard error."""
    print(_printable(line), file=sys.stderr, flush=True)


def _printable(line: str) -> str:
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in line)
