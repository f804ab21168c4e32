"""`daews token` creates, lists and revokes the API's bearer tokens."""

from typing import Annotated

import typer

from daews.cli.options import DEFAULT_CONFIG, StoreConfig
from daews.cli.store_access import open_store, operator
from daews.config.load import load_config
from daews.config.nearest import suggest
from daews.episodes.episode import instant
from daews.errors import InputError
from daews.store.access.roles import Role
from daews.store.access.tokens import TokenHolder, create_token, read_tokens, revoke_token

token = typer.Typer(no_args_is_help=True, help="Create, list and revoke the API's bearer tokens.")

_Name = Annotated[str, typer.Argument(help="Who or what holds the token; for the role kserve, the model.")]


@token.command()
def create(
    name: _Name,
    role: Annotated[Role, typer.Option(help="What the token may do.")],
    config: StoreConfig = DEFAULT_CONFIG,
) -> None:
    """Print a new token. Only its hash is stored, so it cannot be shown again.

    A person with two roles gets a token for each, under one name.
    """

    model, models = TokenHolder(name, role).model, [each.name for each in load_config(config).models]
    if model is not None and model not in models:
        raise InputError(
            f"a kserve token is named after its model, as MODEL or MODEL@2, and no model is named {model!r}; "
            f"{suggest(model, models)}"
        )
    with open_store(config) as store:
        typer.echo(create_token(store, name, role, operator()))


@token.command("list")
def list_tokens(config: StoreConfig = DEFAULT_CONFIG) -> None:
    """Show the name, role and creation time of each token in the store."""

    with open_store(config) as store:
        for holder in read_tokens(store).values():
            typer.echo(f"{holder.name}\t{holder.role}\t{instant(holder.created_at or 0):%Y-%m-%dT%H:%M:%SZ}")


@token.command()
def revoke(
    name: _Name,
    role: Annotated[Role | None, typer.Option(help="Only the token of this role.")] = None,
    config: StoreConfig = DEFAULT_CONFIG,
) -> None:
    """Delete a name's tokens. Running sidecars refuse them within about a second."""

    with open_store(config) as store:
        roles = revoke_token(store, name, operator(), role)
    typer.echo(f"Revoked {name} ({', '.join(roles)}).")
