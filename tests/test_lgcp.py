"""The point process's posterior against closed forms and known results, and what a run puts out."""

import csv
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from foci import (
    AFFINE,
    PLANE,
    QUICK,
    SHAPE,
    labels,
    point_rows,
    read_nifti,
    study_rows,
    summary,
    write_brain,
    write_nifti,
    write_table,
)
from launcher import read, run
from PIL import Image

MODEL = f"lgcp points.csv --studies studies.csv {PLANE} --spatial task,age"


@pytest.fixture(autouse=True)
def inputs(in_own_folder):
    write_table("points.csv", point_rows())
    write_table("studies.csv", study_rows())


def test_with_no_field_the_rate_is_a_gamma():
    run("lgcp points.csv --window 0,12.5,0,8 --cell-size 1 --spatial none --publication-effects no -o fit.h5")
    rate = np.exp(read("fit.h5", "posterior/beta")) * 12 * 100
    assert rate.mean() == pytest.approx(180, abs=0.7)
    assert rate.std() == pytest.approx(180**0.5, rel=0.05)
    assert read("fit.h5", "posterior/expected_points") == pytest.approx(rate / 12, rel=1e-5)


@pytest.mark.parametrize("kappa", [0.5, 10])
def test_a_publication_s_effect_is_its_gamma(kappa):
    write_table("points.csv", point_rows()[:40] + [["s0", 1, 1]] * 20)
    run(f"lgcp points.csv --studies studies.csv {PLANE} --spatial none --fix beta=-3 --kappa {kappa} -o fit.h5")
    shape = kappa + np.bincount(read("fit.h5", "design/publication"), read("fit.h5", "design/points"))
    rate = kappa + 2 * 96 * np.exp(-3)
    alpha = read("fit.h5", "posterior/alpha")
    assert labels("fit.h5", "posterior/publication") == [f"p{i}" for i in range(6)]
    assert alpha.mean((0, 1)) == pytest.approx(shape / rate, rel=0.02)
    assert alpha.std((0, 1)) == pytest.approx(shape**0.5 / rate, rel=0.05)


@pytest.mark.parametrize(("prior", "scale"), [("uniform", lambda rho: rho), ("log-uniform", np.log)])
def test_with_no_likelihood_the_scalars_follow_their_priors(prior, scale):
    run(
        f"lgcp points.csv --window 0,12,0,8 --cell-size 2 --rho 2,20 --range-prior {prior} "
        "--beta-sd 3 --sigma-sd 2 --prior-only -o fit.h5"
    )
    place = (scale(read("fit.h5", "posterior/rho")) - scale(2)) / (scale(20) - scale(2))
    assert np.quantile(place, [0, 0.25, 0.5, 0.75, 1]) == pytest.approx([0, 0.25, 0.5, 0.75, 1], abs=0.03)
    assert read("fit.h5", "posterior/beta").std() == pytest.approx(3, rel=0.05)
    assert np.mean(read("fit.h5", "posterior/sigma") ** 2) == pytest.approx(4, rel=0.1)


@pytest.mark.parametrize("exponent", [1, 2])
def test_with_no_likelihood_the_field_has_the_prior_s_correlation(exponent):
    write_nifti("mask.nii", np.ones((4, 5, 6), np.uint8), np.array([[2, 0, 0, 0], [0, 3, 0, 0], [0, 0, 4, 0.0]]))
    write_table("one.csv", ["xyz", [1, 1, 1]])
    run(
        f"lgcp one.csv --mask mask.nii --exponent {exponent} --phi 4 --fix beta=0,sigma=1 "
        "--trajectory 1.5 --prior-only --field-draws 1 --warmup 50 --draws 1000 -o fit.h5"
    )
    places = np.indices((4, 5, 6)).reshape(3, -1).T * [4, 3, 2]
    truth = np.exp(-((np.linalg.norm(places[:, None] - places, axis=2) / 4) ** exponent))
    draws = read("fit.h5", "fields/coefficient").reshape(-1, 120)
    excess = draws.T @ draws / len(draws) - truth
    assert np.abs(excess).max() < 0.1
    assert abs(np.trace(excess) / 120) < 0.01


