"""How long large text tables take to read: `python benchmarks/tables.py`."""

import re
import tempfile
import time
from pathlib import Path

import numpy as np

import spectralift


def table(samples: int, bands: int, name: str = "plot {}", scale: float = 1) -> str:
    values = np.random.default_rng(0).random((samples, bands)) * scale
    numbers = (",%.6f" if scale == 1 else ",%d") * bands
    rows = (name.format(row) + numbers % tuple(spectrum) for row, spectrum in enumerate(values.tolist()))
    return "\n".join(["name," + ",".join(map(str, range(400, 400 + 2 * bands, 2))), *rows])


def main() -> None:
    plain = table(5000, 200)
    texts = {
        "5,000 × 200": plain,
        "with decimal commas": plain.replace(",", ";").replace(".", ","),
        "with quoted names": table(5000, 200, '"plot {}"'),
        "with gaps": re.sub(r"0\.000\d+", "NA", plain),
        "as counts": table(5000, 200, scale=10_000),
        "500 × 2,000": table(500, 2000),
        "100,000 × 6": table(100_000, 6),
    }
    with tempfile.TemporaryDirectory() as folder:
        for title, text in texts.items():
            (path := Path(folder, "a.csv")).write_text(text)
            print(f"{title}: {min(seconds(path) for _ in range(3)):.3f} s")


def seconds(path: Path) -> float:
    start = time.process_time()
    spectralift.read(path)
    return time.process_time() - start


if __name__ == "__main__":
    main()
