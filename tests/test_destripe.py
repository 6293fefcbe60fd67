"""The mathematics of destripe: other programs' results, exact answers, and known truth."""

import re

import h5py
import numpy as np
import pytest
import tifffile
from curtains import admm, blurred, curtain, destriped, gabor_power, psnr, scene, striped
from launcher import read, run, same_bits, write

CONVERGED = "--penalty auto --relaxation 1.8 --iterations 5000"


@pytest.fixture
def images(data):
    return data.parent / "destripe"


@pytest.mark.parametrize(
    ("case", "options"),
    [
        ("raw", "--preset original --iterations 30 --stripe kernel:{file}:/raw/psi"),
        (
            "fiji2d",
            "--preset fiji --multiplicative --stripe gabor:1,0.5,100,0 --stripe gabor:0.5,2,40,-5 --stripe dirac:0.02",
        ),
        ("fiji3d", "--preset fiji --stripe gabor:5,1,12,2,10,20,5 --spacing 2.5,1,1"),
        ("pyvsnr_plain", "--preset pyvsnr --iterations 50 --stripe gabor:30,0.5,80,0 --stripe gabor:80,0.5,200,0"),
        ("pyvsnr_norm", "--preset pyvsnr-norm --stripe gabor:10,60,1,2"),
    ],
)
def test_other_programs(images, case, options):
    file = images / "expected.h5"
    run(f"destripe {file}:/{case}/input {options.format(file=file)} --output-type float32 -o out.h5")
    found, expected = read("out.h5"), read(file, f"{case}/output")
    if case == "fiji2d":
        found, expected = np.log1p(found), np.log1p(expected)
    assert abs(found - expected).max() < 1e-5 * expected.max()


@pytest.mark.parametrize("power", [0.5, 2])
def test_a_bar_sinks_by_its_edges(power):
    image = np.zeros((32, 64), np.float32)
    image[:, 16:32] = 1
    write("kernel.h5", data=[[np.sqrt(power)]])
    found = destriped(image, f"--preset original --stripe kernel:kernel.h5 {CONVERGED}")
    assert abs(found - np.where(image, 1 - 2 * power / 16, 2 * power / 48)).max() < 1e-5


@pytest.mark.parametrize("level", [0.02, 0.2])
def test_the_level_is_a_threshold(level):
    signs = np.tile([1, -1], (32, 32))
    found = destriped(np.float32(1 + 0.1 * signs), f"--preset original --stripe gabor:{level},0.1,1e6,0 {CONVERGED}")
    assert abs(found - 1 - max(0, 0.1 - level * np.sqrt(1.01)) * signs).max() < 1e-6


def tooth_logs(data):
    with h5py.File(data / "tooth.h5") as file:
        dark, flat = (file[f"exchange/data_{name}"][:, 0].mean(0) for name in ("dark", "white"))
        return np.log(file["exchange/data"][:, 0] - dark), np.log(flat - dark)


@pytest.mark.parametrize(
    ("case", "stripe", "minimum"),
    [
        ("fib", "gabor:30,0.5,80,0", 26513.003),
        ("dirac", "dirac:0.35", 6593.48),
        ("brain", "gabor:10,60,1,0", 3933.602),
        ("neutron", "gabor:1,0.5,100,0", 1038.415),
        ("tooth", "gabor:0.1,0.1,1000,0", 220.194),
    ],
)
def test_certified_minima(data, images, case, stripe, minimum):
    image = {
        "fib": lambda: tifffile.imread(images / "fibsem_curtains.tif")[:1024, :1024],
        "dirac": lambda: tifffile.imread(images / "fibsem_curtains.tif")[300:812, 150:662],
        "brain": lambda: tifffile.imread(images / "lightsheet_brain.tif"),
        "neutron": lambda: np.log1p(tifffile.imread(images / "neutron_sinogram.tif").astype(float)),
        "tooth": lambda: tooth_logs(data)[0],
    }[case]()
    image = image / image.max()
    variation = np.hypot(*(np.roll(image, -1, axis) - image for axis in (0, 1))).sum()
    for wanted in 1e-3, 2e-5:
        destriped(np.float32(image), f"--preset pyvsnr --stripe {stripe} --gap {wanted} {CONVERGED}")
        energy, gap = read("out.h5", "energy")[0], read("out.h5", "gap")[0]
        assert 0 < gap <= wanted
        assert energy - gap * variation <= minimum * (1 + 4e-6)
        assert energy >= minimum * (1 - 4e-6)


@pytest.mark.parametrize(
    ("options", "most"), [("--preset pyvsnr", 0.0104), ("--preset pyvsnr --gap 1e-4 " + CONVERGED, 0.0089), ("", 0.009)]
)
def test_the_flat_field_of_the_tooth(data, options, most):
    logs, flat = tooth_logs(data)
    wrong = destriped(logs, f"--stripe gabor:0.1,0.1,1000,0 {options}") - (logs - flat)
    mirrored = np.pad(wrong, [(0, 0), (40, 40)], "symmetric")
    assert (mirrored - blurred(mirrored, (10, 0)))[:, 40:-40].std() < most


