"""Fans, cones and helices: their matrices, their reconstructions and their bad input."""

import h5py
import numpy as np
import pytest
from launcher import error, read, refusal, result, run, same_bits, write
from scans import counts, even, radius, write_scan

NEAR = "--source-distance 14 --detector-distance 9"
FAR = "--source-distance 200 --detector-distance 100"


def ball_scan(angles, rows, columns, center=None, ball=(0, 0, 30)):
    """Exact line integrals of a ball (x, y, radius) of density 1, for FAR and pixels of 1.5."""
    t = np.radians(angles)[:, None, None]
    u = (np.arange(columns) - ((columns - 1) / 2 if center is None else center)) * 1.5
    v = (np.arange(rows)[:, None] - (rows - 1) / 2) * 1.5
    across, along = ball[0] * np.cos(t) + ball[1] * np.sin(t), 200 - ball[0] * np.sin(t) + ball[1] * np.cos(t)
    miss = across**2 + along**2 - (across * u + along * 300) ** 2 / (u**2 + v**2 + 300**2)
    write("scan.h5", data=2 * np.sqrt(np.maximum(ball[2] ** 2 - miss, 0)), theta=angles)


@pytest.mark.parametrize(
    ("geometry", "slices", "rows"),
    [
        ("fan --voxel-size 0.8,1.3 --offset 1,-0.5", 1, 1),
        ("cone --voxel-size 1.1,0.8,1.3 --offset 0.4,1,-0.5 --center-row 1.7", 4, 5),
        ("cone --voxel-size 1 --pitch 3 --source-height -1 --y-axis up", 4, 5),
        ("cone --voxel-size 0.15,1,1 --source-height 3 --center-row 5.5", 4, 5),
    ],
    ids=["fan", "cone", "helix", "steep rays"],
)
def test_backproject_is_the_dense_transpose(geometry, slices, rows):
    angles, voxels, rays = [0, 45, 100.5, 200, 430], slices * 5 * 6, 5 * rows * 9
    write("voxels.h5", data=np.eye(voxels).reshape(-1, slices, 5, 6))
    write("rays.h5", data=np.eye(rays).reshape(-1, 5, rows, 9), theta=angles)
    options = f"--geometry {geometry} {NEAR} --pixel-size 1.4,1.9 --center 3.6 --angles rays.h5:/theta --precision full"
    detector = "--columns 9" + (f" --detector-rows {rows}" if rows > 1 else "")
    forward = result(f"project voxels.h5 {detector} {options}").reshape(voxels, rays)
    back = result(f"backproject rays.h5 --shape {slices},5,6 {options}").reshape(rays, voxels)
    assert forward.any(1).mean() > 0.9
    assert abs(forward - back.T).max() < 1e-5 * forward.max()


@pytest.mark.parametrize(
    ("case", "geometry"),
    [
        ("fan", "fan"),
        ("cone", "cone --y-axis up --detector-rows 36"),
        ("helical", "cone --y-axis up --detector-rows 36 --pitch 8 --source-height -7"),
    ],
)
def test_projections_match_torch_radon(data, case, geometry):
    file = data / "torch_radon_expected.h5"
    expected = read(file, f"{case}/forward")
    options = (
        f"--geometry {geometry} --source-distance 120 --detector-distance 60 --pixel-size 1.5 --voxel-size 1 "
        f"--angles {file}:/{case}/angles --angle-unit radians"
    )
    assert error(result(f"project {file}:/{case}/volume {options} --columns {expected.shape[2]}"), expected) < 5e-4
    if case == "fan":
        image = result(f"backproject {file}:/fan/forward {options} --shape 48,56 --kernel interpolating")
        assert error(image, read(file, "fan/back")) < 5e-4


def test_a_real_fan_beam_scan_fits_its_segmentation(data):
    file = data / "htc2022_ta.h5"
    with h5py.File(file, locking=False) as scan:
        mm = dict(scan.attrs)
    views = result(
        f"project {file}:/segmentation --angles {file}:/angles --geometry fan --columns 560 "
        f"--source-distance {mm['source_origin_mm']} --pixel-size {mm['detector_pixel_mm']} "
        f"--detector-distance {mm['source_detector_mm'] - mm['source_origin_mm']} --voxel-size {mm['voxel_mm']}"
    )
    assert error(views[:, 0] * 0.03448, read(file, "sinogram")) == pytest.approx(0.0413, abs=3e-4)


def test_fdk_of_a_ball():
    ball_scan(even(120, 360), 96, 96)
    volume = result(f"recon scan.h5 --geometry cone {FAR} --pixel-size 1.5 --center 47.5 --shape 65,65,65")
    assert volume[32, 32, 32] == pytest.approx(1.0004, abs=3e-4)
    assert volume[[17, 47], 32, 32] == pytest.approx(0.991, abs=1e-3)


