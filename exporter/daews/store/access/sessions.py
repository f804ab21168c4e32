"""Browser sessions. Each stands for a token; the store keeps only the hashes of both."""

import secrets

import sqlalchemy as sa

from daews.store.access.tokens import token_digest
from daews.store.database import Store
from daews.store.schema.tables import sessions


def new_secret() -> str:
    return secrets.token_urlsafe(32)


def open_session(store: Store, token: str, now: int, lifetime: int) -> str:
    secret = new_secret()
    row = {"digest": token_digest(secret), "token": token_digest(token), "ends_at": now + lifetime}
    with store.writing() as connection:
        connection.execute(sessions.delete().where(sessions.c.ends_at <= now))
        connection.execute(sessions.insert().values(row))
    return secret


def session_token(store: Store, secret: str, now: int) -> str | None:
    """Gives the digest of the token that opened this session, while the session lasts."""
    lasts = sessions.c.digest == token_digest(secret), sessions.c.ends_at > now
    with store.reading() as connection:
        digest: str | None = connection.scalar(sa.select(sessions.c.token).where(*lasts))
        return digest


def close_session(store: Store, secret: str) -> None:
    with store.writing() as connection:
        connection.execute(sessions.delete().where(sessions.c.digest == token_digest(secret)))
