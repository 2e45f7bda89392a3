"""Tables of spectra: text, ENVI spectral libraries and arrays of two axes."""

import contextlib
import csv
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from spectral.io import envi

from spectralift import Cube, InvalidInput, read, train, write
from spectralift.cubes.views import cut
from spectralift.files.paths import cube_files
from spectralift.tables.cells import csv_line
from spectralift.tables.samples import stacked
from spectralift.tables.text import parse_spectra
from tests.formats.samples import CUBE, refusal

NAMES, CENTRES = ("grass", "red tile", "water"), (400, 450, 500, 550)
ROWS = np.array([[0.04, 0.05, 0.08, 0.125], [0.21, 0.2, 0.25, 0.3], [0.03, 0.04, 0.02, 0.01]])
TABLE = Cube.from_array(ROWS, layout="table", wavelengths=CENTRES, sample_names=NAMES)


def text(rows, delimiter=","):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


CELLS = [["name", *CENTRES], *([name, *row] for name, row in zip(NAMES, ROWS.tolist(), strict=True))]
IN_ROWS = text(CELLS)
IN_COLUMNS = text(zip(*CELLS, strict=True)).replace("name", "Wavelength (nm)")
LONG = text(
    [
        ["sample", "wavelength", "value"],
        *([r[0], c, v] for r in CELLS[1:] for c, v in zip(CENTRES, r[1:], strict=True)),
    ]
)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="a.csv"):
        (tmp_path / name).write_bytes(content.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize("clean", [IN_ROWS, IN_COLUMNS, LONG], ids=["rows", "columns", "long"])
@pytest.mark.parametrize(
    "change",
    [
        lambda t: t,
        lambda t: "\ufeff" + t.replace("\n", "\r\n"),
        lambda t: t.replace(",", ";").replace(".", ","),
        lambda t: t.replace(",", "\t"),
        lambda t: t.replace("\n", "\r"),
        lambda t: t.replace("red tile", '"red\r\ntile"'),
        lambda t: 'A "stray quote\n' + t,
        lambda t: t.replace(",", " , ").replace("\n", "\n\n"),
        lambda t: t.replace("\n", ",,\n") + ",,,\n",
        lambda t: "Field day 3\nMeasured in 2024, at noon\n\n" + t + "\nEnd of export\n",
        lambda t: "# made by hand\n# " + t,
        lambda t: text([f'"{cell}"' for cell in line.split(",")] for line in t.splitlines()),
        lambda t: t.replace("400", "0.4").replace("450", "0.45").replace("500", "0.5").replace("550", "0.55"),
    ],
)
def test_a_table_as_people_save_it_gives_the_same_spectra(saved, clean, change):
    table = read(saved(change(clean)))
    assert np.array_equal(table, ROWS)
    assert (table.info.table, table.info.wavelengths, table.info.sample_names) == (True, CENTRES, NAMES)


@pytest.mark.parametrize(
    "content",
    [
        text([CENTRES, *ROWS]),
        text(np.c_[CENTRES, ROWS.T], " "),
        "# " + text([CENTRES, *ROWS], " "),
        text([["", *CENTRES], *([n, *row] for n, row in enumerate(ROWS))]),
        text(
            [
                ["id", *(f"X{c}" for c in CENTRES), "chlorophyll"],
                *([n + 400, *row, 9] for n, row in enumerate(ROWS)),
            ]
        ),
        text([["", 0, 1, 2], *np.c_[CENTRES, ROWS.T]]),
        text([["", "S301", "S302", "S303"], *np.c_[CENTRES, ROWS.T]]),
        text([["", *CENTRES], *([n + 1001, *row] for n, row in enumerate(ROWS))]),
        text([["wavelength", 1, 2, 3], *np.c_[CENTRES, ROWS.T]]),
        text([[0, 0, *CENTRES], *([n + 0.5, 70.5, *row] for n, row in enumerate(ROWS))]),
        IN_ROWS.replace("name", "wavelength"),
        IN_ROWS.replace("550\n", "550\n,nm,nm,nm,nm\n"),
        IN_COLUMNS.replace("water\n", "water\n-,-,-,-\n"),
        IN_ROWS.replace("grass", "#00ff00"),
        IN_COLUMNS.replace("water\n", "water\nnm,-,-,-\n"),
    ],
)
def test_wavelengths_are_found_with_or_without_titles(saved, content):
    table = read(saved(content))
    assert np.array_equal(table, ROWS)
    assert table.info.wavelengths == CENTRES


def test_bare_numbers_have_a_sample_in_each_row_unless_the_wavelengths_say_otherwise(saved):
    rising = np.sort(ROWS + 0.2)
    assert np.array_equal(read(saved(text(rising, " "))), rising)
    assert np.array_equal(read(saved(text(ROWS.T)), wavelengths=CENTRES), ROWS)
    assert np.array_equal(read(saved(text(ROWS.T)), layout="chw"), ROWS)


def test_a_first_row_that_may_be_wavelengths_or_counts_is_not_guessed(saved):
    counts = np.random.default_rng(0).integers(200, 4000, (5, 12))
    counts[0].sort()
    assert refusal(saved(text(counts))).choices == ("table",)
    assert np.array_equal(read(saved(text(counts)), layout="table"), counts)


@pytest.mark.parametrize("turned", [False, True])
def test_named_bands_are_found_in_either_direction(saved, turned):
    cells = [["band" if turned else "id", "B2", "B3", "B4", "B8"], *CELLS[1:]]
    table = read(saved(text(zip(*cells, strict=True) if turned else cells)))
    assert np.array_equal(table, ROWS)
    assert (table.info.band_names, table.info.sample_names) == (("B2", "B3", "B4", "B8"), NAMES)


def test_columns_that_describe_samples_are_left_out_and_named(saved):
    table = read(saved("class,lat,lon,name,R,G,B\ncrop,52.1,13.2,a,1,2,3\nsoil,52.2,13.3,b,4,5,6\n"))
    assert np.array_equal(table, [[1, 2, 3], [4, 5, 6]])
    assert table.info.sample_names == ("a", "b")
    assert "class, lat, lon" in table.info.decisions[0]


@pytest.mark.parametrize("clean", [IN_ROWS, IN_COLUMNS])
@pytest.mark.parametrize("cell", ["0.04", "0.25", "0.01"])
def test_a_gap_is_no_data_and_a_typing_error_is_named(saved, clean, cell):
    gaps = np.isnan(np.asarray(read(saved(clean.replace(cell, "")))))
    assert np.array_equal(gaps, float(cell) == ROWS)
    assert f"'{cell}x' on line" in refusal(saved(clean.replace(cell, cell + "x"))).detail


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (IN_ROWS[:-10], "cells on line 4"),
        ('name,400,500\na,"1,234",900\nb,800,700\n', "decimals or thousands"),
        ("wavelength,a\n400,1\n400,2\n500,3\n500,4\n", "repeats its wavelengths"),
        ("id,R,G\na,5.733,120\nb,369,130\nc,148,140\n", "decimals or thousands"),
        ("name,400,700,4\na,0.1,0.2,0.3\n", "thousands separator"),
        (IN_ROWS.replace("450", ""), "no wavelength above its column 3"),
        (text(ROWS).replace("0.04", "#DIV/0!", 1), "'#DIV/0!' on line 1"),
        pytest.param("1,2\n" * 1_000_001, "at most 1,000,000 lines", id="too long"),
        ("name,R,G\na,#DIV/0!,3\nb,1,2\nc,4,5\n", "'#DIV/0!' on line 2"),
        ("name;R;G\na;0,5;1.200\nb;0,25;2,5\n", "decimals or thousands"),
        ("Dear reader,\nthis is no table.\n", "no table"),
    ],
)
def test_what_is_no_sound_table_is_refused(saved, content, words):
    assert words in refusal(saved(content)).detail


