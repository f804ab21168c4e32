"""Prints to the terminal. Names come from users' data, so control characters in them are replaced."""

import re

import typer

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def say(text: str = "", colour: str | None = None, to_stderr: bool = False) -> None:
    typer.secho(_CONTROL.sub("\ufffd", text), fg=colour, err=to_stderr)


def warn(text: str) -> None:
    say(f"  note: {text}", "yellow")


def line(text: str) -> None:
    """Prints text as one line, so that a user's text in it cannot pass for a line of daews' own."""
    say(" ".join(text.splitlines()))
