"""The library on the arrays of NumPy, CuPy and PyTorch."""

import copy
import multiprocessing
import os
import pickle
import signal
import threading
from typing import NamedTuple

import curtains
import numpy as np
import pytest
from fences import write_example
from launcher import error, result, same_bits, write
from scans import counts, even, write_scan

pytestmark = pytest.mark.filterwarnings("ignore:.*(no --pixel-size|has no angles)")
FAN = {"geometry": "fan", "source_distance": 90, "detector_distance": 30}
CONE = FAN | {"geometry": "cone"}
GEOMETRIES = {
    "one slice": ((21, 26), {}),
    "parallel": ((70, 21, 26), {"center": 14.2, "voxel_size": (1, 0.8), "offset": (1, -2)}),
    "fan": ((5, 21, 26), FAN),
    "a batch of fans": ((2, 5, 21, 26), FAN),
    "cone": ((12, 21, 26), CONE),
    "a batch of helices": ((5, 12, 21, 26), CONE | {"pitch": 4, "arc": 500}),
}


class Home(NamedTuple):
    """Where arrays live."""

    put: object
    get: object
    device: str
    options: dict


@pytest.fixture(params=["numpy", "numpy on a card", "cupy", "torch", "torch on a card"])
def home(request, on_gpu):
    name, device = request.param.split()[0], "cpu" if request.param in ("numpy", "torch") else "cuda"
    if device == "cuda" and not on_gpu:
        pytest.skip("there is no GPU")
    module = pytest.importorskip(name)
    if name == "torch":
        return Home(lambda array: module.from_numpy(array).to(device), lambda array: array.cpu().numpy(), device, {})
    return Home(module.asarray, module.asnumpy if name == "cupy" else np.asarray, device, {"device": device})


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def device(on_gpu):
    return "cuda" if on_gpu else "cpu"


def flags(options):
    return " ".join(
        f"--{key.replace('_', '-')} {','.join(map(str, np.ravel(value)))}" for key, value in options.items()
    )


def noise(shape, dtype="f4"):
    return np.random.default_rng(len(shape)).uniform(0, 1, shape).astype(dtype)


@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_projections_are_the_commands(sheaf, home, geometry):
    shape, options = GEOMETRIES[geometry]
    volume = noise(shape)
    write("volume.h5", data=volume)
    truth = result(f"project volume.h5 --views 70 {flags(options)} --device {home.device}")
    projector = sheaf.Projector(shape, views=70, **options, **home.options)
    found = home.get(projector(home.put(volume)))
    assert found.shape == projector.projection_shape == truth.squeeze().shape and error(found, truth.squeeze()) < 1e-6
    assert same_bits(home.get(sheaf.project(home.put(volume), views=70, **options, **home.options)), found)
    write("scan.h5", data=truth)
    fitted = options | {"shape": shape[-3:]}
    back = result(f"backproject scan.h5 {flags(fitted)} --device {home.device}").reshape(shape)
    assert error(home.get(sheaf.backproject(home.put(found), **fitted, **home.options)), back) < 1e-6
    if geometry != "a batch of helices":  # whose place backproject fits anew
        assert error(home.get(projector.adjoint(home.put(found))), back) < 1e-6


@pytest.mark.parametrize("dtype, tolerance", [("f4", 1e-4), ("f2", 1e-3)])
@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_the_adjoint_is_exact(sheaf, home, geometry, dtype, tolerance):
    shape, options = GEOMETRIES[geometry]
    projector = sheaf.Projector(shape, views=33, **options, **home.options)
    x, y = noise(shape, dtype) - 0.5, noise(projector.projection_shape, dtype) - 0.5
    forward, back = home.get(projector(home.put(x))), home.get(projector.adjoint(home.put(y)))
    assert forward.dtype == back.dtype == dtype
    products = [a.astype(float) * b for a, b in [(forward, y), (back, x)]]
    assert abs(products[0].sum() - products[1].sum()) < 10 * tolerance * np.linalg.norm(products[0])


@pytest.mark.parametrize(
    "options",
    [
        {"window": "hann", "rings": "all", "zingers": 0.2},
        {"method": "cgls", "iterations": 4, "center": 19.5, "bin": 2},
        {
            "output_type": "float16",
            "paganin": 50,
            "energy": 20,
            "propagation": 30,
            "pixel_size": 0.002,
            "length_unit": "mm",
        },
        CONE | {"method": "tv", "iterations": 12, "center": 19.5, "shape": (9, 20, 20), "rings": "sorting"},
    ],
    ids=["fbp", "cgls", "paganin", "cone"],
)
def test_reconstructions_are_the_commands(sheaf, home, options):
    scan = counts(rows=70)
    write_scan("scan.h5", scan)
    arrays = {"angles": scan["theta"], "flats": scan["data_white"], "darks": home.put(scan["data_dark"].astype("f4"))}
    found = sheaf.reconstruct(home.put(scan["data"].astype("i4")), **arrays, **options, **home.options)
    assert same_bits(home.get(found), result(f"recon scan.h5 {flags(options)} --device {home.device}"))


