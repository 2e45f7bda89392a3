"""Spectrometers' files and spectral libraries give the one spectrum that they report."""

import shutil
import struct

import numpy as np
import pytest

from spectralift import InvalidInput, read
from spectralift.files.paths import cube_files
from tests.products.samples import image, packed

CENTRES = np.arange(400, 700, 10)
SPECTRUM = np.linspace(0.1, 0.68, 30)


def rows(line):
    return "".join(
        line.format(nm=nm, um=nm / 1000, one=v, pct=100 * v) + "\n"
        for nm, v in zip(CENTRES, SPECTRUM, strict=True)
    )


def cgats(kind, keywords, white):
    titles, values = " ".join(f"SPEC_{nm}" for nm in CENTRES), " ".join(map(str, white * SPECTRUM))
    head = f"{kind}\n{keywords}\nBEGIN_DATA_FORMAT\nSAMPLE_ID XYZ_X {titles}\nEND_DATA_FORMAT\n"
    return f'{head}NUMBER_OF_SETS 1\nBEGIN_DATA\n"A 1" 12.5 {values}\nEND_DATA\n'


SVC = "/*** Spectra Vista SIG Data ***/\ntemp= 25.6, -5.1, -9.9\ndata= \n" + rows(
    "{nm}.0  930.65  50.85  {pct:.2f}"
)
ECOSTRESS = (
    "Name: loam\nX Units: Wavelength (micrometers)\nY Units:Reflectance (percent)\nFirst X Value: 0.4\n\n"
)
TEXTS = {
    "svc.sig": SVC,
    "german.sig": SVC.replace(".", ","),
    "resaved.sig": SVC.replace("  ", ";"),
    "avasoft8.txt": "Integration time [ms]: 6.00\nWave ;Sample ;Dark ;Reference;Reflectance\n"
    "[nm] ;[counts] ;[counts] ;[counts] ;[%]\n\n" + rows(" {nm}.00; 11.000; 1.000; 41.000;{pct:.5f}"),
    "avasoft7.ttt": "Spectrometer name: 08U1\0\0\0\nWave ;Dark ;Ref ;Sample ;Transmittance\n"
    "[nm] ;[counts] ;[counts] ;[counts] ;[% transmittance]\n" + rows("{nm},00;1,0;9,0;5,0;{pct:.0f},0"),
    "percent.sed": "Channels: 30\nData:\nChan.#\tWvl\tRad. (Ref.)\tRad. (Target)\tTgt./Ref. %\n"
    + rows("{nm}\t{nm}.0\t2.0E+000\t5.0E-001\t{pct}"),
    "ratio.sed": "Data:\nWvl\tNorm. DN (Ref.)\tNorm. DN (Target)\tReflect. [1.0]\n"
    + rows("{nm}\t2\t5\t{one}"),
    "radiance.sed": "Data:\nWvl\tRad. (Ref.)\tRad. (Target)\n" + rows("{nm}\t2\t{one}"),
    "loam.spectrum.txt": ECOSTRESS + rows(" {um}\t{pct}"),
    "resaved.csv": ECOSTRESS.replace("\n", ",\n") + rows("{um},{pct}"),
    "light.sp": cgats("SPECT", 'SPECTRAL_NORM "50.0"', 50),
    "chart.ti3": cgats("CTI3", "", 100),
}


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-16", "\r\n")])
@pytest.mark.parametrize("name", TEXTS)
def test_an_export_gives_its_one_spectrum_alone_and_in_a_folder(tmp_path, name, encoding, newline):
    for copy in "ab":
        (tmp_path / f"{copy}_{name}").write_text(TEXTS[name], encoding, newline=newline)
    for table, count in ((read(tmp_path / f"a_{name}"), 1), (read(tmp_path), 2)):
        np.testing.assert_allclose(table.values()[:, 0], [SPECTRUM] * count, rtol=1e-6)
        assert table.info.wavelengths == tuple(CENTRES)


def test_samples_that_are_named_like_readings_are_kept(tmp_path):
    (path := tmp_path / "a.csv").write_text("nm,white,dark,reference,leaf\n" + rows("{nm},1,0,1,{one}"))
    assert read(path).shape[0] == 4


def test_a_fault_in_an_export_is_named_with_its_own_line(tmp_path):
    (path := tmp_path / "a.sig").write_text(SVC.replace("12.00", "12.OO"))
    with pytest.raises(InvalidInput, match=r"'12\.OO' on line 5"):
        read(path)


def test_argylls_rounded_titles_give_way_to_its_range(tmp_path):
    (path := tmp_path / "a.sp").write_text(
        'SPECT\nSPECTRAL_START_NM "400"\nSPECTRAL_END_NM "410"\nBEGIN_DATA_FORMAT\n'
        "SPEC_400 SPEC_403 SPEC_407 SPEC_410\nEND_DATA_FORMAT\nBEGIN_DATA\n1 2 3 4\nEND_DATA\n"
    )
    np.testing.assert_allclose(np.diff(read(path).info.wavelengths), 10 / 3, atol=1e-3)


def asd(version, mode, *parts):
    header = bytearray(version.ljust(484, b"\0"))
    header[186], header[199] = mode, 2
    struct.pack_into("<ff", header, 191, 400, 10)
    struct.pack_into("<H", header, 204, len(CENTRES))
    return bytes(header) + b"".join(parts)


