"""Points, covariates and masks as users hold them, and the mistakes in them."""

import json
from pathlib import Path

import numpy as np
import pytest
from foci import AFFINE, PLANE, SHAPE, labels, point_rows, study_rows, write_brain, write_nifti, write_table
from launcher import read, refusal, run

BRIEF = "--warmup 20 --draws 2 --chains 1 --trajectory 0.01 --device cpu -o fit.h5 --overwrite"
TABLES = f"points.csv --studies studies.csv {PLANE}"


@pytest.fixture(autouse=True)
def inputs(in_own_folder):
    write_table("points.csv", point_rows())
    write_table("studies.csv", study_rows())
    write_brain()


def fit(line):
    return run(f"lgcp {line} {BRIEF}").stderr


def saved(rows, separator=",", cell=str, ending="\n"):
    return "".join(separator.join(map(cell, row)) + ending for row in rows)


def comma(cell):
    return str(cell).replace(".", ",")


FORMS = {
    "tabs": lambda rows: saved(rows, "\t"),
    "semicolons and decimal commas": lambda rows: saved(rows, ";", comma),
    "spaces and decimal commas": lambda rows: saved(rows, "  \t ", comma),
    "a mark and CRLF": lambda rows: "\ufeff" + saved(rows, ending="\r\n"),
    "CR alone": lambda rows: saved(rows, ending="\r"),
    "quotes": lambda rows: saved(rows, ",", lambda cell: f'"{comma(cell)}"'),
    "blank rows": lambda rows: saved(rows, ending=",,\n\n,,,\n"),
    "a title": lambda rows: "Study; of x, 2024\n\n" + saved(rows),
    "a title like a header": lambda rows: "Trees, study, x, y in metres, plot, site, year\n" + saved(rows, ";"),
    "a comment": lambda rows: "// from the survey\n" + saved(rows),
    "R's row names": lambda rows: saved([rows[0], *([f'"{i + 1}"', *row] for i, row in enumerate(rows[1:]))], " "),
    "capitals and units": lambda rows: saved(
        [[f" {cell.upper()} (u)" if cell in "xy" else cell.title() for cell in rows[0]], *rows[1:]]
    ),
    "a row index": lambda rows: saved([[index or "", *row] for index, row in enumerate(rows)]),
    "other column order": lambda rows: saved([row[::-1] for row in rows], " | "),
    "typeset minus": lambda rows: saved(rows).replace("-", "\u2212"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_table_reads_the_same_however_it_was_saved(form):
    Path("points.csv").write_bytes(FORMS[form](point_rows()).encode())
    Path("studies.csv").write_bytes(FORMS[form](study_rows()).encode())
    fit(f"{TABLES} --spatial task --global age")
    assert read("fit.h5", "points/position").tolist() == [row[1:] for row in point_rows()[1:]]
    assert read("fit.h5", "design/values").tolist() == [[row[3], 1 - row[3], row[4]] for row in study_rows()[1:]]
    assert read("fit.h5", "design/publication").tolist() == [i // 2 for i in range(12)]


def test_coding_and_standardising_are_recorded():
    rows = study_rows()
    for index, row in enumerate(rows[1:]):
        row[3:] = ["Yes" if index % 3 else "no", 30 + index]
    rows[3][2] = "WORDS"
    write_table("studies.csv", rows)
    assert "task:words is the baseline" in fit(f"{TABLES} --global task,verbal,age --standardize age")
    assert labels("fit.h5", "design/covariate") == ["intercept", "task:shapes", "verbal", "age"]
    values = read("fit.h5", "design/values") * read("fit.h5", "design/scale") + read("fit.h5", "design/shift")
    assert values == pytest.approx(np.array([[1, i % 2, i % 3 > 0, 30 + i] for i in range(12)]))
    assert read("fit.h5", "design/scale")[3] == pytest.approx(np.std(range(12), ddof=1))


def test_a_covariate_is_named_without_its_unit():
    rows = study_rows()
    rows[0][2:] = ["verbal (as a word)", "verbal", "Age (years)"]
    for row in rows[1:]:
        row[3] = "FT"[row[3]]
    write_table("studies.csv", rows)
    fit(f"{TABLES} --global verbal,age --standardize age --fix beta.age=0")
    assert labels("fit.h5", "design/covariate") == ["intercept", "verbal", "age"]
    assert read("fit.h5", "design/values")[:, 1].tolist() == [1, 0] * 6


def test_missing_values_and_whole_numbers_as_pandas_writes_them():
    write_table("points.csv", [["study", "x", "y", "subjects"], [0, 1, 1, "NA"], [1, 1, 1, 9], [2, 1, 1, ""]])
    write_table("studies.csv", [["study", "publication"], [0.0, "<NA>"], [1.0, "<NA>"], [2.0, 7.0]])
    fit(TABLES)
    assert labels("fit.h5", "posterior/publication") == ["0", "1", "7"]


@pytest.mark.parametrize(("heading", "studies"), [("id", 1), ("experiment", 4)])
def test_an_id_that_never_repeats_is_not_the_study(heading, studies):
    write_table("points.csv", [[heading, "x", "y"], *([i, 1, 1] for i in range(4))])
    assert f": {studies} stud" in fit(f"points.csv {PLANE}")


def test_studies_that_share_a_row_are_reported():
    write_table("more.csv", point_rows())
    assert 'such as "s0", all take the same row' in fit(f"more.csv {TABLES}")


@pytest.mark.parametrize("heading", [["x (Talairach)", "y", "z", "note"], ["x", "y", "z", "Coordinate space"]])
def test_a_table_can_state_its_space(heading):
    write_table("foci.csv", [heading, [1, 2, 3, "TAL"]])
    assert "1 converted from Talairach" in fit("foci.csv --mask mask.nii.gz")


@pytest.mark.parametrize("nothing", ["", "NA"])
def test_a_study_with_no_points_stays(nothing):
    write_table("points.csv", [*point_rows(10), ["s10", nothing, nothing]])
    assert '1 study, such as "s11", taken to have found no points' in fit(TABLES)
    assert read("fit.h5", "design/points").tolist() == [15] * 10 + [0, 0]


def test_points_are_rounded_to_cells_and_never_clamped():
    write_table("foci.csv", ["xyz", [2.9, 3.1, -0.1], [-3.1, -2.9, 0.1], [0, 0, 200], [30, -36, -20], *[[0, 0, 4]] * 6])
    assert "10 points; 2 dropped outside the mask" in fit("foci.csv --mask mask.nii.gz")
    voxels = [np.ravel_multi_index(index, SHAPE) for index in [(2, 7, 5), (3, 6, 6)]]
    assert read("fit.h5", "points/voxel")[:4].tolist() == [*voxels, -1, -1]
    assert "1 moved into the mask; 1 dropped" in fit("foci.csv --mask mask.nii.gz --snap 20")
    assert read("fit.h5", "points/changes")[:4].tolist() == [0, 0, 8, 4]


def test_a_window_holds_its_edges_and_cuts_its_cells():
    write_table("points.csv", ["xy", [0, 0], [2.5, 2], [2.6, 1], *[[1, 1]] * 3])
    fit("points.csv --window 0,2.5,0,2 --cell-size 1 --spatial none --fix beta=0")
    assert read("fit.h5", "points/voxel")[:3].tolist() == [0, 5, -1]
    assert read("fit.h5", "posterior/expected_points") == pytest.approx(5)


@pytest.mark.parametrize(("kind", "order"), [("u1", "<"), ("i2", ">"), ("f4", ">"), ("f8", "<")])
def test_masks_of_any_type(kind, order):
    write_nifti("mask.nii", np.full(SHAPE, 0.5 if kind == "f8" else 7, kind), order=order)
    write_table("foci.csv", ["xyz", [0, 0, 4]])
    fit("foci.csv --mask mask.nii --spatial none --fix beta=0")
    assert np.array_equal(read("fit.h5", "maps/affine"), AFFINE)
    assert read("fit.h5", "posterior/expected_points") == pytest.approx(858 * (144 if kind == "f8" else 288))


SLEUTH = """// Reference = Talairach
//Ito, 2001a: words > rest
// Ito, 2001a: another name
// Subjects=12
-18\t-58\t-24
1.5  2  3

// Ito, 2001a; shapes
//subjects = 9

// Reference=MNI
// Ito, 2001a: words > rest
// Subjects=10
0 0 4
0 6 4
6 0 4
"""


@pytest.mark.parametrize(
    "text",
    [
        SLEUTH,
        "\ufeff" + SLEUTH.replace("\n", "\t\t\r\n").replace("1.5", "1,5"),
        SLEUTH.replace("0 6 4", "// left\n0 6 4").replace("=12\n", "=12\n// table 2\n") + "\n// The end",
        SLEUTH.replace("//Ito", "// Reading\n\n//Ito"),
        "// My review\r" + SLEUTH.replace("\n\n", "\n").replace("\n", "\r").replace("0 6 4", "0, 6, 4"),
    ],
)
def test_sleuth(text):
    Path("foci.txt").write_bytes(text.encode())
    assert "3 studies with 5 points; 2 converted from Talairach" in fit(
        "foci.txt --mask mask.nii.gz --global subjects --standardize all"
    )
    assert read("fit.h5", "points/position")[[0, 3]] == pytest.approx(
        np.array([[-18.125, -62.333, -25.397], [0, 6, 4]]), abs=1e-3
    )
    assert read("fit.h5", "design/publication").tolist() == [0, 0, 0]
    assert read("fit.h5", "design/shift")[1] == pytest.approx(31 / 3)


def test_a_nimads_annotation_gives_covariates():
    analyses = [{"id": f"a{i}", "points": [{"coordinates": [0, 0, 4], "space": None}] * i} for i in range(3)]
    Path("set.json").write_text(json.dumps({"studies": [{"id": "s", "metadata": None, "analyses": analyses}]}))
    notes = [{"analysis": f"a{i}", "note": {"hand": i != 1}} for i in (2, 1, 0)]
    Path("notes.json").write_text(json.dumps({"notes": notes}))
    command = "set.json --mask mask.nii.gz --studies notes.json --global hand"
    assert 'study "s-a1", point 1: the point\'s space is not given' in refusal(f"lgcp {command} -o out.h5")
    assert "3 with no space, taken as --space says" in fit(f"{command} --space mni")
    assert read("fit.h5", "design/values")[:, 1].tolist() == [1, 0, 1]
    assert read("fit.h5", "design/points").tolist() == [0, 1, 2]


def on_mni(data, files):
    folder = data.parent / "lgcp/nimare"
    names = " ".join(str(folder / name) for name in files.split())
    return f"lgcp {names} --mask {folder}/MNI152_2x2x2_brainmask.nii.gz -o out.h5 --dry-run"


@pytest.mark.parametrize(
    ("files", "options", "words"),
    [
        ("nidm_pain_dset.json", "", "21 studies with 267 points; 26 dropped"),
        ("nidm_pain_studyset.json", "", "21 studies with 267 points; 26 dropped"),
        ("semantic_knowledge_children.txt", "", "21 studies with 262 points; 14 dropped"),
        ("semantic_relatedness_children.txt", "", "16 studies with 201 points; 6 dropped"),
        ("test_sleuth_file.txt test_sleuth_file2.txt", "", "spatial: test_sleuth_file, test_sleuth_file2"),
        ("nimads_studyset.json", "--space mni", "212 points; 210 with no space"),
        ("nimads_studyset.json", "--space mni", "skipped 23"),
    ],
)
def test_real_files(data, files, options, words):
    assert words in run(f"{on_mni(data, files)} {options}").stderr


@pytest.mark.parametrize(
    ("number", "words"), [(3, 'line 5: "dog" is not'), (4, "line 5: a focus has 3"), (5, 'line 1: the space "Dog"')]
)
def test_real_files_that_are_wrong(data, number, words):
    assert words in refusal(on_mni(data, f"test_sleuth_file{number}.txt"))


def changed(rows, row, column, cell):
    rows[row][column] = cell
    return rows


def aged(scale, shift):
    return [study_rows()[0], *([*row[:4], row[4] * scale + shift] for row in study_rows()[1:])]


@pytest.mark.parametrize(
    ("name", "rows", "options", "words"),
    [
        ("points", changed(point_rows(), 4, 1, "l.5"), "", 'points.csv, line 5, column "x": "l.5" is not a number'),
        ("points", changed(point_rows(), 4, 2, ""), "", 'line 5, column "y" is empty'),
        ("points", changed(point_rows(), 4, 2, "1,5"), "", "line 5 has 4 cells"),
        ("points", changed(point_rows(), 4, 2, '"1,500"'), "", "none for thousands"),
        ("points", [point_rows()[0], ["s0", '"1,200"', 3]], "", "could mark decimals or thousands"),
        (
            "points",
            [["id", "study_id", "x", "y"], *([i // 2, 0, 1, 1] for i in range(4))],
            "",
            'name the right one "study"',
        ),
        ("points", point_rows(), "--space talairach", "three dimensions"),
        (
            "raster",
            [["x", "y", "h"], [0, 0, 1], [0, 8, 2], [12, 0, 1], [12, 8, -9999]],
            "--rasters raster.csv",
            "no value",
        ),
        (
            "raster",
            [["x", "y", "wet", "dry"], *([x, y, x > 0, x == 0] for x in (0, 12) for y in (0, 8))],
            "--rasters raster.csv",
            '"dry" follows from the rasters before it',
        ),
        ("points", changed(point_rows(), 4, 0, '"s1'), "", "quotation mark after line 4"),
        ("points", changed(point_rows(), 4, 0, "s99"), "", 'no row for study "s99"'),
        ("points", changed(point_rows(), 0, 1, "east"), "", 'no header with a column named "x"'),
        ("points", [point_rows()[0], ["s0", 100, 100]], "", "in the mask's space and unit?"),
        (
            "points",
            [row for row in point_rows() if row[0] in ("study", "s0")],
            "--spatial task",
            'type "task:shapes" has a point',
        ),
        (
            "studies",
            changed(study_rows(), 3, 4, "NA"),
            "--global age",
            'line 4: study "s2" has no value in column "age"',
        ),
        ("studies", changed(study_rows(), 3, 4, "old"), "--global age", '"old" is not a number'),
        ("studies", [*study_rows(), ["s0", "p0", "words", 1, 9]], "--global age", "lines 2 and 14 are both"),
        ("studies", aged(10, 40), "--global age", "add --standardize age"),
        ("studies", aged(0, 2), "--global age", '"age" is 2 in every study'),
        ("studies", study_rows(), "--global agee", "did you mean age?"),
        ("studies", study_rows(), "--spatial task --global intercept", '"intercept" is a sum of those before it'),
        ("studies", study_rows(), "--spatial age", "no intercept"),
        ("studies", study_rows(), "--fix beta.age=1", "beta.age, which this model does not have"),
        ("studies", study_rows(), "--start phi=9", "beyond its bounds"),
        ("studies", study_rows(), "--torus 8,10", "at least the mask's 12"),
        ("studies", study_rows(), "--phi 0.001,0.002", "give --phi in the mask's unit"),
        (
            "raster",
            [["x", "y", "h"], [0, 0, 1], [0, 8, 2], [12, 0, 1]],
            "--rasters raster.csv",
            '"h" has no value at (6.5, 4.5)',
        ),
    ],
)
def test_refusals(name, rows, options, words):
    write_table(f"{name}.csv", rows)
    assert words in refusal(f"lgcp {TABLES} {options} -o out.h5")


def test_bad_masks_are_named():
    write_table("foci.csv", ["xyz", [0, 0, 0]])
    write_nifti("metres.nii", np.ones(SHAPE, "u1"), AFFINE / 1000)
    write_nifti("empty.nii", np.zeros(SHAPE, "u1"))
    write_nifti("sheared.nii", np.ones(SHAPE, "u1"), AFFINE + np.eye(3, 4, 1))
    Path("short.nii").write_bytes(Path("metres.nii").read_bytes()[:-9])
    Path("text.nii").write_text("no image" * 99)
    for name, words in {
        "metres": "give --phi in the mask's unit",
        "empty": "is empty",
        "sheared": "right angles",
        "short": "cut short",
        "text": "not a NIfTI file",
    }.items():
        assert words in refusal(f"lgcp foci.csv --mask {name}.nii -o out.h5")


@pytest.mark.parametrize("footer", ["Source: our own survey", "TOTAL,4,6"])
def test_a_last_row_that_may_be_no_study_is_named(footer):
    Path("footed.csv").write_text(f"study,x,y\na,1,2\nb,3,4\n{footer}\n")
    log = run("lgcp footed.csv --window 0,10,0,10 --cell-size 1 -o out.h5 --dry-run").stderr
    assert f'line 4: "{footer.split(",")[0]}" is taken for a study' in log