@pytest.mark.parametrize("bands", [{"wavelengths": CENTRES}, {"band_names": ["B2", "B3", "B4", "B8"]}])
def test_rows_of_no_data_keep_their_places(tmp_path, bands):
    rows = np.insert(ROWS, [0, 3], np.nan, axis=0)
    write(Cube.from_array(rows, "table", sample_names=list("abcde"), **bands), tmp_path / "a.csv")
    np.savetxt(tmp_path / "b.txt", rows)
    for name in ("a.csv", "b.txt"):
        np.testing.assert_allclose(read(tmp_path / name), rows, rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "statistic"), [("Mean", np.mean), ("Max", np.max), ("Total", np.sum), ("SD", np.std)]
)
def test_a_last_row_is_a_summary_only_if_its_values_are_one(saved, name, statistic):
    table = read(saved(IN_ROWS + text([[name, *statistic(ROWS, axis=0).round(3)]])))
    assert np.array_equal(table, ROWS)
    assert name in table.info.decisions[0]
    assert read(saved(IN_ROWS.replace("water", name))).info.sample_names[-1] == name


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("name", ["Grün", "Blé d’été", "5 µm² ±1°", "§¶©®"])
def test_names_survive_the_encodings_that_spreadsheets_save(tmp_path, encoding, name):
    (path := tmp_path / "a.csv").write_bytes(IN_ROWS.replace("grass", name).encode(encoding))
    assert read(path).info.sample_names == (name, *NAMES[1:])


