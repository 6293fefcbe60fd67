"""Results as integers, with the scale that brings the values back."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from launcher import read, refusal, result, run, write
from scans import counts, even, line_integrals, write_scan

COMMAND = "recon scan.h5 --center 19.5"


@pytest.fixture(autouse=True)
def scan(in_own_folder):
    write_scan("scan.h5", counts(rows=70))


def assert_stands_for(levels, limits, values):
    step = (limits[1] - limits[0]) / 65535
    assert levels.dtype == np.uint16
    assert np.abs(limits[0] + levels * step - values.astype(float).clip(*limits)).max() < 0.501 * step


@pytest.mark.parametrize("options", ["", "--method tv --iterations 3 --gradient 3d --split slabs"])
def test_by_default_nothing_is_cut_off(options):
    values = result(f"{COMMAND} {options}", ranks=2)
    run(f"{COMMAND} {options} --output-type uint16 -o out.tif --export .", ranks=2)
    limits = read("out.tif.h5", "data_range")
    assert limits.tolist() == [values.min(), values.max()]
    assert_stands_for(tifffile.imread("out.tif"), limits, values)
    assert not list(Path().glob("*.scratch"))


def test_a_given_range_counts_what_it_cuts_off():
    values = result(COMMAND)
    assert "beyond --output-range" in run(f"{COMMAND} --output-type uint16 --output-range -0.01,0.05 -o out.h5").stderr
    assert read("out.h5", "data_range").tolist() == [-0.01, 0.05]
    assert_stands_for(read("out.h5"), [-0.01, 0.05], values)
    assert read("out.h5", "repairs")[:, 2].sum() == pytest.approx(np.sum((values < -0.01) | (values > 0.05)), abs=10)


def test_a_batch_has_one_range():
    write("scan.h5", data=line_integrals(counts()) * np.reshape([1, -2], (2, 1, 1, 1)), theta=even(48))
    values = result(COMMAND)
    assert_stands_for(result(f"{COMMAND} --output-type uint16"), [float(values.min()), float(values.max())], values)


def test_an_empty_volume():
    write("scan.h5", data=np.zeros((48, 2, 40)), theta=even(48))
    assert_stands_for(result(f"{COMMAND} --output-type uint16"), read("result.h5", "data_range"), np.zeros((2, 40, 40)))


def test_a_lost_slice_is_made_again_on_the_same_scale():
    command = f"{COMMAND} --output-type uint16 -o out/ --resume"
    run(command)
    before = Path("out/slice_00066.tif").read_bytes()
    Path("out/slice_00066.tif").unlink()
    run(command)
    assert Path("out/slice_00066.tif").read_bytes() == before


def test_refusals():
    assert "goes with --output-type uint16" in refusal(f"{COMMAND} -o out.h5 --output-range 0,1")
    assert "then a higher one" in refusal(f"{COMMAND} -o out.h5 --output-type uint16 --output-range 1,1")
