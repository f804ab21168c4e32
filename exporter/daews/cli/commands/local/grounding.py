"""`daews grounding score` adds grounding scores to a file of LLM answers."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import polars as pl
import typer
from rich.console import Console
from rich.progress import Progress

from daews.cli.console import say, warn
from daews.config.grounding import COMPOSITE, EMBEDDING_MODEL, ENTAILMENT_MODEL, SIGNALS, TERMS, WEIGHTS
from daews.errors import InputError
from daews.ingest.columns import find_columns, no_such_column
from daews.ingest.formats.files import read_rows
from daews.ingest.input_table import InputTable, describe_rejected
from daews.ingest.values.answers import readable_text
from daews.layers.grounding.scorer import load_scorer
from daews.layers.grounding.table import composite, score_texts, text_column, was_scored
from daews.layers.grounding.tuning import MOST_CLAIMS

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
    column_names = {
        "source": source,
        "question": question,
        "output": output,
        "interpretation": interpretation,
        "constraints": constraints,
    }
    _score_file(data, out, column_names, embedding_model, entailment_model)


def _score_file(
    data: Path,
    out: Path,
    column_names: Mapping[str, str | None],
    embedding: str | None,
    entailment: str | None,
) -> None:
    if out.suffix.lower() != ".parquet" or out.is_dir() or not out.absolute().parent.is_dir():
        raise InputError(f"--out: {out} must be a file that ends in .parquet, in a folder that exists")
    parsed = read_rows(data)
    texts = _text_columns(parsed, data, column_names)
    scorer = load_scorer(embedding or EMBEDDING_MODEL, entailment or ENTAILMENT_MODEL)
    console, began = Console(stderr=True), time.monotonic()
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("Scoring", total=len(texts))
        scores = score_texts(scorer, texts, lambda done: progress.update(task, completed=done))
    seconds = time.monotonic() - began
    scores = scores.select(composite(WEIGHTS), pl.all())
    missing = [name for name in (*TERMS, *SIGNALS) if scores[name].is_null().all()]
    try:
        _with_scores(parsed.table, scores.drop(set(missing) & set(parsed.table.columns))).write_parquet(out)
    except OSError as error:
        raise InputError(f"{out}: cannot be written: {error.strerror or error}") from None
    say(f"Scored {scores[COMPOSITE].count():,} answers, {len(scores) / seconds:,.1f} a second. Wrote {out}")
    notes = {
        f"Missing, and left out: {', '.join(missing)}.": missing,
        f"Rows of {data.name} were left out: {describe_rejected(parsed.rejected)}.": parsed.rejected,
        f"{scores[COMPOSITE].null_count():,} rows lack a readable source or output, and got no score.": (
            scores[COMPOSITE].has_nulls()
        ),
        f"Of some answers, only {MOST_CLAIMS} claims were checked.": (scores["claims"] > MOST_CLAIMS).any(),
    }
    for note, applies in notes.items():
        if applies:
            warn(note)


def _with_scores(table: pl.DataFrame, scores: pl.DataFrame) -> pl.DataFrame:
    """Adds the scores to the table.

    Those of an earlier run are replaced, while a user's own column of the same name is kept with the suffix
    `_given`.
    """
    taken = [] if was_scored(table) else [name for name in scores.columns if name in table.columns]
    return table.with_columns(pl.col(taken).name.suffix("_given")).with_columns(scores)


def _text_columns(parsed: InputTable, data: Path, column_names: Mapping[str, str | None]) -> pl.DataFrame:
    found = find_columns(parsed, [name or part for part, name in column_names.items()])
    for part, name in column_names.items():
        if name and name not in found:
            raise InputError(f"--{part}: {data} {no_such_column(name, parsed)}")
    texts = {
        part: readable_text(found[name or part])
        for part, name in column_names.items()
        if (name or part) in found
    }
    for part in ("source", "output"):
        if texts[part].is_null().all():
            raise InputError(
                f"--{part}: {column_names[part]!r} of {data} holds no text, and no lists of text"
            )
    return pl.DataFrame({text_column(part): column for part, column in texts.items()})