@pytest.mark.parametrize(
    ("angles", "columns", "center"),
    [
        (even(400, 360), 129, 64),
        (-50 + even(300, 216), 129, 64),
        (100 - even(300, 290), 129, 66.5),
        (even(400, 360), 80, 12.25),
        (even(400, 360), 80, 70),
        (np.delete(even(1440, 360), range(200, 213)), 80, 12.25),
        (np.r_[even(440, 220), 270], 129, 64),
        (np.repeat(even(180, 360), 16) + np.random.default_rng(0).normal(0, 0.002, 2880), 129, 64),
    ],
    ids=[
        "full turn",
        "short scan",
        "longer and backwards",
        "axis on the left",
        "axis on the right",
        "dropped frames",
        "a stray view",
        "many frames of each angle",
    ],
)
@pytest.mark.parametrize(("geometry", "rows"), [("fan", 1), ("cone", 9)])
def test_every_line_counts_once(angles, columns, center, geometry, rows):
    ball_scan(angles, rows, columns, center, ball=(12, -7, 40))
    options = f"--geometry {geometry} {FAR} --pixel-size 1.5 --center {center} --offset -7,12 --shape 1,81,81"
    inside = result(f"recon scan.h5 {options}")[0][radius(81) < 35]
    assert inside.mean() == pytest.approx(1, abs=2e-3)
    assert inside.std() < 3e-3


