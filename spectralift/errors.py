"""Errors that users can act on. A message names the cause and the fix, and is safe to show."""

from collections.abc import Iterable


class SpectraliftError(Exception):
    """`code` is stable, for programs; the message is for people.

    `field` is the option or request field that would mend it, such as `variable` or `sensor.centres`, and
    `choices` are the values that this field could take.
    """

    code = "error"

    def __init__(
        self, detail: str, code: str | None = None, field: str | None = None, choices: Iterable[str] = ()
    ) -> None:
        super().__init__(detail)
        self.detail, self.code = detail, code or self.code
        self.field, self.choices = field, tuple(choices)


class InvalidInput(SpectraliftError, ValueError):
    """A file, array or parameter is wrong."""

    code = "invalid_input"


class LimitExceeded(InvalidInput):
    """An input is past a stated limit."""

    code = "limit_exceeded"
