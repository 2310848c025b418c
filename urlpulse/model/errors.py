"""Errors that are shown to the user as one line. Their text never holds a secret."""


class URLPulseError(Exception):
    """The work was refused or failed."""

    exit_status = 1


class BadInput(URLPulseError, ValueError):
    """Wrong usage, or input that cannot be read."""

    exit_status = 2


class NotFound(URLPulseError):
    """No such monitor, source or maintenance window."""


class Refused(URLPulseError):
    """Understood, but not done: it is ambiguous or would do harm."""


class StoreUnavailable(URLPulseError):
    """Redis cannot serve the call now; later it may."""
