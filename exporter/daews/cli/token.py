"""`daews token`."""

import getpass
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from daews.cli.serve import store_url
from daews.errors import InputError
from daews.store.access.roles import Actor, Role

if TYPE_CHECKING:
    from daews.store.database import Store

token = typer.Typer(no_args_is_help=True, help="Create, list and revoke the API's bearer tokens.")

_Name = Annotated[str, typer.Argument(help="Who or what holds the token; for the role kserve, the model.")]
StoreConfig = Annotated[Path, typer.Option(help="The config that names the store. DAEWS_STORE overrides it.")]


@contextmanager
def opened(config: Path, create: bool = True) -> Iterator["Store"]:
    from daews.config.load import load_config
    from daews.store.database import Store, StoreError
    from daews.store.drivers.engines import parse_url

    url = store_url(load_config(config).store)
    place = parse_url(url)
    if not create and place.get_backend_name() == "sqlite" and not Path(str(place.database)).exists():
        raise InputError(f"there is no store at {place.database}; check `store` and DAEWS_STORE")
    with closing(Store(url)) as store:
        try:
            yield store
        except StoreError as error:
            raise InputError(f"the store {store.name} is unavailable: {error}") from None


def operator() -> Actor:
    """Whoever can open the store needs no token, so the audit log gets their login name."""
    try:
        return Actor(getpass.getuser()[:100], "operator")
    except (KeyError, OSError):  # a container's user often has no name
        return Actor(f"uid {os.getuid()}", "operator")


@token.command()
def create(
    name: _Name,
    role: Annotated[Role, typer.Option(help="What the token may do.")],
    config: StoreConfig = Path("daews.yaml"),
) -> None:
    """Print a new token. Only its hash is stored, so it cannot be shown again."""
    from daews.config.load import load_config
    from daews.config.nearest import suggest
    from daews.store.access.tokens import TokenHolder, create_token

    model, models = TokenHolder(name, role).model, [each.name for each in load_config(config).models]
    if model is not None and model not in models:
        raise InputError(
            f"a kserve token is named after its model, as MODEL or MODEL@2, and no model is named {model!r}; "
            f"{suggest(model, models)}"
        )
    with opened(config) as store:
        typer.echo(create_token(store, name, role, operator()))


@token.command("list")
def list_tokens(config: StoreConfig = Path("daews.yaml")) -> None:
    """Show the name, role and creation time of each token in the store."""
    from daews.episodes.episode import instant
    from daews.store.access.tokens import read_tokens

    with opened(config) as store:
        for holder in read_tokens(store).values():
            typer.echo(f"{holder.name}\t{holder.role}\t{instant(holder.created_at or 0):%Y-%m-%dT%H:%M:%SZ}")


@token.command()
def revoke(name: _Name, config: StoreConfig = Path("daews.yaml")) -> None:
    """Delete a token. Running sidecars refuse it within about a second."""
    from daews.store.access.tokens import revoke_token

    with opened(config) as store:
        revoke_token(store, name, operator())
    typer.echo(f"Revoked {name}.")
