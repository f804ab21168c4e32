"""`daews grounding`."""

from pathlib import Path
from typing import Annotated

import typer

grounding = typer.Typer(no_args_is_help=True, help="Score a language model's answers against their sources.")
_MODEL = "A name on the Hugging Face Hub, or a folder."


@grounding.command()
def score(
    data: Annotated[Path, typer.Argument(help="Rows of source, question and output, in any data format.")],
    out: Annotated[Path, typer.Option(help="The Parquet file to write: DATA's columns, and the scores.")],
    source: Annotated[str, typer.Option(help="The column of the evidence.")] = "source",
    question: Annotated[str | None, typer.Option(help="The column of the request.")] = None,
    output: Annotated[str, typer.Option(help="The column of the answer.")] = "output",
    interpretation: Annotated[
        str | None, typer.Option(help="The column of the request as the system restated it.")
    ] = None,
    constraints: Annotated[
        str | None, typer.Option(help="The column of statements that the answer must keep.")
    ] = None,
    embedding_model: Annotated[str | None, typer.Option(help=_MODEL)] = None,
    entailment_model: Annotated[str | None, typer.Option(help=_MODEL)] = None,
) -> None:
    """Add grounding_drift (0 to 1, high is bad) and its terms to each row. Needs the grounding extra.

    Columns named question, interpretation and constraints are used without being asked for.
    """
    from daews.cli.scoring import run_score

    named = {
        "source": source,
        "question": question,
        "output": output,
        "interpretation": interpretation,
        "constraints": constraints,
    }
    run_score(data, out, named, embedding_model, entailment_model)
