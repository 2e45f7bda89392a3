"""Hold what a cube states against what its pair takes. No pixel is read."""

from spectralift.cubes.cube import CubeInfo, Quantity
from spectralift.errors import InvalidInput
from spectralift.pairs.pair import PairRecord


def implausible(cause: str) -> InvalidInput:
    return InvalidInput(
        f"{cause} To run it as it is, turn `check_input` off.", "implausible_input", "check_input"
    )


def result_quantity(info: CubeInfo, record: PairRecord, check: bool, calibrated: bool) -> Quantity | None:
    """What the result measures. The land prior is of the ground, and cannot take the air out of a pixel."""
    if record.prior != "land":
        return None
    if info.quantity in (None, "surface reflectance") or calibrated:
        return "surface reflectance"
    if check:
        raise implausible(
            f"The cube holds {info.quantity}, and the pair is for surface reflectance. Use the scene's "
            "Level-2 product, or correct it for the atmosphere first."
        )
    return info.quantity