def reference(taken, white):
    return struct.pack("<hddH", -taken, 0, 0, 5) + b"panel" + np.full(30, float(white)).tobytes()


@pytest.mark.parametrize(
    ("content", "is_reflectance"),
    [
        (asd(b"as8", 1, (4000 * SPECTRUM).tobytes(), reference(True, 4000)), True),
        (asd(b"as7", 0, (4000 * SPECTRUM).tobytes(), reference(True, 4000)), True),
        (asd(b"ASD", 1, SPECTRUM.tobytes()), True),
        (asd(b"as7", 0, SPECTRUM.tobytes(), reference(False, 0)), False),
    ],
    ids=["reflectance", "counts with a white", "old", "counts"],
)
def test_binary_asd_gives_reflectance_or_says_that_it_does_not(tmp_path, content, is_reflectance):
    (path := tmp_path / "a.asd").write_bytes(content)
    table = read(path)
    np.testing.assert_allclose(table, [SPECTRUM])
    assert (table.info.wavelengths, not table.info.decisions) == (tuple(CENTRES), is_reflectance)
    path.write_bytes(content[:-8])
    with pytest.raises(InvalidInput, match="cut short"):
        read(path)


def test_the_usgs_library_gives_each_spectrum_its_spectrometers_wavelengths(tmp_path):
    files = {
        "splib07a_Wavelengths_ASD_0.35-2.5_microns": CENTRES / 1000,
        "splib07a_Wavelengths_BECK_Beckman_0.2-3.0_microns": CENTRES / 1000 + 0.02,
        "splib07a_Bandpass_(FWHM)_ASDFR_StandardResolution": CENTRES * 0 + 0.005,
        "errorbars/errorbars_for_splib07a_Sand_ASDFRa_AREF": SPECTRUM * 0,
        "ChapterS/splib07a_Clay_BECKb_AREF": np.r_[(SPECTRUM + 0.04)[:-1], -1.23e34],
        "ChapterS/splib07a_Sand_ASDFRa_AREF": SPECTRUM,
    }
    for name, values in files.items():
        (path := tmp_path / "library" / f"{name}.txt").parent.mkdir(exist_ok=True)
        title = path.stem.split("07a_")[1].replace("_", " ")
        np.savetxt(path, values, " %.7e", header=f" splib07a Record=1: {title}", comments="")
    clay = read(tmp_path / "library/ChapterS/splib07a_Clay_BECKb_AREF.txt")
    assert (clay.info.wavelengths[0], np.isnan(clay.values()).sum()) == (420, 1)
    for whole in (tmp_path / "library", shutil.make_archive(tmp_path / "all", "zip", tmp_path / "library")):
        table = read(whole)
        assert table.info.wavelengths == tuple(CENTRES[2:])
        np.testing.assert_allclose(table.values()[:, 0], [SPECTRUM[2:]] * 2, rtol=1e-5)
        assert "interpolated" in table.info.decisions[-1]


def test_real_binary_asd_agrees_with_the_makers_own_export(real_data):
    table = read(real_data / "instruments/asd/ribb00002.asd")
    exported = np.loadtxt(real_data / "spectra/ribb00002.asd.txt", delimiter=";", skiprows=1)
    np.testing.assert_allclose(np.c_[table.info.wavelengths, np.ravel(table)], exported, rtol=1e-9)


@pytest.mark.parametrize(
    ("folder", "shape", "first"),
    [
        ("svc", (2, 1, 992), [0.0625, 0.0625]),
        ("avantes", (2, 1, 401), [0.031487, 2.5216336]),
        ("ecostress", (2, 1, 2844), [0.016553]),
        ("artmo", (10, 1, 2101), [0.0078, 0.02097]),
    ],
)
def test_real_folders_give_the_values_that_their_files_print(real_data, folder, shape, first):
    table = read(real_data / "instruments" / folder)
    assert table.shape == shape
    np.testing.assert_allclose(table.values()[: len(first), 0, 0], first, rtol=1e-5)


def test_a_campaign_gives_its_spectra_without_its_log_and_photos(tmp_path):
    old = asd(b"ASD", 1, SPECTRUM.astype("<f8").tobytes())
    members = {"day1/soil.001": old, "day1/soil.002": old, "day2/leaf.ASD": old}
    members["day2/leaf.jpg"] = image(tmp_path, np.ones((2, 3, 3), np.uint8), ".png")
    members["log.csv"] = b"plot,lat,lon,height\na,50.1,8.2,3\nb,50.2,8.3,4\n"
    folder = packed(tmp_path / "campaign", members)
    assert [file.name for file in cube_files(folder)] == ["soil.001", "soil.002", "leaf.ASD"]
    for path in (folder, packed(tmp_path / "campaign.zip", members)):
        assert read(path).info.sample_names == ("soil.001", "soil.002", "leaf")


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ('[\n{"a": [1, 2, 3]},\n{"b": [4, 5, 6]}]', "JSON"),
        ("CLASS:  Leaves\nFile created for ARTMO.\nColumn 1: Cab min: 0.05 max: 79.9\n", "ARTMO"),
    ],
)
def test_notes_that_are_full_of_numbers_are_named_and_not_read_as_spectra(tmp_path, text, kind):
    (tmp_path / "a.txt").write_text(text)
    with pytest.raises(InvalidInput, match=kind):
        read(tmp_path / "a.txt")
