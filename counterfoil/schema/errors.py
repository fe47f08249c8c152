"""Our exceptions, divided by what the caller does next."""


class CounterfoilError(Exception):
    """The base of every error that bad input, and not a mistake in the calling code, can cause."""


class Rejected(CounterfoilError):
    """Evidence was examined and refused. `code` is a stable reason code."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.message} ({self.code})"


class CannotCheck(CounterfoilError):
    """The work could not be done: a file, key, store or setting is missing or unusable."""


class NotConfirmed(CounterfoilError):
    """A task was required to be confirmed, and the evidence does not show it."""


def malformed(message: str) -> Rejected:
    return Rejected("malformed", message)


def too_large(message: str) -> Rejected:
    return Rejected("too_large", message)
