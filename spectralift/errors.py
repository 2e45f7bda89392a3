"""Errors that users can act on. A message names the cause and the fix, and is safe to show."""


class SpectraliftError(Exception):
    """`code` is stable, for programs; the message is for people."""

    code = "error"

    def __init__(self, detail: str, code: str | None = None) -> None:
        super().__init__(detail)
        self.detail = detail
        self.code = code or self.code


class InvalidInput(SpectraliftError, ValueError):
    """A file, array or parameter is wrong."""

    code = "invalid_input"


class LimitExceeded(InvalidInput):
    """An input is past a stated limit."""

    code = "limit_exceeded"
