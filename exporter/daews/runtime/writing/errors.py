"""The errors with which the write path refuses rows. Each protocol turns them into its own codes."""

from daews.errors import InputError


class KeyReusedError(InputError):
    """The idempotency key was used before, for another body."""


class OverloadedError(Exception):
    """Nothing was stored. The same request may succeed later."""

    retry_after = 1


class BacklogError(OverloadedError):
    """The model's journal is full, and stays so until one of its windows closes."""

    retry_after = 30
