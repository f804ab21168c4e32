"""Why stored state cannot be read."""

from daews.errors import InputError


class DamagedError(InputError):
    """Stored bytes are not those that were written."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause}; restore a backup, or run `daews repair`")
