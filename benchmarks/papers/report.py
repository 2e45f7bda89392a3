"""Where the experiments' tables and plots go."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

RESULTS = Path(__file__).parents[1] / "results"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """In Markdown."""
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def plot_psnr(axes: Axes, title: str, snrs: Sequence[float], curves: Mapping[str, Sequence[float]]) -> None:
    for name, values in curves.items():
        axes.plot(snrs, values, "o-", label=name)
    axes.set(title=title, xlabel="SNR of the input (dB)", ylabel="Mean PSNR (dB)", xticks=snrs)
    axes.legend()


def publish(name: str, text: str, figure: Figure | None = None) -> None:
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / f"{name}.md").write_text(text + "\n", encoding="utf-8")
    if figure:
        figure.savefig(RESULTS / f"{name}.png", dpi=120)
    print(f"{text}\n\nWrote {RESULTS / name}.md{' and .png' * bool(figure)}")