@pytest.mark.parametrize("cell", ['"1,200"', '"1,200 nm"', "1.200", "1 200", '"1,200.0"', '"1.200,0"'])
@pytest.mark.parametrize("clean", [IN_ROWS, IN_COLUMNS, LONG, text([CENTRES, *ROWS])])
def test_a_wavelength_may_have_a_thousands_separator(saved, clean, cell):
    table = read(saved(clean.replace("550", cell)))
    assert table.info.wavelengths == (400, 450, 500, 1200)
    assert np.array_equal(table, ROWS)


@pytest.mark.parametrize(
    "content",
    [
        "wavelength,a (%),b (%)\n400,25,50\n500,25,50\n",
        "wavelength,a,b\nnm,%,%\n400,25,50\n500,25,50\n",
        "wavelength,Reflectance (%),b\n400,25,0.5\n500,25,0.5\n",
        "wavelength,a [%],b\n400,25,0.5\n500,25,0.5\n",
        "wavelength,a (%),b (%)\n400,25%,50%\n500,25%,50%\n",
        "wavelength,grey 25 %,grey 50%\n400,0.25,0.5\n500,0.25,0.5\n",
        "name,400 (%),500 (%)\na,25,25\nb,50,50\n",
        "Units: percent\nname,400,500\na,25,25\ngrey 50%,50,50\n",
        "name,400,500\n,%,%\na,25,25\nb,50,50\n",
        "id,nm,reflectance (%)\na,400,25\na,500,25\nb,400,50\nb,500,50\n",
    ],
)
def test_stated_percent_is_applied_once(saved, content):
    np.testing.assert_allclose(read(saved(content)).values()[:, 0], [[0.25, 0.25], [0.5, 0.5]], rtol=1e-6)


@settings(max_examples=100)
@given(st.lists(st.text("=+-@,;|\t\n\"' x1", min_size=1).map(lambda end: end + "z"), min_size=3, max_size=3))
def test_no_separator_makes_a_formula_of_a_name_and_it_reads_back(names):
    lines = [csv_line(["name", names[0], "b", "c"]), *(csv_line([name, 1, 2, 3]) for name in names)]
    for separator in ",;\t|":
        split = [cell for line in lines for cell in line.split(separator)]
        parsed = [cell for row in csv.reader(lines, delimiter=separator) for cell in row]
        assert not [cell for cell in split + parsed if cell.lstrip(' "').startswith(tuple("=+-@"))]
    info, expected = parse_spectra("".join(lines)).info, tuple(" ".join(name.split()) for name in names)
    assert (info.sample_names, info.band_names[0]) == (expected, expected[0])