@pytest.mark.parametrize("geometry", ["parallel", f"fan {FAR} --pixel-size 1.5", f"cone {FAR} --pixel-size 1.5"])
def test_an_offset_axis_is_found_and_widens_the_field(geometry):
    options = f"--geometry {geometry}"
    detector = "--columns 110 --center 20.5" + (" --detector-rows 9" if "cone" in geometry else "")
    run(f"phantom --shape 160,160 --voxel-size 160,1,1 --views 500 --arc 360 {options} {detector} -o all.h5")
    write("scan.h5", data=read("all.h5"), theta=read("all.h5", "theta"))
    found = result(f"recon scan.h5 {options} --offset-axis yes")
    assert read("result.h5", "center")[0] == pytest.approx(20.5, abs=0.26)
    given = result(f"recon scan.h5 {options} --center 20.5")
    assert (found.shape[1:], given.shape[1:]) == ((220, 220), (178, 178))
    head = result("phantom --shape 160,160")[0]
    assert error(given[len(given) // 2, 9:-9, 9:-9], head) < 0.15


@pytest.mark.parametrize(
    "geometry",
    [
        "parallel --y-axis up",
        f"fan {FAR} --offset 5,-3",
        f"cone {FAR} --pitch 20 --voxel-size 1.2,0.9,1 --offset 3,0,2",
    ],
)
def test_exact_projections_of_the_phantom(geometry):
    run("phantom --shape 80,96,88 -o head.h5")
    scan = f"--views 7 --geometry {geometry}"
    assert error(result(f"project head.h5 {scan}"), result(f"phantom --shape 80,96,88 {scan}")) < 0.06


def test_a_cone_carries_its_geometry_to_the_next_command():
    run("phantom --shape 48,48,48 -o head.h5")
    run(f"project head.h5 --views 150 --geometry cone {FAR} --source-height 4 --center-row 25 -o scan.h5")
    write("bare.h5", data=read("scan.h5"), theta=read("scan.h5", "theta"))
    geometry = f"--geometry cone {FAR} --source-height 4 --center-row 25 --shape 48,48,48 --pixel-size 1.5"
    assert same_bits(result("backproject scan.h5 --export ."), result(f"backproject bare.h5 {geometry}"))
    whole = result("recon scan.h5")
    assert (
        error(
            result("recon scan.h5 --pixel-size 3 --source-distance 400 --detector-distance 200 --source-height 8"),
            whole / 2,
        )
        < 1e-5
    )


def test_a_cones_rows_choose_whole_slices():
    ball_scan(even(60, 360), 60, 70)
    command = f"recon scan.h5 --geometry cone {FAR} --pixel-size 1.5 --center 34.5"
    assert error(result(f"{command} --rows 45:50"), result(command)[45:50]) < 1e-5


def test_the_last_view_is_repaired_from_the_one_before():
    scan = counts(views=129, rows=4, columns=20)
    scan["data"][-1] = 0
    write_scan("scan.h5", scan)
    run(f"recon scan.h5 --geometry cone {FAR} --arc 360 --center 9.5 -o out.h5")
    assert read("out.h5", "repairs").sum(0).tolist() == [80, 0, 0, 0]


@pytest.mark.parametrize(
    ("angles", "options", "warning"),
    [
        (even(60, 360), "recon --center 20", "no --pixel-size"),
        (even(60, 240), "recon --pixel-size 1 --center 3", "near an edge"),
        (even(60, 720) % 360, "backproject --pixel-size 1 --pitch 5", "jumps back by a turn"),
    ],
)
def test_doubtful_geometry_gets_a_warning(angles, options, warning):
    ball_scan(angles, 3, 41)
    assert warning in run(f"{options} scan.h5 --geometry cone {FAR} -o out.h5").stderr


def test_a_helix_in_radians_is_refused():
    ball_scan(np.radians(even(60, 1080)), 3, 41)
    assert "look like radians" in refusal(f"backproject scan.h5 --geometry cone {FAR} --pitch 5 -o out.h5")


@pytest.mark.parametrize("geometry", ["parallel", f"cone {FAR}"])
def test_a_batch_is_its_members(geometry):
    volumes = np.random.default_rng(0).random((6, 70, 12, 10)) * np.logspace(-9, 9, 6)[:, None, None, None]
    write("batch.h5", data=volumes, last=volumes[-1], first=volumes[0])
    for command in "project", "recon":
        scan = f"--views 40 --geometry {geometry}" if command == "project" else ""
        sources = ("batch.h5", "batch.h5:/first", "batch.h5:/last") if scan else ("0.h5", "1.h5", "2.h5")
        outputs = [f"{index + (0 if scan else 3)}.h5" for index in range(3)]
        for source, output in zip(sources, outputs, strict=True):
            run(f"{command} {source} {scan} --precision half -o {output} --export .")
        batch, first, last = map(read, outputs)
        assert max(error(batch[0], first), error(batch[-1], last)) < 2e-3


@pytest.mark.parametrize("options", ["", "--split angles"])
def test_a_cone_counts_each_repair_once(options):
    scan = counts(views=150, rows=200, columns=20)
    scan["data_white"][:, 20:180:10, 5] = 0
    write_scan("scan.h5", scan)
    run(f"recon scan.h5 --geometry cone {FAR} --arc 360 --center 9.5 -o out.h5 {options}", ranks=2)
    assert read("out.h5", "repairs").sum(0).tolist() == [16 * 150, 0, 0, 0]


def test_a_volume_larger_than_memory_passes_through(on_gpu):
    volume = np.random.default_rng(0).random((40, 4000, 50), np.float32)
    write("volume.h5", data=volume)
    scan = "--views 3 --geometry cone --source-distance 9000 --detector-distance 0 --columns 300"
    limit = f"--{'device' if on_gpu else 'host'}-memory {volume.nbytes // 5}"
    views = result(f"project volume.h5 {scan} {limit}")
    assert same_bits(views, result(f"project volume.h5 {scan}"))
    magnification = 9000 / (9000 + 1999.5 - np.arange(4000))
    assert views[0].sum() == pytest.approx(volume.sum((0, 2)) @ magnification**2, rel=2e-3)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("project scan.h5 --views 8 --geometry fan --source-distance 20 --detector-distance 0", "source is inside"),
        ("recon scan.h5 --geometry cone --source-distance 20 --detector-distance 5", "source is inside"),
        ("recon scan.h5 --geometry fan --source-distance 100", "--detector-distance"),
        ("recon scan.h5 --geometry fan --source-distance 0 --detector-distance 1", "--source-distance"),
        ("recon scan.h5 --geometry fan --source-distance 100 --detector-distance -1", "--detector-distance"),
        (f"recon scan.h5 {FAR}", "goes with --geometry fan or cone"),
        (f"recon scan.h5 --geometry fan {FAR} --pitch 3", "goes with --geometry cone"),
        (f"recon scan.h5 --geometry cone {FAR} --pitch 3", "helix"),
        (f"recon scan.h5 --geometry cone {FAR} --pixel-size 1,0", "--pixel-size"),
        (f"recon scan.h5 --geometry cone {FAR} --arc 6.283", "looks like radians"),
        (f"recon scan.h5 --geometry cone {FAR} --arc 185 --center 20", "too short an arc"),
        (f"recon scan.h5 --geometry cone {FAR} --arc 220", "give --center"),
        (f"recon scan.h5 --geometry cone {FAR} --source-height 500 --shape 9,9,9", "no ray meets"),
        ("recon scan.h5 --arc 180 --offset-axis yes", "needs a full turn"),
        ("project scan.h5 --views 8 --read-noise 2", "--photons"),
        ("phantom --shape 4,4 --photons 100", "--views"),
    ],
)
def test_bad_input(line, cause):
    ball_scan(even(40, 360), 50, 41)
    assert cause in refusal(f"{line} -o out.h5")


def test_a_partial_arc_can_be_accepted():
    ball_scan(even(60, 60), 1, 96)
    log = run(f"recon scan.h5 --geometry fan {FAR} --center 47.5 --partial-arc -o out.h5").stderr
    assert "too short an arc" in log
    assert np.isfinite(read("out.h5")).all()
