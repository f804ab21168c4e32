"""The one exception that is shown to users without a traceback."""


class InputError(Exception):
    """A config, file or request is unusable. The message names the cause and the fix."""
