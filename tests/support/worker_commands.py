"""Runs a command in a worker process, such as one that was started with portable arithmetic."""

import os
import pkgutil
from contextlib import chdir

from typer.testing import CliRunner


def run_command(entry_point: str, folder: os.PathLike, arguments: list[str]) -> tuple[int, str]:
    """Gives the exit status and the output."""
    with chdir(folder):
        result = CliRunner().invoke(pkgutil.resolve_name(entry_point), arguments, catch_exceptions=False)
    return result.exit_code, result.output
