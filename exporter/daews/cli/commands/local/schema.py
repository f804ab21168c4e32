"""`daews schema` prints the config's JSON Schema."""

import typer

from daews.config.json_schema import schema_text


def schema() -> None:
    """Print the config's JSON Schema, for editors."""

    typer.echo(schema_text(), nl=False)
