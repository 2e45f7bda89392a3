"""Time Spectralift and its peers side by side, and print a Markdown table."""

import argparse
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from benchmarks.speed import library, service, wide
from benchmarks.speed.workload import Workload
from spectralift.kernels.threads import thread_count

ROWS = library.ROWS | service.ROWS


def lines(work: Workload, names: Iterable[str], is_wide: bool) -> Iterator[Sequence[str]]:
    header = (
        ["Time for a megapixel", *wide.METHODS]
        if is_wide
        else [f"On {thread_count()} threads", "Seconds", "Ratio"]
    )
    yield from (header, ["---"] * len(header))
    for name in names:
        if is_wide:
            yield from ([case, *cells] for case, cells in wide.ROWS[name](work))
        else:
            yield from ([what, f"{seconds:.3g}", ratio] for what, seconds, ratio in ROWS[name](work))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with cave/ and remote/")
    parser.add_argument("--wide", action="store_true", help="time other shapes, threads and growth instead")
    parser.add_argument(
        "--rows", nargs="+", help=f"some of {', '.join(ROWS)}; or with --wide, of {', '.join(wide.ROWS)}"
    )
    parser.add_argument(
        "--pair", type=Path, help="keep the default pair in this file, to skip training next time"
    )
    parser.add_argument(
        "--repeats", type=int, default=3, help="report the best of this many runs (default 3)"
    )
    options = parser.parse_args()
    known = wide.ROWS if options.wide else ROWS
    if unknown := set(options.rows or ()) - set(known):
        parser.error(f"there is no row {', '.join(unknown)}; choose from {', '.join(known)}")

    results = Path(__file__).parents[1] / "results"
    results.mkdir(exist_ok=True)
    work = Workload(options.data, options.pair, max(1, options.repeats))
    with (results / ("speed-wide.md" if options.wide else "speed.md")).open("w", encoding="utf-8") as file:
        for cells in lines(work, options.rows or known, options.wide):
            line = f"| {' | '.join(cells)} |"
            print(line, flush=True)
            print(line, file=file)


if __name__ == "__main__":
    main()