@pytest.mark.parametrize("options", [{}, {"stripe": "dirac:0.3", "axis": 1}, {"stripe": "gabor:1,1,9,3,0,0,0"}])
def test_stripes_go_as_in_the_command(sheaf, home, options):
    stack = curtains.striped(count=5, dtype=np.float32)
    write("stack.h5", data=stack)
    found = home.get(sheaf.destripe(home.put(stack), **options, **home.options))
    assert same_bits(found, result(f"destripe stack.h5 {flags(options)} --device {home.device}"))
    assert not same_bits(found, stack)


def test_an_image_keeps_its_shape_and_type(sheaf):
    image, dead = curtains.striped(), np.eye(96, 80, dtype=bool)
    write("image.h5", data=image)
    write("dead.h5", data=dead.astype("u1"))
    truth = result("destripe image.h5 --stripe dirac:0.1 --stripe gabor:1,1,9,0 --dead-pixels dead.h5 --device cpu")
    for shape in (96, 80), (1, 96, 80):
        found = sheaf.destripe(image.reshape(shape), stripe=["dirac:0.1", "gabor:1,1,9,0"], dead_pixels=dead)
        assert same_bits(found, truth.reshape(shape))


def test_an_image_that_fails_leaves_the_others(sheaf):
    stack = curtains.striped(count=3, dtype=np.float32)
    stack[1, 0, 0] = -5
    with pytest.warns(sheaf.SheafWarning), pytest.raises(sheaf.IncompleteError, match="image 1") as raised:
        sheaf.destripe(stack, stripe="dirac:1", multiplicative=True)
    assert np.isnan(raised.value.result).mean((1, 2)).tolist() == [0, 1, 0]


def test_arrays_of_any_layout(sheaf, home):
    volume = noise((3, 8, 8))
    truth = home.get(sheaf.project(home.put(volume), views=5, **home.options))
    unaligned = home.put(np.r_[np.float32(0), volume.ravel()])[1:].reshape(volume.shape)
    for array in unaligned, home.put(volume.swapaxes(0, 2).copy()).swapaxes(0, 2), home.put(volume.astype(float)):
        assert same_bits(home.get(sheaf.project(array, views=5, **home.options)), truth)


def test_numpy_arrays_that_are_read_only_or_swapped(sheaf):
    volume = noise((3, 8, 8))
    np.save("volume.npy", volume)
    for array in np.load("volume.npy", "r"), volume.astype(">f4"), volume.tolist():
        assert same_bits(sheaf.project(array, angles=even(5)), sheaf.project(volume, views=5))


@pytest.mark.parametrize(
    "attempt, words",
    [
        (lambda sheaf: sheaf.project(np.ones((0, 4)), views=3), "0 x 4"),
        (lambda sheaf: sheaf.project(np.ones((1,) * 5), views=3), "5 axes"),
        (lambda sheaf: sheaf.project(np.ones((4, 4), complex), views=3), "complex128"),
        (lambda sheaf: sheaf.project(np.ones((4, 4)), views=3, output="a.h5"), "runs on files"),
        (lambda sheaf: sheaf.backproject(np.ones((4, 4)), angles=[0, 9]), "2 angles for 4 views"),
        (lambda sheaf: sheaf.Projector((4, 4), views=3)(np.ones((4, 5), "f4")), "is wanted"),
        (lambda sheaf: sheaf.Projector((4, 4), views=3)(np.ones((4, 4))), "float32 or float16"),
        (lambda sheaf: sheaf.Projector((4, 4), views=3, photons=9), "no noise"),
        (lambda sheaf: sheaf.Projector((4, 4), angles="angles.txt"), "must be an array"),
        (lambda sheaf: sheaf.destripe(np.ma.masked_equal(np.eye(4), 1)), "masked"),
        (lambda sheaf: sheaf.destripe(np.eye(4), keep_stripes=True), "runs on files"),
    ],
)
def test_bad_calls(sheaf, attempt, words):
    with pytest.raises(sheaf.BadInputError, match=words):
        attempt(sheaf)


def test_float16_overflows_to_infinity(sheaf, home):
    found = home.get(sheaf.project(home.put(np.full((8, 8), 3e4, "f2")), views=1, columns=8, **home.options))
    assert np.isposinf(found).all()


def test_a_projector_can_be_copied(sheaf):
    projector, volume = sheaf.Projector((8, 8), angles=even(5)), noise((8, 8))
    for other in copy.deepcopy(projector), pickle.loads(pickle.dumps(projector)):
        assert same_bits(other(volume), projector(volume))


