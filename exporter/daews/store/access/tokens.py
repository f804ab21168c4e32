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
    """A person with several roles gets a token for each under one name, by which the gates know them."""
    if not re.fullmatch(NAME, name):
        raise InputError(f"{name!r} cannot name a token; use up to 100 letters, digits, spaces and . _ @ + -")
    token = f"daews_{secrets.token_urlsafe(32)}"
    row = {"name": name, "role": role.value, "digest": token_digest(token)}
    with store.writing() as connection:
        try:
            connection.execute(tokens.insert().values(**row, created_at=time.time_ns() // 1000))
        except sa.exc.IntegrityError:
            raise InputError(f"a {role} token named {name!r} exists; revoke it to get a new one") from None
        audit.append(connection, by, "token.created", subject=name, detail={"role": role.value})
    return token


def revoke_token(store: Store, name: str, by: Actor = SYSTEM, role: Role | None = None) -> list[Role]:
    """Revokes the name's token of this role, or else all its tokens. Gives their roles."""
    chosen = tokens.delete().where(tokens.c.name == name)
    if role:
        chosen = chosen.where(tokens.c.role == role.value)
    with store.writing() as connection:
        roles = sorted(connection.scalars(chosen.returning(tokens.c.role)))
        if not roles:
            kind = f"{role} token" if role else "token"
            raise InputError(f"no {kind} is named {name!r}; `daews token list` shows the names")
        for revoked in roles:
            audit.append(connection, by, "token.revoked", subject=name, detail={"role": revoked})
    return list(map(Role, roles))


def read_tokens(store: Store) -> dict[str, TokenHolder]:
    """Gives the holders by the digest of their token, in order of name."""
    with store.reading() as connection:
        rows = connection.execute(tokens.select().order_by(tokens.c.name, tokens.c.role))
        return {row.digest: TokenHolder(row.name, Role(row.role), row.created_at) for row in rows}
