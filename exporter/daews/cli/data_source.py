"""The arguments by which a command names its data: paths, or a query and its database."""

from typing import Annotated

import typer

from daews.config.sources import Query, Source, parse_source
from daews.errors import InputError

QueryOption = Annotated[
    str | None, typer.Option(metavar="SQL", help="Read this query's result, in place of DATA.")
]
DatabaseOption = Annotated[
    str, typer.Option(metavar="URL", envvar="DAEWS_DATABASE_URL", help="The database for --query.")
]


def data_source(data: list[str] | None, query: str | None, database: str) -> Source:
    if bool(data) == bool(query):
        raise typer.BadParameter("name the data, or else give --query", param_hint="DATA")
    if query and not database:
        raise InputError("--query needs a database; set DAEWS_DATABASE_URL, or give --database")
    try:
        return Query(query, database) if query else parse_source(data)
    except ValueError as error:
        raise InputError(f"DATA: {error}") from None
