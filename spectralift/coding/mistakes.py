"""Mistakes in the input that its own values show."""

from spectralift.errors import InvalidInput


def implausible(cause: str) -> InvalidInput:
    return InvalidInput(
        f"{cause} To run it as it is, turn `check_input` off.", "implausible_input", "check_input"
    )
