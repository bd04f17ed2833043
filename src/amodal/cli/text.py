"""Printing that keeps file names as text: no markup, no wrapping, no control characters."""

import sys

import typer


def say(*lines: str) -> None:
    """The answer, on standard output."""
    for line in lines:
        typer.echo(_printable(line))


def note(line: str) -> None:
    """A line of progress or an error, on standard error."""
    print(_printable(line), file=sys.stderr, flush=True)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _printable(line: str) -> str:
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in line)
