"""`daews token`."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from daews.cli.serve import store_url
from daews.errors import InputError
from daews.store.roles import Role

if TYPE_CHECKING:
    from daews.store.database import Store

token = typer.Typer(no_args_is_help=True, help="Create, list and revoke the API's bearer tokens.")

_Name = Annotated[str, typer.Argument(help="Who or what holds the token.")]
_Config = Annotated[Path, typer.Option(help="The config that names the store. DAEWS_STORE overrides it.")]


@contextmanager
def _opened(config: Path) -> Iterator["Store"]:
    from daews.config.load import load_config
    from daews.store.database import Store, StoreError

    with closing(Store(store_url(load_config(config).store))) as store:
        try:
            yield store
        except StoreError as error:
            raise InputError(f"the store {store.name} is unavailable: {error}") from None


@token.command()
def create(
    name: _Name,
    role: Annotated[Role, typer.Option(help="What the token may do.")],
    config: _Config = Path("daews.yaml"),
) -> None:
    """Print a new token. Only its hash is stored, so it cannot be shown again."""
    from daews.store.tokens import create_token

    with _opened(config) as store:
        typer.echo(create_token(store, name, role))


@token.command("list")
def list_tokens(config: _Config = Path("daews.yaml")) -> None:
    """Show the name, role and creation time of each token in the store."""
    from daews.policy.episode import instant
    from daews.store.tokens import read_tokens

    with _opened(config) as store:
        for holder in read_tokens(store).values():
            typer.echo(f"{holder.name}\t{holder.role}\t{instant(holder.created_at or 0):%Y-%m-%dT%H:%M:%SZ}")


@token.command()
def revoke(name: _Name, config: _Config = Path("daews.yaml")) -> None:
    """Delete a token. Running sidecars refuse it within about a second."""
    from daews.store.tokens import revoke_token

    with _opened(config) as store:
        revoke_token(store, name)
    typer.echo(f"Revoked {name}.")
