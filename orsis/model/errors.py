"""The error that a user can act on."""


class OrsisError(Exception):
    """Bad input or a failed resource. The message names the cause and is shown without a traceback."""
