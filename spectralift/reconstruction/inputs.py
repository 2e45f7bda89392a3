"""All that a reconstruction reads."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from importlib.metadata import version
from re import split

from spectralift.calibration.flat_field import evened
from spectralift.cubes.cube import Cube
from spectralift.pairs.pair import Pair
from spectralift.reconstruction.request import Request
from spectralift.survey.bands import as_seen


@dataclass(frozen=True)
class Inputs:
    cube: Cube
    pair: Pair | None
    others: Mapping[str, Cube] = field(default_factory=dict)
    """By their names in `OTHER_CUBES`."""
    pair_name: str | None = None

    def matched(self, request: Request) -> tuple[Cube, Pair | None, Cube | None]:
        """The cube and any flat field as the pair's sensor sees them, and the pair for the cube's bands."""
        if self.pair is None:
            return self.cube, None, None
        pair, flat = self.pair.on_bands(request.pair_bands), self.others.get("flat_field")
        flat = flat and as_seen(flat, pair, request.options.match)
        return evened(as_seen(self.cube, pair, request.options.match), flat), pair, flat

    def provenance(self, request: Request, method: str) -> dict[str, str]:
        """What a result's file says of itself. It names files, but not where they lie."""
        tags = {
            "estimate": "These values are an estimate from fewer bands, and not a measurement.",
            "software": f"Spectralift {version('spectralift')}",
            "pair": "none",
            "method": method,
        }
        if self.pair:
            record, digest = self.pair.record, sha256(self.pair.linear.matrix.tobytes())
            digest.update(self.pair.low_atoms.tobytes())
            name = self.pair_name or record.sensor or f"{record.low.bands} to {record.high.bands} bands"
            tags["pair"] = f"{name} ({record.method}, {digest.hexdigest()[:12]})"
        cubes = {"input": self.cube} | {
            name: cube for name, cube in self.others.items() if name != "reference"
        }
        return tags | {name: split(r"[/\\]", cube.filename or "an array")[-1] for name, cube in cubes.items()}