@settings(max_examples=200)
@given(
    st.sampled_from([IN_ROWS, IN_COLUMNS, LONG, text(ROWS, " ")]),
    st.lists(st.tuples(st.integers(0, 120), st.text('019.,;-e"\n\t#% x', max_size=3)), max_size=6),
)
def test_a_damaged_table_is_read_or_refused_and_never_crashes(content, edits):
    for place, inserted in edits:
        content = content[:place] + inserted + content[place + 3 :]
    with contextlib.suppress(InvalidInput):
        assert not np.isinf(parse_spectra(content).data).any()


def test_asd_exports_with_their_notes_make_one_table(saved, tmp_path):
    notes = "Header of a.asd\n-----\nThe instrument number was 18/2\nIntegration time : 17\n\n"
    for name, row in zip(NAMES, ROWS, strict=True):
        saved(f"{notes}Wavelength\t{name}.asd\n" + text(zip(CENTRES, row, strict=True), "\t "), f"{name}.txt")
    table = stacked({file.name: read(file) for file in cube_files(tmp_path)})
    np.testing.assert_allclose(table, ROWS, rtol=1e-6)
    assert (table.info.sample_names, table.info.wavelengths) == (NAMES, CENTRES)


def test_text_beside_cubes_is_not_one_of_them(saved, tmp_path):
    write(TABLE, tmp_path / "a.sli")
    assert read(saved(IN_COLUMNS.replace("grass", "lawn"))).info.sample_names[0] == "lawn"
    assert cube_files(tmp_path) == [tmp_path / "a.sli"]


def test_a_library_from_spectral_python_is_a_table_and_ours_opens_there(tmp_path):
    envi.SpectralLibrary(ROWS, {"wavelength": CENTRES, "spectra names": NAMES}).save(str(tmp_path / "a"))
    table = read(tmp_path / "a.sli")
    np.testing.assert_allclose(table, ROWS, rtol=1e-6)
    assert (table.info.sample_names, table.info.wavelengths) == (NAMES, CENTRES)
    write(TABLE, tmp_path / "b.sli")
    theirs = envi.open(tmp_path / "b.hdr")
    assert np.array_equal(theirs.spectra, ROWS)
    assert (tuple(theirs.names), tuple(theirs.bands.centers)) == (NAMES, CENTRES)


@pytest.mark.parametrize("suffix", ["csv", "sli", "zip"])
def test_a_table_comes_back_from_each_format(tmp_path, suffix):
    write(TABLE, tmp_path / f"a.{suffix}")
    table = read(tmp_path / f"a.{suffix}")
    np.testing.assert_allclose(table, ROWS, rtol=1e-6)
    assert (table.info.sample_names, table.info.wavelengths) == (NAMES, CENTRES)


def test_csv_has_physical_values_marked_gaps_and_no_formulas(tmp_path):
    names = ("=1+1", 'a, "b"')
    known = {"scale": 0.5, "nodata": 3, "band_names": ["B2", "B3"], "wavelengths": [490, 560]}
    write(Cube.from_array([[1, 2], [3, 4]], "table", sample_names=names, **known), path := tmp_path / "a.csv")
    assert list(csv.reader(path.read_text().splitlines())) == [
        ["name", "B2 (490 nm)", "B3 (560 nm)"],
        ["'=1+1", "0.5", "1"],
        ['a, "b"', "NaN", "2"],
    ]
    info = read(path).info
    assert (info.sample_names, info.band_names, info.wavelengths) == (names, ("B2", "B3"), (490, 560))


@pytest.mark.parametrize("suffix", ["csv", "sli"])
def test_a_picture_is_written_as_a_sample_for_each_pixel(tmp_path, suffix):
    write(CUBE, tmp_path / f"a.{suffix}")
    table = read(tmp_path / f"a.{suffix}")
    assert np.array_equal(table, CUBE.reshape(6, 4))
    assert table.info.sample_names[4] == "row 1 column 1"


