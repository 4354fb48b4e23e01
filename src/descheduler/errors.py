"""The root of the errors that a user can cause."""


class DeschedulerError(Exception):
    """Bad input or a failed dependency. The message names the cause, and is shown without a traceback."""