def test_pines(data):
    x, y = np.loadtxt(data.parent / "lgcp/patterns/finpines.csv", delimiter=",", skiprows=1).T
    write_table("pines.csv", ["xy", *zip((x + 5) / 10, (y + 8) / 10, strict=True)])
    run(
        f"lgcp pines.csv --window 0,1,0,1 --cell-size 0.025 --exponent 1 --phi {1 / 33} --draws 1000 --field-draws 1 "
        f"--fix sigma={1.91**0.5},beta={np.log(126) - 1.91 / 2} -o fit.h5"
    )
    total, average = summary("fit.h5")["expected_points.intercept"], read("fit.h5", "fields/coefficient").mean(-1)
    assert (total["mean"], total["sd"]) == pytest.approx((125.38, 8.8), abs=0.6)
    assert (average.mean(), average.std()) == pytest.approx((3.894, 0.072), abs=0.006)
    assert [read("fit.h5", f"maps/{kind}")[0, 5, 22] for kind in ("mean", "sd")] == pytest.approx(
        [7.30, 0.77], abs=0.06
    )


def test_maps_and_regions_are_those_of_the_draws():
    write_table(
        "regions.csv", [["x", "y", "label"], *([x + 0.5, y + 0.5, x // 5 * 7] for x in range(12) for y in range(8))]
    )
    run(f"{MODEL} --warmup 50 --draws 30 --chains 3 --field-draws 1 --regions regions.csv -o fit.h5")
    draws = read("fit.h5", "fields/coefficient").reshape(90, 3, 8, 12).astype(float)
    differences = draws[:, [0, 0, 1]] - draws[:, [1, 2, 2]]
    rates = np.exp(np.einsum("fc,dcyx->dfyx", [[1, 0, 0], [0, 1, 0], [0.5, 0.5, 1]], draws))
    assert labels("fit.h5", "maps/pair")[1] == "task:words - age"
    for name, truth in {
        "mean": draws.mean(0),
        "sd": draws.std(0, ddof=1),
        "intensity": rates.mean(0),
        "difference": differences.mean(0),
        "difference_sd": differences.std(0, ddof=1),
        "exceeds": (differences > 0).mean(0),
    }.items():
        assert read("fit.h5", f"maps/{name}") == pytest.approx(truth, rel=1e-4, abs=1e-6)
    counts = np.stack([rates[..., 5:10].sum((2, 3)), rates[..., 10:].sum((2, 3))], -1)
    assert labels("fit.h5", "regions/region") == ["7", "14"]
    assert read("fit.h5", "regions/summary")[..., 0] == pytest.approx(counts.mean(0), rel=1e-4)
    assert read("fit.h5", "regions/chance") == pytest.approx(1 - ((1 + counts / 10) ** -10).mean(0), rel=1e-4)


@pytest.mark.parametrize("design", ["--spatial intercept,verbal", "--spatial verbal --global intercept"])
def test_a_type_s_intensity_includes_the_intercept(design):
    run(f"lgcp points.csv --studies studies.csv {PLANE} {design} {QUICK} -o fit.h5")
    assert read("fit.h5", "maps/intensity")[-1].sum() == pytest.approx(
        summary("fit.h5")["expected_points.verbal"]["mean"], rel=1e-4
    )


def test_field_draws_are_thinned():
    for every in 1, 3:
        run(f"{MODEL} {QUICK} --field-draws {every} -o {every}.h5")
    assert np.array_equal(read("3.h5", "fields/coefficient"), read("1.h5", "fields/coefficient")[:, 2::3])


def test_a_simulation_s_truth_is_recovered():
    write_table("studies.csv", study_rows(200))
    write_table(
        "height.csv", [["x", "y", "height"], *([x + 0.5, y + 0.5, x * y % 5] for x in range(12) for y in range(8))]
    )
    model = f"--studies studies.csv {PLANE} --rasters height.csv --spatial intercept,age --global verbal"
    truth = {"beta.verbal": 0.4, "raster.height": -0.2, "sigma.intercept": 0.8, "sigma.age": 0.3, "phi.intercept": 2}
    fixed = ",".join(f"{name}={value}" for name, value in truth.items())
    run(f"simulate-points {model} --fix beta=-1.5,beta.age=0,phi=2.5,{fixed} -o truth.h5 --export .")
    run(f"lgcp truth_points.csv {model} --warmup 150 --draws 100 --chains 2 -o fit.h5")
    assert read("fit.h5", "design/points").tolist() == read("truth.h5", "points/count").tolist()
    for name, value in truth.items():
        assert abs(summary("fit.h5")[name]["mean"] - value) < 3.5 * summary("fit.h5")[name]["sd"]
    misses = (read("fit.h5", "maps/mean") - read("truth.h5", "maps/coefficient")) / read("fit.h5", "maps/sd")
    assert 0.6 < np.sqrt(np.mean(misses**2)) < 1.4
    assert read("fit.h5", "maps/sd").mean() < 0.2


def test_exported_maps_keep_left_and_right():
    write_brain()
    write_table("foci.csv", ["xyz"] + [[-13, 7, 5]] * 40)
    run("lgcp foci.csv --mask mask.nii.gz --warmup 100 --draws 20 --chains 1 -o fit.h5 --export maps")
    mean, stored = read_nifti("maps/fit_mean_intercept.nii.gz"), read("fit.h5", "maps/mean")
    assert np.array_equal(mean, np.nan_to_num(stored))
    assert np.unravel_index(np.nanargmax(stored), SHAPE) == (3, 7, 7)
    picture = np.array(Image.open("maps/fit_mean_intercept.png"))
    row, column = np.unravel_index(picture.argmax(), picture.shape)
    assert column % (picture.shape[1] / 5) < picture.shape[1] / 10
    assert row % (picture.shape[0] / 3) < picture.shape[0] / 6


def test_pictures_do_not_depend_on_the_order_of_a_mask_s_axes():
    write_table("foci.csv", ["xyz", [0, 0, 4]])
    for name, order in ("plain", [0, 1, 2]), ("turned", [2, 0, 1]):
        ramp = np.arange(np.prod(SHAPE), dtype="f4").reshape(SHAPE).T.transpose(order).T / 500
        write_nifti("ramp.nii", ramp, AFFINE[:, [*order, 3]])
        write_nifti("mask.nii", np.ones_like(ramp), AFFINE[:, [*order, 3]])
        model = "--mask mask.nii --rasters ramp.nii --fix sigma=0,beta=0,raster=1"
        run(f"lgcp foci.csv {model} {QUICK} -o {name}.h5 --export .")
    plain, turned = (np.array(Image.open(f"{name}_intensity_intercept.png"), int) for name in ("plain", "turned"))
    assert plain.max() == 255
    assert np.abs(plain - turned).max() <= 1


def test_users_words_stay_words():
    rows = study_rows()
    for row in rows[1:]:
        row[2] = {"words": '"=1+1, <b>"', "shapes": "../x&y"}[row[2]]
    rows[0][2] = "=t"
    write_table("studies.csv", rows)
    write_table("regions.csv", [["x", "y", "label"], [0, 0, 1], [20, 20, 2]])
    table = run(
        f"lgcp points.csv --studies studies.csv {PLANE} --spatial =t {QUICK} "
        "--regions regions.csv -o fit.h5 --export out"
    ).stdout
    assert "beta.=t:=1+1, <b>" in table
    with open("out/fit_regions.csv") as file:
        assert [row["field"] for row in csv.DictReader(file)] == ["'=t:=1+1, <b>", "'=t:../x&y"]
    assert "sigma.=t:../x&y" in [text.text for text in ElementTree.parse("out/fit_traces.svg").iter()]
    assert Path("out/fit_mean__t_.._x_y.png").exists()
    draws = np.loadtxt("out/fit_draws.csv", delimiter=",", skiprows=1)
    assert draws[:, 2:4] == pytest.approx(read("fit.h5", "posterior/beta").reshape(-1, 2))
    cells = np.loadtxt("out/fit_maps.csv", delimiter=",", skiprows=1)
    assert cells[13, :3] == pytest.approx([1.5, 1.5, read("fit.h5", "maps/mean")[0, 1, 1]])


def test_starting_values_are_taken():
    run(f"{MODEL} {QUICK} --start sigma=2,beta.age=1,phi.age=2.9 --trajectory 0.01 -o fit.h5")
    first = [read("fit.h5", f"warmup_posterior/{name}")[:, 0, 2] for name in ("sigma", "beta", "phi")]
    assert np.mean(first, 1) == pytest.approx([2, 1, 2.9], rel=0.1)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (f"{PLANE} {QUICK}", "the chains do not agree"),
        (f"{PLANE} {QUICK}", "--extend lengthens the run"),
        ("--window 0,12,0,8 --cell-size 1 --phi 0.5,1.2 --draws 200", "rho.intercept piles up at its bound"),
        (f"--window 0,12,0,8 --cell-size 1 --phi 0.5 {QUICK}", "less than a cell"),
        (f"{PLANE} {QUICK} --torus 8,12", "warning: a torus of 8 x 12 keeps correlations within 9"),
        (f"{PLANE} {QUICK} --acceptance 0.3 --trajectory 30 --draws 100", "draws diverged"),
    ],
)
def test_warnings(options, words):
    assert words in run(f"lgcp points.csv {options} -o fit.h5").stderr
