"""The errors for stored state that cannot be read."""

from daews.errors import InputError


class UnreadableStateError(InputError):
    """The message names the cause and what to do."""


class DamagedError(UnreadableStateError):
    """Stored bytes are not those that were written, or do not fit the schema of their version."""

    def __init__(self, cause: str, *, repairable: bool = True) -> None:
        remedy = "restore a backup, or run `daews repair`" if repairable else "restore a backup"
        super().__init__(f"{cause}; {remedy}")


class NewerStateError(UnreadableStateError):
    """A later version of daews wrote the state. It is whole, so it must not be repaired."""

    def __init__(self, what: str, found: int, known: int) -> None:
        super().__init__(
            f"the stored {what} has version {found}, and this release reads up to {known}; upgrade daews"
        )