@pytest.mark.parametrize(
    ("shape", "gabor"),
    [
        ((300, 283), (30, 0.5, 40, 0)),  # a narrow band
        ((512, 270), (30, 1, 30, 358)),  # a wide one
        ((131, 400), (10, 50, 1, 1)),  # across
        ((63, 301), (1, 0.1, 100, -5)),  # none
        ((94, 31), (3, 0.5, 20, 40)),
        ((45, 130), (3, 0.5, 20, 40)),
        ((195, 231), (3, 0.5, 20, 40)),  # a card fuses these transforms: of odd lengths,
        ((200, 1120), (3, 0.5, 20, 40)),  # and of rows that several warps share
        ((1, 50), (1, 0.5, 3, 0)),
        ((50, 1), (1, 0.5, 3, 0)),
    ],
)
def test_iterates_are_those_of_the_definition(shape, gabor):
    image = np.float32(scene(shape) + 0.04 * curtain(shape))
    power = np.sqrt(np.mean(image**2.0)) * gabor_power(shape, *gabor)
    options = f"--preset original --stripe gabor:{','.join(map(str, gabor))} --penalty 20 --relaxation 1.7"
    assert abs(destriped(image, options) - admm(image.astype(float), power, 20, 20, 1.7)).max() < 1e-5


@pytest.mark.parametrize(("gabor", "grid"), [((5, 0.5, 40, 0), (420, 280)), ((1, 4, 4, 0), (320, 288))])
def test_free_boundaries_and_missing_pixels(gabor, grid):
    image = np.float32(scene((300, 275)) + 0.04 * curtain((300, 275)))
    image[40:50, 100:130] = image[:, 7] = np.nan
    padded = np.pad(image.astype(float), [(0, grid[0] - 300), (0, grid[1] - 275)], constant_values=np.nan)
    power = np.sqrt(np.nanmean(padded**2)) * gabor_power(grid, *gabor)
    expected = admm(np.nan_to_num(padded), power, 20, 20, 1.8, np.isfinite(padded))[:300, :275]
    found = destriped(image, f"--stripe gabor:{','.join(map(str, gabor))} --penalty 20 --gap 0")
    assert (np.isnan(found) == np.isnan(image)).all()
    assert np.nanmax(abs(found - expected)) < 1e-5


def test_free_boundaries_are_better_at_the_border():
    truth = scene((256, 256))
    image = np.float32(truth + 0.05 * curtain(truth.shape))
    free, periodic = (destriped(image, f"--stripe gabor:5,0.5,60,0 --boundary {kind}") for kind in ("free", "periodic"))
    border = np.r_[:16, -16:0]
    assert psnr(free[border], truth[border]) > psnr(periodic[border], truth[border]) + 1


def test_dead_pixels_are_like_nan_and_stay_as_they_are():
    image = striped(dtype=np.float32)
    dead = np.zeros(image.shape, np.uint8)
    dead[:, 30] = dead[5:9, 50:60] = 255
    tifffile.imwrite("dead.tif", dead)
    for stripe in "gabor:5,0.5,30,0", "gabor:5,30,0.5,0":
        expected = np.nan_to_num(destriped(np.where(dead, np.nan, image), f"--stripe {stripe}"), nan=-7)
        for option in "--dead-value -7", "--dead-pixels dead.tif":
            assert same_bits(destriped(np.where(dead, -7, image), f"--stripe {stripe} {option}"), expected)


@pytest.mark.parametrize("boundary", ["free", "periodic"])
def test_a_volume_of_equal_slices_is_one_image(boundary):
    """If they lie far apart, so that the differences along z do not set the level's unit."""
    image = striped((60, 50), dtype=np.float32)
    image[10, 10] = np.nan
    options = f"--stripe gabor:3,0.5,12,3 --boundary {boundary} --gap 1e-4"
    flat = destriped(image, options)
    records = read("out.h5", "iterations"), read("out.h5", "gap")
    assert np.nanmax(abs(destriped(np.stack([image] * 4), f"{options} --volume --spacing 100,1,1") - flat)) < 2e-5
    assert (read("out.h5", "iterations") == records[0]).all()
    assert np.allclose(read("out.h5", "gap"), records[1], rtol=0.02)


def test_a_volume_with_margins_on_every_side():
    truth = np.stack([scene((40, 36))] * 9)
    volume = np.float32(truth + 0.05 * curtain((40, 36), length=10))
    assert (
        psnr(destriped(volume, "--stripe gabor:1,0.5,10,4,0,0,0 --stripe gabor:0.01,3,3,3,0,0,0"), truth)
        > psnr(volume, truth) + 1
    )
    assert read("out.h5", "gap").max() <= 1e-3


def test_shadows_are_removed_as_factors():
    truth = 1000 * scene((200, 200)) ** 3
    image = np.float32(truth * np.exp(0.1 * curtain(truth.shape)))
    errors = [(destriped(image, mode) / truth).std() for mode in ("", "--multiplicative")]
    assert errors[1] < min(0.9 * errors[0], 0.1)


