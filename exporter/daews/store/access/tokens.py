"""Named bearer tokens. The store keeps only their hashes."""

import hashlib
import re
import secrets
import time
from dataclasses import dataclass

import sqlalchemy as sa

from daews.errors import InputError
from daews.store import audit
from daews.store.access.roles import SYSTEM, Actor, Role
from daews.store.database import Store
from daews.store.schema.tables import tokens

NAME = r"\w[\w.@+ -]{0,99}"


@dataclass(frozen=True)
class TokenHolder:
    name: str
    role: Role
    created_at: int | None = None

    @property
    def actor(self) -> Actor:
        return Actor(self.name, self.role)

    @property
    def model(self) -> str | None:
        """A `kserve` token is named after its model. A suffix, as in `iris@2`, tells several apart."""
        return self.name.partition("@")[0] if self.role is Role.KSERVE else None


def token_digest(token: str) -> str:
    # Tokens are long and random, so a slow hash would add nothing.
    return hashlib.sha256(token.encode()).hexdigest()


def create_token(store: Store, name: str, role: Role, by: Actor = SYSTEM) -> str:
    if not re.fullmatch(NAME, name):
        raise InputError(f"{name!r} cannot name a token; use up to 100 letters, digits, spaces and . _ @ + -")
    token = f"daews_{secrets.token_urlsafe(32)}"
    row = {"name": name, "role": role.value, "digest": token_digest(token)}
    with store.writing() as connection:
        try:
            connection.execute(tokens.insert().values(**row, created_at=time.time_ns() // 1000))
        except sa.exc.IntegrityError:
            raise InputError(f"a token named {name!r} exists; revoke it, or choose another name") from None
        audit.append(connection, by, "token.created", subject=name, detail={"role": role.value})
    return token


def revoke_token(store: Store, name: str, by: Actor = SYSTEM) -> None:
    with store.writing() as connection:
        if not connection.execute(tokens.delete().where(tokens.c.name == name)).rowcount:
            raise InputError(f"no token is named {name!r}; `daews token list` shows the names")
        audit.append(connection, by, "token.revoked", subject=name)


def read_tokens(store: Store) -> dict[str, TokenHolder]:
    """Gives the holders by the digest of their token, in order of name."""
    with store.reading() as connection:
        rows = connection.execute(tokens.select().order_by(tokens.c.name))
        return {row.digest: TokenHolder(row.name, Role(row.role), row.created_at) for row in rows}
