"""Help with the rotation axis: sweeps, and the check against opposite views."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from launcher import read, refusal, result, run, same_bits
from scans import counts, disc_sinogram, even, write_scan, write_sinogram

CONE = "--geometry cone --source-distance 300 --detector-distance 100 --arc 360"


@pytest.mark.parametrize(
    ("options", "rows"),
    [("", "6"), ("--rings sorting --zingers 0.1 --bin 2", "6:8"), (CONE, "6"), ("--arc 360 --shape 40,40", "6")],
)
def test_each_slice_is_the_one_that_its_centre_gives(options, rows):
    write_scan("scan.h5", counts(views=80, rows=12))
    sweep = result(f"recon scan.h5 --center-sweep 14,20.5,2.125 {options}", ranks=2)
    centers = read("result.h5", "center")
    assert centers.tolist() == [14, 16.125, 18.25, 20.375]
    shape = "" if "shape" in options else f"--shape {sweep.shape[1]},{sweep.shape[2]}"
    for image, center in zip(sweep, centers, strict=True):
        assert same_bits(image, result(f"recon scan.h5 --center {center} --rows {rows} {options} {shape}")[0])


def test_pages_files_and_pictures_are_labelled():
    write_scan("scan.h5", counts())
    command = "recon scan.h5 --center-sweep 19.1,19.3,0.1"
    labels = ["19.1", "19.2", "19.3"]
    run(f"{command} -o sweep.tif --export pictures")
    with tifffile.TiffFile("sweep.tif") as stack:
        assert [page.tags["PageName"].value for page in stack.pages] == [f"center {label}" for label in labels]
    run("recon scan.h5 --center-sweep 10,14 -o sweep/")
    run(f"{command} -o sweep/ --overwrite")
    assert "nothing to do" in run(f"{command} -o sweep/ --resume").stderr
    for folder, name in ("sweep", "slice_{:05}_center_{}.tif"), ("pictures", "sweep_{:05}_center_{}.png"):
        found = sorted(file.name for file in Path(folder).glob("*_*"))
        assert found == [name.format(*pair) for pair in enumerate(labels)]


@pytest.mark.parametrize("arc", [180, 360])
def test_opposite_views_confirm_the_axis(arc):
    noise = np.random.default_rng(0).normal(0, 0.02, (400, 300))
    write_sinogram("scan.h5", disc_sinogram(even(400, arc), 300, 160.5) + noise, even(400, arc))
    assert "warning" not in run("recon scan.h5 -o out.h5").stderr
    assert read("out.h5", "center_opposite") == pytest.approx(160.5, abs=0.5)


def test_opposite_views_that_disagree_get_a_warning():
    sinogram = disc_sinogram(even(400, 360), 300, 150)
    sinogram[0] = np.roll(sinogram[0], 20)
    write_sinogram("scan.h5", sinogram, even(400, 360))
    log = run("recon scan.h5 -o out.h5").stderr
    assert "opposite views puts the axis at 160 instead" in log
    assert "--center-sweep 142,168" in log


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("20,10", "a first centre, a later one"),
        ("10,20,0", "a step of at least"),
        ("10,20,0.001", "the limit is 1000"),
        ("10,45", "--center-sweep 45 is off the detector"),
        ("10,20 --center 15", "leave one out"),
        ("10,20 --method sirt", "goes with --method fbp"),
    ],
)
def test_refusals(options, words):
    write_scan("scan.h5", counts())
    assert words in refusal(f"recon scan.h5 -o out.h5 --center-sweep {options}")
