"""The error that tells the user's mistake from ours."""


class InputError(Exception):
    """Bad input or configuration. Commands print the message as one line and exit with 2."""
