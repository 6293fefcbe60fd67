"""Filtered back-projection, its corrections and its search for the axis."""

import numpy as np
import pytest
from launcher import error, read, result, run, same_bits
from PIL import Image
from scans import counts, disc_sinogram, even, line_integrals, radius, reference_fbp, write_scan, write_sinogram

WINDOWS = {
    "ramp": lambda f: 1,
    "shepp-logan": np.sinc,
    "cosine": lambda f: np.cos(np.pi * f),
    "hamming": lambda f: 0.54 + 0.46 * np.cos(2 * np.pi * f),
    "hann": lambda f: 0.5 + 0.5 * np.cos(2 * np.pi * f),
}
UNEVEN = np.random.default_rng(0).permutation(np.r_[even(300, 90), 90 + even(150, 90)])


@pytest.mark.parametrize(("options", "density"), [("", 1), ("--pixel-size 0.5", 2)])
def test_a_disc_comes_back_flat_and_per_unit_length(options, density):
    write_sinogram("disc.h5", disc_sinogram(even(400), 255, discs=[(0, 0, 100 / 127.5, 127.5)]), even(400))
    inside = result(f"recon disc.h5 --center 127 {options}")[0][radius(255) < 90] / density
    assert inside.mean() == pytest.approx(1.0006, abs=2e-4)
    assert inside.std() < 6e-4


@pytest.mark.parametrize(("window", "padding"), [*((name, "edge") for name in WINDOWS), ("ramp", "zero")])
def test_filters_match_their_definitions(window, padding):
    sinogram = disc_sinogram(even(61), 75, center=35.3) + np.linspace(0.2, 0.5, 75)
    write_sinogram("scan.h5", sinogram, even(61))
    image = result(f"recon scan.h5 --center 35.3 --window {window} --padding {padding} --precision full")[0]
    assert error(image, reference_fbp(sinogram, even(61), 35.3, WINDOWS[window], padding)) < 2e-5


@pytest.mark.parametrize(
    ("angles", "tolerance"),
    [(even(600, 360), 1e-3), (np.linspace(0, 180, 301), 1e-3), (-90 - even(300), 1e-3), (UNEVEN, 0.02)],
    ids=["full turn", "last view repeated", "backwards", "uneven and shuffled"],
)
def test_views_are_weighted_by_the_arc_they_stand_for(angles, tolerance):
    write_sinogram("scan.h5", disc_sinogram(angles, 101), angles)
    expected = reference_fbp(disc_sinogram(even(300), 101), even(300), 50)
    inside = radius(101) < 48
    assert error(result("recon scan.h5 --center 50")[0][inside], expected[inside]) < tolerance


def test_a_missing_wedge_is_reported():
    write_sinogram("scan.h5", disc_sinogram(even(140, 140), 64), even(140, 140))
    assert "miss 40 of 180 degrees" in run("recon scan.h5 --center 31.5 -o out.h5").stderr


@pytest.mark.parametrize(
    ("angles", "center"),
    [(even(360), 199.5), (even(360), 233.25), (even(181), 150), (even(500, 360), 171.75), (UNEVEN, 188.5)],
)
def test_the_axis_is_found_in_noise(angles, center):
    noise = np.random.default_rng(0).normal(0, 0.02, (len(angles), 400))
    write_sinogram("scan.h5", disc_sinogram(angles, 400, center) + noise, angles)
    run("recon scan.h5 -o out.h5 --shape 8,8")
    assert read("out.h5", "center")[0] == pytest.approx(center, abs=0.26)


def test_counts_are_corrected_by_flats_and_darks():
    scan = counts()
    write_scan("scan.h5", scan)
    expected = [reference_fbp(row, scan["theta"], 19.5) for row in line_integrals(scan).transpose(1, 0, 2)]
    assert error(result("recon scan.h5 --center 19.5 --precision full"), np.array(expected)) < 2e-5


def test_transmission_takes_only_the_logarithm():
    scan = counts()
    write_scan("counts.h5", scan)
    write_scan("ratios.h5", {"data": np.exp(-line_integrals(scan)), "theta": scan["theta"]})
    options = "--center 19.5 --precision full"
    assert (
        error(result(f"recon ratios.h5 --values transmission {options}"), result(f"recon counts.h5 {options}")) < 2e-5
    )


