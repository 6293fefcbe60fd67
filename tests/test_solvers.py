"""The iterative methods against their definitions, on dense matrices in float64."""

import h5py
import numpy as np
import pytest
from launcher import error, read, refusal, result, run, same_bits, write
from scans import radius

FAN = "--source-distance 40 --detector-distance 20"
BEAMS = {
    "parallel": "--views 17",
    "fan": f"--views 17 --geometry fan {FAN}",
    "cone": f"--views 11 --geometry cone {FAN} --detector-rows 6",
    "helix": f"--views 21 --arc 500 --geometry cone {FAN} --pitch 3 --source-height -2 --detector-rows 3",
}
SHAPE = (5, 7, 9)


def problem(beam):
    """Writes a noisy scan.h5. Returns its matrix, and its values as a vector."""
    count = np.prod(SHAPE)
    write("units.h5", data=np.eye(count, dtype=np.float32).reshape(count, *SHAPE))
    matrix = result(f"project units.h5 {BEAMS[beam]} --precision full").reshape(count, -1).T.astype(float)
    write("truth.h5", data=np.random.default_rng(0).uniform(0, 1, SHAPE).round())
    run(f"project truth.h5 {BEAMS[beam]} --photons 1e4 --attenuation 0.1 -o scan.h5")
    return matrix, read("scan.h5").ravel().astype(float)


def inverse(sums):
    return np.where(sums > 0, 1 / np.maximum(sums, 1e-3), 0)


def descend(a, p, ray_weights, voxel_weights, iterations, low=-np.inf, high=np.inf, mask=1):
    x = np.zeros(a.shape[1])
    for _ in range(iterations):
        x = mask * np.clip(x + voxel_weights * (a.T @ (ray_weights * (p - a @ x))), low, high)
    return x.reshape(SHAPE)


def cgls(a, p, iterations):
    x, r = np.zeros(a.shape[1]), p
    d = s = a.T @ r
    for _ in range(iterations):
        q = a @ d
        step = s @ s / (q @ q)
        x, r, last = x + step * d, r - step * q, s
        s = a.T @ r
        d = s + s @ s / (last @ last) * d
    return x


def gradient(x, axes):
    return np.array([np.diff(x, axis=axis, append=x.take([-1], axis)) for axis in axes])


def primal_dual(a, p, strength, axes, iterations):
    x = leap = np.zeros(SHAPE)
    y, s, weights = 0, 0, inverse(a.sum(1))
    for _ in range(iterations):
        y = (y + weights * (a @ leap.ravel() - p)) / (1 + weights)
        s = s + gradient(leap, axes) / 2
        s /= np.maximum(np.linalg.norm(s, axis=0) / strength, 1)
        force = (a.T @ y).reshape(SHAPE) - sum(np.diff(s[i], axis=axis, prepend=0) for i, axis in enumerate(axes))
        fresh = np.maximum(x - force / (a.sum(0) + 2 * len(axes)).reshape(SHAPE), 0)
        x, leap = fresh, 2 * fresh - x
    return x


def solve(options):
    return result(f"recon scan.h5 --precision full {options}")


def assert_residuals(a, p, x):
    residuals = read("result.h5", "residuals")
    overall = residuals if residuals.ndim == 1 else np.linalg.norm(residuals, axis=0)
    assert overall[[0, -1]] == pytest.approx([np.linalg.norm(p), np.linalg.norm(p - a @ x.ravel())], rel=1e-4)


@pytest.mark.parametrize("beam", BEAMS)
def test_sirt(beam):
    a, p = problem(beam)
    x = solve("--method sirt --iterations 20")
    assert error(x, descend(a, p, inverse(a.sum(1)), inverse(a.sum(0)), 20)) < 1e-5
    assert_residuals(a, p, x)


@pytest.mark.parametrize("beam", ["parallel", "cone"])
def test_sirt_within_bounds_and_a_circle(beam):
    a, p = problem(beam)
    mask = np.broadcast_to(radius(9)[1:-1] <= 3.5, SHAPE).ravel()
    x = solve("--method sirt --iterations 20 --circle --lower-bound 0.1 --upper-bound 0.8 --relaxation 1.5")
    assert error(x, descend(a, p, inverse(a @ mask), 1.5 * inverse(a.sum(0)), 20, 0.1, 0.8, mask)) < 1e-5
    assert (x.ravel()[mask].min(), x.max()) == (np.float32(0.1), np.float32(0.8))
    assert not x.ravel()[~mask].any()


@pytest.mark.parametrize("beam", BEAMS)
def test_landweber(beam):
    a, p = problem(beam)
    x = solve("--method landweber --iterations 20")
    assert error(x, descend(a, p, 1, np.linalg.norm(a, 2) ** -2, 20)) < (1e-2 if beam in ("cone", "helix") else 1e-5)
    assert_residuals(a, p, x)


@pytest.mark.parametrize("beam", BEAMS)
def test_cgls(beam):
    a, p = problem(beam)
    x = solve("--method cgls --iterations 5")
    if beam in ("cone", "helix"):
        truth = cgls(a, p, 5).reshape(SHAPE)
    else:
        slices = a.reshape(len(a), SHAPE[0], -1)
        truth = np.array([cgls(slices[:, k], p, 5) for k in range(SHAPE[0])]).reshape(SHAPE)
    assert error(x, truth) < 2e-5
    assert_residuals(a, p, x)


def test_cgls_stays_at_the_least_squares_solution():
    a, p = problem("parallel")
    x = result("recon scan.h5 --method cgls --iterations 1000")
    assert error(x.ravel(), np.linalg.lstsq(a, p, rcond=None)[0]) < 1e-3