@pytest.mark.parametrize("angle", [0, 2, -7.3, 30, 88, 90])
def test_stripes_are_found_and_removed(angle):
    truth = scene((512, 480))
    image = np.float32(truth + 0.05 * curtain(truth.shape, angle, 80))
    tifffile.imwrite("in.tif", image)
    option = re.search(r"--stripe .*", run("destripe in.tif -o found.h5").stderr)[0]
    found, score, length, _, skirt = read("found.h5", "survey/ridges")[0]
    assert abs((found - angle + 90) % 180 - 90) <= 0.1
    assert score > 30
    assert 50 < length < 110
    assert skirt == 0
    assert psnr(read("found.h5"), truth) > psnr(image, truth) + 6
    assert same_bits(destriped(image, option), read("found.h5"))


def test_patchy_stripes_get_a_second_filter():
    truth = scene((512, 480))
    patches = blurred(np.random.default_rng(5).normal(size=truth.shape), (40, 60))
    stripes = (curtain(truth.shape, 0, 80) + curtain(truth.shape, 0, 15, seed=1) / 2) * np.exp(
        0.7 * patches / patches.std()
    )
    tifffile.imwrite("in.tif", image := np.float32(truth + 0.05 * stripes))
    long, short = re.findall(r"--stripe \S+", run("destripe in.tif -o found.h5").stderr)
    assert same_bits(destriped(image, f"{long} {short}"), read("found.h5"))
    assert psnr(read("found.h5"), truth) > psnr(destriped(image, long), truth) + 1


def test_a_second_direction_is_reported():
    shape = 400, 400
    tifffile.imwrite("in.tif", np.float32(scene(shape) + 0.05 * curtain(shape, 8) + 0.03 * curtain(shape, -8, seed=1)))
    assert re.search(r"lines at -[78]\.?\d* degrees .* --stripe gabor:", run("destripe in.tif -o out.h5").stderr)
    assert np.allclose(read("out.h5", "survey/ridges")[:2, 0], [8, -8], atol=0.2)


@pytest.mark.parametrize(
    ("name", "angle", "score"),
    [("fibsem_curtains", 0.2, 30), ("lightsheet_brain", 90, 145), ("neutron_sinogram", -0.4, 6.5), ("tooth", 0, 75)],
)
def test_directions_of_real_stripes(data, images, name, angle, score):
    image = tooth_logs(data)[0] if name == "tooth" else tifffile.imread(images / f"{name}.tif")
    destriped(image, "--multiplicative" if name == "neutron_sinogram" else "")
    found = read("out.h5", "survey/ridges")[0]
    assert abs(found[0] - angle) <= 0.11
    assert found[1] == pytest.approx(score, rel=0.2)


@pytest.mark.parametrize("image", [scene((200, 300)), np.random.default_rng(0).normal(size=(64, 64)), scene((20, 99))])
def test_no_stripes_no_change(image):
    tifffile.imwrite("in.tif", image)
    assert "found no stripes" in run("destripe in.tif -o out.h5").stderr
    assert same_bits(read("out.h5"), image)


@pytest.mark.parametrize(
    "options", ["", "--stripe gabor:5,0.5,30,0 --multiplicative", "--stripe dirac:1 --preset pyvsnr-norm"]
)
def test_constant_and_tiny_images_are_unharmed(options):
    for image in np.zeros((2, 40, 40), np.uint8), np.full((40, 33), 2**31 - 3, np.int32), np.float32([[7.5]]):
        assert same_bits(destriped(image, options), image)


def test_one_strength_for_the_stack():
    """The level is relative to the rms, which an offset changes."""
    image = striped(dtype=np.float32)
    stack = np.stack([image, image + 3])
    common, own = (
        destriped(stack, f"--stripe gabor:0.1,0.5,30,0 {option}") - stack for option in ("", "--reference image")
    )
    assert abs(common[0] - common[1]).max() < 1e-5
    assert abs(own[0] - own[1]).max() > 1e-2


@pytest.mark.parametrize(("shape", "stripe"), [((96, 80), "gabor:5,0.5,30,0"), ((199, 205), "dirac:0.1")])
def test_each_image_stops_by_itself(shape, stripe):
    stack = striped(shape, count=6, dtype=np.float32)
    stack[2] = np.random.default_rng(0).normal(size=stack.shape[1:])
    options = f"--stripe {stripe} --reference image --gap 1e-4"
    together = destriped(stack, f"{options} --batch 4")
    iterations = read("out.h5", "iterations")
    assert len(set(iterations[:4])) > 1
    assert read("out.h5", "gap").max() <= 1e-4
    assert np.allclose(destriped(stack, f"{options} --batch 1"), together, atol=1e-4)
    assert (read("out.h5", "iterations") == iterations).all()
    assert "did not reach --gap" in run(f"destripe in.tif {options} --iterations 7 -o few.h5").stderr
    assert (read("few.h5", "iterations") == 7).all()