def test_a_zip_unpacks_under_its_own_name(tmp_path):
    write(CUBE, tmp_path / "field 7.zip")
    assert zipfile.ZipFile(tmp_path / "field 7.zip").namelist() == ["field 7.hdr", "field 7.img"]


def test_rows_in_memory_are_a_table_only_when_the_user_says_so():
    assert (TABLE.shape, np.asarray(TABLE).shape) == ((3, 1, 4), (3, 4))
    assert cut(TABLE, (1, 0, 2, 1)).info.sample_names == NAMES[1:]
    with pytest.raises(InvalidInput, match='layout="table"'):
        Cube.from_array(ROWS)


def test_a_folder_with_a_library_and_text_spectra_gives_both(saved, tmp_path):
    write(TABLE, tmp_path / "a.sli")
    saved(IN_COLUMNS.replace("grass", "lawn"), "field.txt")
    saved("name,height,year\ngrass,0.3,2020\nwater,0,2021\n", "classes.csv")
    assert [file.name for file in cube_files(tmp_path)] == ["a.sli", "field.txt"]
    assert read(tmp_path).info.sample_names == (*NAMES, "lawn", *NAMES[1:])
    saved(IN_COLUMNS.replace("550", "560"), "field.txt")
    assert refusal(tmp_path).code == "band_mismatch"


@pytest.mark.parametrize(
    ("head", "line", "name"),
    [
        ("\nText conversion of header file a\n---\n\0\0\0\nWavelength\tleaf.asd\n", "{0}\t{1}", "leaf.asd"),
        (
            "ENVI ASCII Plot File [Mon]\nColumn 1: Wavelength\nColumn 2: oak leaf~~1\n",
            " {0}  {1}",
            "oak leaf",
        ),
        ("Data:\nWvl\tRad. (Ref.)\tRad. (Target)\tReflect. %\n", "{0}\t90.5\t9.5\t{2}", "Reflect. %"),
    ],
)
def test_instruments_exports_give_their_one_spectrum(saved, head, line, name):
    table = read(saved(head + "\n".join(map(line.format, CENTRES, ROWS[0], 100 * ROWS[0]))))
    assert (table.info.sample_names, table.info.wavelengths) == ((name,), CENTRES)
    np.testing.assert_allclose(table.values()[:, 0], ROWS[:1], rtol=1e-6)


@pytest.mark.parametrize(
    ("delimiter", "point"), [(",", "."), (", ", "."), (";", ","), ("\t", "."), ("  ", ".")]
)
def test_a_long_table_keeps_its_odd_lines_among_the_plain_ones(saved, delimiter, point):
    values = np.random.default_rng(0).random((4000, 12)).round(6)
    rows = [[f'"plot{n}"', *row] for n, row in enumerate(values.tolist())]
    rows[1500][0], rows[2500][7], rows[3500][3] = '"a, b; c"', "NA", -9999
    values[2500, 6] = values[3500, 2] = np.nan
    content = text([["name", *range(400, 1000, 50)], *rows], delimiter).replace(".", point)
    table = read(saved(content))
    np.testing.assert_array_equal(table, values)
    assert table.info.sample_names[1499:1501] == ("plot1499", "a, b; c")
    assert "line 3002" in refusal(saved(content.replace('\n"plot3001"', 'x\n"plot3001"'))).detail


def test_spikes_in_field_spectra_do_not_pass_for_other_units():
    grid, random = np.arange(400.0, 2400, 20), np.random.default_rng(0)
    clean = [
        0.1 + 0.4 * random.random((count, 1)) + 0.1 * random.random((count, 100)) for count in (40, 1, 1, 1)
    ]
    for spectrum in clean[1:]:
        spectrum[:, 70:75] = 80
    tables = [Cube.from_array(rows, layout="table", wavelengths=grid) for rows in (*clean, 10000 * clean[0])]
    pair = train(tables, sensor="srgb", atoms=8, network_steps=0, patches=20, iterations=1)
    (scaled,) = [decision for decision in pair.record.decisions if "divided by" in decision]
    assert "divided by 10000," in scaled