@pytest.mark.filterwarnings("ignore:Input #")
@pytest.mark.parametrize("options", [{}, FAN, CONE, CONE | {"pitch": 2}], ids=["parallel", "fan", "cone", "helix"])
def test_gradients_agree_with_differences(sheaf, torch, device, options):
    projector = sheaf.Projector((3, 4, 5), views=4, precision="full", **options)
    for function, shape in (projector, projector.shape), (projector.adjoint, projector.projection_shape):
        x = torch.rand(shape, device=device, requires_grad=True)
        assert torch.autograd.gradcheck(function, x, eps=0.5, atol=1e-4)
    assert torch.autograd.gradgradcheck(projector.adjoint, x, eps=0.5, atol=1e-4)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_a_small_model_learns_through_the_projector(sheaf, torch, device, dtype):
    """A filter on sinograms, from nothing but the images that they should give."""
    torch.manual_seed(0)
    projector = sheaf.Projector((8, 32, 32), views=48)
    images = torch.nn.functional.avg_pool2d(torch.randn(8, 36, 36, device=device), 5, 1)
    layer = torch.nn.Conv1d(1, 1, 15, padding="same", bias=False, device=device)
    optimizer, losses = torch.optim.Adam(layer.parameters(), 0.03), []
    settling = torch.optim.lr_scheduler.MultiStepLR(optimizer, [1300])  # at a steady rate, Adam's loss has spikes
    scan = projector(images.to(getattr(torch, dtype)))
    for _ in range(1500):
        filtered = layer(scan.float().flatten(0, 1)[:, None]).reshape(scan.shape)
        loss = (projector.adjoint(filtered.to(scan.dtype)).float() / 16 - images).square().sum()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        settling.step()
        losses.append(loss.item())
    assert losses[-1] < 0.1 * min(losses[0], images.square().sum().item())


@pytest.mark.filterwarnings("ignore")
def test_tracing_and_forward_derivatives_see_the_projector(sheaf, torch, device):
    projector, x = sheaf.Projector((8, 8), views=5), torch.rand(8, 8, device=device)
    traced = torch.jit.trace(lambda values: projector(values) + 0, torch.ones_like(x))
    assert torch.equal(traced(x), projector(x))
    forward = torch.autograd.forward_ad
    with forward.dual_level():
        tangent = forward.unpack_dual(projector(forward.make_dual(torch.ones_like(x), x))).tangent
    assert torch.equal(tangent, projector(x))


def test_autocast_projects_in_float32(sheaf, torch, device):
    with torch.autocast(device):
        x = torch.full((8, 8), 64.0, device=device) @ torch.full((8, 8), 64.0, device=device)
        assert sheaf.project(x, views=1, columns=8).tolist() == [[8 * 8 * 64**2] * 8]


def test_a_projector_in_a_cuda_graph(sheaf, torch, on_gpu):
    if not on_gpu:
        pytest.skip("there is no GPU")
    projector, x, graph = (
        sheaf.Projector((16, 32, 32), views=32),
        torch.rand(16, 32, 32, device="cuda"),
        torch.cuda.CUDAGraph(),
    )
    projector.adjoint(projector(x))
    with torch.cuda.graph(graph):
        y = projector.adjoint(projector(x))
    x.uniform_()
    graph.replay()
    torch.cuda.synchronize()
    assert torch.equal(y, projector.adjoint(projector(x)))


def test_angles_that_may_be_radians(sheaf):
    with pytest.warns(sheaf.SheafWarning, match="radians"):
        sheaf.Projector((8, 8), angles=np.linspace(-1, 1, 60))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_projects_too(sheaf):
    projector, volume = sheaf.Projector((40, 64, 64), views=64), noise((40, 64, 64))
    truth = projector(volume)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: os._exit(not same_bits(projector(volume), truth))
    )
    child.daemon = True
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_ctrl_c_ends_a_long_solve(sheaf):
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(1, signal.pthread_kill, [threading.main_thread().ident, signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        sheaf.reconstruct(noise((64, 32, 64)), center=31.5, method="tv", gradient="3d", iterations=100000)
    signal.signal(signal.SIGINT, handler)


def test_what_has_no_gradient_says_so(sheaf, torch):
    with pytest.raises(sheaf.BadInputError, match="no gradient"):
        sheaf.destripe(torch.ones(8, 8, requires_grad=True))


def test_work_is_queued_on_the_callers_stream(sheaf, torch, on_gpu):
    if not on_gpu:
        pytest.skip("there is no GPU")
    projector, volume = sheaf.Projector((64, 64, 64), views=64), torch.rand(64, 64, 64, device="cuda")
    truth, streams, found = projector(volume), [torch.cuda.Stream(), torch.cuda.Stream()], []
    back = sheaf.reconstruct(truth, center=45.5)
    torch.cuda.synchronize()
    for stream in streams * 2:
        with torch.cuda.stream(stream):
            late = torch.zeros_like(volume)
            torch.cuda._sleep(10**8)
            found.append(projector(late.add_(volume)))
            assert not stream.query()
    with torch.cuda.stream(streams[1]):
        assert torch.equal(sheaf.reconstruct(found[-1], center=45.5), back)
    torch.cuda.synchronize()
    assert all(torch.equal(each, truth) for each in found)


@pytest.mark.parametrize("name", ["arrays.py", "training.py"])
def test_the_examples_of_the_manual(sheaf, name):
    if name == "training.py":
        pytest.importorskip("torch")
    names = {}
    exec(write_example("docs/library.md", name), names)
    assert error(np.array(names["estimate"].tolist()), np.array(names["truth"].tolist())) < 0.25
