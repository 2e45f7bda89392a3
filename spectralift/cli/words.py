"""Records as facts for people to read."""

from collections.abc import Sequence

from spectralift.analysis.metrics import Metrics
from spectralift.cli.console import print_facts, print_rows
from spectralift.cubes.cube import CubeInfo
from spectralift.pairs.pair import PairRecord, Side
from spectralift.reconstruction.report import Report
from spectralift.store.records import DictionaryRecord

METRICS = {
    "psnr": "PSNR (dB)",
    "rmse": "RMSE",
    "sam": "SAM (°)",
    "mrae": "MRAE",
    "ergas": "ERGAS",
    "band_mean_psnr": "Band PSNR",
    "ssim": "SSIM",
    "peak": "Peak",
}


def figure(value: float | None) -> str | None:
    return None if value is None else f"{value:.4g}"


def listed(values: Sequence[object] | float | None) -> str | None:
    if values is None:
        return None
    words = [
        f"{v:g}" if isinstance(v, float) else str(v)
        for v in (values if isinstance(values, Sequence) else [values])
    ]
    return ", ".join(words if len(words) <= 14 else [*words[:6], "…", *words[-3:]])


def side_text(side: Side) -> str:
    span = f", {min(side.wavelengths):.0f}–{max(side.wavelengths):.0f} nm" if side.wavelengths else ""
    return f"{side.bands} bands{span}"


def _metrics_text(metrics: Metrics) -> str:
    return ", ".join(f"{name} {figure(getattr(metrics, key)) or '-'}" for key, name in METRICS.items())


def report_facts(report: Report) -> dict[str, object]:
    return {
        "Accuracy": report.summary,
        "Derived": tuple(each.summary for each in report.derived),
        "Method": report.method if report.used == report.method else f"{report.method}: {report.used}",
        "Noise": "none found" if report.snr is None else f"{report.snr:.1f} dB below the signal",
        "Unfamiliar": f"{report.unfamiliar:.0%} of the pixels are unlike the training data",
        "Decided": (*report.decisions, *(report.metrics.decisions if report.metrics else ())),
        "Scores": report.metrics and _metrics_text(report.metrics),
    }


def cube_facts(info: CubeInfo) -> dict[str, object]:
    shape = "a table of {} samples, {} bands" if info.table else "{} rows, {} columns, {} bands"
    return {
        "Shape": shape.format(*info.array_shape),
        "Samples": listed(info.sample_names),
        "Type": info.dtype,
        "Wavelengths (nm)": listed(info.wavelengths) or "not stated",
        "Band names": listed(info.band_names),
        "Bad bands": listed(info.bad_bands),
        "Sensor": info.sensor,
        "Quantity": info.quantity,
        "Pixel sizes": listed(info.pixel_sizes),
        "Provenance": tuple(f"{key}: {value}" for key, value in (info.provenance or {}).items()),
        "No-data": listed(info.nodata),
        "Scale": listed(info.scale),
        "Offset": listed(info.offset),
        "Encoding": info.encoding,
        "CRS": info.crs,
        "Control points": info.gcps and len(info.gcps),
        "RPCs": info.rpcs and "yes",
        "Transform": info.transform and ", ".join(f"{term:.12g}" for term in info.transform),
        "Decided": info.decisions,
    }


def pair_name(record: DictionaryRecord) -> str | None:
    return record.name and f"{record.name}@{record.version}"


def print_pair(record: PairRecord, **first: object) -> None:
    low, high = record.low, record.high
    if isinstance(record, DictionaryRecord):
        first |= {"Name": pair_name(record), "Id": record.id}
    print_facts(
        first
        | {
            "Takes": side_text(low) + (f" ({listed(low.band_names)})" if low.band_names else ""),
            "Gives": side_text(high),
            "Sensor": record.sensor,
            "Dropped bands": "; ".join(f"{band.name or band.index}: {band.reason}" for band in low.dropped),
            "Bands with no data": listed(high.missing),
            "Method": f"{record.method}, {record.atoms} atoms",
            "Coherence": f"mean {record.coherence.mean:.3f}, largest {record.coherence.largest:.3f}",
            "Decided": record.decisions,
        }
    )
    if scores := {(score.method, score.snr): f"{score.psnr:.2f}" for score in record.validation}:
        methods, levels = (list(dict.fromkeys(keys)) for keys in zip(*scores, strict=True))
        heading = ["Held-out PSNR", *("clean" if snr is None else f"{snr:g} dB" for snr in levels)]
        print()
        print_rows(
            [heading, *([method, *(scores.get((method, snr)) for snr in levels)] for method in methods)]
        )
