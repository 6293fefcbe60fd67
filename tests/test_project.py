"""project, backproject and phantom against closed forms, dense matrices and torch-radon."""

import h5py
import numpy as np
import pytest
from launcher import error, read, result, run, same_bits, write
from scans import even, radius

ANGLES = np.array([0, 90, 45, 13.7, 135, 171, -20, 250.5, 400, 13.7, 89.99])


def joseph_matrix(shape, voxel, offset, up, columns, pixel, center):
    """[view, column, row, column], built by marching each ray."""
    matrix = np.zeros((len(ANGLES), columns, *shape))
    y = offset[0] + (1 if up else -1) * (np.arange(shape[0]) - (shape[0] - 1) / 2) * voxel[0]
    x = offset[1] + (np.arange(shape[1]) - (shape[1] - 1) / 2) * voxel[1]
    for view, t in enumerate(np.radians(ANGLES)):
        cos, sin = np.cos(t), np.sin(t)
        for column, u in enumerate((np.arange(columns) - center) * pixel):
            if abs(cos) / voxel[0] >= abs(sin) / voxel[1]:
                distance, step = ((u - y * sin) / cos)[:, None] - x, voxel[0] / abs(cos)
                matrix[view, column] = step * np.maximum(0, 1 - abs(distance) / voxel[1])
            else:
                distance, step = (u - x * cos) / sin - y[:, None], voxel[1] / abs(sin)
                matrix[view, column] = step * np.maximum(0, 1 - abs(distance) / voxel[0])
    return matrix


@pytest.mark.parametrize(
    ("voxel", "offset", "axis", "pixel"),
    [((1, 1), (0, 0), "down", 1), ((0.8, 1.3), (1.5, -0.7), "up", 0.9), ((3, 3), (0, 2), "down", 1)],
)
def test_both_directions_are_the_dense_matrix(voxel, offset, axis, pixel):
    shape, columns, center = (7, 9), 13, 5.3
    matrix = joseph_matrix(shape, voxel, offset, axis == "up", columns, pixel, center).reshape(-1, 63)
    rays = len(matrix)
    write("voxels.h5", data=np.eye(63).reshape(63, *shape))
    write("rays.h5", data=np.eye(rays).reshape(len(ANGLES), columns, rays).transpose(0, 2, 1), theta=ANGLES)
    geometry = (
        f"--angles rays.h5:/theta --voxel-size {voxel[0]},{voxel[1]} --offset {offset[0]},{offset[1]} "
        f"--y-axis {axis} --pixel-size {pixel} --center {center} --precision full"
    )
    forward = result(f"project voxels.h5 --columns {columns} {geometry}").transpose(0, 2, 1).reshape(rays, 63)
    back = result(f"backproject rays.h5 --shape 7,9 {geometry}").reshape(rays, 63)
    assert abs(forward - matrix).max() < 1e-5 * matrix.max()
    assert abs(back - matrix).max() < 1e-5 * matrix.max()


def test_right_angles_give_row_and_column_sums():
    image = np.random.default_rng(0).integers(0, 100, (2, 33, 33)).astype(np.uint8)
    write("image.h5", data=image)
    views = result("project image.h5 --views 4 --arc 360 --columns 33")
    sums = [image.sum(1), image.sum(2)[:, ::-1], image.sum(1)[:, ::-1], image.sum(2)]
    assert np.array_equal(views, sums)


@pytest.mark.parametrize("precision", ["half", "split", "full"])
def test_a_gaussian_projects_to_a_gaussian(precision):
    write("image.h5", data=np.exp(-(radius(128) ** 2) / (2 * 8**2)))
    views = result(f"project image.h5 --views 90 --columns 128 --precision {precision}")[:, 0]
    line = 8 * np.sqrt(2 * np.pi) * np.exp(-((np.arange(128) - 63.5) ** 2) / (2 * 8**2))
    assert error(views, np.tile(line, (90, 1))) < 1.2e-3


def test_each_slice_keeps_its_precision_whatever_its_scale():
    scales = np.array([1e-30, 1, 0, 1e30])
    image = np.random.default_rng(0).random((40, 40))
    write("image.h5", data=scales[:, None, None] * image)
    views = result("project image.h5 --views 50 --precision half")
    for index in 0, 3:
        assert error(views[:, index].astype(float) / scales[index], views[:, 1]) < 3e-4
    assert not views[:, 2].any()


@pytest.mark.parametrize(
    ("case", "geometry"),
    [("parallel", ""), ("parallel_scaled", "--pixel-size 0.9 --voxel-size 0.8,1.3 --offset 2,3")],
)
def test_projections_match_torch_radon(data, case, geometry):
    file = data / "torch_radon_expected.h5"
    expected = read(file, f"{case}/forward")
    angles = f"--angles {file}:/{case}/angles --angle-unit radians"
    views = result(f"project {file}:/{case}/volume {angles} --columns {expected.shape[2]} {geometry}")
    assert error(views, expected) < 5e-4


def test_interpolating_back_projection_matches_torch_radon(data):
    file = data / "torch_radon_expected.h5"
    expected = read(file, "parallel/back")
    angles = f"--angles {file}:/parallel/angles --angle-unit radians"
    shape = ",".join(map(str, expected.shape))
    image = result(f"backproject {file}:/parallel/forward {angles} --shape {shape} --kernel interpolating")
    assert error(image, expected) < 5e-4


def test_a_scan_carries_its_geometry_to_the_next_command():
    run("phantom --shape 3,41,60 -o head.h5")
    geometry = "--voxel-size 0.5,0.4 --pixel-size 0.3 --offset 1,-2 --y-axis up --center 61.25"
    run(f"project head.h5 -o scan.h5 --views 200 --length-unit mm {geometry}")
    write("bare.h5", data=read("scan.h5", "exchange/data"), theta=read("scan.h5", "exchange/theta"))
    assert np.array_equal(read("bare.h5", "theta"), even(200))
    assert same_bits(result("backproject scan.h5"), result(f"backproject bare.h5 --shape 41,60 {geometry}"))
    assert error(result("recon scan.h5"), read("head.h5")) < 0.25
    with h5py.File("result.h5") as file:
        assert file["data"].attrs["units"] == "1/mm"


def test_the_phantom_has_the_mass_of_its_ellipses():
    head = result("phantom --shape 1,301,200")[0]
    assert head[150, 100] == pytest.approx(0.2)
    assert head.max() == pytest.approx(1)
    assert head.mean() == pytest.approx(0.1236, abs=5e-4)


def test_float16_output_is_rounded_and_its_overflow_counted():
    write("image.h5", data=np.random.default_rng(0).random((2, 20, 20)) * [[[1]], [[1e4]]])
    wide = result("project image.h5 --views 9")
    log = run("project image.h5 --views 9 --output-type float16 -o narrow.h5").stderr
    assert same_bits(read("narrow.h5"), np.minimum(wide, 65504).astype(np.float16))
    assert read("narrow.h5", "repairs")[:, 2].tolist() == [0, (wide > 65504).sum()]
    assert "beyond float16" in log
