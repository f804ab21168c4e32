"""Why rows were not taken. Each protocol turns these into its own codes."""

from daews.errors import InputError


class KeyReusedError(InputError):
    """The idempotency key was used before, for another body."""


class OverloadedError(Exception):
    """Nothing was stored. The same request may succeed later."""

    retry_after = 1


class BacklogError(OverloadedError):
    retry_after = 30