def test_bad_pixels_are_repaired_and_counted():
    scan = {key: values.astype(np.float32) for key, values in counts().items()}
    write_scan("clean.h5", scan)
    scan["data_white"][:, 0, 17] = 0  # dead in all 48 views
    scan["data"][5, 0, 20] = np.nan
    scan["data"][7, 1] = np.inf  # a whole line
    scan["data"][9, 2, 3] = 0  # under the dark, but alone
    scan["data"][20:22, 2, 10:20] = 0  # opaque
    write_scan("scan.h5", scan)
    log = run("recon scan.h5 --center 19.5 -o out.h5").stderr
    assert read("out.h5", "repairs").tolist() == [[49, 0, 0, 0], [40, 0, 0, 0], [1, 20, 0, 0]]
    assert "90 of 5760 values were dead" in log
    assert np.isfinite(read("out.h5")).all()
    assert error(read("out.h5")[:2], result("recon clean.h5 --center 19.5")[:2]) < 0.03


@pytest.mark.parametrize("darks", [1, 3])
def test_a_dead_pixel_is_known_by_its_noise_or_its_neighbours(darks):
    scan = counts()
    scan["data_dark"] = scan["data_dark"][:darks]
    scan["data_dark"][:, 0, 17] = [100, 96, 104][:darks]
    scan["data_white"][:, 0, 17] = [103, 99, 101, 100]
    write_scan("scan.h5", scan)
    run("recon scan.h5 --center 19.5 -o out.h5")
    assert read("out.h5", "repairs")[:, 0].tolist() == [48, 0, 0]


@pytest.mark.parametrize("arc", [180, 360])
def test_the_axis_is_found_despite_blank_frames_unlit_rows_and_drift(arc):
    random = np.random.default_rng(0)
    sinogram = disc_sinogram(even(180, arc), 256, 140.25, [(0.05, 0.4, 0.2, 0.3), (0, 0.45, 0.05, 1)])
    beam = np.full((4, 256), 20000.0)
    beam[0] = beam[:, :20] = 0
    frames = beam * (np.exp(-sinogram) * np.linspace(1, 0.95, 180)[:, None])[:, None]
    frames[60:64] = 0
    scan = {"data": frames, "data_white": np.array([beam] * 10), "data_dark": np.zeros((10, 4, 256))}
    scan = {key: random.poisson(values + 100) for key, values in scan.items()}
    write_scan("scan.h5", scan | {"theta": even(180, arc)})
    assert "fits little better" not in run("recon scan.h5 -o out.h5 --shape 8,8").stderr
    assert read("out.h5", "center")[0] == pytest.approx(140.25, abs=0.3)


def test_a_doubtful_axis_gets_a_warning():
    write_sinogram("scan.h5", np.random.default_rng(0).normal(size=(200, 200)), even(200))
    assert "fits little better" in run("recon scan.h5 -o out.h5 --shape 8,8").stderr


def test_a_row_range_gives_those_slices():
    write_scan("scan.h5", counts(rows=90))
    assert same_bits(result("recon scan.h5 --center 19.5 --rows 7:75"), result("recon scan.h5 --center 19.5")[7:75])


def test_the_tooth_under_mpirun(data):
    run(f"recon {data}/tooth.h5 -o tooth.h5 --export out/", ranks=2)
    # The centre of mass circles the axis. That puts it at 295.6; TomoPy's search gives 295, and a less sharp slice.
    scan = {key: read(data / "tooth.h5", f"exchange/{key}") for key in counts()}
    mass, t = line_integrals(scan)[:, 0], np.radians(scan["theta"])
    mass[mass < 0.05] = 0
    circle = np.linalg.lstsq(np.c_[t**0, np.cos(t), np.sin(t)], mass @ np.arange(640) / mass.sum(1), rcond=None)[0]
    assert read("tooth.h5", "center")[0] == pytest.approx(circle[0], abs=0.5)
    assert read("tooth.h5").clip(max=0).sum() > result(f"recon {data}/tooth.h5 --center 295").clip(max=0).sum()
    picture = np.asarray(Image.open("out/tooth_slice.png"))
    assert np.corrcoef(picture.ravel(), read("tooth.h5")[1].ravel())[0, 1] > 0.99


@pytest.mark.parametrize(("precision", "tolerance"), [("half", 2e-4), ("full", 2e-5)])
def test_the_tooth_matches_scikit_image(data, precision, tolerance):
    scan = {key: read(data / "tooth.h5", f"exchange/{key}")[..., :591] for key in counts()}
    write_scan("cropped.h5", scan)
    image = result(f"recon cropped.h5 --center 295 --padding zero --rows 0:1 --precision {precision}")[0]
    assert error(image[167:423, 167:423], read(data / "tooth_expected.h5", "fbp_crop")) < tolerance
    assert image[radius(591) <= 293].sum() == pytest.approx(288.83, abs=0.05)