@pytest.mark.parametrize(("option", "axes"), [("2d", (1, 2)), ("3d", (0, 1, 2))])
@pytest.mark.parametrize("beam", BEAMS)
def test_tv(beam, option, axes):
    a, p = problem(beam)
    x = solve(f"--method tv --iterations 30 --strength 0.3 --gradient {option}")
    assert error(x, primal_dual(a, p, 0.3, axes, 30)) < 1e-5
    assert_residuals(a, p, x)


def test_tv_finds_a_minimum():
    a, p = problem("cone")

    def cost(x):
        return np.sum((a @ x.ravel() - p) ** 2) / 2 + 0.3 * np.linalg.norm(gradient(x, (0, 1, 2)), axis=0).sum()

    x = solve("--method tv --iterations 3000 --strength 0.3").astype(float)
    nudges = 1e-3 * np.concatenate([np.eye(x.size), -np.eye(x.size)]).reshape(-1, *SHAPE)
    assert min(cost(np.maximum(x + nudge, 0)) for nudge in nudges) > cost(x) - 1e-6


@pytest.mark.parametrize("method", ["sirt", "cgls", "landweber", "tv"])
def test_the_unit_of_length_only_scales_the_result(method):
    problem("parallel")
    command = f"--method {method} --iterations 5"
    assert error(solve(f"{command} --pixel-size 1e-9") * 1e-9, solve(command)) < 1e-5


@pytest.mark.parametrize("method", ["sirt", "cgls", "landweber", "tv"])
def test_an_empty_slice_stays_empty_and_disturbs_no_other(method):
    problem("parallel")
    command = f"recon scan.h5 --method {method} --iterations 5"
    before = result(command)
    with h5py.File("scan.h5", "r+") as scan:
        scan["data"][:, 1] = 0
    before[1] = 0
    assert np.array_equal(result(command), before)


@pytest.mark.parametrize("beam", ["parallel", "cone"])
def test_a_batch_is_solved_member_by_member(beam):
    write("truth.h5", data=np.random.default_rng(0).uniform(0, 1, (3, *SHAPE)))
    write("last.h5", data=read("truth.h5")[2])
    for name in "last", "truth":
        run(f"project {name}.h5 {BEAMS[beam]} -o scan.h5 --overwrite")
        run(f"recon scan.h5 --method cgls --iterations 4 -o {name}_solved.h5")
    for path in "data", "residuals":
        assert same_bits(read("truth_solved.h5", path)[2], read("last_solved.h5", path))


@pytest.mark.parametrize("method", ["sirt", "cgls", "landweber", "tv"])
@pytest.mark.parametrize("beam", ["", "--geometry fan --source-distance 200 --detector-distance 50"])
def test_many_slices_at_the_default_precision(method, beam):
    run(f"phantom --shape 70,40,40 --views 50 {beam} -o scan.h5")
    command = f"recon scan.h5 --method {method} --iterations 6"
    assert error(result(command), result(f"{command} --device cpu")) < 2e-3


def test_fbp_within_a_circle():
    run("phantom --shape 2,31,31 --views 50 -o scan.h5")
    assert np.array_equal(result("recon scan.h5 --circle"), result("recon scan.h5") * (radius(31) <= 15.5))


def segmentation_score(image, truth):
    """Matthews' correlation after Otsu's threshold, as in the Helsinki challenge."""
    counts, edges = np.histogram(image.clip(0), 256)
    below, moment = counts.cumsum()[:-1], (counts * edges[1:]).cumsum()
    between = (moment[-1] * below / image.size - moment[:-1]) ** 2 / (below * (image.size - below))
    return np.corrcoef((image > edges[1:][between.argmax()]).ravel(), truth.ravel() > 0)[0, 1]


def test_tv_segments_a_real_scan_of_60_degrees_better_than_fbp(data, on_gpu):
    file, binning = data / "htc2022_ta.h5", 1 if on_gpu else 4
    with h5py.File(file, locking=False) as scan:
        mm = dict(scan.attrs)
    command = (
        f"recon {file}:/sinogram --angles {file}:/angles --geometry fan --center 279.5 --bin {binning} "
        f"--shape {512 // binning},{512 // binning} --voxel-size {mm['voxel_mm'] * binning} "
        f"--source-distance {mm['source_origin_mm']} --pixel-size {mm['detector_pixel_mm']} "
        f"--detector-distance {mm['source_detector_mm'] - mm['source_origin_mm']}"
    )
    images = [result(f"{command} {options}")[0] for options in ("--partial-arc", "--method tv")]
    fbp, tv = (
        segmentation_score(np.kron(each, np.ones((binning, binning))), read(file, "segmentation")) for each in images
    )
    print(f"fbp {fbp:.3f}, tv {tv:.3f}")
    assert tv > fbp + 0.2


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--iterations 5", "--iterations goes with --method sirt"),
        ("--method cgls --lower-bound 0", "--lower-bound goes with --method sirt, landweber or tv"),
        ("--method sirt --window hann", "--window goes with --method fbp"),
        ("--method sirt --strength 1", "--strength goes with --method tv"),
        ("--method tv --upper-bound -1", "--upper-bound -1 is not above --lower-bound 0"),
        ("--method sirt --split slabs", "slabs already"),
        ("--method tv --gradient 3d --host-memory 4K --device-memory 4K", "several ranks can share them"),
    ],
)
def test_refusals(options, words):
    run("phantom --shape 2,31,31 --views 50 -o scan.h5")
    assert words in refusal(f"recon scan.h5 -o out.h5 {options}")
